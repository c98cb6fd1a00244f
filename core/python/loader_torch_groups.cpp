#include "core/python/loader_torch_groups.h"

#include <algorithm>

namespace ckptview::loader {
namespace {

void appendWrapped(std::string& text, const std::string& name)
{
    constexpr std::size_t kWrapColumn = 70;
    if (text.ends_with('"')) {
        text += text.size() - (text.rfind('\n') + 1) > kWrapColumn ? ",\n        " : ", ";
    }
    text += pythonString(name);
}

} // namespace

std::string numbered(std::string_view noun, std::size_t index)
{
    return index == 0 ? std::string(noun) : fmt::format("{}_{}", noun, index + 1);
}

void TorchGroups::add(const Network& network, bool isAdapter)
{
    m_hasAdapter = m_hasAdapter || isAdapter;
    auto& parameters = m_parameters.emplace_back();
    std::set<TensorId> seen;
    for (std::size_t i = 0; i < network.tensors.size(); ++i) {
        const auto id = network.tensors[i];
        m_places.emplace(id, Place{m_parameters.size() - 1, network.names[i]});
        if (m_survey.facts[id].part == Role::Parameter
            && seen.insert(std::min(id, m_survey.checkpoint->tensors[id].tiedTo)).second) {
            parameters.push_back(id);
        }
    }
}

bool TorchGroups::isNamed(const ParamGroup& group) const
{
    return std::ranges::all_of(group.slots, [&](const Slot& slot) { return has(slot.parameter); });
}

/// Whether the group can be `parameters`, by all that the file says of its slots.
bool TorchGroups::fits(const ParamGroup& group, const std::vector<TensorId>& parameters) const
{
    const auto& checkpoint = *m_survey.checkpoint;
    if (group.slots.empty() || group.slots.size() != parameters.size()) {
        return false;
    }
    // A sorted file has lost the order, so there only the shapes can be matched, in any order.
    std::multiset<Shape> unmatched;
    for (const auto id : parameters) {
        unmatched.insert(checkpoint.array(id).shape);
    }
    for (std::size_t i = 0; i < parameters.size(); ++i) {
        const auto& slot = group.slots[i];
        const Shape* shape = nullptr;
        for (const auto id : slot.stateTensors) {
            shape = checkpoint.array(id).shape.empty() ? shape : &checkpoint.array(id).shape;
        }
        const bool isMatch = !checkpoint.keepsOrder ? shape == nullptr || !unmatched.extract(*shape).empty()
            : slot.parameter != kNoTensor
            ? slot.parameter == parameters[i]
            : shape == nullptr || *shape == checkpoint.array(parameters[i]).shape;
        if (!isMatch) {
            return false;
        }
    }
    return true;
}

std::optional<std::string> TorchGroups::byRule(
    const ParamGroup& group, std::size_t network, std::size_t groupCount) const
{
    auto all = numbered("model", network) + ".parameters()";
    if (fits(group, m_parameters[network])) {
        return all;
    }
    if (groupCount != 2) {
        return std::nullopt;
    }
    // The usual split for weight decay: matrices in one group, biases and norms in the other.
    for (const bool matrices : {true, false}) {
        auto some = m_parameters[network];
        std::erase_if(
            some, [&](TensorId id) { return (m_survey.checkpoint->array(id).shape.size() > 1) != matrices; });
        if (fits(group, some)) {
            return fmt::format("[p for p in {} if p.ndim {} 1]", all, matrices ? ">" : "<=");
        }
    }
    return std::nullopt;
}

/// For a group that has most of a network's parameters, in their order.
std::optional<std::string> TorchGroups::byExclusion(const ParamGroup& group, std::size_t network) const
{
    if (m_parameters[network].size() > 2 * group.slots.size()) {
        return std::nullopt;
    }
    std::string left;
    auto slot = group.slots.begin();
    for (const auto id : m_parameters[network]) {
        if (slot != group.slots.end() && slot->parameter == id) {
            ++slot;
        } else {
            appendWrapped(left, m_places.at(id).name);
        }
    }
    if (slot != group.slots.end()) {
        return std::nullopt;
    }
    return fmt::format(
        "[p for name, p in {}.named_parameters() if name not in [{}]]", numbered("model", network), left);
}

std::string TorchGroups::byName(const ParamGroup& group) const
{
    std::string lists;
    std::optional<std::size_t> network;
    for (const auto& slot : group.slots) {
        const auto& place = m_places.at(slot.parameter);
        if (network != place.network) {
            lists += fmt::format(
                "{}*map({}.get_parameter, [", network ? "]), " : "", numbered("model", place.network));
            network = place.network;
        }
        appendWrapped(lists, place.name);
    }
    return "[" + lists + (network ? "])]" : "]");
}

/// The shortest expression that the file supports.
std::optional<std::string> TorchGroups::parametersOf(const ParamGroup& group, std::size_t groupCount) const
{
    if (m_hasAdapter) {
        // An adapter's saved names are not its parameters', but a Trainer's groups are usually all and none.
        const bool isAll = m_parameters.size() == 1 && group.slots.size() == m_parameters.front().size();
        return isAll              ? "[p for p in model.parameters() if p.requires_grad]"
            : group.slots.empty() ? std::optional<std::string>("[]")
                                  : std::nullopt;
    }
    if (isNamed(group)) {
        if (group.slots.empty() || !m_survey.checkpoint->keepsOrder) {
            return byName(group);
        }
        const auto network = m_places.at(group.slots.front().parameter).network;
        const auto rule = byRule(group, network, groupCount);
        return rule ? rule : byExclusion(group, network).value_or(byName(group));
    }
    if (m_survey.training.optimizers.size() > 1) {
        return std::nullopt;
    }
    // With fewer slots than tensors, the rest are frozen or buffers, and loading checks the count.
    const auto rule = byRule(group, 0, groupCount);
    const bool isPart = groupCount == 1 && group.slots.size() < m_parameters.front().size();
    return !rule && isPart ? "[p for p in model.parameters() if p.requires_grad]" : rule;
}

void TorchGroups::write(PythonScript& script, std::size_t optimizerIndex) const
{
    const auto& saved = m_survey.training.optimizers[optimizerIndex].groups;
    std::vector<std::string> groups;
    std::vector<std::size_t> sizes;
    for (const auto& group : saved) {
        sizes.push_back(group.slots.size());
        if (auto parameters = parametersOf(group, saved.size())) {
            groups.push_back(std::move(*parameters));
        }
    }
    const bool isWhole = groups.size() == saved.size();
    if (!std::ranges::all_of(saved, [&](const ParamGroup& group) { return isNamed(group); })) {
        script.line("# The file does not name the {} tensors that were trained{}.", fmt::join(sizes, " + "),
            isWhole ? ", so this is the usual choice" : "");
    } else if (isWhole && std::ranges::count(saved, NameBasis::Order, &ParamGroup::namesBasis) > 0) {
        script.line("# Probably these: the optimizer saved no names, so this goes by the usual order.");
    }
    if (!isWhole) {
        script.line("groups = {}(model)  # As in training, in the same order.",
            numbered("build_groups", optimizerIndex));
    } else if (groups.size() == 1) {
        script.line("groups = {}", groups.front());
    } else {
        script.line("groups = [");
        for (const auto& parameters : groups) {
            script.line(R"(    {{"params": {}}},)", parameters);
        }
        script.line("]");
    }
}

} // namespace ckptview::loader
