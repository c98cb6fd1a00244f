#include "core/analysis/optax_state.h"

#include "core/analysis/tree_optimizers.h"
#include "core/analysis/trees.h"
#include "core/conventions/terms.h"
#include "core/conventions/words.h"
#include "core/io/text.h"
#include "core/numerics/tensor_reader.h"

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

namespace ckptview {

namespace {

/// The parameters by name, each of the network that lies nearest to one optimizer.
class NearestParameters {
public:
    NearestParameters(const Survey& survey, std::string_view optimizerPath)
        : m_checkpoint(*survey.checkpoint)
    {
        const auto words = wordsIn(optimizerPath);
        for (const auto& network : survey.networks) {
            const auto nearness = std::ranges::count_if(wordsIn(network.path),
                [&](const std::string& word) { return std::ranges::find(words, word) != words.end(); });
            for (std::size_t i = 0; i < network.tensors.size() && !network.isEma; ++i) {
                if (survey.facts[network.tensors[i]].part == Role::Parameter) {
                    m_byName.emplace(network.names[i],
                        Entry{
                            network.tensors[i], 2 * nearness - (hasWord(network.path, {"target"}) ? 1 : 0)});
                }
            }
        }
    }

    bool has(std::string_view name) const { return m_byName.contains(name); }

    /// Of that shape, if one is given. Two that are equally near settle nothing.
    TensorId find(std::string_view name, const Shape* shape) const
    {
        std::optional<Entry> best;
        for (auto [each, end] = m_byName.equal_range(name); each != end; ++each) {
            const auto& entry = each->second;
            if ((shape == nullptr || m_checkpoint.array(entry.id).shape == *shape)
                && (!best || entry.nearness >= best->nearness)) {
                best = Entry{best && entry.nearness == best->nearness ? kNoTensor : entry.id, entry.nearness};
            }
        }
        return best ? best->id : kNoTensor;
    }

private:
    struct Entry {
        TensorId id;
        std::ptrdiff_t nearness;
    };

