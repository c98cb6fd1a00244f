#include "core/numerics/decode.h"

#include "core/model/small_float.h"
#include "core/numerics/code_kernels.h"
#include "core/numerics/kernels.h"

#include <algorithm>
#include <array>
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
    if constexpr (std::is_same_v<From, To>) {
        std::copy_n(values, count * sizeof(To), reinterpret_cast<std::byte*>(out));
    } else {
        for (std::size_t i = 0; i < count; ++i) {
            out[i] = static_cast<To>(loadElement<From>(values, i));
        }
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

constexpr std::size_t kDecodeStep = 1024;

template <class T>
void encodeFloats(const T* values, std::size_t count, DType to, std::byte* out)
{
    if constexpr (std::is_same_v<T, float>) {
        if (elementBytes(to) == 2) {
            (to == DType::Float16 ? kernels::narrowToFloat16 : kernels::narrowToBFloat16)(values, count, out);
            return;
        }
    }
    const auto encode = [&](auto rounded) {
        for (std::size_t i = 0; i < count; ++i) {
            storeElement(out, i, rounded(values[i]));
        }
    };
    switch (elementBytes(to)) {
    case 8: encode([](double value) { return value; }); break;
    case 4: encode([](T value) { return static_cast<float>(value); }); break;
    case 2: encode([=](T value) { return static_cast<std::uint16_t>(encodeSmallFloat(to, value)); }); break;
    default: encode([=](T value) { return static_cast<std::uint8_t>(encodeSmallFloat(to, value)); }); break;
    }
}

template <class T, class Widen>
std::optional<double> castThrough(
    DType from, const std::byte* values, std::size_t count, DType to, std::byte* out, Widen widen)
{
    alignas(64) std::array<T, kDecodeStep> before;
    alignas(64) std::array<float, kDecodeStep> after;
    for (std::size_t at = 0; at < count; at += kDecodeStep) {
        const auto length = std::min(kDecodeStep, count - at);
        auto* target = out + at * elementBytes(to);
        widen(from, values + at * elementBytes(from), length, before.data());
        encodeFloats(before.data(), length, to, target);
        if (to == DType::Float64) {
            continue;
        }
        toFloats(to, target, length, after.data());
        if (std::isfinite(kernels::sum(std::span<const float>(after.data(), length), 0).squares)) {
            continue;
        }
        for (std::size_t i = 0; i < length; ++i) {
            if (!std::isfinite(after[i]) && std::isfinite(before[i])) {
                return before[i];
            }
        }
    }
    return std::nullopt;
}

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
    case DType::Int8:
    case DType::UInt8: kernels::widenBytes(values, count, dtype == DType::Int8, 0, out); break;
    case DType::Float8E4M3:
    case DType::Float8E5M2: kernels::widenFloat8(values, count, dtype == DType::Float8E4M3, out); break;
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

double toDouble(DType dtype, const std::byte* value)
{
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
    if (dtype == DType::Int64) {
        return loadElement<std::int64_t>(value);
    }
    const auto number = toDouble(dtype, value);
    return isInteger(dtype) ? Datum(static_cast<std::int64_t>(number)) : Datum(Real{number, dtype});
}

std::optional<double> castFloats(
    DType from, const std::byte* values, std::size_t count, DType to, std::byte* out)
{
    return fitsFloat(from) ? castThrough<float>(from, values, count, to, out, toFloats)
                           : castThrough<double>(from, values, count, to, out, toDoubles);
}

} // namespace ckptview
