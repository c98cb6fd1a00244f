#pragma once

#include "core/formats/reader.h"

namespace ckptview {

bool isMindSpore(const ByteSource& bytes);
Parsed readMindSpore(const Input& input, Checkpoint& checkpoint);

/// Why a file that MindSpore also calls .ckpt has no weights to show; nothing for any other file.
std::optional<std::string> mindSporeRefusal(const ByteSource& bytes);

} // namespace ckptview
