#include "ui/addresses.h"

#include "core/io/error.h"
#include "core/io/file_system.h"
#include "core/remote/hosts.h"
#include "core/remote/locations.h"
#include "ui/look.h"

#include <QDir>
#include <QFileInfo>
#include <QMimeData>
#include <QRegularExpression>
#include <QUrl>

#include <algorithm>
#include <iterator>

namespace ckptview::ui {

bool isAddress(const QString& path)
{
    return hasScheme(toPath(path));
}

QString sshHostOf(const QString& path)
{
    return isAddress(path) ? qs(hostOf(toPath(path))) : QString();
}

QStringList sshHostsOf(const QStringList& paths)
{
    QStringList hosts;
    std::ranges::transform(paths, std::back_inserter(hosts), sshHostOf);
    hosts.removeDuplicates();
    hosts.removeAll(QString());
    return hosts;
}

bool looksLikeAddress(const QString& typed)
{
    static const QRegularExpression hostAndPath("^\\w[\\w.@-]+:[/~]");
    return isAddress(typed) || hostAndPath.match(typed).hasMatch();
}

QString pathOfTyped(const QString& typed)
{
    if (typed.startsWith("file:/")) {
        return QUrl(typed).toLocalFile();
    }
    // What a file manager calls a folder that it shows over ssh.
    if (const QUrl url(typed); typed.startsWith("sftp://") && url.isValid()) {
        const auto server = url.toString(QUrl::RemoveScheme | QUrl::RemovePassword | QUrl::RemovePath
            | QUrl::RemoveQuery | QUrl::RemoveFragment);
        return pathOfTyped("ssh:" + server + url.path());
    }
    if (const auto name = publicNameOf(toPath(typed)); isRemote(name)) {
        return fromPath(absolutePath(name));
    }
    if (isAddress(typed)) {
        throw Error(toPath(typed.section(':', 0, 0))
            + ":// addresses are not read; use ssh://, https://, hf:// or s3://");
    }
    return typed.startsWith("~/") ? QDir::homePath() + typed.mid(1) : QFileInfo(typed).absoluteFilePath();
}

QStringList typedIn(const QMimeData& data)
{
    // As text, since QUrl would lower the case of a hub model's owner, or refuse it.
    const auto list = QString::fromUtf8(data.data("text/uri-list"));
    QStringList found;
    for (const auto& line : (list.trimmed().isEmpty() ? data.text() : list).split('\n')) {
        if (looksLikeAddress(line.trimmed())) {
            found << line.trimmed();
        }
    }
    return found;
}

} // namespace ckptview::ui
