#pragma once

#include "core/analysis/compare/diff.h"

#include <cstdint>
#include <string>

namespace ckptview {

/// Where one side is a base with an adapter and the other is what a framework's merge would give, marks
/// their `difference` over a run as a rounding: to 16 bits, or within float32 as close.
void allowForMerging(Difference& difference, const DiffOptions& options, const Array& a, const Array& b,
    std::uint64_t first, std::uint64_t count);

/// Says whether one side is the other's base plus its adapter, where that is the question; else `verdict`.
std::string withMergeVerdict(const Diff& diff, std::string verdict);

} // namespace ckptview
