#include "ui/single_instance.h"

#include "ui/addresses.h"

#include <QCryptographicHash>
#include <QDataStream>
#include <QLocalSocket>
#include <QProcessEnvironment>
#include <QRegularExpression>
#include <QStandardPaths>

#include <algorithm>

namespace ckptview::ui {

namespace {

/// A digest of the variables that say what an address means, and who we are to its server.
QString remoteSettingsFor(const QStringList& paths)
{
    auto settings = QProcessEnvironment::systemEnvironment().toStringList().filter(
        QRegularExpression("^(HF_|HUGGING_FACE_|AWS_|CKPTVIEW_|SSH_AUTH_SOCK=|SSL_CERT_FILE=|CURL_CA_BUNDLE=|"
                           "\\w+_(proxy|PROXY)=)"));
    settings.sort();
    return std::ranges::none_of(paths, isAddress)
        ? QString()
        : QCryptographicHash::hash(settings.join('\n').toUtf8(), QCryptographicHash::Sha256).toHex();
}

} // namespace

QString SingleInstance::usualSocketPath()
{
    const auto folder = QStandardPaths::writableLocation(QStandardPaths::RuntimeLocation);
    const auto display = qEnvironmentVariable("WAYLAND_DISPLAY") + qEnvironmentVariable("DISPLAY");
    return folder.isEmpty() ? folder : QString("%1/ckptview-%2").arg(folder).arg(qHash(display, 0), 0, 16);
}

bool SingleInstance::handOver(const QStringList& paths)
{
    constexpr int kPatienceMilliseconds = 3000;
    QLocalSocket socket;
    socket.connectToServer(m_socketPath);
    if (m_socketPath.isEmpty() || !socket.waitForConnected(kPatienceMilliseconds)) {
        return false;
    }
    QDataStream stream(&socket);
    stream << paths << remoteSettingsFor(paths);
    if (!socket.waitForReadyRead(kPatienceMilliseconds)) {
        return false;
    }
    const bool isTaken = socket.read(1) == "\n";
    if (!isTaken) {
        // That window keeps its socket.
        m_socketPath.clear();
    }
    return isTaken;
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
            QString settings;
            stream.startTransaction();
            stream >> paths >> settings;
            if (!stream.commitTransaction()) {
                return;
            }
            const bool isTaken = settings == remoteSettingsFor(paths);
            socket->putChar(isTaken ? '\n' : '-');
            if (isTaken) {
                Q_EMIT pathsArrived(paths);
            }
        });
    });
}

} // namespace ckptview::ui