    const Checkpoint& m_checkpoint;
    std::unordered_multimap<std::string_view, Entry> m_byName;
};

/// The state of one transformation. It is asked for with every tensor, so long dicts are not searched.
Value optaxStateAt(const Checkpoint& checkpoint, std::span<const std::string_view> parts)
{
    constexpr std::size_t kMostSearched = 64;
    auto holder = checkpoint.root();
    for (const auto part : parts) {
        holder = holder.isSequence()         ? holder.at(parseUnsigned(part).value_or(0))
            : holder.size() <= kMostSearched ? holder[part]
                                             : Value();
    }
    return holder;
}

struct OptaxLeaf {
    /// That of multi_transform, which gives each label an optimizer of its own.
    std::string_view label;
    /// What holds the field: one transformation's state.
    std::string_view holder;
    std::string_view field;
    /// Empty for a count or a setting.
    std::string parameter;
};

OptaxLeaf optaxLeafOf(std::string_view path, const NearestParameters& parameters, bool isFieldLast)
{
    const auto parts = split(path, '/');
    const auto offsetOf = [&](std::size_t index) {
        return static_cast<std::size_t>(parts[index].data() - path.data());
    };
    OptaxLeaf leaf{.holder = beforeLast(path, '/'), .field = parts.back()};
    // Before optax, Flax kept the fields under each parameter.
    if (isFieldLast) {
        return {.field = leaf.field, .parameter = treeName(leaf.holder)};
    }
    std::optional<std::size_t> field;
    for (std::size_t i = 0; i + 1 < parts.size() && !field; ++i) {
        if (parts[i] == "inner_states") {
            leaf.label = parts[++i];
        } else if (isTerm(Term::TreeSlot, parts[i])) {
            field = i;
        }
    }
    // A field that we do not know stands before a parameter's name.
    for (std::size_t i = 0; i + 1 < parts.size() && !field; ++i) {
        if (parts[i] != "hyperparams" && parameters.has(treeName(path.substr(offsetOf(i + 1))))) {
            field = i;
        }
    }
    if (field) {
        leaf = {leaf.label, path.substr(0, std::max<std::size_t>(offsetOf(*field), 1) - 1), parts[*field],
            treeName(path.substr(offsetOf(*field + 1)))};
    }
    return leaf;
}

} // namespace

std::optional<std::string_view> optaxRootOf(const Checkpoint& checkpoint, TensorId id)
{
    const auto path = plainPathOf(checkpoint, id);
    const auto parts = split(path, '/');
    const auto upTo = [&](std::size_t index) {
        return path.substr(
            0, static_cast<std::size_t>(parts[index].data() - path.data()) + parts[index].size());
    };
    std::optional<std::size_t> named;
    for (std::size_t i = 0; i + 1 < parts.size(); ++i) {
        const auto part = parts[i];
        const bool isOptimizers =
            contains(part, "opt") && (hasTerm(Term::OptimizerWord, part) || hasWord(part, {"opt"}));
        if (isTerm(Term::OptimizerTree, part) || (isOptimizers && hasWord(part, {"state", "states"}))) {
            return upTo(i);
        }
        // An optimizer may hold the model itself.
        if (isTerm(Term::ParameterTree, part) || isTerm(Term::BufferTree, part)
            || (named && part == "model")) {
            return std::nullopt;
        }
        const bool isField = isTerm(Term::TreeSlot, part) || isTerm(Term::OptimizerField, part);
        if (named && (isField || parseUnsigned(part))) {
            return upTo(*named);
        }
        named = isOptimizers && !named ? i : named;
    }
    // A chain's state saved by itself starts with the numbers of its links.
    const auto field =
        std::ranges::find_if_not(parts, [](auto part) { return parseUnsigned(part).has_value(); });
    if (field != parts.begin() && field != parts.end()) {
        const auto holder = optaxStateAt(checkpoint, {parts.begin(), field});
        if (holder["count"] || holder["trace"]) {
            return "";
        }
    }
    return std::nullopt;
}

std::string_view optaxAverageOf(const Checkpoint& checkpoint, TensorId id)
{
    const std::string_view path = checkpoint.tensors[id].path;
    const auto at = path.find("/ema/");
    if (at == std::string_view::npos) {
        return {};
    }
    const auto holder = optaxStateAt(checkpoint, split(path.substr(0, at), '/'));
    return holder.size() == 2 && holder["count"] ? path.substr(0, at + 4) : std::string_view();
}

void describeOptax(const Survey& survey, Optimizer& optimizer)
{
    const auto& checkpoint = *survey.checkpoint;
    const NearestParameters parameters(survey, optimizer.path);
    std::map<std::string_view, ParamGroup> groups;
    std::map<std::pair<std::string_view, std::string>, std::size_t> slotAt;
    std::set<std::string, std::less<>> keys;
    std::set<std::string_view> holders;
    std::vector<std::pair<OptaxLeaf, TensorId>> counts;
    for (const auto id : optimizer.tensors) {
        const auto path = plainPathOf(checkpoint, id);
        auto leaf = optaxLeafOf(path.substr(optimizer.path.empty() ? 0 : optimizer.path.size() + 1),
            parameters, optimizer.path.ends_with("param_states"));
        const auto& array = checkpoint.array(id);
        keys.emplace(leaf.field);
        if (leaf.parameter.empty()) {
            if (isTerm(Term::TreeCounter, leaf.field)) {
                counts.emplace_back(std::move(leaf), id);
            } else if (lastPart(leaf.holder, '/') == "hyperparams" || leaf.field == "mini_step") {
                addTreeSetting(groups[leaf.label], leaf.field, array);
            }
            continue;
        }
        holders.insert(leaf.holder);
        auto& slots = groups[leaf.label].slots;
        const auto [at, isNew] = slotAt.emplace(std::pair(leaf.label, leaf.parameter), slots.size());
        if (isNew) {
            slots.push_back(
                {.id = slots.size(), .name = leaf.parameter, .basis = NameBasis::Saved, .hasState = true});
        }
        auto& slot = slots[at->second];
        slot.stateTensors.push_back(id);
        slot.stateKeys.emplace_back(leaf.field);
        // Adafactor keeps a matrix as two factors, and one element in the place of what it does not need.
        if (slot.parameter == kNoTensor) {
            slot.parameter =
                parameters.find(slot.name, leaf.field.starts_with("v_") ? nullptr : &array.shape);
        }
    }
    // The count beside the moments is that of their updates; a schedule may have another.
    std::ranges::stable_partition(
        counts, [&](const auto& count) { return holders.contains(count.first.holder); });
    if (!counts.empty()) {
        optimizer.step = readScalar(checkpoint.array(counts.front().second)).value_or(Datum());
    }
    inferTreeKind(optimizer, keys);

    // What lies outside every label holds for them all.
    const auto shared =
        groups.size() > 1 && groups[""].slots.empty() ? groups.extract("").mapped().settings : Datum::Map();
    for (auto& [label, group] : groups) {
        if (!label.empty()) {
            group.settings.emplace(group.settings.begin(), "label", label);
        }
        group.settings.insert(group.settings.end(), shared.begin(), shared.end());
        optimizer.groups.push_back(std::move(group));
    }
}

} // namespace ckptview
