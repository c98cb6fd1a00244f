#pragma once

#include "core/io/error.h"

#include <cstdint>

namespace ckptview {

/// Arithmetic on sizes that a file supplies.
inline std::uint64_t checkedProduct(std::uint64_t a, std::uint64_t b)
{
    std::uint64_t result = 0;
    if (__builtin_mul_overflow(a, b, &result)) {
        throw FormatError("a size does not fit in 64 bits");
    }
    return result;
}

inline std::uint64_t checkedSum(std::uint64_t a, std::uint64_t b)
{
    std::uint64_t result = 0;
    if (__builtin_add_overflow(a, b, &result)) {
        throw FormatError("a size does not fit in 64 bits");
    }
    return result;
}

constexpr std::uint64_t ceilDivide(std::uint64_t a, std::uint64_t b)
{
    return a / b + (a % b != 0 ? 1 : 0);
}

} // namespace ckptview
