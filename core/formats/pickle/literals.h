#pragma once

#include "core/model/value.h"

namespace ckptview {

/// A little-endian integer of any width.
ValueId addTwosComplement(Values& values, std::string_view bytes);

/// The operands of protocol 0, which are lines of text.
ValueId addIntegerLine(Values& values, std::string_view line);
double parseFloatLine(std::string_view line);
std::string unescapeUnicodeLine(std::string_view line);
std::string unquoteStringLine(std::string_view line);

} // namespace ckptview
