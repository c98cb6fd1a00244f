#pragma once

#include <QTemporaryDir>

#include <string>

namespace ckptview::test {

/// A temporary folder for files that a test makes or spoils.
class ScratchFolder {
public:
    std::string path(const std::string& name) const;
    /// Copies a file or a folder of the fixtures, and returns the copy's path.
    std::string copy(const std::string& fixtureName) const;
    std::string write(const std::string& name, const std::string& bytes) const;
    /// Runs shell commands in this folder, with $F for the fixtures. Throws if one fails.
    void arrange(const QString& commands) const;

private:
    QTemporaryDir m_folder;
};

} // namespace ckptview::test
