#include "core/analysis/tree_optimizers.h"

#include "core/analysis/keras_schedules.h"
#include "core/analysis/keras_slots.h"
#include "core/analysis/optax_state.h"
#include "core/analysis/trees.h"
#include "core/conventions/terms.h"
#include "core/conventions/words.h"
#include "core/io/text.h"
#include "core/numerics/tensor_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <unordered_map>
#include <utility>

namespace ckptview {

namespace {

constexpr std::string_view kSlotMark = "/.OPTIMIZER_SLOT/";

/// Of state that TensorFlow keys by object, or that Keras keeps in a group of its own.
std::string_view declaredRootOf(const Tensor& tensor)
{
    std::string_view path = tensor.path;
    if (const auto mark = path.find(kSlotMark); mark != std::string_view::npos) {
        path.remove_prefix(mark + kSlotMark.size());
    }
    const auto parent = beforeLast(path, '/');
    for (const auto part : split(parent, '/')) {
        const auto start = static_cast<std::size_t>(part.data() - path.data());
        if (isOneOf(part, {"vars", "_variables"})) {
            return path.substr(0, std::max<std::size_t>(start, 1) - 1);
        }
        if (hasTerm(Term::OptimizerWord, part) && part != "optimizers") {
            return path.substr(0, start + part.size());
        }
    }
    return parent;
}

/// The name that the optimizer gave a variable, such as "Adam/dense/kernel/m".
std::string_view labelOfState(const Checkpoint& checkpoint, const Optimizer& optimizer, TensorId id)
{
    const auto& variable = checkpoint.array(id).variable;
    std::string_view label =
        variable && !variable->name.empty() ? variable->name : checkpoint.tensors[id].path;
    if (!optimizer.path.empty() && label.starts_with(optimizer.path + "/")) {
        label.remove_prefix(optimizer.path.size() + 1);
    }
    return withoutOutputIndex(label);
}

std::string underscored(std::string_view name)
{
    std::string result(withoutOutputIndex(name));
    std::ranges::replace_if(result, [](char c) { return c == '/' || c == '.'; }, '_');
    return result;
}

/// Finds the weight that a piece of state is kept for.
class StateOwners {
public:
    explicit StateOwners(const Survey& survey)
        : m_checkpoint(*survey.checkpoint)
    {
        for (const auto& network : survey.networks) {
            for (std::size_t i = 0; i < network.tensors.size() && !network.isEma; ++i) {
                const auto id = network.tensors[i];
                const auto& tensor = m_checkpoint.tensors[id];
                names.emplace(id, network.names[i]);
                m_byArray.emplace(tensor.array, id);
                m_byPath.emplace(tensor.path, id);
                for (const auto& spelling : {underscored(network.names[i]),
                         underscored(tensor.array->variable ? tensor.array->variable->name : "")}) {
                    if (const auto [found, isNew] = m_bySpelling.emplace(spelling, id);
                        !isNew && found->second != id) {
                        found->second = kNoTensor;
                    }
                    // Two copies of a model have the same names, but the trained one is keyed by its
                    // optimizer.
                    if (const auto list = tensor.parentPath(); list.ends_with("/_trainable_variables")) {
                        m_bySpelling.emplace(childPath(beforeLast(list, '/'), spelling), id);
                    }
                }
            }
        }
    }

    /// With the state's own key; kNoTensor if the file does not say.
    std::pair<TensorId, std::string> of(TensorId id, std::string_view label) const
    {
        const auto& tensor = m_checkpoint.tensors[id];
        const auto& variable = tensor.array->variable;
        if (const auto found =
                m_byArray.find(variable ? m_checkpoint.values[variable->slotOf].array() : nullptr);
            found != m_byArray.end()) {
            return {found->second, variable->slot};
        }
        const std::string_view path = tensor.path;
        const auto mark = path.find(kSlotMark);
        if (const auto found =
                m_byPath.find(mark == std::string_view::npos ? beforeLast(path, '/') : path.substr(0, mark));
            found != m_byPath.end()) {
            return {found->second, std::string(lastPart(path, '/'))};
        }
        return inLabel(underscored(label), tensor.array->shape, declaredRootOf(tensor));
    }

