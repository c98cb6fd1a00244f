#pragma once

#include "core/io/byte_source.h"

namespace ckptview {

/// For bytes that no reader recognises: what they are, and what to do about it.
std::string diagnose(const ByteSource& bytes);

} // namespace ckptview
