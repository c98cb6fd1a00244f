#include "core/analysis/runs/divergence.h"

#include "core/analysis/runs/run_logs.h"
#include "core/conventions/terms.h"
#include "core/conventions/words.h"
#include "core/io/text.h"
#include "core/model/small_float.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

namespace ckptview {

namespace {

/// Large against both the recent values and the whole run.
bool isLossJump(double loss, const std::vector<double>& history, double highest)
{
    const auto recent = std::span(history).last(std::min<std::size_t>(3, history.size()));
    return !recent.empty() && std::ranges::min(recent) > 0 && loss > 3 * std::ranges::max(recent)
        && loss > highest / 4;
}

/// The level that the value at `at` stands far above, if it does.
std::optional<double> levelBelowSpike(const std::vector<double>& values, std::size_t at)
{
    constexpr std::size_t kWindow = 50;
    constexpr std::size_t kLeastWindow = 5;
    const double value = values[at];
    // Nearly every value ends here.
    if (at < kLeastWindow || !(value > 1.5 * values[at - 1])) {
        return std::nullopt;
    }
    const auto before = std::span(values).first(at).last(std::min(at, kWindow));
    std::vector<double> window(before.begin(), before.end());
    std::erase_if(window, [](double each) { return !std::isfinite(each); });
    std::ranges::sort(window);
    if (window.size() < kLeastWindow || window.front() <= 0) {
        return std::nullopt;
    }
    // While the loss still falls fast, its range is no measure of its noise; the last few values are.
    const auto recent = before.last(std::min<std::size_t>(before.size(), 10));
    const double level = window[window.size() / 2];
    const double highest = window.back();
    const bool isAboveNoise = value > 2 * highest && value > level + 6 * (highest - level);
    const bool isFarAbove = value > 10 * std::ranges::max(recent) && value > 2 * highest;
    // Late in training a hard batch can be many times the usual loss, and still small.
    const bool matters = value > std::ranges::max(std::span(values).first(kLeastWindow)) / 2;
    return (isAboveNoise || isFarAbove) && matters ? std::optional(values[at - 1]) : std::nullopt;
}

} // namespace

LossHistory::LossHistory(const Run& run)
    : m_run(run)
{
    for (const auto& name : metricNamesOf(run)) {
        if (!isLossName(name)) {
            continue;
        }
        auto& loss = m_losses.emplace_back(Loss{name, hasTerm(Term::ValidationWord, name)});
        const auto values = valuesOf(run, name);
        for (std::size_t at = 0; at < values.size(); ++at) {
            const auto& point = run.points[at];
            const bool isSaved = point.savedMetric(name).has_value();
            loss.isSaved.push_back(isSaved);
            loss.values.push_back(
                point.isStep() && !point.isBeingWritten && (isSaved || !std::isnan(values[at]))
                    ? std::optional(values[at])
                    : std::nullopt);
        }
    }
    std::ranges::stable_partition(m_losses, &Loss::isValidation);
}

std::optional<double> LossHistory::ratio(std::size_t earlier, std::size_t later) const
{
    for (const auto& loss : m_losses) {
        const double before = loss.values[earlier].value_or(NAN);
        if (const double after = loss.values[later].value_or(NAN);
            before > 0 && std::isfinite(before + after)) {
            return after / before;
        }
    }
    return std::nullopt;
}

bool LossHistory::validationHolds(std::size_t at) const
{
    return std::ranges::any_of(m_losses, [&](const Loss& loss) {
        const auto before =
            std::find_if(std::make_reverse_iterator(loss.values.begin() + static_cast<std::ptrdiff_t>(at)),
                loss.values.rend(), [](const auto& value) { return value.has_value(); });
        return loss.isValidation && before != loss.values.rend()
            && loss.values[at].value_or(NAN) < 1.5 * before->value_or(NAN);
    });
}

std::vector<std::vector<std::string>> LossHistory::blowUps() const
{
    std::vector<std::vector<std::string>> sentences(m_run.points.size());
    for (const auto& loss : m_losses) {
        std::vector<double> history;
        double highest = 0;
        for (std::size_t at = 0; at < loss.values.size(); ++at) {
            if (!loss.values[at]) {
                continue;
            }
            const double value = loss.values[at].value_or(NAN);
            const auto* kind = loss.isSaved[at] ? "saved" : "logged";
            const auto next = std::find_if(loss.values.begin() + static_cast<std::ptrdiff_t>(at) + 1,
                loss.values.end(), [](const auto& each) { return each.has_value(); });
            if (!std::isfinite(value)) {
                // Trainers start a loss at infinity until it is first evaluated.
                if (loss.isSaved[at]
                    && (!history.empty() || (std::isnan(value) && lastPart(loss.name, '/') == "loss"))) {
                    sentences[at].push_back(
                        fmt::format("The saved {} is {}.", loss.name, shortestDigits(value)));
                }
                continue;
            }
            // One batch's loss is noisy: it must be the worst by far, or stay up.
            const bool staysUp = next != loss.values.end() && !history.empty()
                && !(next->value_or(0) < 3 * history.back()) && value > highest / 2;
            const bool isTrusted = loss.isValidation
                || (!validationHolds(at)
                    && (staysUp || (value > 2 * highest && (loss.isSaved[at] || next == loss.values.end()))));
            if (isTrusted && isLossJump(value, history, highest)) {
                sentences[at].push_back(fmt::format(
                    "The {} {} jumped from {:.4g} to {:.4g}.", kind, loss.name, history.back(), value));
            }
            history.push_back(value);
            highest = std::max(highest, value);
        }
    }
    return sentences;
}

std::vector<std::vector<std::string>> scaleAndNormBlowUps(const Run& run, const LossHistory& losses)
{
    std::vector<std::vector<std::string>> sentences(run.points.size());
    double peakScale = 0;
    std::optional<std::size_t> earlier;
    bool isEarly = true;
    for (std::size_t at = 0; at < run.points.size(); ++at) {
        const auto& point = run.points[at];
        if (!point.isStep() || !point.isUsable()) {
            continue;
        }
        // Before the first step, the scale is a guess that is meant to come down.
        if (const auto scale = point.lossScale; scale && point.atStep != 0) {
            peakScale = std::max(peakScale, *scale);
            if (*scale <= peakScale / 256) {
                sentences[at].push_back(
                    fmt::format("The loss scale fell to {}, from a peak of {}.", *scale, peakScale));
            } else if (!(*scale >= 1)) {
                sentences[at].push_back(fmt::format("The loss scale has collapsed to {}.", *scale));
            }
        }
        if (earlier && point.measures && point.measures->whole.earlierSquares > 0) {
            const double before = std::sqrt(point.measures->whole.earlierSquares);
            const double after = std::sqrt(point.measures->whole.laterSquares);
            const auto loss = losses.ratio(*earlier, at);
            // A norm may grow fast from its initial value, and at any time while the loss falls.
            const bool isLearning = isEarly ? loss.value_or(after < 100 * before ? 1 : 2) < 1.2
                                            : loss.value_or(1) < 0.9 && after < 10 * before;
            if (after > 2 * before && !isLearning) {
                sentences[at].push_back(
                    fmt::format("The weight norm more than doubled, from {:.4g} to {:.4g}.", before, after));
            }
            isEarly = isEarly && (after > 1.5 * before || (loss > 0.9 && at < 2));
        }
        earlier = at;
    }
    return sentences;
}

std::vector<LoggedSpike> spikesIn(const Log& log)
{
    constexpr std::size_t kMostSpikes = 1000;
    std::vector<LoggedSpike> spikes;
    for (const auto& curve : log.curves) {
        if (!isLossName(curve.name)) {
            continue;
        }
        const auto unit = nameOf(curve.axis);
        for (std::size_t at = 1; at < curve.values.size() && spikes.size() < kMostSpikes; ++at) {
            const double value = curve.values[at];
            if (!std::isfinite(value) && std::isfinite(curve.values[at - 1])) {
                spikes.push_back({&curve, curve.steps[at],
                    fmt::format(
                        "{} is {} at {} {}", curve.name, shortestDigits(value), unit, curve.steps[at])});
            } else if (const auto level =
                           std::isfinite(value) ? levelBelowSpike(curve.values, at) : std::nullopt) {
                spikes.push_back({&curve, curve.steps[at],
                    fmt::format("{} jumps from {:.3g} to {:.3g} at {} {}", curve.name, *level, value, unit,
                        curve.steps[at])});
            }
        }
    }
    return spikes;
}

} // namespace ckptview
