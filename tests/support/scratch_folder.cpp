#include "tests/support/scratch_folder.h"

#include "core/io/file_system.h"
#include "tests/support/test_support.h"

#include <QProcess>

#include <filesystem>
#include <fstream>

namespace ckptview::test {

std::string ScratchFolder::path(const std::string& name) const
{
    return m_folder.path().toStdString() + "/" + name;
}

std::string ScratchFolder::copy(const std::string& fixtureName) const
{
    namespace fs = std::filesystem;
    auto target = path(fixtureName);
    makeFolders(folderOf(target));
    fs::copy(fixture(fixtureName), target, fs::copy_options::recursive | fs::copy_options::copy_symlinks);
    return target;
}

std::string ScratchFolder::write(const std::string& name, const std::string& bytes) const
{
    auto target = path(name);
    makeFolders(folderOf(target));
    std::ofstream(std::filesystem::path(target), std::ios::binary) << bytes;
    return target;
}

void ScratchFolder::arrange(const QString& commands) const
{
#ifdef _WIN32
    // Wine starts the shell of the machine below it, but can neither wait for it nor read from it.
    const QTemporaryDir notes;
    QProcess::startDetached("Z:/bin/sh",
        {"-c",
            R"(export PATH=/usr/bin:/bin; sh -ec "$0" "$1" 2>"$2/errors"; echo $? >"$2/s"; mv "$2/s" "$2/status")",
            "F=$0; " + commands, QString::fromStdString(fixture("")), notes.path().mid(2)},
        m_folder.path());
    if (!QTest::qWaitFor([&] { return QFile::exists(notes.filePath("status")); }, 60'000)) {
        throw Error("no shell ran: this test needs Wine, with TEMP on the drive Z:");
    }
    if (contentsOf(notes.filePath("status").toStdString()) != "0\n") {
        throw Error(contentsOf(notes.filePath("errors").toStdString()));
    }
#else
    QProcess shell;
    shell.setWorkingDirectory(m_folder.path());
    shell.start("sh", {"-ec", "F=$0; " + commands, QString::fromStdString(fixture(""))});
    if (!shell.waitForFinished(-1) || shell.exitCode() != 0) {
        throw Error(shell.readAllStandardError().toStdString());
    }
#endif
}

} // namespace ckptview::test
