#pragma once

#include "core/numerics/tensor_reader.h"

#include <functional>
#include <limits>

namespace ckptview {

/// Of some values. Everything but the counts is over the finite ones, and means nothing without any.
struct Statistics {
    std::uint64_t finite = 0;
    std::uint64_t zeros = 0;
    std::uint64_t nan = 0;
    std::uint64_t inf = 0;
    double min = std::numeric_limits<double>::infinity();
    double max = -std::numeric_limits<double>::infinity();
    /// Wide, so that the squares of float64 values neither overflow nor vanish.
    long double mean = 0;
    long double squaredDeviations = 0;

    void add(const Statistics& other);
    double deviation() const;
    long double sumOfSquares() const;
    double l2() const;
};

/// Of `count` elements of a type that TensorReader yields.
Statistics statisticsOf(DType dtype, const std::byte* values, std::size_t count);

/// Of a range of an array, read in chunks. `onBytes` sees each chunk as the reader gave it.
Statistics statisticsOf(const TensorReader& reader, std::uint64_t first, std::uint64_t count,
    const std::function<void(std::span<const std::byte>)>& onBytes = {});

} // namespace ckptview
