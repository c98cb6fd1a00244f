#include "core/analysis/flat_optimizer.h"

#include "core/conventions/terms.h"
#include "core/io/text.h"
#include "core/numerics/tensor_reader.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>

namespace ckptview {

namespace {

bool isFlatSetting(std::string_view key)
{
    return key.starts_with("learning_rate") || isTerm(Term::FlatSetting, key);
}

/// A layer may be called "linear" too. So a prefix must be unmistakable, or stand before the name of
/// a parameter in a file that has an optimizer's other marks.
const TermEntry* statePrefixOf(std::string_view key, const std::set<std::string_view>& keys, bool hasMarks)
{
    for (const auto& entry : entriesOf(Term::FlatState)) {
        if (!key.starts_with(entry.name) || key.size() == entry.name.size()) {
            continue;
        }
        if (isTerm(Term::FlatSureState, entry.name)
            || (keys.contains(key.substr(entry.name.size()))
                && (hasMarks || !isTerm(Term::FlatPlainState, entry.name)))) {
            return &entry;
        }
    }
    return nullptr;
}

} // namespace

std::optional<Optimizer> flatOptimizerOf(const Checkpoint& checkpoint, std::vector<TensorId>& others)
{
    if (checkpoint.format->framework != Framework::MindSpore
        && checkpoint.metadataValue("format") != Datum("ms")) {
        return std::nullopt;
    }
    Optimizer optimizer{.kindReason = "Inferred from the prefixes of its state tensors.", .groups = {{}}};
    auto& group = optimizer.groups.front();
    std::set<std::string_view> keys;
    for (const auto& tensor : checkpoint.tensors) {
        keys.insert(tensor.key());
    }
    const bool hasMarks = keys.contains("global_step") || std::ranges::any_of(keys, isFlatSetting);

    const TermEntry* telling = nullptr;
    std::map<std::string_view, std::size_t> slotOfName;
    for (TensorId id{}; id < checkpoint.tensorCount(); ++id) {
        const auto key = checkpoint.tensors[id].key();
        if (const auto* prefix = statePrefixOf(key, keys, hasMarks)) {
            telling = telling == nullptr ? prefix : std::min(telling, prefix);
            const auto name = key.substr(prefix->name.size());
            if (slotOfName.emplace(name, group.slots.size()).second) {
                group.slots.push_back(
                    {.id = group.slots.size(), .name = std::string(name), .hasState = true});
            }
            group.slots[slotOfName[name]].stateTensors.push_back(id);
            optimizer.tensors.push_back(id);
        } else if (isFlatSetting(key)) {
            if (const auto scalar = readScalar(checkpoint.array(id))) {
                group.settings.emplace_back(
                    isOneOf(key, {"learning_rate", "learning_rate_group_0"}) ? "lr" : key, *scalar);
            }
            optimizer.tensors.push_back(id);
        } else if (isTerm(Term::FlatCounter, key)) {
            others.push_back(id);
        }
    }
    // Several optimizers call their state "accum", and only Adagrad has no momentum beside it.
    if (telling != nullptr && (telling->name != "accum." || !keys.contains("momentum"))) {
        optimizer.kind = telling->meaning;
    }
    // Adamax has Adam's two moments, but corrects only the first.
    if (optimizer.kind == "Adam" && keys.contains("beta1_power") && !keys.contains("beta2_power")) {
        optimizer.kind = "Adamax";
    }
    return optimizer.tensors.empty() ? std::nullopt : std::optional(std::move(optimizer));
}

} // namespace ckptview
