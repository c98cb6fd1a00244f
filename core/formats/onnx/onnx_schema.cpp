#include "core/formats/onnx/onnx_schema.h"

#include <algorithm>
#include <array>

namespace ckptview::onnx {
namespace {

constexpr std::array kDTypeByCode{DType::Unknown, DType::Float32, DType::UInt8, DType::Int8, DType::UInt16,
    DType::Int16, DType::Int32, DType::Int64, DType::Unknown, DType::Bool, DType::Float16, DType::Float64,
    DType::UInt32, DType::UInt64, DType::Complex64, DType::Complex128, DType::BFloat16, DType::Float8E4M3,
    DType::Float8E4M3Fnuz, DType::Float8E5M2, DType::Float8E5M2Fnuz, DType::UInt4, DType::Int4,
    DType::Float4E2M1, DType::Float8E8M0, DType::UInt2, DType::Int2, DType::Float6E2M3, DType::Float6E3M2};

constexpr auto kAttributeTypes = std::to_array<AttributeType>({
    {"float", 1, 2, Element::Float, false},
    {"int", 2, 3, Element::Int, false},
    {"string", 3, 4, Element::String, false},
    {"tensor", 4, 5, Element::Tensor, false},
    {"graph", 5, 6, Element::Graph, false},
    {"floats", 6, 7, Element::Float, true},
    {"ints", 7, 8, Element::Int, true},
    {"strings", 8, 9, Element::String, true},
    {"tensors", 9, 10, Element::Tensor, true},
    {"graphs", 10, 11, Element::Graph, true},
    {"sparse_tensor", 11, 22, Element::SparseTensor, false},
    {"sparse_tensors", 12, 23, Element::SparseTensor, true},
    {"type_proto", 13, 14, Element::Type, false},
    {"type_protos", 14, 15, Element::Type, true},
});

} // namespace

DType dtypeOfCode(std::uint64_t code)
{
    return code < kDTypeByCode.size() ? kDTypeByCode[code] : DType::Unknown;
}

std::string nameOfCode(std::uint64_t code)
{
    if (const auto dtype = dtypeOfCode(code); dtype != DType::Unknown) {
        return std::string(nameOf(dtype));
    }
    return code == kStringType ? "string" : "onnx_type_" + std::to_string(code);
}

std::optional<std::uint32_t> codeOfName(std::string_view name)
{
    for (std::uint32_t code = 1; code < kDTypeByCode.size(); ++code) {
        if (nameOfCode(code) == name) {
            return code;
        }
    }
    return std::nullopt;
}

std::span<const AttributeType> attributeTypes()
{
    return kAttributeTypes;
}

const AttributeType* attributeTypeNamed(std::string_view name)
{
    const auto* found = std::ranges::find(kAttributeTypes, name, &AttributeType::name);
    return found == kAttributeTypes.end() ? nullptr : found;
}

} // namespace ckptview::onnx
