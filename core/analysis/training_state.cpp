#include "core/analysis/training_state.h"

#include "core/analysis/networks.h"
#include "core/analysis/optimizers.h"
#include "core/io/cancel.h"
#include "core/io/text.h"
#include "core/model/small_float.h"
#include "core/numerics/tensor_reader.h"

#include <fmt/format.h>

#include <cmath>
#include <unordered_set>

namespace ckptview {
namespace {

constexpr std::size_t kDeepestState = 8;
constexpr std::size_t kMostMetrics = 64;
constexpr std::size_t kMostKeysInRecord = 1000;

// Best first.
constexpr auto kEpochKeys = std::to_array<std::string_view>(
    {"epoch", "current_epoch", "cur_epoch", "epoch_num", "epoch_idx", "start_epoch", "last_epoch"});
constexpr auto kStepKeys = std::to_array<std::string_view>({"global_step", "global_steps", "step", "step_num",
    "cur_step", "iteration", "iter", "iter_num", "num_updates", "train_step", "num_timesteps", "steps"});

/// The first of these keys that a scheduler has tells its kind.
constexpr auto kSchedulerKeys = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"_milestones", "SequentialLR"},
    {"_schedulers", "ChainedScheduler"},
    {"patience", "ReduceLROnPlateau"},
    {"total_steps", "OneCycleLR"},
    {"max_lrs", "CyclicLR"},
    {"T_0", "CosineAnnealingWarmRestarts"},
    {"T_max", "CosineAnnealingLR"},
    {"milestones", "MultiStepLR"},
    {"step_size", "StepLR"},
    {"start_factor", "LinearLR"},
    {"power", "PolynomialLR"},
    {"factor", "ConstantLR"},
    {"lr_lambdas", "LambdaLR"},
    {"gamma", "ExponentialLR"},
});

bool isScheduler(Value value)
{
    return (value["last_epoch"] && (value["base_lrs"] || value["_last_lr"] || value["patience"]))
        || value["_schedulers"]
        || (value["base_values"] && (value["param_group_field"] || value["last_step"]));
}

Scheduler describeScheduler(Value value, const std::string& path)
{
    Scheduler scheduler{path, std::string(lastPart(value.className(), '.'))};
    for (const auto& [key, kind] : kSchedulerKeys) {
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

std::optional<GradScaler> scalerOf(Value value, const std::string& path)
{
    const auto either = [&](std::string_view key) {
        return settingOf(value[key] ? value[key] : value["_" + std::string(key)]);
    };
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
    const auto name = lowered(key);
    return namesAnAverage(key) || contains(name, "config") || contains(name, "args")
        || contains(name, "param") || contains(name, "callback") || contains(name, "rng")
        || contains(name, "random")
        || isOneOf(name, {"cfg", "opt", "opts", "options", "settings", "loops", "flags", "log_history"});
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
        for (const auto& [key, value] : m_checkpoint.metadata) {
            if (const auto number = parseUnsigned(value.text())) {
                considerCounters(key, *number, "metadata/" + key, kDeepestState);
            }
        }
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
            m_state.optimizers.push_back(describeOptimizer(m_checkpoint, value, place.path));
            place.isInsideOptimizer = true;
        } else if (isRecord && isScheduler(value)) {
            m_state.schedulers.push_back(describeScheduler(value, place.path));
            return;
        } else if (auto scaler = isRecord ? scalerOf(value, place.path) : std::nullopt) {
            if (!m_state.scaler) {
                m_state.scaler = std::move(scaler);
            }
            return;
        }
        const bool holdsCounters = !place.isConfiguration && !place.isInsideOptimizer;
        if (holdsCounters && isRecord) {
            addLoggedMetrics(value["log_history"]);
        }
        for (const auto& [key, member] : value.members()) {
            const auto child = member.meaning();
            if (place.isInsideOptimizer && isOneOf(key, {"state", "param_groups"})) {
                continue;
            }
            if (holdsCounters && (!value.isSequence() || (place.depth > 0 && value.size() == 1))) {
                considerNumber(place, key, child);
            }
            if (!child.items().empty() && place.depth < kDeepestState && !isPlainList(child)
                && m_seen.insert(child.id()).second) {
                m_queue.push_back({child, childPath(place.path, validUtf8(key.substr(0, 1000))),
                    place.depth + 1,
                    place.isConfiguration || isConfiguration(key) || (value.isSequence() && value.size() > 1),
                    place.isInsideOptimizer});
            }
        }
    }

    static bool isPlainList(Value value)
    {
        return value.isSequence() && value.at(0).number() && value.size() > 16;
    }

    void considerNumber(const Place& place, const std::string& key, Value value)
    {
        // A layer's tensor is neither a counter nor a metric.
        if (value.is(Kind::Tensor) && contains(key, ".")) {
            return;
        }
        const auto name = lowered(key);
        const bool isCounterKey = std::ranges::find(kEpochKeys, name) != kEpochKeys.end()
            || std::ranges::find(kStepKeys, name) != kStepKeys.end();
        const bool isMetricKey = contains(name, "loss") || contains(name, "acc") || contains(name, "metric")
            || contains(name, "score");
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
        } else if (m_state.metrics.size() < kMostMetrics && place.depth <= 2) {
            m_state.metrics.emplace_back(childPath(place.path, key), *number);
        }
    }

    void considerCounters(
        const std::string& key, const Datum& value, const std::string& path, std::size_t depth)
    {
        const auto consider = [&](std::span<const std::string_view> keys, Counter& counter,
                                  std::size_t& bestRank) {
            const auto found = std::ranges::find(keys, key);
            if (const auto rank = 100 * depth + static_cast<std::size_t>(found - keys.begin());
                found != keys.end() && rank < bestRank) {
                bestRank = rank;
                counter = {value, path};
            }
        };
        consider(kEpochKeys, m_state.epoch, m_epochRank);
        consider(kStepKeys, m_state.step, m_stepRank);
    }

    /// Hugging Face's Trainer keeps every logged line; the last value of each key is this checkpoint's.
    void addLoggedMetrics(Value history)
    {
        auto& metrics = m_state.metrics;
        for (const auto line : history.list()) {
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
