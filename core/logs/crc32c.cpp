#include "core/logs/crc32c.h"

#include "core/io/byte_cursor.h"

#include <array>
#include <bit>

namespace ckptview {
namespace {

/// Table k holds the CRC of each byte followed by k zeros, so that eight bytes take one step.
constexpr auto kCrcTables = [] {
    std::array<std::array<std::uint32_t, 256>, 8> tables{};
    for (std::uint32_t byte = 0; byte < 256; ++byte) {
        auto crc = byte;
        for (auto& table : tables) {
            for (int bit = 0; bit < 8; ++bit) {
                crc = (crc >> 1) ^ ((crc & 1) != 0 ? 0x82f63b78U : 0);
            }
            table[byte] = crc;
        }
    }
    return tables;
}();

} // namespace

std::uint32_t maskedCrc32c(std::string_view bytes)
{
    std::uint32_t crc = ~0U;
    for (; bytes.size() >= 8; bytes.remove_prefix(8)) {
        const auto word = loadAt<std::uint64_t>(bytes, 0) ^ crc;
        crc = 0;
        for (std::size_t at = 0; at < 8; ++at) {
            crc ^= kCrcTables[7 - at][(word >> (8 * at)) & 0xff];
        }
    }
    for (const char byte : bytes) {
        crc = (crc >> 8) ^ kCrcTables[0][(crc ^ static_cast<unsigned char>(byte)) & 0xff];
    }
    return std::rotr(~crc, 15) + 0xa282ead8U;
}

} // namespace ckptview
