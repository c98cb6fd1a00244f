#pragma once

#include "core/formats/hdf5/hdf5_object.h"
#include "core/model/checkpoint.h"

#include <memory>
#include <string>

namespace ckptview::hdf5 {

/// A tensor; or for a short dataset of texts, those. Throws FormatError if not even its shape can be read.
/// `opaqueType` is for opaque elements whose attributes name no type.
ValueId readDataset(const std::shared_ptr<const File>& file, const Object& object,
    const Datum::Map& attributes, DType opaqueType, const std::string& path, Checkpoint& checkpoint);

} // namespace ckptview::hdf5
