#pragma once

#include "core/formats/hdf5/hdf5_file.h"
#include "core/model/datum.h"

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ckptview::hdf5 {

struct Type {
    enum class Kind : std::uint8_t { Number, FixedText, HeapText, Other };
    Kind kind = Kind::Other;
    DType dtype = DType::Unknown;
    std::uint64_t sizeBytes = 0;
    bool bigEndian = false;
    /// For what is no Number: "compound".
    std::string_view name;

    bool isText() const { return kind == Kind::FixedText || kind == Kind::HeapText; }
};

struct Space {
    Shape shape;
    /// How far each axis may grow; UINT64_MAX is without limit.
    Shape largest;
};

Type readType(Fields& message);
Space readSpace(Fields& message);
/// The texts that `stored` holds or points to.
std::vector<std::string> readTexts(const File& file, const Type& type, std::uint64_t count, Fields stored);

} // namespace ckptview::hdf5
