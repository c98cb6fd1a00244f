#pragma once

#include "core/io/file_system.h"
#include "core/python/import_rewriter.h"

#include <string>
#include <vector>

namespace ckptview {

struct PortOptions {
    PortSource from = PortSource::Torch;
    /// Shell patterns for files and folders to leave alone. One without a slash matches a name at any
    /// depth; any other, a path from the folder or from the working directory.
    std::vector<std::string> excludes;
};

struct PortedFile {
    std::string path;
    FileIdentity identity;
    std::string text;
    /// Names the file by its path from the folder.
    std::string diff;
};

struct PortPlan {
    /// Only those that change.
    std::vector<PortedFile> files;
    std::size_t filesRead = 0;
    /// What was left as it is, and why.
    std::vector<std::string> warnings;
    /// Files and folders that could not be read.
    std::vector<std::string> errors;
};

/// Works out the changes to every Python file under `root`, which may be one file. Hidden folders, virtual
/// environments and symbolic links are passed over. Writes nothing.
PortPlan planPort(const std::string& root, const PortOptions& options);

/// Replaces the file in one step. Throws FileChangedError if it has been edited since it was read.
void writePorted(const PortedFile& file);

} // namespace ckptview
