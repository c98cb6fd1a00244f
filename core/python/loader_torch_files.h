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
    /// The way from a container to a member: a subscript, or an attribute.
    struct Step {
        std::string literal;
        Value member;
        bool isAttribute = false;
    };
    using Steps = std::map<std::string, Step, std::less<>>;

    /// Kept, since thousands of optimizers may be reached through one dict.
    const Steps& stepsInto(Value container);
    std::optional<Reached> descend(Reached from, std::string_view path);
    /// The variable for the parts with this key, which is empty for weights that stand alone.
    std::optional<std::string> load(const std::string& key);
    std::optional<std::string> loadDistributed(const Part& index, const std::string& variable);
    std::optional<std::string> loadFlatOptimizer(const std::string& key, const std::string& variable);
    std::optional<std::string> loadingCall(const Part& part);
    /// Without an index of shards.
    std::vector<const Part*> partsWith(const std::string& key) const;

    PythonScript& m_script;
    const Survey& m_survey;
    const Checkpoint& m_checkpoint;
    std::map<std::string, std::optional<std::string>> m_variables;
    std::map<ValueId, Steps> m_steps;
};

bool runsCodeOnLoading(const Checkpoint& checkpoint);

} // namespace ckptview::loader
