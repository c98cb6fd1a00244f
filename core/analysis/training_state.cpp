#include "core/analysis/training_state.h"

#include "core/analysis/averages.h"
#include "core/analysis/estimators.h"
#include "core/analysis/flat_optimizer.h"
#include "core/analysis/optimizers.h"
#include "core/analysis/tree_optimizers.h"
#include "core/analysis/trees.h"
#include "core/conventions/terms.h"
#include "core/conventions/words.h"
#include "core/io/cancel.h"
#include "core/io/text.h"
#include "core/model/small_float.h"
#include "core/numerics/tensor_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <unordered_set>

namespace ckptview {
namespace {

constexpr std::size_t kDeepestState = 8;
constexpr std::size_t kMostMetrics = 64;
constexpr std::size_t kMostKeysInRecord = 1000;

bool isScheduler(Value value)
{
    return (value["last_epoch"] && (value["base_lrs"] || value["_last_lr"] || value["patience"]))
        || value["_schedulers"] || value["last_batch_iteration"]
        || (value["base_values"] && (value["param_group_field"] || value["last_step"]));
}

Scheduler describeScheduler(Value value, const std::string& path)
{
    Scheduler scheduler{path, std::string(lastPart(value.className(), '.'))};
    for (const auto& [key, kind] : entriesOf(Term::SchedulerKey)) {
        if (scheduler.kind.empty() && value[key]) {
            scheduler.kind = kind;
        }
    }
    for (const auto& [key, member] : value.members()) {
        if (key != "optimizer") {
            scheduler.state.emplace_back(key, settingOf(member));
        }
    }
    return scheduler;
}

/// A fixed scale of 1 is no scaler.
std::optional<GradScaler> deepSpeedScaler(Value value, const std::string& path, double scale)
{
    GradScaler scaler{.path = path, .scale = scale, .isDeepSpeed = true};
    const auto factor = value["scale_factor"].number();
    const auto window = value["scale_window"].integer();
    const auto now = value["cur_iter"].integer();
    const auto overflow = value["last_overflow_iter"].integer();
    if (!factor || !window || !now || !overflow) {
        return scale == 1 ? std::nullopt : std::optional(scaler);
    }
    scaler.growthFactor = *factor;
    scaler.backoffFactor = 1 / *factor;
    scaler.growthInterval = *window;
    if (*window > 0 && *overflow >= -1 && *now > *overflow) {
        scaler.growthTracker = (*now - 1 - *overflow) % *window;
    }
    return scaler;
}

std::optional<GradScaler> scalerOf(Value value, const std::string& path)
{
    const auto either = [&](std::string_view key) {
        return settingOf(value[key] ? value[key] : value["_" + std::string(key)]);
    };
    if (const auto scale = value["unskipped"] ? value["loss_scale"].number() : std::nullopt) {
        return GradScaler{
            .path = path, .scale = *scale, .growthTracker = either("unskipped"), .isApex = true};
    }
    if (const auto scale = value["optimizer_state_dict"] ? std::nullopt : value["cur_scale"].number()) {
        return deepSpeedScaler(value, path, *scale);
    }
    if (!value["growth_factor"] && !value["_growth_factor"]) {
        return std::nullopt;
    }
    const auto scale = either("scale").isBlank() ? either("init_scale").number() : either("scale").number();
    if (!scale || value["_enabled"].is(Kind::Bool) > value["_enabled"].isTrue()) {
        return std::nullopt;
    }
    return GradScaler{path, *scale, either("growth_factor"), either("backoff_factor"),
        either("growth_interval"), either("growth_tracker")};
}

/// In a configuration, "epoch" and "steps" are a plan and not where the run stood. An average
/// of the weights counts its own updates.
bool isConfiguration(std::string_view key)
{
    return namesAnAverage(key) || hasTerm(Term::ConfigurationWord, key) || hasTerm(Term::RandomWord, key)
        || isOneOf(key, {"opt", "loops", "log_history"});
}

/// Whether a number can have been measured, as against chosen or a part of the file's make-up.
bool mayBeMetric(const Checkpoint& checkpoint, std::string_view path)
{
    // scikit-learn ends what it has fitted with an underscore.
    if (!estimatorClassOf(checkpoint).empty()) {
        return path.ends_with('_');
    }
    return checkpoint.format->framework != Framework::Gguf
        && !checkpoint.root().className().ends_with("Arguments")
        && std::ranges::none_of(split(path, '/'), [](std::string_view part) {
               return isTerm(Term::NotAMetric, part) || part.ends_with(".weight");
           });
}

class StateFinder {
public:
    explicit StateFinder(const Checkpoint& checkpoint)
        : m_checkpoint(checkpoint)
    {
    }

