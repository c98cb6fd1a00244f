#pragma once

#include "core/convert/target.h"
#include "core/model/checkpoint.h"

#include <array>

namespace ckptview {

/// A tensor as it will stand in the output.
struct OutputTensor {
    TensorId source = kNoTensor;
    std::string name;
    DType dtype = DType::Unknown;
    Shape shape;
    std::uint64_t elements = 0;
    /// The name, the shape or the pairing with an average is one that the file does not settle.
    bool isGuess = false;
    /// The same for all that are tied to each other.
    TensorId storage = kNoTensor;

    std::uint64_t sizeBytes() const { return elements * elementBytes(dtype); }
};

/// A file as literal bytes and runs of tensor values at known offsets. The writers only describe;
/// one engine reads, casts and writes for all of them.
struct Layout {
    /// A run of `literals`.
    struct Literal {
        std::uint64_t offset = 0;
        std::size_t start = 0;
        std::size_t sizeBytes = 0;
    };
    /// Where in `literals` a range's CRC-32 belongs, and the CRC of what it covers before the range.
    struct CrcFields {
        std::uint32_t lead = 0;
        std::array<std::size_t, 2> positions{};
    };
    struct Range {
        std::uint64_t offset = 0;
        /// A position among the tensors that were laid out.
        std::size_t tensor = 0;
        std::uint64_t first = 0;
        std::uint64_t count = 0;
        std::optional<CrcFields> crc;
    };

    std::string literals;
    std::vector<Literal> places;
    std::vector<Range> ranges;
    std::uint64_t sizeBytes = 0;

    void addBytes(std::string_view bytes);
    void addValues(std::size_t tensor, DType dtype, std::uint64_t first, std::uint64_t count);
};

/// Appends the low `sizeBytes` bytes of `number`.
void appendLittleEndian(std::string& out, std::uint64_t number, std::size_t sizeBytes);

Layout layOutSafetensors(std::span<const OutputTensor> tensors, const Datum::Map& metadata);
/// A state dict's `_metadata`: each module's name, and the version of its class.
using ModuleVersions = std::vector<std::pair<std::string, std::uint64_t>>;
Layout layOutTorch(std::span<const OutputTensor> tensors, const ModuleVersions& versions = {});
Layout layOutMindSpore(std::span<const OutputTensor> tensors);
Layout layOutNpz(std::span<const OutputTensor> tensors);
Layout layOutNpy(const OutputTensor& tensor);

} // namespace ckptview
