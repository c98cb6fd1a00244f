#pragma once

#include "core/python/loader_parts.h"

#include <map>

namespace ckptview::loader {

/// Gives the Python that reaches a checkpoint's values in PyTorch, and adds the statements that
/// load a file to the script when that file is first needed.
class TorchFiles {
public:
    struct Reached {
        std::string expression;
        Value value;
    };

    TorchFiles(PythonScript& script, const Survey& survey);

    /// Nothing if PyTorch cannot load the file that holds `path`, or not without running its code.
    std::optional<Reached> reach(std::string_view path);

private:
    /// The variable for a trainer's file by its key, or for the whole checkpoint if that is empty.
    std::optional<std::string> load(const std::string& key);
    std::optional<std::string> loadDistributed();
    std::optional<std::string> loadFlatOptimizer();
    std::optional<std::string> loadingCall(const StoredFile& file);
    std::vector<const StoredFile*> filesOf(const std::string& key) const;

    PythonScript& m_script;
    const Survey& m_survey;
    const Checkpoint& m_checkpoint;
    /// A trainer's folder, in which each key of the root is a file.
    bool m_isJoined;
    std::map<std::string, std::optional<std::string>> m_variables;
};

bool runsCodeOnLoading(const Checkpoint& checkpoint);

} // namespace ckptview::loader
