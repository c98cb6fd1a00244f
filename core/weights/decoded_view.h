#pragma once

#include "core/model/checkpoint.h"

#include <string_view>

namespace ckptview {

/// The checkpoint with each quantized layer as the one weight that its framework computes. A view, and a
/// checkpoint that has nothing to decode, is returned as it is. Reads only the few bytes that give shapes.
CheckpointPtr decodedView(const CheckpointPtr& checkpoint);

/// The checkpoint as its files hold it.
inline CheckpointPtr storedView(const CheckpointPtr& checkpoint)
{
    return checkpoint->decoding.stored ? checkpoint->decoding.stored : checkpoint;
}

/// The name of the way in which an array is quantized; empty if it is not.
std::string_view quantizationOf(const Array& array);

} // namespace ckptview
