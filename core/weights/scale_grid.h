#pragma once

#include "core/weights/layer.h"
#include "core/weights/scaling.h"

#include <string_view>

namespace ckptview {

/// The cells that the part `scale` lays over the layer's shape: one for all, for each channel, for each group
/// or for each block. Where the config says how large they are, nothing else will do; else the shapes tell.
/// A scale of bytes is a power of two.
Grid gridOfScale(Layer& layer, std::string_view scale);

} // namespace ckptview
