#include "core/logs/crc32c.h"

#include "core/io/crc.h"

#include <bit>

namespace ckptview {
std::uint32_t maskedCrc32c(std::string_view bytes)
{
    return std::rotr(crcOf(CrcKind::Castagnoli, std::as_bytes(std::span(bytes))), 15) + 0xa282ead8U;
}

} // namespace ckptview
