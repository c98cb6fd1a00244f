#pragma once

#include "core/numerics/tensor_reader.h"

namespace ckptview {

/// A value is close where |b - a| <= atol + rtol * |a|.
struct Tolerance {
    double atol = 0;
    double rtol = 0;
};

/// How values b differ from values a. The sums are over the positions where both are finite.
struct Difference {
    std::uint64_t finitePairs = 0;
    std::uint64_t nonFiniteA = 0;
    std::uint64_t nonFiniteB = 0;
    long double squaresA = 0;
    long double squaresB = 0;
    long double products = 0;
    long double squaredGaps = 0;
    double largestGap = 0;
    /// Decided in the stored types; NaN equals NaN.
    bool isEqual = true;
    bool isClose = true;
    bool bIsRoundedA = true;
    bool aIsRoundedB = true;

    void add(const Difference& other);
    std::optional<double> maxAbs() const;
    /// |b - a| / |a|
    std::optional<double> relativeL2() const;
    std::optional<double> cosine() const;
};

/// Compares a range of two arrays with the same number of elements.
Difference differenceOf(const TensorReader& a, const TensorReader& b, std::uint64_t first,
    std::uint64_t count, Tolerance tolerance = {});

/// The same for values in memory, of types that TensorReader yields. It does not look for roundings.
Difference differenceOf(DType typeA, const std::byte* a, DType typeB, const std::byte* b, std::size_t count);

/// b - a for each element of a range: 0 where both are the same NaN or infinity, and the distance
/// between complex values.
std::vector<double> gapsBetween(
    const TensorReader& a, const TensorReader& b, std::uint64_t first, std::uint64_t count);

/// Stops at the first difference. False if either has no values.
bool haveEqualValues(const Array& a, const Array& b);

} // namespace ckptview
