#include "tests/support/command_line.h"

#include <QCoreApplication>
#include <QJsonArray>
#include <QJsonDocument>
#include <QProcess>

namespace ckptview::test {

QJsonObject CommandResult::json() const
{
    return QJsonDocument::fromJson(output.toUtf8()).object();
}

CommandResult runCli(const std::vector<std::string>& arguments, const std::function<void(QProcess&)>& prepare)
{
    constexpr int kPatienceMilliseconds = 300'000;
    QStringList words;
    for (const auto& argument : arguments) {
        words << QString::fromStdString(argument);
    }
    QProcess process;
    if (prepare) {
        prepare(process);
    }
    process.start(QCoreApplication::applicationDirPath() + "/ckptview-cli", words);
    const bool hasEnded =
        process.waitForFinished(kPatienceMilliseconds) && process.exitStatus() == QProcess::NormalExit;
    return {
        hasEnded ? process.exitCode() : -1, process.readAllStandardOutput(), process.readAllStandardError()};
}

QJsonObject infoOn(const std::string& path)
{
    return runCli({"info", path, "--json"}).json().value("files").toArray().at(0).toObject();
}

QStringList fieldOf(const QJsonValue& rows, const char* key)
{
    QStringList fields;
    for (const auto& row : rows.toArray()) {
        fields << row.toObject().value(key).toVariant().toString();
    }
    return fields;
}

} // namespace ckptview::test
