#include "core/model/small_float.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <limits>

namespace ckptview {
namespace {

enum class Specials : std::uint8_t {
    Ieee, ///< The top exponent holds infinity and NaN.
    TopIsNan, ///< Only the all-ones pattern is NaN.
    MinusZeroIsNan,
    None,
};

struct FloatLayout {
    int exponentBits;
    int mantissaBits;
    int bias;
    Specials specials;
};

FloatLayout layoutOf(DType dtype)
{
    switch (dtype) {
    case DType::Float16: return {5, 10, 15, Specials::Ieee};
    case DType::BFloat16: return {8, 7, 127, Specials::Ieee};
    case DType::Float8E5M2: return {5, 2, 15, Specials::Ieee};
    case DType::Float8E4M3: return {4, 3, 7, Specials::TopIsNan};
    case DType::Float8E4M3Fnuz: return {4, 3, 8, Specials::MinusZeroIsNan};
    case DType::Float8E5M2Fnuz: return {5, 2, 16, Specials::MinusZeroIsNan};
    default: return {2, 1, 1, Specials::None};
    }
}

double powerOfTwo(int exponent)
{
    return std::bit_cast<double>(static_cast<std::uint64_t>(exponent + 1023) << 52);
}

} // namespace

float decodeSmallFloat(DType dtype, std::uint32_t bits)
{
    constexpr auto kNan = std::numeric_limits<float>::quiet_NaN();
    if (dtype == DType::Float8E8M0) {
        return bits == 0xff ? kNan : static_cast<float>(powerOfTwo(static_cast<int>(bits) - 127));
    }
    const auto layout = layoutOf(dtype);
    const auto signBit = 1U << (layout.exponentBits + layout.mantissaBits);
    const auto magnitude = bits & (signBit - 1);
    const auto exponent = static_cast<int>(magnitude >> layout.mantissaBits);
    const auto mantissa = magnitude & ((1U << layout.mantissaBits) - 1);
    const float sign = (bits & signBit) != 0 ? -1.0F : 1.0F;
    if (layout.specials == Specials::Ieee && exponent == (1 << layout.exponentBits) - 1) {
        return mantissa == 0 ? sign * std::numeric_limits<float>::infinity() : kNan;
    }
    if ((layout.specials == Specials::TopIsNan && magnitude == signBit - 1)
        || (layout.specials == Specials::MinusZeroIsNan && bits == signBit)) {
        return kNan;
    }
    const auto significand = exponent == 0 ? mantissa : mantissa + (1U << layout.mantissaBits);
    return sign
        * static_cast<float>(
            significand * powerOfTwo(std::max(exponent, 1) - layout.bias - layout.mantissaBits));
}

std::uint32_t encodeSmallFloat(DType dtype, double value)
{
    const auto layout = layoutOf(dtype);
    const auto signBit = 1U << (layout.exponentBits + layout.mantissaBits);
    const auto sign = std::signbit(value) ? signBit : 0;
    const auto infinity = signBit - (1U << layout.mantissaBits);
    const auto nan = layout.specials == Specials::MinusZeroIsNan ? signBit : signBit - 1;
    if (std::isnan(value)) {
        return nan;
    }

    // Count steps of the last place; a carry out of the mantissa lands in the exponent by itself.
    const double magnitude = std::min(std::abs(value), 0x1p200);
    const int exponent =
        std::max(static_cast<int>(std::bit_cast<std::uint64_t>(magnitude) >> 52) - 1023, 1 - layout.bias);
    const auto steps =
        static_cast<std::uint32_t>(std::lrint(magnitude * powerOfTwo(layout.mantissaBits - exponent)));
    const auto bits = (static_cast<std::uint32_t>(exponent + layout.bias - 1) << layout.mantissaBits) + steps;
    switch (layout.specials) {
    case Specials::Ieee: return sign | std::min(bits, infinity);
    case Specials::MinusZeroIsNan: return bits >= signBit ? nan : bits == 0 ? 0 : sign | bits;
    default: return sign | std::min(bits, nan);
    }
}

bool canRoundTo(DType dtype)
{
    return isFloat(dtype) && dtype != DType::Float8E8M0 && dtype != DType::Float4E2M1;
}

double roundTo(DType dtype, double value)
{
    if (dtype == DType::Float64) {
        return value;
    }
    return dtype == DType::Float32 ? static_cast<float>(value)
                                   : decodeSmallFloat(dtype, encodeSmallFloat(dtype, value));
}

std::string shortestDigits(double value, DType dtype)
{
    if (std::isnan(value)) {
        return "nan";
    }
    if (dtype == DType::Float64 || !isFloat(dtype) || std::isinf(value)) {
        return fmt::format("{}", value);
    }
    // The shortest digits of a small type's whole numbers would mislead: 65504 is not 65500.
    const bool whole = value == std::trunc(value) && std::abs(value) < 1e6;
    if (dtype != DType::Float32 && canRoundTo(dtype) && !whole) {
        for (int digits = 1; digits <= 5; ++digits) {
            const auto text = fmt::format("{:.{}g}", value, digits);
            double parsed = 0;
            std::from_chars(text.data(), text.data() + text.size(), parsed);
            if (roundTo(dtype, parsed) == value) {
                return fmt::format("{}", parsed);
            }
        }
    }
    return fmt::format("{}", static_cast<float>(value));
}

} // namespace ckptview
