#pragma once

#include "core/model/dtype.h"

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace ckptview {

/// The greatest value of each row of a matrix, gathered from runs of its elements.
class RowPeaks {
public:
    RowPeaks() = default;
    /// For a run that starts at element `first`.
    RowPeaks(std::uint64_t rowLength, std::uint64_t first)
        : m_rowLength(rowLength)
        , m_firstRow(first / rowLength)
        , m_next(first)
    {
    }

    void add(DType dtype, std::span<const std::byte> values);
    /// Of the run that follows this one.
    void join(const RowPeaks& next);
    /// How many rows are zero, or vanish beside the others; none if all are zero.
    std::uint64_t faintRows() const;

private:
    void raise(std::uint64_t row, double peak);

    std::uint64_t m_rowLength = 1;
    std::uint64_t m_firstRow = 0;
    std::uint64_t m_next = 0;
    std::vector<double> m_peaks;
};

} // namespace ckptview