    std::unordered_map<TensorId, std::string_view> names;

private:
    /// The weight's name stands amid those of the optimizer and of the state, as in
    /// "adam_dense_kernel_velocity_hat".
    std::pair<TensorId, std::string> inLabel(
        std::string_view label, const Shape& shape, std::string_view root) const
    {
        constexpr std::size_t kMostBefore = 8;
        constexpr std::size_t kMostAfter = 3;
        const auto words = split(label, '_');
        const auto offsetOf = [&](std::size_t word) {
            return word == words.size() ? label.size() + 1
                                        : static_cast<std::size_t>(words[word].data() - label.data());
        };
        for (std::size_t first = 0; first <= kMostBefore; ++first) {
            for (auto end = words.size(); end > first && end + kMostAfter >= words.size(); --end) {
                const auto spelling = label.substr(offsetOf(first), offsetOf(end) - offsetOf(first) - 1);
                auto found = m_bySpelling.find(childPath(root, spelling));
                found = found != m_bySpelling.end() ? found : m_bySpelling.find(std::string(spelling));
                if (found != m_bySpelling.end() && found->second != kNoTensor
                    && m_checkpoint.array(found->second).shape == shape
                    && (first > 0 || end < words.size())) {
                    return {found->second,
                        std::string(end < words.size() ? label.substr(offsetOf(end)) : words[first - 1])};
                }
            }
        }
        return {kNoTensor, {}};
    }

