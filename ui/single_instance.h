#pragma once

#include <QLocalServer>

namespace ckptview::ui {

/// Lets a second start hand its files to the window that is already running.
class SingleInstance final : public QObject {
    Q_OBJECT

public:
    /// `socketPath` must lie in a folder that only this user can write to.
    explicit SingleInstance(QString socketPath)
        : m_socketPath(std::move(socketPath))
    {
    }
    /// One for each user and display; "" if the system gives this user no private folder.
    static QString usualSocketPath();

    /// Whether a running window took the paths, which must be absolute, or addresses as they were typed. It
    /// takes addresses only if its environment has the same endpoints and keys.
    bool handOver(const QStringList& paths);
    void listen();

Q_SIGNALS:
    void pathsArrived(const QStringList& paths);

private:
    QString m_socketPath;
    QLocalServer m_server;
};

} // namespace ckptview::ui
