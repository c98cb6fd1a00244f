#include "core/analysis/runs/run_events.h"

#include "core/analysis/runs/divergence.h"
#include "core/analysis/runs/run_logs.h"
#include "core/analysis/runs/run_order.h"
#include "core/conventions/words.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

namespace ckptview {

namespace {

WeightSums matrixSumsOf(const RunMeasures& measures)
{
    // The gains of norm layers start at 1 and stay near it, so they resemble any model's.
    WeightSums sums;
    for (const auto& tensor : measures.tensors) {
        if (tensor.isMatrix) {
            sums.add(tensor.sums);
        }
    }
    return sums.earlierSquares > 0 ? sums : measures.whole;
}

class EventFinder {
public:
    explicit EventFinder(Run& run)
        : m_run(run)
        , m_points(run.points)
        , m_predecessors(predecessorsIn(run.points))
        , m_losses(run)
    {
    }

    void run()
    {
        m_run.events.clear();
        auto blowUps = scaleAndNormBlowUps(m_run, m_losses);
        const auto ofLosses = m_losses.blowUps();
        for (std::size_t at = 0; at < m_points.size(); ++at) {
            auto& point = m_points[at];
            point.suspect.clear();
            if (point.isBeingWritten) {
                continue;
            }
            checkWhole(at);
            const auto before = m_predecessors[at];
            const bool isComparable = before && point.measures && !m_divergedAt;
            // A loss that starts over is explained by the reset.
            if (!isComparable || !checkWeightsReset(*before, at)) {
                auto& signs = blowUps[at];
                signs.insert(signs.end(), ofLosses[at].begin(), ofLosses[at].end());
                point.suspect.insert(point.suspect.end(), signs.begin(), signs.end());
                checkDiverged(at, std::move(signs));
            }
            if (before) {
                checkCounters(*before, at);
            }
            if (isComparable && !m_divergedAt) {
                checkMotion(*before, at);
            }
            checkDeadUnits(at);
        }
        addFrozenFromStart();
        addSpikes();
        std::ranges::stable_sort(
            m_run.events, {}, [&](const RunEvent& event) { return event.point.value_or(m_points.size()); });
    }

private:
    std::string nameAt(std::size_t at) const { return fileNameOf(m_points[at].file); }
    std::string between(std::size_t before, std::size_t at) const
    {
        return fmt::format("between {} and {}", nameAt(before), nameAt(at));
    }
    std::string resumeAdvice(std::size_t at, std::string_view how) const
    {
        // Never one that has findings of its own.
        while (at-- > 0) {
            if (m_points[at].isStep() && m_points[at].isUsable() && m_points[at].problems().empty()) {
                return fmt::format("Resume from {}{}.", nameAt(at), how);
            }
        }
        return "No sound checkpoint comes before it.";
    }

    void add(RunEvent event, bool isOnItsRow = false)
    {
        if (event.point && event.severity != Severity::Note && !isOnItsRow) {
            m_points[*event.point].suspect.push_back(event.seen);
        }
        m_run.events.push_back(std::move(event));
    }

    void checkWhole(std::size_t at)
    {
        const auto& point = m_points[at];
        const auto advice = [&] { return "The save was probably interrupted. " + resumeAdvice(at, ""); };
        if (!point.error.empty() || (point.measures && !point.measures->damage.empty())) {
            add({EventCode::Incomplete, Severity::Error, at,
                    point.error.empty() ? fmt::format("{} is damaged. {}", nameAt(at), point.measures->damage)
                                        : fmt::format("{} cannot be read: {}.", nameAt(at), point.error),
                    advice()},
                true);
            return;
        }
        if (!point.isNumbered) {
            return;
        }
        auto contents = point.contents;
        if (point.hasModel) {
            contents.insert("weights");
        }
        // By the first of its series, so that a trainer may save its optimizer only now and then.
        const auto [usual, isFirst] = m_usualContents.try_emplace(withoutNumbers(point.file), contents);
        std::vector<std::string> lacking;
        std::ranges::set_difference(usual->second, contents, std::back_inserter(lacking));
        const auto seen =
            fmt::format("{} lacks what earlier checkpoints have: {}.", nameAt(at), listed(lacking));
        if (std::exchange(m_lacking, lacking) != lacking && !lacking.empty()) {
            add({EventCode::Incomplete, Severity::Error, at, seen, advice()});
        } else if (!lacking.empty()) {
            m_points[at].suspect.push_back(seen);
        }
    }

