#pragma once

#include "core/numerics/difference.h"
#include "core/numerics/scan.h"

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace ckptview {

/// One tensor in one of several checkpoints.
struct SeriesLink {
    const Array* array = nullptr;
    /// It is read only for the next link to be compared with.
    bool isContext = false;
    /// That of its file's checksums, which `ranges` can then stand in for.
    CrcKind crcKind = CrcKind::Crc32;

    Statistics statistics;
    /// From the link before, if there is one and both can be read.
    std::optional<Difference> change;
    /// The sums of the bytes that were read, in order.
    std::vector<CheckedRange> ranges;
    /// Whether `ranges` are those of the array's own source.
    bool isVerbatim = false;
    std::string failure;
};
/// The same tensor, of one shape, in consecutive checkpoints.
using Series = std::vector<SeriesLink>;

/// Fills in the links on all cores. It takes a chunk from each checkpoint in turn, so that a value is
/// read once although it is compared twice. `verify` throws if what was read cannot be trusted.
void readSeries(std::vector<Series>& series, const std::function<void()>& verify);

} // namespace ckptview
