#pragma once

#include <QJsonObject>
#include <QProcess>
#include <QStringList>

#include <functional>
#include <string>
#include <vector>

namespace ckptview::test {

struct CommandResult {
    /// -1 if it crashed or hung.
    int status = -1;
    QString output;
    QString errors;

    QJsonObject json() const;
};

/// Runs the built ckptview-cli, once `prepare` has set its folder, environment or streams.
CommandResult runCli(
    const std::vector<std::string>& arguments, const std::function<void(QProcess&)>& prepare = {});

/// What `info --json` says of one checkpoint.
QJsonObject infoOn(const std::string& path);
/// The value under `key` in each object of a list, as text.
QStringList fieldOf(const QJsonValue& rows, const char* key);

} // namespace ckptview::test
