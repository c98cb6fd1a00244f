#include "core/io/crc.h"

#include "core/io/inflate.h"

#include <array>
#include <cstring>
#include <utility>

namespace ckptview {

namespace {

/// Reflected, so the top bit is the coefficient of x^0.
constexpr std::uint32_t kCastagnoli = 0x82f63b78;

constexpr std::uint32_t timesX(std::uint32_t polynomial)
{
    return (polynomial >> 1) ^ ((polynomial & 1) != 0 ? kCastagnoli : 0);
}

std::uint32_t polynomialProduct(std::uint32_t a, std::uint32_t b)
{
    std::uint32_t product = 0;
    for (; a != 0; a <<= 1, b = timesX(b)) {
        product ^= (a >> 31) != 0 ? b : 0;
    }
    return product;
}

/// Row n holds the effect of a byte that n more bytes follow.
constexpr auto kCastagnoliRows = [] {
    std::array<std::array<std::uint32_t, 256>, 8> rows{};
    for (std::uint32_t byte = 0; byte < 256; ++byte) {
        auto state = byte;
        for (auto& row : rows) {
            for (int bit = 0; bit < 8; ++bit) {
                state = timesX(state);
            }
            row[byte] = state;
        }
    }
    return rows;
}();

std::uint32_t advanceByTable(std::uint32_t state, std::span<const std::byte> bytes)
{
    for (; bytes.size() >= 8; bytes = bytes.subspan(8)) {
        std::uint64_t word = 0;
        std::memcpy(&word, bytes.data(), 8);
        word ^= std::exchange(state, 0);
        for (std::size_t at = 0; at < 8; ++at) {
            state ^= kCastagnoliRows[7 - at][(word >> (8 * at)) & 0xff];
        }
    }
    for (const auto byte : bytes) {
        state = (state >> 8) ^ kCastagnoliRows[0][(state ^ std::to_integer<std::uint32_t>(byte)) & 0xff];
    }
    return state;
}

#ifdef __x86_64__
[[gnu::target("sse4.2")]] std::uint32_t advanceByInstruction(
    std::uint64_t state, std::span<const std::byte> bytes)
{
    const auto* next = bytes.data();
    for (auto words = bytes.size() / 8; words > 0; --words, next += 8) {
        std::uint64_t word = 0;
        std::memcpy(&word, next, 8);
        state = __builtin_ia32_crc32di(state, word);
    }
    return advanceByTable(static_cast<std::uint32_t>(state), bytes.last(bytes.size() % 8));
}
#endif

} // namespace

std::uint32_t crcOf(CrcKind kind, std::span<const std::byte> bytes, std::uint32_t soFar)
{
    if (kind == CrcKind::Crc32) {
        return crc32Of(bytes, soFar);
    }
#ifdef __x86_64__
    if (__builtin_cpu_supports("sse4.2")) {
        return ~advanceByInstruction(~soFar, bytes);
    }
#endif
    return ~advanceByTable(~soFar, bytes);
}

std::uint32_t crcJoined(CrcKind kind, std::uint32_t first, std::uint32_t second, std::uint64_t secondBytes)
{
    if (kind == CrcKind::Crc32) {
        return crc32Joined(first, second, secondBytes);
    }
    // Each byte that follows multiplies by x^8.
    for (std::uint32_t power = 1U << (31 - 8); secondBytes != 0 && first != 0; secondBytes >>= 1) {
        first = (secondBytes & 1) != 0 ? polynomialProduct(first, power) : first;
        power = polynomialProduct(power, power);
    }
    return first ^ second;
}

} // namespace ckptview
