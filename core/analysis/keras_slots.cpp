#include "core/analysis/keras_slots.h"

#include "core/analysis/slot_assignment.h"
#include "core/analysis/tree_optimizers.h"
#include "core/conventions/terms.h"
#include "core/io/text.h"
#include "core/numerics/tensor_reader.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace ckptview {

namespace {

/// Runs of variables. Each has these keys in turn for the first weight, then for the second, and so on.
using SlotRuns = std::vector<std::vector<std::string>>;

/// Before Keras 3.10, each weight's average and accumulator stood side by side.
void addOlderArrangements(const Checkpoint& checkpoint, std::vector<SlotRuns>& all)
{
    const auto isOlder = isOfKerasBefore(checkpoint, "3.10");
    for (std::size_t i = 0, count = all.size(); i < count && isOlder != false; ++i) {
        auto runs = all[i];
        if (runs.size() >= 2 && runs[0].front() == "average" && runs[1].front() == "gradient_accumulator") {
            runs[0].push_back(runs[1].front());
            runs.erase(runs.begin() + 1);
            (isOlder.has_value() ? all[i] : all.emplace_back()) = std::move(runs);
        }
    }
}

/// Every arrangement that the optimizer may have; just one if its config was saved.
std::vector<SlotRuns> possibleRuns(const Checkpoint& checkpoint, const Optimizer& optimizer)
{
    const auto kinds = kerasOptimizers();
    const auto kind = std::ranges::find(kinds, optimizer.kind, &KerasOptimizer::kind);
    if (kind == kinds.end() || kind->runs.empty()) {
        return {{{"state"}}, {{"state 1", "state 2"}}, {{"state 1", "state 2"}, {"state 3"}}};
    }
    const auto& group = optimizer.groups.front();
    const bool hasConfig = !group.setting("use_ema").isBlank();
    const auto text =
        "average?use_ema gradient_accumulator?gradient_accumulation_steps " + std::string(kind->runs);
    std::vector<SlotRuns> all(1);
    for (const auto run : split(text, ' ')) {
        const auto keys = split(run.substr(0, run.find('?')), '+');
        const auto& setting = group.setting(lastPart(run, '?'));
        const bool isOptional = contains(run, "?");
        if (isOptional && hasConfig && setting != Datum(true) && !(setting.number() > 0)) {
            continue;
        }
        auto without = isOptional && !hasConfig ? all : std::vector<SlotRuns>();
        for (auto& runs : all) {
            runs.emplace_back(keys.begin(), keys.end());
        }
        all.insert(all.end(), without.begin(), without.end());
    }
    std::ranges::reverse(all);
    addOlderArrangements(checkpoint, all);
    return all;
}

std::vector<std::size_t> widthsOf(const SlotRuns& runs)
{
    std::vector<std::size_t> widths;
    for (const auto& run : runs) {
        widths.push_back(run.size());
    }
    return widths;
}

struct SlotReading {
    SlotRuns runs;
    /// For each weight, its variables in the order of the runs.
    std::vector<std::vector<TensorId>> state;
    std::vector<int> positions;
};

class SlotFitter {
public:
    SlotFitter(const Survey& survey, bool withFrozen)
        : m_checkpoint(*survey.checkpoint)
    {
        ShapeIds shapes;
        for (const auto id : survey.model().tensors) {
            if (!survey.facts[id].isRepeat
                && (survey.facts[id].role == Role::Parameter
                    || (withFrozen && m_checkpoint.array(id).declared == Declared::Frozen))) {
                weights.push_back(id);
                shapes.push_back(idOf(id));
            }
        }
        m_sequence.emplace(std::move(shapes));
    }

    /// The one reading that fits, or of several the one that leaves no weight out.
    std::optional<SlotReading> fit(const std::vector<SlotRuns>& possible, std::span<const TensorId> variables)
    {
        std::vector<SlotReading> readings;
        for (const auto& runs : possible) {
            const auto alike = std::ranges::find(
                readings, widthsOf(runs), [](const auto& each) { return widthsOf(each.runs); });
            if (alike == readings.end()) {
                if (auto reading = read(runs, variables)) {
                    readings.push_back(std::move(*reading));
                }
                continue;
            }
            for (std::size_t run = 0; run < runs.size(); ++run) {
                if (auto& key = alike->runs[run].front(); !contains(key, runs[run].front())) {
                    key += " or " + runs[run].front();
                }
            }
        }
        if (readings.size() > 1) {
            std::erase_if(
                readings, [&](const SlotReading& each) { return each.state.size() < weights.size(); });
        }
        return readings.size() == 1 ? std::optional(std::move(readings.front())) : std::nullopt;
    }

    bool hasItsOwnShape(TensorId id) { return m_sequence->positionsOf.at(idOf(id)).size() == 1; }

    std::vector<TensorId> weights;

private:
    int idOf(TensorId id)
    {
        return m_shapeIds.emplace(m_checkpoint.array(id).shape, static_cast<int>(m_shapeIds.size()))
            .first->second;
    }

