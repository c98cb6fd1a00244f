#pragma once

#include "core/formats/reader.h"

namespace ckptview {

/// Any zip; its entries tell which format it is.
bool isZip(const ByteSource& bytes);
Parsed readZip(const Input& input, Checkpoint& checkpoint);

} // namespace ckptview
