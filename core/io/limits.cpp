#include "core/io/limits.h"

#include "core/io/error.h"
#include "core/io/text.h"

#include <fmt/format.h>

namespace ckptview::limits {

void throwPast(std::uint64_t limit, std::string_view what)
{
    throw FormatError(fmt::format("{} is past the limit of {}", what, withCommas(limit)));
}

} // namespace ckptview::limits
