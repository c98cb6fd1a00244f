#include "core/report/probes.h"

#include "core/io/cancel.h"
#include "core/report/errands.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <utility>

namespace ckptview {

TensorSides sidesOf(const std::shared_ptr<const DiffPlan>& plan, std::size_t row)
{
    const auto& pair = plan->pairs.at(row);
    TensorSides sides{
        {plan->a->checkpoint, pair.a, plan, row, false}, {plan->b->checkpoint, pair.b, plan, row, true}};
    std::erase_if(sides, [](const TensorRef& side) { return side.tensor == kNoTensor; });
    return sides;
}

void verifyUnchanged(const TensorSides& sides)
{
    for (const auto& side : sides) {
        side.checkpoint->verifyUnchanged();
    }
}

const Host* hostOf(const TensorSides& sides)
{
    return sides.size() == 1 ? hostOf(*sides.front().checkpoint)
        : sides.front().plan ? hostOf(*sides.front().plan)
                             : nullptr;
}

SidesRecipe recipeOf(const TensorSides& sides)
{
    const auto& first = sides.front();
    return sides.size() == 1 ? SidesRecipe{recipeOf(*first.checkpoint), {}, first.tensor}
                             : SidesRecipe{{}, recipeOf(*first.plan), first.row};
}

std::vector<Distribution> distributionsOf(const TensorSides& sides)
{
    std::vector<Distribution> all;
    if (const auto* host = hostOf(sides)) {
        all = host->ask(kDistributionsErrand, recipeOf(sides));
        host->require(all.size() == sides.size()
            && all.front().byValue.counts.size() == all.back().byValue.counts.size());
        return all;
    }
    Statistics together;
    for (const auto& side : sides) {
        together.add(all.emplace_back(distributionOf(side.array())).statistics);
    }
    const bool areWhole =
        std::ranges::all_of(sides, [](const TensorRef& side) { return isInteger(side.array().dtype); });
    for (std::size_t side = 0; sides.size() > 1 && side < sides.size(); ++side) {
        all[side].byValue = histogramOf(sides[side].array(), binsFor(together, areWhole));
    }
    verifyUnchanged(sides);
    return all;
}

ChannelNorms channelNormsOf(const TensorSides& sides)
{
    const auto& array = sides.back().array();
    if (const auto* host = hostOf(sides)) {
        auto norms = host->ask(kChannelNormsErrand, recipeOf(sides));
        host->require(array.shape.size() > 1 && norms.byAxis[0].size() == array.shape[0]
            && norms.byAxis[1].size() == array.shape[1]);
        return norms;
    }
    auto norms = channelNormsOf(array, sides.size() == 2 ? &sides.front().array() : nullptr);
    verifyUnchanged(sides);
    return norms;
}

std::vector<Change> largestChanges(const TensorSides& sides, std::size_t most)
{
    if (const auto* host = hostOf(sides)) {
        return host->ask(kLargestChangesErrand, recipeOf(sides), most);
    }
    auto changes = largestChanges(sides.front().array(), sides.back().array(), most);
    verifyUnchanged(sides);
    return changes;
}

int MagnitudeSample::binOf(double size)
{
    return static_cast<int>(std::floor(std::log10(size) * kBinsInDecade));
}

MagnitudeSample sampleMagnitudes(const Checkpoint& checkpoint, const std::vector<TensorId>& tensors)
{
    constexpr std::uint64_t kRunLength = 512;
    constexpr std::uint64_t kRuns = 2048;
    if (const auto* host = hostOf(checkpoint)) {
        return host->ask(kMagnitudesErrand, recipeOf(checkpoint), tensors);
    }
    std::uint64_t total = 0;
    for (const auto id : tensors) {
        total += checkpoint.tensors.at(id).array->elements;
    }
    const auto stride = std::max(kRunLength, total / kRuns);
    // The runs lie at every stride of all the tensors end to end, so each value is as likely as any other.
    const auto forEachRun = [&](const std::function<void(const Array&, std::uint64_t, std::uint64_t)>& take) {
        for (std::uint64_t start = 0; const auto id : tensors) {
            const auto end = start + checkpoint.array(id).elements;
            for (auto run = start / stride * stride; run < end; run += stride) {
                throwIfCancelled();
                if (const auto [from, to] = std::pair(std::max(run, start), std::min(run + kRunLength, end));
                    from < to) {
                    take(checkpoint.array(id), from - start, to - from);
                }
            }
            start = end;
        }
    };
    // From a server, they then come side by side.
    forEachRun([](const Array& array, std::uint64_t first, std::uint64_t count) {
        const auto valueBytes = elementBytes(array.dtype);
        if (const auto* view = array.strided(); view != nullptr && view->strides.empty() && valueBytes > 0) {
            view->source->prefetch(
                std::array{ByteRange{view->offsetBytes + first * valueBytes, count * valueBytes}});
        }
    });
    MagnitudeSample sample;
    std::optional<TensorReader> reader;
    forEachRun([&](const Array& array, std::uint64_t first, std::uint64_t count) {
        sample.values += count;
        for (const double value : (reader && &reader->array() == &array ? *reader : reader.emplace(array))
                 .readDoubles(first, count)) {
            if (std::isfinite(value) && value != 0) {
                ++sample.counts[MagnitudeSample::binOf(std::abs(value))];
            }
        }
    });
    checkpoint.verifyUnchanged();
    return sample;
}

} // namespace ckptview
