#include "core/analysis/runs/errands.h"
#include "core/analysis/runs/run_logs.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

namespace ckptview {

namespace {

std::uint64_t digestOfStart(const Curve& curve, std::size_t points)
{
    std::uint64_t digest = curve.epochs.empty() ? 0 : 1;
    for (const auto* column : {&curve.steps, &curve.values, &curve.epochs}) {
        digest = digestOf({reinterpret_cast<const char*>(column->data()),
                              std::min(points, column->size()) * sizeof(double)},
            digest);
    }
    return digest;
}

bool isWellFormed(const Curve& curve)
{
    const auto& steps = curve.steps;
    return !steps.empty() && curve.values.size() == steps.size()
        && (curve.epochs.empty() || curve.epochs.size() == steps.size()) && std::isfinite(steps.front())
        && std::isfinite(steps.back())
        && std::ranges::adjacent_find(steps, [](double a, double b) { return !(a < b); }) == steps.end();
}

/// The logs of live runs, by their folder, so that the host too reads only what was appended.
std::shared_ptr<const RunLogs> swapGrowingLogs(const std::string& folder, std::shared_ptr<const RunLogs> logs)
{
    static std::mutex mutex;
    static std::map<std::string, std::shared_ptr<const RunLogs>> growing;
    const std::scoped_lock lock(mutex);
    return std::exchange(growing[folder], std::move(logs));
}

} // namespace

std::optional<LogNews> logNewsOf(const RunLayout& layout, bool isLive, const LogsKnown& known)
{
    auto earlier = swapGrowingLogs(layout.base, nullptr);
    // What the other end knows has no curves here, and serves only to tell that nothing has changed.
    const auto logs = readRunLogs(layout, isLive,
        earlier ? earlier : std::make_shared<const RunLogs>(RunLogs{known.paths, known.versions}));
    swapGrowingLogs(layout.base, logs->growing.empty() ? nullptr : logs);
    if (logs->paths == known.paths && logs->versions == known.versions) {
        return std::nullopt;
    }
    LogNews news{logs->paths, logs->versions, logs->merged};
    for (auto& curve : news.log.curves) {
        const auto [points, digest] = news.kept.size() < known.curves.size()
            ? known.curves[news.kept.size()]
            : std::pair<std::size_t, std::uint64_t>();
        const auto kept = news.kept.emplace_back(
            points <= curve.steps.size() && digest == digestOfStart(curve, points) ? points : 0);
        for (auto* column : {&curve.steps, &curve.values, &curve.epochs}) {
            column->erase(column->begin(),
                column->begin() + static_cast<std::ptrdiff_t>(std::min(kept, column->size())));
        }
    }
    return news;
}

std::shared_ptr<const RunLogs> readRunLogsOn(
    const Host& host, const RunLayout& layout, bool isLive, const std::shared_ptr<const RunLogs>& earlier)
{
    auto before = earlier ? earlier : std::make_shared<const RunLogs>();
    const auto& held = before->merged.curves;
    LogsKnown known{before->paths, before->versions};
    for (const auto& curve : held) {
        known.curves.emplace_back(curve.steps.size(), digestOfStart(curve, curve.steps.size()));
    }
    auto news = host.ask(kLogsErrand, layout, isLive, known);
    if (!news) {
        return before;
    }
    for (std::size_t at = 0; at < news->kept.size(); ++at) {
        auto& curve = news->log.curves[at];
        if (news->kept[at] > 0) {
            host.require(at < held.size() && news->kept[at] == held[at].steps.size());
            for (const auto column : {&Curve::steps, &Curve::values, &Curve::epochs}) {
                (curve.*column)
                    .insert((curve.*column).begin(), (held[at].*column).begin(), (held[at].*column).end());
            }
        }
        host.require(isWellFormed(curve));
    }
    return std::make_shared<const RunLogs>(
        RunLogs{std::move(news->paths), std::move(news->versions), {}, std::move(news->log)});
}

} // namespace ckptview
