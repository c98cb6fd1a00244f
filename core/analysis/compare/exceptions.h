#pragma once

#include "core/analysis/compare/diff.h"

#include <string>

namespace ckptview {

/// The parameters that stayed as they were inside modules that moved, the most surprising first. A kind
/// that stayed in every block is one name, and whole blocks are ranges.
std::vector<std::string> stillParameters(const Diff& diff);

/// A clause that names the few tensors that changed, or the one that changed far more than the rest;
/// empty if there is no such news.
std::string outstandingChange(const Diff& diff);

/// Whether one side is quantized and shown decoded, and the other is not quantized.
bool isOfQuantizing(const DiffPlan& plan);
/// For such a comparison, a clause with the error over the quantized weights, and the worst of them.
std::string quantizingError(const Diff& diff);

/// A sentence where a side is one of its file's several networks and that could surprise: an average
/// against trained weights. Else empty.
std::string networkNote(const DiffPlan& plan);

} // namespace ckptview
