#include "core/formats/pickle/numpy_dtype.h"

#include <algorithm>
#include <array>

namespace ckptview {
namespace {

constexpr auto kNumpyCodes = std::to_array<std::pair<std::string_view, DType>>({
    {"f8", DType::Float64},
    {"f4", DType::Float32},
    {"f2", DType::Float16},
    {"i8", DType::Int64},
    {"i4", DType::Int32},
    {"i2", DType::Int16},
    {"i1", DType::Int8},
    {"u8", DType::UInt64},
    {"u4", DType::UInt32},
    {"u2", DType::UInt16},
    {"u1", DType::UInt8},
    {"b1", DType::Bool},
    {"c8", DType::Complex64},
    {"c16", DType::Complex128},
});

} // namespace

NumpyDType parseNumpyDType(std::string_view descriptor)
{
    NumpyDType type{
        .bigEndian = descriptor.starts_with('>'), .descriptor = std::string(descriptor.substr(0, 100))};
    if (descriptor.find_first_of("<>|=") == 0) {
        descriptor.remove_prefix(1);
    }
    for (const auto& [code, dtype] : kNumpyCodes) {
        if (code == descriptor) {
            type.dtype = dtype;
        }
    }
    return type;
}

NumpyDType numpyDTypeOf(Value dtype)
{
    const auto code = dtype.part(Arguments).at(0);
    auto type = parseNumpyDType(dtype.part(State).at(1).text() + code.text());
    // The types of ml_dtypes are pickled as classes. Those below a byte are not packed, unlike ours.
    if (constexpr std::string_view kModule = "ml_dtypes.";
        code.is(Kind::Global) && code.text().starts_with(kModule)) {
        const auto name = code.text().substr(kModule.size());
        if (const auto named = dtypeNamed(name);
            named && nameOf(*named) == name && (name == "bfloat16" || name.starts_with("float8_"))) {
            type.dtype = *named;
        }
    }
    return type;
}

std::string numpyDescriptor(DType dtype)
{
    for (const auto& [code, each] : kNumpyCodes) {
        if (each == dtype) {
            return (elementBytes(dtype) == 1 ? "|" : "<") + std::string(code);
        }
    }
    return {};
}

Shape columnMajorStrides(const Shape& shape)
{
    auto strides = rowMajorStrides({shape.rbegin(), shape.rend()});
    std::ranges::reverse(strides);
    return strides;
}

Array arrayOfNumpy(const NumpyDType& type, Shape shape, StridedData data, Absence ifShort)
{
    if (type.dtype == DType::Unknown) {
        auto array = absentArray(type.dtype, std::move(shape), Absence::Unsupported,
            "NumPy's type " + type.descriptor + " is not a plain number");
        array.foreignDType = type.descriptor;
        array.sizeBytes = data.source->size() - std::min(data.offsetBytes, data.source->size());
        return array;
    }
    data.bigEndian = type.bigEndian;
    return stridedArray(type.dtype, std::move(shape), std::move(data), ifShort);
}

} // namespace ckptview
