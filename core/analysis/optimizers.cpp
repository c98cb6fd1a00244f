#include "core/analysis/optimizers.h"

#include "core/io/text.h"
#include "core/numerics/tensor_reader.h"

#include <fmt/format.h>

#include <map>
#include <set>
#include <unordered_map>

namespace ckptview {
namespace {

/// The class is not saved, but each optimizer has a key of its own, in its groups or its state.
constexpr auto kTellingKeys = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"ns_steps", "Muon"},
    {"history_size", "LBFGS"},
    {"beta2_decay", "Adafactor"},
    {"relative_step", "Adafactor"},
    {"momentum_decay", "NAdam"},
    {"lambd", "ASGD"},
    {"etas", "Rprop"},
    {"rho", "Adadelta"},
    {"lr_decay", "Adagrad"},
    {"centered", "RMSprop"},
    {"trust_coefficient", "LARS"},
    {"nesterov", "SGD"},
    {"dampening", "SGD"},
    {"exp_inf", "Adamax"},
    {"trust_clip", "LAMB"},
});

void inferKind(Optimizer& optimizer, Value group, const std::set<std::string, std::less<>>& stateKeys)
{
    const auto conclude = [&](std::string_view kind, std::string reason) {
        optimizer.kind = kind;
        optimizer.kindReason = std::move(reason);
    };
    for (const auto& [key, kind] : kTellingKeys) {
        if (group[key] || stateKeys.contains(key)) {
            conclude(kind, fmt::format("Inferred from the key {}; the class itself is not saved.", key));
            return;
        }
    }
    const auto decoupled = group["decoupled_weight_decay"];
    if (group["amsgrad"] && decoupled) {
        conclude(decoupled.isTrue() ? "AdamW" : "Adam",
            "Inferred from the keys amsgrad and decoupled_weight_decay.");
    } else if (group["betas"] && decoupled) {
        conclude("RAdam", "Inferred from decoupled_weight_decay without amsgrad.");
    } else if (group["amsgrad"] || (group["betas"] && stateKeys.contains("exp_avg_sq"))) {
        conclude("Adam", "Adam or AdamW: this version of PyTorch saves both alike.");
    } else if (group["betas"] && !group["eps"] && stateKeys.contains("exp_avg")) {
        conclude("Lion", "Inferred from betas with a single moment.");
    } else {
        conclude("", "Its keys match no optimizer that we know.");
    }
}

constexpr auto kFlatMoments = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"moment1", "Adam"},
    {"moment2", "Adam"},
    {"vhat", "Adam"},
    {"adam_m", "AdamWeightDecay"},
    {"adam_v", "AdamWeightDecay"},
    {"moments", "Momentum"},
    {"stat", "SGD"},
    {"mean_square", "RMSProp"},
    {"mean_grad", "RMSProp"},
    {"moment", "RMSProp"},
    {"accum", ""},
    {"lamb_m", "Lamb"},
    {"lamb_v", "Lamb"},
    {"exp_avg", "Adam"},
    {"exp_avg_sq", "Adam"},
});

} // namespace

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