    /// Breadth first, so that what is nearest the root wins.
    TrainingState run()
    {
        m_queue.push_back({m_checkpoint.root()});
        for (; !m_queue.empty(); m_queue.pop_front()) {
            visit(m_queue.front());
        }
        if (auto flat = flatOptimizerOf(m_checkpoint, m_state.otherTensors)) {
            m_state.optimizers.push_back(std::move(*flat));
        }
        if (isTree(m_checkpoint)) {
            m_state.optimizers = findTreeOptimizers(m_checkpoint);
            addTreeBookkeeping(m_checkpoint, m_state);
        }
        for (const auto& [key, value] : m_checkpoint.metadata) {
            if (const auto number = parseUnsigned(value.text())) {
                considerCounters(key, *number, "metadata/" + key, kDeepestState);
            }
        }
        if (m_history) {
            addLoggedMetrics(m_history);
        }

        m_state.isFinished = m_state.epoch.value.number() == -1;
        return std::move(m_state);
    }

private:
    struct Place {
        Value value;
        std::string path;
        std::size_t depth = 0;
        bool isConfiguration = false;
        bool isInsideOptimizer = false;
    };

    void visit(Place place)
    {
        throwIfCancelled();
        const auto value = place.value.meaning();
        // A look-up reads every key, which adds up in a state dict of 200,000.
        const bool isRecord = value.size() <= kMostKeysInRecord;
        if (isRecord && isOptimizer(value) && !place.isInsideOptimizer) {
            if (!m_index) {
                m_index.emplace(m_checkpoint);
            }
            m_state.optimizers.push_back(describeOptimizer(m_checkpoint, *m_index, value, place.path));
            place.isInsideOptimizer = true;
        } else if (isRecord && isScheduler(value)) {
            m_state.schedulers.push_back(describeScheduler(value, place.path));
            return;
        } else if (auto scaler = isRecord ? scalerOf(value, place.path) : std::nullopt) {
            // apex has a scaler for each loss, and the lowest is the one to worry about.
            if (!m_state.scaler || (scaler->isApex && scaler->scale < m_state.scaler->scale)) {
                m_state.scaler = std::move(scaler);
            }
            return;
        }
        // Of a list of several records, none says where the run stood, whatever the list's class.
        const bool isList = value.isSequence() || value.part(ListItems);
        const auto length = value.isSequence() ? value.size() : value.part(ListItems).size();
        const bool holdsCounters = !place.isConfiguration && !place.isInsideOptimizer;
        if (holdsCounters && isRecord && !m_history) {
            m_history = value["log_history"];
        }
        value.forEachMember([&](std::string_view key, Value member, auto) {
            const auto child = member.meaning();
            // A layer's tensor is neither a counter nor a metric.
            if ((place.isInsideOptimizer && isOneOf(key, {"state", "param_groups"}))
                || (child.is(Kind::Tensor) && contains(key, "."))) {
                return;
            }
            if (holdsCounters && (!isList || (place.depth > 0 && length == 1))) {
                considerNumber(place, std::string(key), child);
            }
            if (!child.items().empty() && place.depth < kDeepestState && !isPlainList(child)
                && m_seen.insert(child.id()).second) {
                m_queue.push_back({child, childPath(place.path, validUtf8(key.substr(0, 1000))),
                    place.depth + 1, place.isConfiguration || isConfiguration(key) || (isList && length > 1),
                    place.isInsideOptimizer});
            }
        });
    }

    static bool isPlainList(Value value)
    {
        return value.isSequence() && value.at(0).number() && value.size() > 16;
    }

    void considerNumber(const Place& place, const std::string& key, Value value)
    {
        const auto name = lowered(key);
        const bool isCounterKey = isTerm(Term::EpochKey, name) || isTerm(Term::StepKey, name);
        const bool isMetricKey = (value.is(Kind::Tensor) || value.is(Kind::List))
            && (isLowerBetter(key) || hasWord(key, {"metric", "metrics"}));
        // Models hold thousands of one-element tensors, and each costs a read.
        if (value.is(Kind::Tensor) && !isCounterKey && !isMetricKey) {
            return;
        }
        const bool isHistory = value.is(Kind::List) && isMetricKey && value.size() > 0;
        const auto last = isHistory ? value.at(value.size() - 1) : value;
        if (!last.number() && !last.is(Kind::Tensor)) {
            return;
        }
        const auto datum = settingOf(last);
        const auto number = datum.number();
        if (!number) {
            return;
        }
        if (isCounterKey) {
            considerCounters(name, datum, childPath(place.path, key), place.depth);
        } else if (m_state.metrics.size() < kMostMetrics && place.depth <= 2
            && mayBeMetric(m_checkpoint, childPath(place.path, key))) {
            m_state.metrics.emplace_back(childPath(place.path, key), *number);
        }
    }

