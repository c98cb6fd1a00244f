#pragma once

#include "core/model/recipe.h"
#include "core/numerics/difference.h"
#include "core/numerics/scan.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace ckptview {

/// How far a long errand has come. All its news starts with this.
struct Advance {
    std::uint64_t done = 0;
    std::uint64_t total = 0;

    static Advance of(const Progress& progress) { return {progress.done, progress.total}; }
    void showIn(Progress& progress) const
    {
        progress.total = total;
        progress.done = std::min(done, total);
    }
};

struct ScanRequest {
    CheckpointRecipe checkpoint;
    bool verifyChecksums = false;
    bool sparesUnwanted = false;
    std::vector<TensorId> wanted;
    std::set<TensorId> watchedRows;
};

struct ScannedTensor {
    TensorId id = kNoTensor;
    std::optional<Statistics> statistics;
    std::string note;
    std::uint64_t faintRows = 0;
};

/// What was finished since the last.
struct ScanNews {
    Advance advance;
    std::vector<ScannedTensor> tensors;
    std::vector<std::size_t> wrongChecksums;
};

/// Its news is ScanNews too, and its hint the tensors to take next. After a cancel, the same request goes on.
constexpr Errand<ScanNews(ScanRequest)> kScanErrand{"scan"};

CKPTVIEW_WIRE(Advance, done, total)
CKPTVIEW_WIRE(Statistics, finite, zeros, nan, inf, min, max, mean, squaredDeviations)
CKPTVIEW_WIRE(Difference, finitePairs, nonFiniteA, nonFiniteB, squaresA, squaresB, products, squaredGaps,
    largestGap, isEqual, isClose, bIsRoundedA, aIsRoundedB)
CKPTVIEW_WIRE(ScanRequest, checkpoint, verifyChecksums, sparesUnwanted, wanted, watchedRows)
CKPTVIEW_WIRE(ScannedTensor, id, statistics, note, faintRows)
CKPTVIEW_WIRE(ScanNews, advance, tensors, wrongChecksums)

/// For an errand whose news is only its Advance.
inline Host::OnNews followedIn(Progress& progress)
{
    return [&progress](WireReader news) {
        fromWire<Advance>(news).showIn(progress);
        return std::string();
    };
}

} // namespace ckptview
