#pragma once

#include <QDialog>

#include <functional>

namespace ckptview::ui {

/// Asks for an address, and for what to do with it.
class AddressDialog final : public QDialog {
    Q_OBJECT

public:
    /// `actions` are the words of its buttons; Enter takes the first. `chosen` gets one's position, and the
    /// address as pathOfTyped gives it.
    AddressDialog(QWidget* parent, const QString& title, const QString& start, const QStringList& actions,
        const std::function<void(int action, const QString& path)>& chosen);
};

/// Asks what is to be started on the host; `chosen` gets "" for the usual.
void askForRemoteCommand(QWidget* parent, const QString& host, const QString& current,
    const std::function<void(const QString&)>& chosen);

} // namespace ckptview::ui
