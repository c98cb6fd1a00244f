#include "core/numerics/decode.h"

#include "core/model/small_float.h"
#include "core/numerics/kernels.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

namespace ckptview {
namespace {

template <class T>
T loadElement(const std::byte* values, std::size_t index = 0)
{
    T value;
    std::memcpy(&value, values + index * sizeof(T), sizeof(T));
    return value;
}

template <class T>
void storeElement(std::byte* values, std::size_t index, T value)
{
    std::memcpy(values + index * sizeof(T), &value, sizeof(T));
}

template <class From, class To>
void convertElements(const std::byte* values, std::size_t count, To* out)
{
    for (std::size_t i = 0; i < count; ++i) {
        out[i] = static_cast<To>(loadElement<From>(values, i));
    }
}

/// The values of all 256 patterns of each one-byte type.
const std::array<float, 256>& byteTable(DType dtype)
{
    static const auto tables = [] {
        std::array<std::array<float, 256>, static_cast<std::size_t>(DType::Bool) + 1> all{};
        for (const auto& info : allDTypes()) {
            if (info.dtype > DType::Bool || info.blockBits != 8) {
                continue;
            }
            for (int bits = 0; bits < 256; ++bits) {
                const int whole = info.kind == DTypeKind::Bool     ? std::min(bits, 1)
                    : info.kind == DTypeKind::Signed && bits > 127 ? bits - 256
                                                                   : bits;
                all[static_cast<std::size_t>(info.dtype)][bits] = info.kind == DTypeKind::Float
                    ? decodeSmallFloat(info.dtype, bits)
                    : static_cast<float>(whole);
            }
        }
        return all;
    }();
    return tables.at(static_cast<std::size_t>(dtype));
}

/// Adding half of the last place, less one where the result would be odd, rounds to nearest even.
std::uint16_t narrowToBFloat16(std::uint32_t bits)
{
    const bool isNan = (bits & 0x7fffffff) > 0x7f800000;
    return static_cast<std::uint16_t>(isNan ? 0x7fc0 : (bits + 0x7fff + ((bits >> 16) & 1)) >> 16);
}

constexpr std::size_t kDecodeStep = 1024;

} // namespace

bool fitsFloat(DType dtype)
{
    return dtype == DType::Float32 || elementBytes(dtype) <= 2;
}

void toFloats(DType dtype, const std::byte* values, std::size_t count, float* out)
{
    switch (dtype) {
    case DType::Float32: convertElements<float>(values, count, out); break;
    case DType::Float16: kernels::widenFloat16(values, count, out); break;
    case DType::BFloat16: kernels::widenBFloat16(values, count, out); break;
    case DType::Int16: convertElements<std::int16_t>(values, count, out); break;
    case DType::UInt16: convertElements<std::uint16_t>(values, count, out); break;
    default:
        std::transform(values, values + count, out,
            [&table = byteTable(dtype)](std::byte bits) { return table[static_cast<std::size_t>(bits)]; });
    }
}

void toDoubles(DType dtype, const std::byte* values, std::size_t count, double* out)
{
    switch (dtype) {
    case DType::Float64: convertElements<double>(values, count, out); return;
    case DType::Float32: convertElements<float>(values, count, out); return;
    case DType::Int64: convertElements<std::int64_t>(values, count, out); return;
    case DType::UInt64: convertElements<std::uint64_t>(values, count, out); return;
    case DType::Int32: convertElements<std::int32_t>(values, count, out); return;
    case DType::UInt32: convertElements<std::uint32_t>(values, count, out); return;
    default: break;
    }
    const auto bytes = elementBytes(dtype);
    if (isComplex(dtype)) {
        for (std::size_t i = 0; i < count; ++i) {
            std::array<double, 2> parts{};
            toDoubles(componentOf(dtype), values + i * bytes, 2, parts.data());
            out[i] = std::hypot(parts[0], parts[1]);
        }
        return;
    }
    std::array<float, kDecodeStep> floats;
    for (std::size_t at = 0; at < count; at += kDecodeStep) {
        const auto length = std::min(kDecodeStep, count - at);
        toFloats(dtype, values + at * bytes, length, floats.data());
        std::copy_n(floats.begin(), length, out + at);
    }
}

long double toLongDouble(DType dtype, const std::byte* value)
{
    if (dtype == DType::Int64) {
        return static_cast<long double>(loadElement<std::int64_t>(value));
    }
    if (dtype == DType::UInt64) {
        return static_cast<long double>(loadElement<std::uint64_t>(value));
    }
    double number = 0;
    toDoubles(dtype, value, 1, &number);
    return number;
}

Datum toDatum(DType dtype, const std::byte* value)
{
    if (const auto part = componentOf(dtype); part != dtype) {
        return Datum::List{toDatum(part, value), toDatum(part, value + elementBytes(part))};
    }
    if (dtype == DType::UInt64) {
        return loadElement<std::uint64_t>(value);
    }
    const auto number = toLongDouble(dtype, value);
    return isInteger(dtype) ? Datum(static_cast<std::int64_t>(number))
                            : Datum(Real{static_cast<double>(number), dtype});
}

std::optional<double> castFloats(
    DType from, const std::byte* values, std::size_t count, DType to, std::byte* out)
{
    std::array<double, kDecodeStep> before;
    std::array<double, kDecodeStep> after;
    const auto toBytes = elementBytes(to);
    for (std::size_t at = 0; at < count; at += kDecodeStep) {
        const auto length = std::min(kDecodeStep, count - at);
        const auto* source = values + at * elementBytes(from);
        auto* target = out + at * toBytes;
        toDoubles(from, source, length, before.data());
        for (std::size_t i = 0; i < length; ++i) {
            if (to == DType::Float64) {
                storeElement(target, i, before[i]);
            } else if (to == DType::Float32) {
                storeElement(target, i, static_cast<float>(before[i]));
            } else if (to == DType::BFloat16 && from == DType::Float32) {
                storeElement(target, i, narrowToBFloat16(loadElement<std::uint32_t>(source, i)));
            } else if (toBytes == 2) {
                storeElement(target, i, static_cast<std::uint16_t>(encodeSmallFloat(to, before[i])));
            } else {
                storeElement(target, i, static_cast<std::uint8_t>(encodeSmallFloat(to, before[i])));
            }
        }
        toDoubles(to, target, length, after.data());
        for (std::size_t i = 0; i < length; ++i) {
            if (!std::isfinite(after[i]) && std::isfinite(before[i])) {
                return before[i];
            }
        }
    }
    return std::nullopt;
}

} // namespace ckptview
