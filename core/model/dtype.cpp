#include "core/model/dtype.h"

#include "core/io/checked.h"

#include <array>

namespace ckptview {
namespace {

constexpr auto kDTypes = std::to_array<DTypeInfo>({
    {DType::Unknown, "unknown", DTypeKind::Opaque, 0},
    {DType::Float64, "float64", DTypeKind::Float, 64},
    {DType::Float32, "float32", DTypeKind::Float, 32},
    {DType::Float16, "float16", DTypeKind::Float, 16},
    {DType::BFloat16, "bfloat16", DTypeKind::Float, 16},
    {DType::Float8E4M3, "float8_e4m3fn", DTypeKind::Float, 8},
    {DType::Float8E5M2, "float8_e5m2", DTypeKind::Float, 8},
    {DType::Float8E4M3Fnuz, "float8_e4m3fnuz", DTypeKind::Float, 8},
    {DType::Float8E5M2Fnuz, "float8_e5m2fnuz", DTypeKind::Float, 8},
    {DType::Float8E8M0, "float8_e8m0fnu", DTypeKind::Float, 8},
    {DType::Float6E2M3, "float6_e2m3fn", DTypeKind::Opaque, 6},
    {DType::Float6E3M2, "float6_e3m2fn", DTypeKind::Opaque, 6},
    {DType::Float4E2M1, "float4_e2m1fn", DTypeKind::Float, 4},
    {DType::Float4E2M1Pair, "float4_e2m1fn_x2", DTypeKind::Opaque, 8},
    {DType::Int64, "int64", DTypeKind::Signed, 64},
    {DType::Int32, "int32", DTypeKind::Signed, 32},
    {DType::Int16, "int16", DTypeKind::Signed, 16},
    {DType::Int8, "int8", DTypeKind::Signed, 8},
    {DType::Int4, "int4", DTypeKind::Signed, 4},
    {DType::Int2, "int2", DTypeKind::Signed, 2},
    {DType::UInt64, "uint64", DTypeKind::Unsigned, 64},
    {DType::UInt32, "uint32", DTypeKind::Unsigned, 32},
    {DType::UInt16, "uint16", DTypeKind::Unsigned, 16},
    {DType::UInt8, "uint8", DTypeKind::Unsigned, 8},
    {DType::UInt4, "uint4", DTypeKind::Unsigned, 4},
    {DType::UInt2, "uint2", DTypeKind::Unsigned, 2},
    {DType::Bool, "bool", DTypeKind::Bool, 8},
    {DType::Complex32, "complex32", DTypeKind::Complex, 32},
    {DType::Complex64, "complex64", DTypeKind::Complex, 64},
    {DType::Complex128, "complex128", DTypeKind::Complex, 128},
    {DType::QInt8, "qint8", DTypeKind::Quantized, 8},
    {DType::QUInt8, "quint8", DTypeKind::Quantized, 8},
    {DType::QInt32, "qint32", DTypeKind::Quantized, 32},
    {DType::QUInt4x2, "quint4x2", DTypeKind::Quantized, 4},
    {DType::QUInt2x4, "quint2x4", DTypeKind::Quantized, 2},
    {DType::Q4_0, "Q4_0", DTypeKind::Block, 18 * 8, 32},
    {DType::Q4_1, "Q4_1", DTypeKind::Block, 20 * 8, 32},
    {DType::Q5_0, "Q5_0", DTypeKind::Block, 22 * 8, 32},
    {DType::Q5_1, "Q5_1", DTypeKind::Block, 24 * 8, 32},
    {DType::Q8_0, "Q8_0", DTypeKind::Block, 34 * 8, 32},
    {DType::Q8_1, "Q8_1", DTypeKind::Opaque, 36 * 8, 32},
    {DType::Q2_K, "Q2_K", DTypeKind::Block, 84 * 8, 256},
    {DType::Q3_K, "Q3_K", DTypeKind::Block, 110 * 8, 256},
    {DType::Q4_K, "Q4_K", DTypeKind::Block, 144 * 8, 256},
    {DType::Q5_K, "Q5_K", DTypeKind::Block, 176 * 8, 256},
    {DType::Q6_K, "Q6_K", DTypeKind::Block, 210 * 8, 256},
    {DType::Q8_K, "Q8_K", DTypeKind::Opaque, 292 * 8, 256},
    {DType::IQ2_XXS, "IQ2_XXS", DTypeKind::Block, 66 * 8, 256},
    {DType::IQ2_XS, "IQ2_XS", DTypeKind::Block, 74 * 8, 256},
    {DType::IQ3_XXS, "IQ3_XXS", DTypeKind::Block, 98 * 8, 256},
    {DType::IQ1_S, "IQ1_S", DTypeKind::Block, 50 * 8, 256},
    {DType::IQ4_NL, "IQ4_NL", DTypeKind::Block, 18 * 8, 32},
    {DType::IQ3_S, "IQ3_S", DTypeKind::Block, 110 * 8, 256},
    {DType::IQ2_S, "IQ2_S", DTypeKind::Block, 82 * 8, 256},
    {DType::IQ4_XS, "IQ4_XS", DTypeKind::Block, 136 * 8, 256},
    {DType::IQ1_M, "IQ1_M", DTypeKind::Block, 56 * 8, 256},
    {DType::TQ1_0, "TQ1_0", DTypeKind::Block, 54 * 8, 256},
    {DType::TQ2_0, "TQ2_0", DTypeKind::Block, 66 * 8, 256},
    {DType::MXFP4, "MXFP4", DTypeKind::Block, 17 * 8, 32},
    {DType::NVFP4, "NVFP4", DTypeKind::Block, 36 * 8, 64},
});

constexpr bool followsTheEnum()
{
    for (std::size_t i = 0; i < kDTypes.size(); ++i) {
        if (static_cast<std::size_t>(kDTypes[i].dtype) != i) {
            return false;
        }
    }
    return true;
}
static_assert(followsTheEnum());

} // namespace

const DTypeInfo& infoOf(DType dtype)
{
    return kDTypes[static_cast<std::size_t>(dtype)];
}

std::span<const DTypeInfo> allDTypes()
{
    return std::span(kDTypes).subspan(1);
}

std::optional<DType> dtypeNamed(std::string_view name)
{
    for (const auto& info : allDTypes()) {
        if (info.name == name) {
            return info.dtype;
        }
    }
    return std::nullopt;
}

bool isInteger(DType dtype)
{
    const auto kind = infoOf(dtype).kind;
    return kind == DTypeKind::Signed || kind == DTypeKind::Unsigned || kind == DTypeKind::Bool;
}

std::size_t elementBytes(DType dtype)
{
    const auto& info = infoOf(dtype);
    return info.blockSize == 1 && info.blockBits % 8 == 0 ? info.blockBits / 8 : 0;
}

std::uint64_t storedBytes(DType dtype, std::uint64_t elements)
{
    const auto& info = infoOf(dtype);
    return ceilDivide(checkedProduct(ceilDivide(elements, info.blockSize), info.blockBits), 8);
}

DType componentOf(DType dtype)
{
    switch (dtype) {
    case DType::Complex32: return DType::Float16;
    case DType::Complex64: return DType::Float32;
    case DType::Complex128: return DType::Float64;
    default: return dtype;
    }
}

} // namespace ckptview