    const Checkpoint& m_checkpoint;
    std::unordered_map<const Array*, TensorId> m_byArray;
    std::unordered_map<std::string_view, TensorId> m_byPath;
    std::unordered_map<std::string, TensorId> m_bySpelling;
};

/// Keras names an optimizer after its class unless it is told otherwise: "Adam", "adam_1",
/// "training/RMSprop".
std::string_view kerasKindIn(std::string_view label)
{
    const auto parts = split(label, '/');
    for (std::size_t i = 0; i < 2 && i + 1 < parts.size(); ++i) {
        auto name = lowered(withoutNumberAtEnd(parts[i]));
        std::erase(name, '_');
        for (const auto& each : kerasOptimizers()) {
            if (name == lowered(each.kind)) {
                return each.kind;
            }
        }
    }
    return {};
}

/// What `compile` was given, if the model was saved whole.
void addCompiledConfig(const Checkpoint& checkpoint, Optimizer& optimizer, TrainingState& training)
{
    const auto& compiled = checkpoint.metadataValue("training_config");
    const auto* saved = &compiled[compiled["optimizer"].isBlank() ? "optimizer_config" : "optimizer"];
    if (const auto& inner = (*saved)["config"]["inner_optimizer"]; !inner.isBlank()) {
        if (training.scaler) {
            training.scaler->growthInterval = (*saved)["config"]["dynamic_growth_steps"];
        }
        saved = &inner;
    }
    if (const auto kind = saved->get<std::string>() != nullptr ? kerasKindIn(saved->text() + "/") : "";
        !kind.empty()) {
        optimizer.kind = kind;
        optimizer.kindReason = "The model's config names it.";
    }
    const auto* className = (*saved)["class_name"].get<std::string>();
    const auto* config = (*saved)["config"].get<Datum::Map>();
    if (className == nullptr || config == nullptr) {
        return;
    }
    optimizer.kind = lastPart(*className, '>');
    optimizer.kindReason = "The model's config names its class.";
    for (const auto& [key, value] : *config) {
        if (const auto* state = value["config"].get<Datum::Map>();
            state != nullptr && isTerm(Term::TreeRate, key)) {
            training.schedulers.push_back({"training_config/" + key,
                value["registered_name"].isBlank() ? value["class_name"].text()
                                                   : value["registered_name"].text(),
                *state});
        } else if (!value.isBlank() && key != "name") {
            optimizer.groups.front().settings.emplace_back(isTerm(Term::TreeRate, key) ? "lr" : key, value);
        }
    }
}

/// A LossScaleOptimizer has a step, a rate, its steps since an overflow and the scale, and then repeats the
/// inner one's.
void unwrapLossScaler(const Checkpoint& checkpoint, Optimizer& optimizer, std::vector<TensorId>& tensors,
    TrainingState& training)
{
    const auto isInner = [&](TensorId id) {
        return contains(checkpoint.tensors[id].path, "/inner_optimizer/vars/");
    };
    if (std::ranges::none_of(tensors, isInner)) {
        return;
    }
    const auto numberAt = [&](const char* place) {
        const auto id = checkpoint.find(childPath(optimizer.path, place));
        return id ? readScalar(checkpoint.array(*id)).value_or(Datum()) : Datum();
    };
    if (const auto scale = numberAt("vars/3"); scale.get<Real>() != nullptr) {
        training.scaler = GradScaler{.path = childPath(optimizer.path, "vars/3"),
            .scale = *scale.number(),
            .growthFactor = 2,
            .backoffFactor = 0.5,
            .growthTracker = numberAt("vars/2"),
            .isOfTree = true};
    }
    for (const auto id : tensors) {
        optimizer.copyBytes += isInner(id) ? 0 : checkpoint.array(id).sizeBytes;
    }
    std::erase_if(tensors, std::not_fn(isInner));
}

void describeByNames(
    const Survey& survey, const StateOwners& owners, Optimizer& optimizer, TrainingState& training)
{
    const auto& checkpoint = *survey.checkpoint;
    auto& group = optimizer.groups.emplace_back();
    auto tensors = optimizer.tensors;
    unwrapLossScaler(checkpoint, optimizer, tensors, training);
    const bool isCompiled = isOneOf(optimizer.path, {"optimizer", "optimizer_weights"});
    if (isCompiled) {
        addCompiledConfig(checkpoint, optimizer, training);
    }
    std::map<TensorId, Slot> slots;
    std::multimap<std::uint64_t, TensorId> numbered;
    std::set<std::string, std::less<>> keys;
    std::vector<TensorId> strays;
    for (const auto id : tensors) {
        const auto& array = checkpoint.array(id);
        const auto label = labelOfState(checkpoint, optimizer, id);
        if (const auto kind = optimizer.kind.empty() && !optimizer.path.empty() ? kerasKindIn(label) : "";
            !kind.empty()) {
            optimizer.kind = kind;
            optimizer.kindReason = "Inferred from its name; the class itself is not saved.";
        }
        auto key = lastPart(plainPathOf(checkpoint, id), '/');
        key = parseUnsigned(key) ? lastPart(label, '/') : key.substr(key.starts_with('_') ? 1 : 0);
        if (auto [owner, slotKey] = owners.of(id, label); owner != kNoTensor) {
            slots[owner].stateTensors.push_back(id);
            keys.insert(slots[owner].stateKeys.emplace_back(std::move(slotKey)));
        } else if (const auto number = parseUnsigned(checkpoint.tensors[id].key());
            number && (parseUnsigned(key) || !array.shape.empty())) {
            numbered.emplace(*number, id);
        } else if (array.elements != 1) {
            strays.push_back(id);
        } else if (isTerm(Term::TreeCounter, key)) {
            optimizer.step = std::max(optimizer.step, readScalar(array).value_or(Datum()),
                [](const Datum& a, const Datum& b) { return a.number() < b.number(); });
        } else {
            keys.emplace(key);
            addTreeSetting(group, key, array);
        }
    }
    if (optimizer.kind.empty()) {
        inferTreeKind(optimizer, keys);
    }
    for (auto& [owner, slot] : slots) {
        group.slots.push_back({.name = std::string(owners.names.at(owner)),
            .basis = NameBasis::Saved,
            .parameter = owner,
            .stateTensors = std::move(slot.stateTensors),
            .hasState = true,
            .stateKeys = std::move(slot.stateKeys)});
    }
    std::ranges::stable_sort(
        group.slots, {}, [&](const Slot& slot) { return survey.facts[slot.parameter].modelIndex; });
    std::vector<TensorId> variables;
    for (const auto& [number, id] : numbered) {
        (slots.empty() ? variables : strays).push_back(id);
    }
    assignNumberedSlots(survey, optimizer, variables);
    // Keras computes a schedule's rate anew from its saved counter, which under accumulation counts batches.
    const auto rule =
        isCompiled && !training.schedulers.empty() ? kerasRule(training.schedulers.back()) : std::nullopt;
    if (const auto step = optimizer.step.number(); rule && step && group.setting("lr").isBlank()) {
        group.settings.emplace(group.settings.begin(), "lr", rule->rateAt(*step));
    }
    for (const auto id : slots.empty() ? std::vector<TensorId>() : strays) {
        group.slots.push_back({.stateTensors = {id},
            .hasState = true,
            .stateKeys = {std::string(labelOfState(checkpoint, optimizer, id))}});
    }
    for (std::size_t i = 0; i < group.slots.size(); ++i) {
        group.slots[i].id = i;
    }
}

} // namespace

std::vector<Optimizer> findTreeOptimizers(const Checkpoint& checkpoint)
{
    const auto framework = checkpoint.format->framework;
    std::unordered_map<std::string_view, const Array*> variables;
    for (const auto& tensor : checkpoint.tensors) {
        if (framework == Framework::TensorFlow) {
            variables.emplace(tensor.path, tensor.array);
        }
    }
    const auto rootOf = [&](TensorId id) -> std::optional<std::string_view> {
        const auto& tensor = checkpoint.tensors[id];
        if (framework == Framework::Jax) {
            return optaxRootOf(checkpoint, id);
        }
        if (tensor.array->declared == Declared::Optimizer || contains(tensor.path, kSlotMark)) {
            return declaredRootOf(tensor);
        }
        // By name, a variable's state lies below the variable.
        const auto last = lastPart(tensor.path, '/');
        return isTerm(Term::NamedSetting, withoutNumberAtEnd(last))
                || (isTerm(Term::NamedSlot, last)
                    && (last.size() > 1 || variables.contains(beforeLast(tensor.path, '/')))
                    && framework == Framework::TensorFlow && contains(tensor.path, "/"))
            ? std::optional("")
            : std::nullopt;
    };
    std::map<std::string_view, std::vector<TensorId>> byRoot;
    for (TensorId id{}; id < checkpoint.tensorCount(); ++id) {
        if (const auto root = rootOf(id)) {
            byRoot[*root].push_back(id);
        }
    }
    std::vector<Optimizer> optimizers;
    for (auto& [root, tensors] : byRoot) {
        optimizers.push_back({.path = std::string(root), .tensors = std::move(tensors)});
    }
    // A nested model may have kept the optimizer that it was once trained with.
    std::ranges::stable_sort(
        optimizers, {}, [](const Optimizer& each) { return std::ranges::count(each.path, '/'); });
    return optimizers;
}

void describeTreeOptimizers(Survey& survey)
{
    // Each costs a pass over the networks, and only a forged file has more.
    constexpr std::size_t kMostDescribed = 64;
    auto& training = survey.training;
    const bool isJax = survey.checkpoint->format->framework == Framework::Jax;
    const auto owners =
        isJax || training.optimizers.empty() ? nullptr : std::make_unique<StateOwners>(survey);
    for (auto& optimizer :
        std::span(training.optimizers).first(std::min(training.optimizers.size(), kMostDescribed))) {
        if (isJax) {
            describeOptax(survey, optimizer);
        } else {
            describeByNames(survey, *owners, optimizer, training);
        }
        if (training.step.value.isBlank() && !optimizer.step.isBlank()) {
            training.step = {optimizer.step, childPath(optimizer.path, "step")};
            const auto batches = optimizer.groups.empty()
                ? std::nullopt
                : optimizer.groups.front().setting("gradient_accumulation_steps").number();
            if (const auto step = optimizer.step.number(); step && batches && *batches > 1) {
                survey.warnings.push_back(fmt::format("The step counts batches, as Keras's schedules do. At "
                                                      "{} to an update, the updates number {}.",
                    *batches, std::floor(*step / *batches)));
            }
        }
    }
}

void inferTreeKind(Optimizer& optimizer, const std::set<std::string, std::less<>>& keys)
{
    optimizer.kindReason = "Its class is not saved, and its state is that of no optimizer that we know.";
    for (const auto& [telling, kind] : entriesOf(Term::TreeOptimizer)) {
        const auto wanted = split(telling, '+');
        if (std::ranges::all_of(wanted, [&](std::string_view key) { return keys.contains(key); })) {
            optimizer.kind = kind;
            optimizer.kindReason = fmt::format(
                "Inferred from its state, such as {}; the class itself is not saved{}.", wanted.front(),
                kind.ends_with("-like") ? ", and several optimizers keep this state" : "");
            return;
        }
    }
}

void addTreeSetting(ParamGroup& group, std::string_view key, const Array& array)
{
    constexpr std::size_t kMostSettings = 64;
    const auto name = isTerm(Term::TreeRate, key) ? "lr" : key;
    if (auto value = group.settings.size() < kMostSettings ? readScalar(array) : std::nullopt) {
        std::erase_if(group.settings, [&](const auto& setting) { return setting.first == name; });
        group.settings.emplace(
            name == "lr" ? group.settings.begin() : group.settings.end(), name, std::move(*value));
    }
}

} // namespace ckptview