    bool hasPlace(TensorId id) const
    {
        return m_checkpoint.array(id).variable && m_checkpoint.array(id).variable->order;
    }

    /// The layers of a user's own class are saved by the alphabet, and trained in the order of their making.
    std::optional<Assignment> assignWithoutOrder(const ShapeIds& shapes) const
    {
        if (!std::ranges::includes(std::multiset(m_sequence->shapes.begin(), m_sequence->shapes.end()),
                std::multiset(shapes.begin(), shapes.end()))) {
            return std::nullopt;
        }
        auto assignment = assignByShape({shapes}, *m_sequence);
        // Where every weight is trained, those outside such a class keep their places.
        for (std::size_t i = 0; shapes.size() == weights.size() && i < shapes.size(); ++i) {
            if (hasPlace(weights[i]) && shapes[i] == m_sequence->shapes[i]) {
                assignment.front()[i] = static_cast<int>(i);
            }
        }
        return assignment;
    }

    std::optional<SlotReading> read(const SlotRuns& runs, std::span<const TensorId> variables)
    {
        const auto widths = widthsOf(runs);
        const auto width = std::reduce(widths.begin(), widths.end());
        if (width == 0 || variables.size() % width != 0 || variables.size() / width > weights.size()) {
            return std::nullopt;
        }
        SlotReading reading{runs, std::vector<std::vector<TensorId>>(variables.size() / width)};
        auto next = variables.begin();
        for (const auto& run : runs) {
            for (auto& state : reading.state) {
                for (std::size_t i = 0; i < run.size(); ++i) {
                    state.push_back(*next++);
                    if (idOf(state.back()) != idOf(state.front())) {
                        return std::nullopt;
                    }
                }
            }
        }
        ShapeIds shapes;
        for (const auto& state : reading.state) {
            shapes.push_back(idOf(state.front()));
        }
        auto assignment = std::ranges::all_of(weights, [this](TensorId id) { return hasPlace(id); })
            ? assignInOrder({shapes}, *m_sequence)
            : assignWithoutOrder(shapes);
        if (!assignment) {
            return std::nullopt;
        }
        reading.positions = std::move(assignment->front());
        return reading;
    }

    const Checkpoint& m_checkpoint;
    std::map<Shape, int> m_shapeIds;
    std::optional<ShapeSequence> m_sequence;
};

bool addFittedSlots(
    const Survey& survey, Optimizer& optimizer, std::span<const TensorId> variables, bool withFrozen)
{
    SlotFitter fitter(survey, withFrozen);
    auto reading = fitter.fit(possibleRuns(*survey.checkpoint, optimizer), variables);
    auto& slots = optimizer.groups.front().slots;
    for (std::size_t i = 0; reading && i < reading->state.size(); ++i) {
        auto& slot =
            slots.emplace_back(Slot{.id = i, .stateTensors = std::move(reading->state[i]), .hasState = true});
        for (const auto& run : reading->runs) {
            slot.stateKeys.insert(slot.stateKeys.end(), run.begin(), run.end());
        }
        if (reading->positions[i] != kUnsettled) {
            slot.parameter = fitter.weights[static_cast<std::size_t>(reading->positions[i])];
            slot.name = *survey.nameOf(slot.parameter);
            slot.basis = fitter.hasItsOwnShape(slot.parameter) ? NameBasis::Shapes : NameBasis::Order;
        }
    }
    return reading.has_value();
}

} // namespace

std::optional<bool> isOfKerasBefore(const Checkpoint& checkpoint, std::string_view version)
{
    const auto* own = checkpoint.metadataValue("keras_version").get<std::string>();
    return own != nullptr ? std::optional(naturalLess(*own, version)) : std::nullopt;
}

void assignNumberedSlots(const Survey& survey, Optimizer& optimizer, std::span<const TensorId> variables)
{
    const auto& checkpoint = *survey.checkpoint;
    const auto startsWithNumber = [&](bool isWhole) {
        return !variables.empty() && checkpoint.array(variables.front()).shape.empty()
            && isInteger(checkpoint.array(variables.front()).dtype) == isWhole;
    };
    if (startsWithNumber(true)) {
        optimizer.step = readScalar(checkpoint.array(variables.front())).value_or(Datum());
        variables = variables.subspan(1);
    }
    // With a schedule there is no rate, and a single number is the state of a weight of that shape.
    const auto fits = [&](std::span<const TensorId> state) {
        return addFittedSlots(survey, optimizer, state, false)
            || addFittedSlots(survey, optimizer, state, true);
    };
    auto& group = optimizer.groups.front();
    if (startsWithNumber(false) && !fits(variables)) {

        addTreeSetting(group, "lr", checkpoint.array(variables.front()));
        variables = variables.subspan(1);
    }
    // Nadam ends with the product of its momenta.
    if (optimizer.kind == "Nadam" && !variables.empty() && checkpoint.array(variables.back()).shape.empty()) {
        variables = variables.first(variables.size() - 1);
    }
    if (group.slots.empty() && !variables.empty() && !fits(variables)) {
        optimizer.kindReason += " Its numbered state could not be matched to the weights.";
    }
}

} // namespace ckptview
