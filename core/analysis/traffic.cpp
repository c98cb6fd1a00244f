#include "core/analysis/traffic.h"

#include "core/analysis/runs/run_order.h"
#include "core/layouts/opening.h"
#include "core/model/recipe.h"
#include "core/remote/locations.h"

#include <algorithm>
#include <set>
#include <string>
#include <vector>

namespace ckptview {

std::uint64_t remoteBytesOf(const Checkpoint& checkpoint, const std::function<bool(TensorId)>& wants)
{
    std::uint64_t inFiles = 0;
    for (const auto& part : checkpoint.parts) {
        inFiles +=
            part.role != PartRole::Ignored && hasScheme(part.location.path) ? part.version.sizeBytes : 0;
    }
    if (!wants || inFiles == 0) {
        return inFiles;
    }
    std::uint64_t inTensors = 0;
    for (TensorId id{}; id < checkpoint.tensorCount(); ++id) {
        const auto twin = checkpoint.tensors[id].tiedTo;
        inTensors += wants(id) && (twin == kNoTensor || !wants(twin)) ? checkpoint.array(id).sizeBytes : 0;
    }
    return std::min(inTensors, inFiles);
}

std::uint64_t bytesToScan(const Checkpoint& checkpoint, const std::function<bool(TensorId)>& wants)
{
    return hostOf(checkpoint) == nullptr ? remoteBytesOf(checkpoint, wants) : 0;
}

bool areOnOneHost(const Checkpoint& a, const Checkpoint& b)
{
    return hostOf(a) != nullptr && hostOf(a) == hostOf(b);
}

std::uint64_t bytesToCompare(const DiffPlan& plan)
{
    if (areOnOneHost(*plan.a->checkpoint, *plan.b->checkpoint)) {
        return 0;
    }
    std::uint64_t total = 0;
    for (const bool isA : {true, false}) {
        const auto& checkpoint = *(isA ? plan.a : plan.b)->checkpoint;
        std::vector<bool> isRead(checkpoint.tensors.size());
        for (const auto& pair : plan.pairs) {
            if (const auto id = isA ? pair.a : pair.b; id != kNoTensor && !pair.isKnownSame) {
                isRead[id] = true;
            }
        }
        total += remoteBytesOf(checkpoint, [&](TensorId id) -> bool { return isRead[id]; });
    }
    return total;
}

std::uint64_t bytesToMeasure(const Run& run)
{
    std::uint64_t total = 0;
    const auto predecessors = predecessorsIn(run.points);
    for (std::size_t at = 0; at < run.points.size(); ++at) {
        const auto& point = run.points[at];
        if (point.isUsable() && !point.measures && hasScheme(point.path) && hostAt(point.path) == nullptr) {
            // The one before is read again, to be compared with.
            const auto before = predecessors[at];
            total += point.sizeBytes
                + (before && run.points[*before].measures ? run.points[*before].sizeBytes : 0);
        }
    }
    return total;
}

std::uint64_t bytesToFollow(const Run& run, const std::string& tensor)
{
    constexpr std::size_t kMostFollowed = 64;
    const auto isFetched = [](const RunPoint& point) {
        return point.isUsable() && point.isStep() && hasScheme(point.path) && hostAt(point.path) == nullptr;
    };
    const auto first = std::ranges::find_if(run.points, isFetched);
    if (first == run.points.end()) {
        return 0;
    }
    const auto survey = surveyOf(openCheckpoint(first->path), RunOptions().forSurvey());
    return survey->checkpoint->array(findTensor(*survey, tensor)).sizeBytes
        * std::min(kMostFollowed, static_cast<std::size_t>(std::ranges::count_if(run.points, isFetched)));
}

std::uint64_t bytesToSetApart(const Run& a, const Run& b)
{
    std::set<const Host*> hosts;
    std::uint64_t total = 0;
    for (const auto* run : {&a, &b}) {
        for (const auto& point : run->points) {
            hosts.insert(hostAt(point.path));
            total += point.isUsable() && point.isStep() && hasScheme(point.path) ? point.sizeBytes : 0;
        }
    }
    return hosts.size() == 1 && *hosts.begin() != nullptr ? 0 : total;
}

} // namespace ckptview
