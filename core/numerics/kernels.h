#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

/// The vector loops, chosen for the processor at run time. They sum in float64 and do not look for
/// NaN or infinity: one of those makes the sums non-finite, and the caller takes a slower way.
namespace ckptview::kernels {

struct Sums {
    /// Of value - center, and of its square.
    double sum = 0;
    double squares = 0;
    double min = 0;
    double max = 0;
    std::uint64_t zeros = 0;
};

/// `values` is not empty.
Sums sum(std::span<const float> values, double center);
Sums sum(std::span<const double> values, double center);
/// About 0, in half the time of widening first. `count` is not 0.
Sums sumBFloat16(const std::byte* values, std::size_t count);

struct PairSums {
    double squaresA = 0;
    double squaresB = 0;
    double products = 0;
    double squaredGaps = 0;
    double largestGap = 0;
    /// The largest |b - a| - rtol * |a|, and at least 0.
    double largestExcess = 0;
};

PairSums sumPairs(const float* a, const float* b, std::size_t count, double rtol);
PairSums sumPairs(const double* a, const double* b, std::size_t count, double rtol);

void widenFloat16(const std::byte* values, std::size_t count, float* out);
void widenBFloat16(const std::byte* values, std::size_t count, float* out);
/// To nearest, ties to even.
void narrowToFloat16(const float* values, std::size_t count, std::byte* out);
void narrowToBFloat16(const float* values, std::size_t count, std::byte* out);

} // namespace ckptview::kernels
