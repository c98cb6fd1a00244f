#pragma once

#include <QJsonObject>
#include <QString>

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

/// Runs the built ckptview-cli. `prelude` is a shell command that comes first, such as "ulimit -n 64".
CommandResult runCli(const std::vector<std::string>& arguments, const std::string& prelude = "true");

} // namespace ckptview::test
