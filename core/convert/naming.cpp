#include "core/convert/naming.h"

#include "core/conventions/terms.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>
#include <utility>

namespace ckptview {

namespace {

/// Only those that start with an underscore, since a user may well call a layer "module".
std::string withoutInnerWrappers(std::string_view name)
{
    std::string result;
    for (auto dot = name.find('.'); dot != std::string_view::npos; dot = name.find('.')) {
        if (!name.starts_with('_') || !isTerm(Term::Wrapper, name.substr(0, dot))) {
            result += name.substr(0, dot + 1);
        }
        name.remove_prefix(dot + 1);
    }
    return result.append(name);
}

} // namespace

OutputNaming::OutputNaming(const ConvertOptions& options, const Selection& selection)
    : m_prefix(options.keepsPrefix ? selection.prefix : "")
    , m_renamings(options.renames.begin(), options.renames.end())
    , m_hasInnerWrappers(!options.keepsPrefix && !options.takesAll
          && std::ranges::any_of(
              selection.names, [](const std::string& name) { return withoutInnerWrappers(name) != name; }))
{
    std::unordered_set<std::string> plain;
    for (auto name = selection.names.begin(); m_hasInnerWrappers && name != selection.names.end(); ++name) {
        m_wouldCollide = !plain.insert(withoutInnerWrappers(*name)).second || m_wouldCollide;
    }
}

std::string OutputNaming::nameOf(std::string_view name) const
{
    auto result = m_prefix + (stripsInnerWrappers() ? withoutInnerWrappers(name) : std::string(name));
    for (const auto& renaming : m_renamings) {
        result = validUtf8(renaming.applyTo(std::move(result)));
    }
    return result;
}

void carryModuleVersions(Plan& plan, const Selection& selection, const OutputNaming& naming)
{
    const auto& survey = *plan.survey;
    const auto network = std::ranges::find(
        survey.networks, plan.options.network.value_or(survey.model().path), &Network::path);
    if (plan.options.takesAll || network == survey.networks.end()
        || plan.options.naming == Naming::MindSpore) {
        return;
    }
    const std::unordered_set<std::string_view> names(selection.names.begin(), selection.names.end());
    std::vector<std::string> particular;
    for (const auto& [module, version] : moduleVersionsOf(*survey.checkpoint, *network)) {
        const auto dotted = module.empty() ? module : module + ".";
        // A wrapper's own entry comes first, and that of the module inside it then takes its place.
        plan.moduleVersions.emplace_back(beforeLast(naming.nameOf(dotted + "weight"), '.'), version);
        // BatchNorm loads without its version.
        if (version > 1 && !names.contains(dotted + "running_mean")) {
            particular.push_back(module.empty() ? "the model itself" : module);
        }
    }
    if (plan.options.target != Target::PyTorch && !particular.empty()) {
        plan.warnings.push_back(fmt::format(
            "Only PyTorch's format keeps the versions of modules, which {} may ask for on loading.",
            listed(particular)));
    }
}

} // namespace ckptview
