#include "core/analysis/runs/measure_cache.h"

#include "core/analysis/runs/run_order.h"
#include "core/formats/json.h"
#include "core/io/cancel.h"
#include "core/io/error.h"
#include "core/io/output_file.h"
#include "core/io/text.h"
#include "core/remote/locations.h"

#include <fmt/format.h>

#include <string>
#include <utility>

namespace ckptview {

namespace {

/// Raise it when the measures change their meaning; older entries are then measured again.
constexpr int kMeasuresVersion = 3;

/// "" if it is not to be kept.
std::string cacheEntryOf(const RunPoint& point, const RunOptions& options)
{
    return options.cacheFolder.empty()
        ? ""
        : joinPath(options.cacheFolder,
              fmt::format("runs/{:016x}.json", std::hash<std::string>()(absolutePath(point.path))));
}

std::string cacheKeyOf(const RunPoint& point, const RunPoint* predecessor, const RunOptions& options)
{
    const auto versionOf = [](const RunPoint* each) {
        return each == nullptr ? "" : absolutePath(each->path) + " " + each->fingerprint;
    };
    return validUtf8(fmt::format(CKPTVIEW_VERSION " {} {} {} after {}",
        options.view == View::Stored ? "stored" : "decoded", options.model ? "@" + *options.model : "",
        versionOf(&point), versionOf(predecessor)));
}

Datum::List listOfSums(const WeightSums& sums)
{
    return {sums.squares, sums.earlierSquares, sums.laterSquares, sums.products, sums.squaredGaps,
        sums.nonFinite};
}

WeightSums sumsInList(Value list)
{
    const auto at = [&](std::size_t index) {
        const auto number = list.at(index).number();
        if (!number) {
            throw FormatError("a sum is not a number");
        }
        return *number;
    };
    return {at(0), at(1), at(2), at(3), at(4), list.at(5).asCount("a count")};
}

std::optional<bool> flagIn(Value value)
{
    return value.is(Kind::Bool) ? std::optional(value.isTrue()) : std::nullopt;
}

/// An entry from after another predecessor still gives the digest.
void takeCacheEntry(RunPoint& point, const RunPoint* predecessor, const RunOptions& options)
{
    try {
        const JsonDocument document(locationOf(cacheEntryOf(point, options)).open()->whole());
        const auto root = document.root();
        const auto& key = root["key"].text();
        if (root["version"].integer() != kMeasuresVersion
            || !key.starts_with(cacheKeyOf(point, nullptr, options))) {
            return;
        }
        point.digest = parseUnsigned(root["digest"].text());
        if (key != cacheKeyOf(point, predecessor, options)) {
            return;
        }
        RunMeasures measures{.whole = sumsInList(root["whole"]),
            .digest = point.digest.value_or(0),
            .weightsMoved = flagIn(root["weights_moved"]),
            .averageMoved = flagIn(root["average_moved"]),
            .damage = root["damage"].text()};
        for (const auto row : root["tensors"].list()) {
            measures.tensors.push_back({row.at(0).text(), sumsInList(row.at(1)), row.at(2).isTrue(),
                row.at(3).isTrue(), row.at(4).isTrue(), row.at(5).number().value_or(0)});
        }
        for (const auto step : root["optimizer_steps"].list()) {
            measures.optimizerSteps.push_back(step.number().value_or(NAN));
        }
        for (const auto row : root["dead_units"].list()) {
            measures.deadUnits.emplace_back(row.at(0).text(), row.at(1).asCount("a count"));
        }
        for (const auto error : root["errors"].list()) {
            measures.errors.push_back(error.text());
        }
        keepMeasures(point, std::move(measures), predecessor);
    } catch (const Error&) {
        // Ignored: it is measured again.
    }
}

} // namespace

void takeCachedMeasures(std::vector<RunPoint>& points, const RunOptions& options)
{
    // Digests tell the copies, and so what each checkpoint follows, which a second pass then goes by.
    for (bool isOrderOpen = !options.cacheFolder.empty(); isOrderOpen;) {
        const auto predecessors = predecessorsIn(points);
        for (std::size_t at = 0; at < points.size(); ++at) {
            throwIfCancelled();
            if (const auto before = predecessors[at]; points[at].isUsable() && !points[at].measures) {
                takeCacheEntry(points[at], before ? &points[*before] : nullptr, options);
            }
        }
        const auto undecided = std::ranges::count_if(points, &RunPoint::mayBeCopy);
        orderPoints(points);
        dropStaleMeasures(points);
        isOrderOpen = std::ranges::count_if(points, &RunPoint::mayBeCopy) < undecided;
    }
}

void saveMeasures(const RunMeasures& measures, const RunPoint& point, const RunPoint* predecessor,
    const RunOptions& options)
{
    const auto path = cacheEntryOf(point, options);
    if (path.empty() || point.sizeBytes < options.leastCachedBytes) {
        return;
    }
    Datum::List tensors;
    for (const auto& tensor : measures.tensors) {
        tensors.emplace_back(Datum::List{tensor.name, listOfSums(tensor.sums), tensor.isParameter,
            tensor.isCompared, tensor.isMatrix, tensor.resolution});
    }
    Datum::List deadUnits;
    for (const auto& [name, rows] : measures.deadUnits) {
        deadUnits.emplace_back(Datum::List{name, rows});
    }
    try {
        makeFolders(folderOf(path));
        writeFile(path,
            toJson(Datum::Map{{"version", kMeasuresVersion}, {"key", cacheKeyOf(point, predecessor, options)},
                {"whole", listOfSums(measures.whole)}, {"digest", std::to_string(measures.digest)},
                {"weights_moved", measures.weightsMoved}, {"average_moved", measures.averageMoved},
                {"damage", measures.damage}, {"tensors", std::move(tensors)},
                {"optimizer_steps", measures.optimizerSteps}, {"dead_units", std::move(deadUnits)},
                {"errors", measures.errors}}));
    } catch (const Error&) {
        // Ignored: a cache that cannot be written only costs time.
    }
}

} // namespace ckptview
