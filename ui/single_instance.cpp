#include "ui/single_instance.h"

#include <QDataStream>
#include <QLocalSocket>
#include <QStandardPaths>

namespace ckptview::ui {

QString SingleInstance::usualSocketPath()
{
    const auto folder = QStandardPaths::writableLocation(QStandardPaths::RuntimeLocation);
    const auto display = qEnvironmentVariable("WAYLAND_DISPLAY") + qEnvironmentVariable("DISPLAY");
    return folder.isEmpty() ? folder : QString("%1/ckptview-%2").arg(folder).arg(qHash(display, 0), 0, 16);
}

bool SingleInstance::handOver(const QStringList& paths) const
{
    constexpr int kPatienceMilliseconds = 3000;
    QLocalSocket socket;
    socket.connectToServer(m_socketPath);
    if (m_socketPath.isEmpty() || !socket.waitForConnected(kPatienceMilliseconds)) {
        return false;
    }
    QDataStream stream(&socket);
    stream << paths;
    return socket.waitForReadyRead(kPatienceMilliseconds);
}

void SingleInstance::listen()
{
    if (m_socketPath.isEmpty()) {
        return;
    }
    // Nobody answered there, so the socket is one that a crash left behind.
    QLocalServer::removeServer(m_socketPath);
    m_server.listen(m_socketPath);
    connect(&m_server, &QLocalServer::newConnection, this, [this] {
        auto* socket = m_server.nextPendingConnection();
        connect(socket, &QLocalSocket::disconnected, socket, &QObject::deleteLater);
        connect(socket, &QLocalSocket::readyRead, this, [this, socket] {
            QDataStream stream(socket);
            QStringList paths;
            stream.startTransaction();
            stream >> paths;
            if (!stream.commitTransaction()) {
                return;
            }
            socket->putChar('\n');
            Q_EMIT pathsArrived(paths);
        });
    });
}

} // namespace ckptview::ui