    void checkDiverged(std::size_t at, std::vector<std::string> signs)
    {
        const auto& measures = m_points[at].measures;
        std::vector<std::string> tensors;
        if (measures && measures->whole.nonFinite > 0) {
            signs.insert(signs.begin(),
                fmt::format("It holds {} that {} NaN or infinite.",
                    counted(measures->whole.nonFinite, "value"),
                    measures->whole.nonFinite == 1 ? "is" : "are"));
            for (const auto& tensor : measures->tensors) {
                if (tensor.sums.nonFinite > 0) {
                    tensors.push_back(tensor.name);
                }
            }
        }
        if (!signs.empty() && !m_divergedAt) {
            m_divergedAt = at;
            add({EventCode::Diverged, Severity::Error, at,
                    fmt::format("Training had diverged by {}. {}", nameAt(at), joined(signs, " ")),
                    resumeAdvice(at, ", with a lower learning rate or clipped gradients"),
                    std::move(tensors)},
                true);
        }
    }

    bool checkWeightsReset(std::size_t before, std::size_t at)
    {
        const auto sums = matrixSumsOf(*m_points[at].measures);
        const auto cosine = sums.cosine();
        const auto usual = std::exchange(m_lastCosine, cosine);
        if (!cosine || m_points[at].measures->whole.nonFinite > 0) {
            return false;
        }
        const double growth = std::sqrt(sums.laterSquares / sums.earlierSquares);
        const auto loss = m_losses.ratio(before, at);
        // Far apart, healthy checkpoints are unlike each other too; but then the loss falls, and it was so
        // before.
        const bool isUnlike = *cosine < 0.6 && growth < 1.2
            && (loss ? *loss > 1.2 || (usual > 0.95 && *cosine < 0.3) : usual > 0.85);
        const bool fellBack = usual && *cosine < 0.95 && 1 - *cosine > 4 * (1 - *usual) && growth < 0.9
            && loss.value_or(growth < 0.7 ? 2 : 1) > 1.5;
        if (!isUnlike && !fellBack) {
            return false;
        }
        m_explained.insert(at);
        add({EventCode::WeightsReset, Severity::Warning, at,
            fmt::format("The weights were reset {}: their cosine with those before is {:.2f}, and their norm "
                        "went from {:.4g} to {:.4g}.",
                between(before, at), *cosine, std::sqrt(sums.earlierSquares), std::sqrt(sums.laterSquares)),
            resumeAdvice(at, ", and see that the script loads its weights")});
        return true;
    }

    void checkCounters(std::size_t before, std::size_t at)
    {
        const auto& earlier = m_points[before];
        const auto& point = m_points[at];
        // A "best" that saved no step may stand anywhere.
        if (!point.isNumbered && !point.atStep && !point.atEpoch) {
            return;
        }
        const bool hasAdvanced = point.atStep > earlier.atStep && earlier.atStep;
        if (earlier.measures && point.measures
            && earlier.measures->optimizerSteps.size() == point.measures->optimizerSteps.size()) {
            const auto& steps = point.measures->optimizerSteps;
            for (std::size_t i = 0; i < steps.size(); ++i) {
                const double was = earlier.measures->optimizerSteps[i];
                // After a reset one whole interval ago, the count is the same again.
                if (steps[i] < was
                    || (steps[i] == was && steps.size() == 1 && hasAdvanced
                        && point.measures->weightsMoved == true && was > 0)) {
                    add({EventCode::OptimizerReset, Severity::Warning, at,
                        fmt::format("The optimizer was reset {}: its step {} {}.", between(before, at),
                            steps[i] < was ? fmt::format("fell from {} to", was) : "stayed at", steps[i]),
                        resumeAdvice(at, ", and see that the script loads the optimizer's state")});
                    break;
                }
            }
        }
        for (std::size_t i = 0; i < point.schedulerCounts.size()
            && point.schedulerCounts.size() == earlier.schedulerCounts.size();
            ++i) {
            if (point.schedulerCounts[i] < earlier.schedulerCounts[i]) {
                add({EventCode::ScheduleReset, Severity::Warning, at,
                    fmt::format("The schedule started over {}: its counter fell from {} to {}.",
                        between(before, at), earlier.schedulerCounts[i], point.schedulerCounts[i]),
                    resumeAdvice(at, ", and see that the script loads the scheduler's state")});
                break;
            }
        }
    }

