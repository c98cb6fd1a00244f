#pragma once

#include "core/report/table.h"

#include <QBoxLayout>
#include <QLabel>
#include <QWidget>

#include <optional>

namespace ckptview::ui {

/// A page's verdict, in the colour and with the icon of its worst finding.
class Banner final : public QWidget {
public:
    /// `buttons` stand at its right.
    explicit Banner(QLayout* buttons);

    /// Without a mark, nothing has been checked yet.
    void say(std::optional<Mark> mark, const QString& text, const QString& headline = {});

private:
    void paintEvent(QPaintEvent* event) override;

    std::optional<Mark> m_mark;
    QLabel* m_headline;
    QLabel* m_text;
};

} // namespace ckptview::ui
