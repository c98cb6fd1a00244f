#include "core/analysis/optimizers.h"

#include "core/analysis/optimizer_kind.h"
#include "core/conventions/terms.h"
#include "core/io/text.h"
#include "core/numerics/tensor_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

namespace ckptview {
PathIndex::PathIndex(const Checkpoint& checkpoint)
{
    m_sorted.reserve(checkpoint.tensors.size());
    for (TensorId id{}; id < checkpoint.tensorCount(); ++id) {
        m_sorted.emplace_back(checkpoint.tensors[id].path, id);
    }
    std::ranges::sort(m_sorted);
}

std::vector<TensorId> PathIndex::tensorsBelow(const std::string& path) const
{
    const auto prefix = path + "/";
    std::vector<TensorId> tensors;
    for (auto each = std::ranges::lower_bound(m_sorted, std::pair(std::string_view(prefix), TensorId{}));
        each != m_sorted.end() && each->first.starts_with(prefix); ++each) {
        tensors.push_back(each->second);
    }
    std::ranges::sort(tensors);
    return tensors;
}

Datum settingOf(Value value)
{
    constexpr std::size_t kMostValuesInSetting = 2000;
    if (const auto* array = value.meaning().array()) {
        if (auto scalar = readScalar(*array)) {
            return *scalar;
        }
    }
    return value.toDatum(kMostValuesInSetting);
}

bool isOptimizer(Value value)
{
    const auto group = value["param_groups"].at(0);
    return value["param_groups"].isSequence() && (group["params"] || (group["lr"] && value["state"]));
}

Optimizer describeOptimizer(
    const Checkpoint& checkpoint, const PathIndex& index, Value value, const std::string& path)
{
    Optimizer optimizer{path};
    const auto statePath = childPath(path, "state");
    std::unordered_map<std::string_view, std::vector<TensorId>> tensorsOfSlot;
    optimizer.tensors = index.tensorsBelow(statePath);
    for (const auto id : optimizer.tensors) {
        const auto rest = std::string_view(checkpoint.tensors[id].path).substr(statePath.size() + 1);
        tensorsOfSlot[rest.substr(0, rest.find('/'))].push_back(id);
    }
    for (const auto id : index.tensorsBelow(childPath(path, "param_groups"))) {
        optimizer.tensors.push_back(id);
    }

    const auto state = value["state"];
    std::unordered_map<std::string, Value> stateOfSlot;
    std::unordered_map<ValueId, std::string> slotOfTensor;
    KeySet stateKeys;
    for (std::size_t entry = 0; const auto& [key, slotState] : state.members()) {
        stateOfSlot[key] = slotState;
        if (state.keyAt(entry).is(Kind::Tensor)) {
            slotOfTensor[state.keyAt(entry).id()] = key;
        }
        if (entry++ < 8) {
            for (const auto& member : slotState.members()) {
                stateKeys.insert(member.key);
            }
        }
    }

    std::size_t slotsLeft = checkpoint.values.size() + 1000;
    for (const auto saved : value["param_groups"].list()) {
        // Real groups share nothing, so only a forged file can have more slots than values.
        const auto cost = saved["params"].size() + saved.size() + 1;
        if (cost > slotsLeft) {
            break;
        }
        slotsLeft -= cost;
        auto& group = optimizer.groups.emplace_back();
        for (const auto& [key, setting] : saved.members()) {
            if (key != "params") {
                group.settings.emplace_back(
                    key, key == "param_names" ? setting.toDatum(SIZE_MAX >> 44) : settingOf(setting));
            }
        }
        const auto names = saved["param_names"];
        for (const auto id : saved["params"].list()) {
            Slot slot{
                .id = id.array() != nullptr ? Datum(group.slots.size()) : id.toDatum(8), .array = id.array()};
            slot.name = id.is(Kind::Text)                ? id.text()
                : names.size() == saved["params"].size() ? names.at(group.slots.size()).text()
                                                         : "";
            const auto key = id.array() != nullptr ? slotOfTensor[id.id()] : id.label();
            if (const auto found = stateOfSlot.find(key); found != stateOfSlot.end()) {
                slot.hasState = !found->second.items().empty();
                slot.step = found->second["step"] ? found->second["step"] : saved["step"];
            }
            if (const auto found = tensorsOfSlot.find(key); found != tensorsOfSlot.end()) {
                slot.stateTensors = found->second;
            }
            group.slots.push_back(std::move(slot));
        }
    }

    if (!value.className().empty()) {
        optimizer.kind = lastPart(value.className(), '.');
        optimizer.isTorchOwn = value.className().starts_with("torch.optim.");
        optimizer.kindReason = "The optimizer was pickled whole, with its class.";
    } else {
        inferKind(optimizer, value["param_groups"].at(0), stateKeys);
    }
    return optimizer;
}

bool isSecondMoment(std::string_view key)
{
    return isTerm(Term::SecondMoment, key.substr(0, key.find('.'))) || key.starts_with("exp_avg_sq_");
}

} // namespace ckptview