    void checkMotion(std::size_t before, std::size_t at)
    {
        const auto& earlier = m_points[before];
        const auto& point = m_points[at];
        const auto& measures = *point.measures;
        const bool hasAdvanced = (earlier.atStep && point.atStep > earlier.atStep)
            || (!point.atStep && earlier.atEpoch && point.atEpoch > earlier.atEpoch);
        if (!hasAdvanced && (point.atStep || point.atEpoch || !point.isNumbered)) {
            return;
        }
        const bool wasStalled = std::exchange(m_isStalled, measures.weightsMoved == false);
        if (m_isStalled && !wasStalled) {
            constexpr double kLeastRate = 1e-9;
            if (earlier.learningRate > kLeastRate && point.learningRate > kLeastRate && hasAdvanced) {
                add({EventCode::Stalled, Severity::Warning, at,
                    fmt::format("No weight moved {}, although training went on at a learning rate of {:.3g}.",
                        between(before, at), point.learningRate.value_or(0)),
                    "See that the updates are applied, and that the optimizer holds the parameters of "
                    "the model that is saved."});
            } else if (!point.learningRate) {
                add({EventCode::Stalled, Severity::Note, at,
                    fmt::format("No weight moved {}.", between(before, at)),
                    "The learning rate was not saved; if it was above zero, training had stalled."});
            } else {
                m_isStalled = false;
            }
        }
        if (measures.weightsMoved != true) {
            return;
        }
        if (measures.averageMoved == false && m_averageHasMoved) {
            add({EventCode::EmaStale, Severity::Warning, at,
                fmt::format(
                    "The average stopped changing {}, while the weights went on.", between(before, at)),
                "See that it is still updated, above all after a resume; until then, use the trained "
                "weights."});
        }
        m_averageHasMoved = measures.averageMoved.value_or(m_averageHasMoved);
        if (!point.modelIsAverage && measures.whole.squaredGaps > 0) {
            checkFrozen(before, at);
        }
    }

    void checkFrozen(std::size_t before, std::size_t at)
    {
        const auto& measures = *m_points[at].measures;
        const double pace = measures.whole.relativeChange().value_or(0);
        std::vector<std::string> stopped;
        for (const auto& tensor : measures.tensors) {
            if (!tensor.isCompared) {
                continue;
            }
            const auto [found, isNew] = m_motion.try_emplace(tensor.name);
            auto& motion = found->second;
            if (isNew) {
                m_firstCompared = m_firstCompared.value_or(at);
                m_compared.push_back(tensor.name);
            }
            if (tensor.sums.squaredGaps > 0) {
                motion = {true, pace > 0 ? tensor.sums.relativeChange().value_or(1) / pace : 0};
            } else if (std::exchange(motion.share, 0) * pace > 4 * tensor.resolution
                && tensor.sums.nonFinite == 0) {
                // At its earlier share of the model's pace, it would have moved by more than its dtype hides.
                stopped.push_back(tensor.name);
            }
        }
        if (!stopped.empty()) {
            auto seen = fmt::format("{} stopped moving {}, while the others went on: {}.",
                counted(stopped.size(), "parameter"), between(before, at), listed(stopped));
            add({EventCode::Frozen, Severity::Warning, at, std::move(seen),
                "Unless that was meant, see that they are still trainable, and that the optimizer holds "
                "them.",
                std::move(stopped)});
        }
    }

