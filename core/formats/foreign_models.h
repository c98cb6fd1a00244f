#pragma once

#include "core/io/byte_source.h"

#include <optional>
#include <string>

namespace ckptview {

/// For a protobuf model of another tool, which has no signature: what it is, and what to do about it.
std::optional<std::string> foreignModelRefusal(const ByteSource& bytes);

} // namespace ckptview
