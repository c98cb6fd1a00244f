#pragma once

#include "core/model/datum.h"

namespace ckptview {

class SparseReader;

/// The type in which an array's values are read: its own dtype if that is a whole number of bytes,
/// float32 for quantized, block and sub-byte floats, and one byte for sub-byte integers.
DType valueTypeOf(const Array& array);

/// Gives any array's values in row-major order. Safe from several threads; `array` must outlive it.
class TensorReader {
public:
    /// Throws FormatError with the reason if the array has no values.
    explicit TensorReader(const Array& array);
    ~TensorReader();
    TensorReader(const TensorReader&) = delete;
    TensorReader& operator=(const TensorReader&) = delete;

    const Array& array() const { return m_array; }
    DType valueType() const { return m_valueType; }
    std::size_t valueBytes() const { return elementBytes(m_valueType); }
    /// How many elements to ask for at a time. A view in another order than its storage wants many,
    /// so that each read from the file serves many values.
    std::uint64_t chunkElements() const;
    /// Whether read() gives the very bytes of the source, one range after another.
    bool isVerbatim() const;

    void read(std::uint64_t first, std::uint64_t count, std::byte* out) const;
    /// Complex values by magnitude.
    std::vector<double> readDoubles(std::uint64_t first, std::uint64_t count) const;
    std::vector<Datum> readData(std::uint64_t first, std::uint64_t count) const;

private:
    void readPacked(std::uint64_t first, std::uint64_t count, std::byte* out) const;
    void readQuantized(std::uint64_t first, std::uint64_t count, float* out) const;

    const Array& m_array;
    DType m_valueType;
    std::unique_ptr<SparseReader> m_sparse;
};

/// The value of an array of one real element, such as a step counter; nothing for any other, or if
/// it cannot be read.
std::optional<Datum> readScalar(const Array& array);

} // namespace ckptview
