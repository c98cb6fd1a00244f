#pragma once

#include <QPushButton>

namespace ckptview::ui {

/// Asks which model an adapter is to be merged into.
class BaseChooser final : public QPushButton {
    Q_OBJECT

public:
    /// `named` is the base that the adapter's config names, and `current` the one in use, if any.
    BaseChooser(const QString& named, const QString& current);

Q_SIGNALS:
    /// Empty for the adapter alone.
    void baseChosen(const QString& path);
};

} // namespace ckptview::ui
