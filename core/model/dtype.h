#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace ckptview {

enum class DType : std::uint8_t {
    // clang-format off
    Unknown,
    Float64, Float32, Float16, BFloat16,
    Float8E4M3, Float8E5M2, Float8E4M3Fnuz, Float8E5M2Fnuz, Float8E8M0,
    Float6E2M3, Float6E3M2, Float4E2M1, Float4E2M1Pair,
    Int64, Int32, Int16, Int8, Int4, Int2,
    UInt64, UInt32, UInt16, UInt8, UInt4, UInt2, Bool,
    Complex32, Complex64, Complex128,
    QInt8, QUInt8, QInt32, QUInt4x2, QUInt2x4,
    Q4_0, Q4_1, Q5_0, Q5_1, Q8_0, Q8_1, Q2_K, Q3_K, Q4_K, Q5_K, Q6_K, Q8_K,
    IQ2_XXS, IQ2_XS, IQ3_XXS, IQ1_S, IQ4_NL, IQ3_S, IQ2_S, IQ4_XS, IQ1_M, TQ1_0, TQ2_0, MXFP4, NVFP4,
    // clang-format on
};

enum class DTypeKind : std::uint8_t {
    Float,
    Signed,
    Unsigned,
    Bool,
    Complex,
    Quantized, ///< Integers with a scale and a zero point beside them.
    Block, ///< A GGUF block type that we decode.
    Opaque, ///< Listed, but without values.
};

struct DTypeInfo {
    DType dtype;
    std::string_view name;
    DTypeKind kind;
    /// `blockSize` values take `blockBits` bits.
    std::uint32_t blockBits;
    std::uint32_t blockSize = 1;
};

const DTypeInfo& infoOf(DType dtype);
std::span<const DTypeInfo> allDTypes();
std::optional<DType> dtypeNamed(std::string_view name);

inline std::string_view nameOf(DType dtype)
{
    return infoOf(dtype).name;
}
inline bool isFloat(DType dtype)
{
    return infoOf(dtype).kind == DTypeKind::Float;
}
inline bool isComplex(DType dtype)
{
    return infoOf(dtype).kind == DTypeKind::Complex;
}
/// Bool counts as an integer.
bool isInteger(DType dtype);
/// Bytes of one element, for a dtype whose elements are whole bytes; otherwise 0.
std::size_t elementBytes(DType dtype);
/// Rounded up to whole bytes; throws FormatError on overflow.
std::uint64_t storedBytes(DType dtype, std::uint64_t elements);
/// The type of each half of a complex type; any other type itself.
DType componentOf(DType dtype);

} // namespace ckptview