    void addFrozenFromStart()
    {
        std::vector<std::string> still;
        for (const auto name : m_compared) {
            if (!m_motion[name].hasMoved) {
                still.emplace_back(name);
            }
        }
        if (!still.empty()) {
            auto seen = fmt::format("{} never moved: {}.", counted(still.size(), "parameter"), listed(still));
            add({EventCode::Frozen, Severity::Note, m_firstCompared, std::move(seen),
                "That is right for a frozen backbone; otherwise they get no gradient.", std::move(still)});
        }
    }

    void checkDeadUnits(std::size_t at)
    {
        const auto& measures = m_points[at].measures;
        if (!measures || measures->deadUnits.empty() || m_divergedAt || std::exchange(m_hasDeadUnits, true)) {
            return;
        }
        std::vector<std::string> names;
        std::uint64_t rows = 0;
        for (const auto& [name, count] : measures->deadUnits) {
            names.push_back(name);
            rows += count;
        }
        auto seen = fmt::format("In {}, {} no gradient, in {}.", nameAt(at),
            counted(rows, "unit") + (rows == 1 ? " gets" : " get"), listed(names));
        add({EventCode::DeadUnits, Severity::Note, at, std::move(seen),
            "A few are usual behind a ReLU; if there are many, try a lower learning rate or a leaky "
            "activation.",
            std::move(names)});
    }

    /// One for each interval between checkpoints, at the first checkpoint after it.
    void addSpikes()
    {
        const Curve* curve = nullptr;
        std::vector<std::optional<double>> positions;
        for (const auto& spike : spikesIn(m_run.log())) {
            if (std::exchange(curve, spike.curve) != spike.curve) {
                positions = positionsOn(*curve, m_run);
            }
            std::size_t at = 0;
            bool followsOne = false;
            for (; at < m_points.size(); ++at) {
                const auto position = m_points[at].isStep() ? positions[at] : std::nullopt;
                if (position >= spike.position) {
                    break;
                }
                followsOne = followsOne || position;
            }
            if ((m_divergedAt && at >= *m_divergedAt) || !m_explained.insert(at).second) {
                continue;
            }
            const bool isInRun = at < m_points.size();
            add({EventCode::LogSpike, followsOne ? Severity::Warning : Severity::Note,
                isInRun ? std::optional(at) : std::nullopt,
                fmt::format("The logged {}{}.", spike.seen,
                    isInRun          ? ", before " + nameAt(at)
                        : followsOne ? ", after the last checkpoint"
                                     : ""),
                "Look at the data and the learning rate there."
                    + (followsOne ? " " + resumeAdvice(at, " if the loss did not recover") : ""),
                {}, spike.position, spike.curve->axis});
        }
    }

    struct Motion {
        bool hasMoved = false;
        /// Its last relative change over the whole model's; 0 while it stands still.
        double share = 0;
    };

    Run& m_run;
    std::vector<RunPoint>& m_points;
    std::vector<std::optional<std::size_t>> m_predecessors;
    LossHistory m_losses;
    std::optional<std::size_t> m_divergedAt;
    /// The checkpoints before which a jump of the loss needs no further event.
    std::set<std::size_t> m_explained;
    std::map<std::string, std::set<std::string>> m_usualContents;
    std::vector<std::string> m_lacking;
    std::optional<double> m_lastCosine;
    std::unordered_map<std::string_view, Motion> m_motion;
    std::vector<std::string_view> m_compared;
    std::optional<std::size_t> m_firstCompared;
    bool m_isStalled = false;
    bool m_averageHasMoved = false;
    bool m_hasDeadUnits = false;
};

} // namespace

void findEvents(Run& run)
{
    EventFinder(run).run();
}

} // namespace ckptview
