#pragma once

#include "core/model/value.h"

namespace ckptview {

struct NumpyDType {
    /// Unknown for strings, records and the like.
    DType dtype = DType::Unknown;
    bool bigEndian = false;
    std::string descriptor;
};

/// From a descriptor such as "<f4".
NumpyDType parseNumpyDType(std::string_view descriptor);
/// From a pickled numpy.dtype.
NumpyDType numpyDTypeOf(Value dtype);
/// The little-endian descriptor, or "" if NumPy lacks the type.
std::string numpyDescriptor(DType dtype);

Shape columnMajorStrides(const Shape& shape);
/// An array of a type that is not a number is listed without values.
Array arrayOfNumpy(
    const NumpyDType& type, Shape shape, StridedData data, Absence ifShort = Absence::Unreadable);

} // namespace ckptview