Optimizer describeOptimizer(const Checkpoint& checkpoint, Value value, const std::string& path)
{
    Optimizer optimizer{path};
    const auto statePath = childPath(path, "state");
    std::unordered_map<std::string_view, std::vector<TensorId>> tensorsOfSlot;
    for (TensorId id{}; id < checkpoint.tensorCount(); ++id) {
        const std::string_view tensorPath = checkpoint.tensors[id].path;
        if (tensorPath.size() > statePath.size() && isWithin(tensorPath, statePath)) {
            const auto rest = tensorPath.substr(statePath.size() + 1);
            tensorsOfSlot[rest.substr(0, rest.find('/'))].push_back(id);
            optimizer.tensors.push_back(id);
        } else if (isWithin(tensorPath, childPath(path, "param_groups"))) {
            optimizer.tensors.push_back(id);
        }
    }

    const auto state = value["state"];
    std::unordered_map<std::string, Value> stateOfSlot;
    std::unordered_map<ValueId, std::string> slotOfTensor;
    std::set<std::string, std::less<>> stateKeys;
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
                if (const auto step = found->second["step"]) {
                    slot.step = settingOf(step);
                }
            }
            if (const auto found = tensorsOfSlot.find(key); found != tensorsOfSlot.end()) {
                slot.stateTensors = found->second;
            }
            group.slots.push_back(std::move(slot));
        }
    }

    if (!value.className().empty()) {
        optimizer.kind = lastPart(value.className(), '.');
        optimizer.kindReason = "The optimizer was pickled whole, with its class.";
    } else {
        inferKind(optimizer, value["param_groups"].at(0), stateKeys);
    }
    return optimizer;
}

std::optional<Optimizer> flatOptimizerOf(const Checkpoint& checkpoint, std::vector<TensorId>& others)
{
    if (checkpoint.format->framework != Framework::MindSpore && checkpoint.metadataValue("format") != Datum("ms")) {
        return std::nullopt;
    }
    Optimizer optimizer{.kindReason = "Inferred from the prefixes of its state tensors.", .groups = {{}}};
    auto& group = optimizer.groups.front();
    std::set<std::string_view> keys;
    for (const auto& tensor : checkpoint.tensors) {
        keys.insert(tensor.key());
    }
    std::map<std::string_view, std::size_t> slotOfName;
    for (TensorId id{}; id < checkpoint.tensorCount(); ++id) {
        const auto key = checkpoint.tensors[id].key();
        const auto prefix = key.substr(0, key.find('.'));
        const auto name = key.substr(std::min(key.size(), prefix.size() + 1));
        const auto* const moment =
            std::ranges::find(kFlatMoments, prefix, &std::pair<std::string_view, std::string_view>::first);
        // A layer may be called "stat" too, so the parameter must be there, unless the prefix is
        // unmistakable.
        if (moment != kFlatMoments.end() && !name.empty()
            && (keys.contains(name)
                || isOneOf(prefix, {"moment1", "moment2", "moments", "adam_m", "adam_v"}))) {
            if (optimizer.kind.empty()) {
                optimizer.kind = prefix == "accum" && !keys.contains("momentum") ? "Adagrad" : moment->second;
            }
            if (slotOfName.emplace(name, group.slots.size()).second) {
                group.slots.push_back(
                    {.id = group.slots.size(), .name = std::string(name), .hasState = true});
            }
            group.slots[slotOfName[name]].stateTensors.push_back(id);
            optimizer.tensors.push_back(id);
        } else if (key.starts_with("learning_rate")
            || isOneOf(key, {"momentum", "beta1_power", "beta2_power"})) {
            if (const auto scalar = readScalar(checkpoint.array(id))) {
                group.settings.emplace_back(
                    isOneOf(key, {"learning_rate", "learning_rate_group_0"}) ? "lr" : key, *scalar);
            }
            optimizer.tensors.push_back(id);
        } else if (isOneOf(key,
                       {"global_step", "step_num", "epoch_num", "epoch", "step", "loss", "loss_scale",
                           "scale_sense", "current_iterator_step", "last_overflow_iterator_step",
                           "random_op"})) {
            others.push_back(id);
        }
    }
    return optimizer.tensors.empty() ? std::nullopt : std::optional(std::move(optimizer));
}

bool isSecondMoment(std::string_view key)
{
    return isOneOf(key.substr(0, key.find('.')),
        {"exp_avg_sq", "max_exp_avg_sq", "exp_avg_sq_row", "exp_avg_sq_col", "square_avg", "acc_delta", "sum",
            "row_var", "col_var", "variance", "moment2", "adam_v", "lamb_v", "mean_square", "vhat"});
}

} // namespace ckptview
