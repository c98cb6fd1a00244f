#pragma once

#include "core/io/decoded_source.h"

namespace ckptview {

/// As decodedSource(), for a stream that is mostly read once and roughly in order, as a tensor's chunk is.
/// Such a pass, from any number of threads, needs no temporary file: a block is dropped when all of it has
/// been read. A reader that goes back, or jumps far ahead, is served by a decodedSource() instead.
SourcePtr streamedSource(std::uint64_t sizeBytes, std::function<std::unique_ptr<Decoder>()> start);

} // namespace ckptview
