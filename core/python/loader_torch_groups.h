#pragma once

#include "core/python/loader_parts.h"

#include <unordered_map>

namespace ckptview::loader {

/// "model" for index 0, then "model_2".
std::string numbered(std::string_view noun, std::size_t index);

/// Writes the parameter groups that an optimizer is built with. PyTorch matches saved state to
/// parameters by position alone, so the order is as important as the members.
class TorchGroups {
public:
    explicit TorchGroups(const Survey& survey)
        : m_survey(survey)
    {
    }

    /// Records that the script has built one more network.
    /// An adapter's saved names are not those of its parameters.
    void add(const Network& network, bool isAdapter);
    std::size_t networkCount() const { return m_parameters.size(); }
    bool has(TensorId id) const { return m_places.contains(id); }

    /// Leaves them in `groups`.
    void write(PythonScript& script, std::size_t optimizerIndex) const;

private:
    struct Place {
        std::size_t network;
        std::string name;
    };

    bool isNamed(const ParamGroup& group) const;
    bool fits(const ParamGroup& group, const std::vector<TensorId>& parameters) const;
    std::optional<std::string> byRule(
        const ParamGroup& group, std::size_t network, std::size_t groupCount) const;
    std::optional<std::string> byExclusion(const ParamGroup& group, std::size_t network) const;
    std::string byName(const ParamGroup& group) const;
    std::optional<std::string> parametersOf(const ParamGroup& group, std::size_t groupCount) const;

    const Survey& m_survey;
    /// For each network, what its parameters() gives.
    std::vector<std::vector<TensorId>> m_parameters;
    std::unordered_map<TensorId, Place> m_places;
    bool m_hasAdapter = false;
};

} // namespace ckptview::loader