    void considerCounters(
        const std::string& key, const Datum& value, const std::string& path, std::size_t depth)
    {
        const auto consider = [&](Term term, Counter& counter, std::size_t& bestRank) {
            if (const auto rank = rankOf(term, key); rank && 100 * depth + *rank < bestRank) {
                bestRank = 100 * depth + *rank;
                counter = {value, path};
            }
        };
        consider(Term::EpochKey, m_state.epoch, m_epochRank);
        consider(Term::StepKey, m_state.step, m_stepRank);
    }

    /// Hugging Face's Trainer keeps every logged line; only those of this checkpoint's step describe it.
    void addLoggedMetrics(Value history)
    {
        auto& metrics = m_state.metrics;
        for (const auto line : history.list()) {
            if (line["step"].number() != m_state.step.value.number()) {
                continue;
            }
            for (const auto& [key, value] : line.members()) {
                const auto number = value.number();
                if (!number || isOneOf(key, {"epoch", "step", "learning_rate"})) {
                    continue;
                }
                if (const auto found =
                        std::ranges::find(metrics, key, &std::pair<std::string, double>::first);
                    found != metrics.end()) {
                    found->second = *number;
                } else if (metrics.size() < kMostMetrics) {
                    metrics.emplace_back(key, *number);
                }
            }
        }
    }

    const Checkpoint& m_checkpoint;
    TrainingState m_state;
    std::optional<PathIndex> m_index;
    Value m_history;
    std::deque<Place> m_queue;
    std::unordered_set<ValueId> m_seen{m_checkpoint.root().meaning().id()};
    std::size_t m_epochRank = SIZE_MAX;
    std::size_t m_stepRank = SIZE_MAX;
};

} // namespace

const Datum& ParamGroup::setting(std::string_view key) const
{
    return memberOf(settings, key);
}

NameBasis ParamGroup::namesBasis() const
{
    return slots.empty() ? NameBasis::None : std::ranges::max_element(slots, {}, &Slot::basis)->basis;
}

std::string_view nameOf(NameBasis basis)
{
    return std::to_array<std::string_view>({"", "saved", "shapes", "order"})
        .at(static_cast<std::size_t>(basis));
}

std::string_view reasonOf(NameBasis basis)
{
    return std::to_array<std::string_view>(
        {"The file does not settle which parameter this is.", "The optimizer saved which parameter this is.",
            "Inferred: no other parameter has this shape.",
            "Probably this one: that is right only if the optimizer took its parameters in the model's "
            "order."})
        .at(static_cast<std::size_t>(basis));
}

std::string GradScaler::scaleText() const
{
    int exponent = 0;
    return std::frexp(scale, &exponent) == 0.5 && scale != 1 ? fmt::format("2^{}", exponent - 1)
                                                             : shortestDigits(scale);
}

std::string GradScaler::inWords() const
{
    auto words = scaleText();
    if (contains(words, "^")) {
        words += " = "
            + (scale > 1 && scale < 1e18 ? withCommas(static_cast<std::uint64_t>(scale))
                                         : shortestDigits(scale));
    }
    const auto* interval = growthInterval.get<std::int64_t>();
    const auto* tracker = growthTracker.get<std::int64_t>();
    if (interval != nullptr && tracker != nullptr && *tracker >= 0 && *interval > *tracker) {
        words += fmt::format("; {} after {} without overflow",
            growthFactor.number() == 2 ? "doubles" : "grows " + growthFactor.text() + " times",
            counted(static_cast<std::uint64_t>(*interval - *tracker), "more step"));
    }
    return words;
}

std::optional<double> TrainingState::learningRate() const
{
    return optimizers.empty() || optimizers.front().groups.empty()
        ? std::nullopt
        : optimizers.front().groups.front().setting("lr").number();
}

TrainingState findTrainingState(const Checkpoint& checkpoint)
{
    return StateFinder(checkpoint).run();
}

} // namespace ckptview
