#include "tests/support/scratch_folder.h"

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
    const fs::path target = path(fixtureName);
    fs::create_directories(target.parent_path());
    fs::copy(fixture(fixtureName), target, fs::copy_options::recursive | fs::copy_options::copy_symlinks);
    return target;
}

std::string ScratchFolder::write(const std::string& name, const std::string& bytes) const
{
    const std::filesystem::path target = path(name);
    std::filesystem::create_directories(target.parent_path());
    std::ofstream(target, std::ios::binary) << bytes;
    return target;
}

void ScratchFolder::arrange(const QString& commands) const
{
    QProcess shell;
    shell.setWorkingDirectory(m_folder.path());
    shell.start("sh", {"-ec", "F=$0; " + commands, QString::fromStdString(fixture(""))});
    if (!shell.waitForFinished(-1) || shell.exitCode() != 0) {
        throw Error(shell.readAllStandardError().toStdString());
    }
}

} // namespace ckptview::test
