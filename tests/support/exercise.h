#pragma once

#include "core/model/checkpoint.h"

namespace ckptview::test {

/// Does with a checkpoint what the product does: lists, analyses and reads every value. For files that
/// may be damaged in any way, so it checks no result but lets the sanitizers watch. Free of Qt, for the
/// fuzzers.
void exercise(const CheckpointPtr& checkpoint);

} // namespace ckptview::test
