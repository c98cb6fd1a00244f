#include "core/numerics/difference.h"

#include "core/io/error.h"
#include "core/model/small_float.h"
#include "core/numerics/buffer.h"
#include "core/numerics/decode.h"
#include "core/numerics/kernels.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>

namespace ckptview {
namespace {

constexpr std::size_t kPairStep = 2048;

struct Chunk {
    DType dtype;
    const std::byte* values;

    Chunk from(std::size_t index) const { return {dtype, values + index * elementBytes(dtype)}; }
    std::complex<long double> at(std::size_t index) const
    {
        const auto part = componentOf(dtype);
        const auto* value = from(index).values;
        return {
            toLongDouble(part, value), part == dtype ? 0 : toLongDouble(part, value + elementBytes(part))};
    }
};

bool sameNumber(long double a, long double b)
{
    return a == b || (std::isnan(a) && std::isnan(b));
}

/// One value at a time and exact: for NaN, infinity, complex, 64-bit integers and extreme magnitudes.
template <class Get>
void addExactly(Difference& total, std::size_t count, Tolerance tolerance, Get get)
{
    for (std::size_t i = 0; i < count; ++i) {
        const auto [x, y] = get(i);
        const bool finiteA = std::isfinite(x.real()) && std::isfinite(x.imag());
        const bool finiteB = std::isfinite(y.real()) && std::isfinite(y.imag());
        if (!finiteA || !finiteB) {
            total.nonFiniteA += finiteA ? 0 : 1;
            total.nonFiniteB += finiteB ? 0 : 1;
            if (!sameNumber(x.real(), y.real()) || !sameNumber(x.imag(), y.imag())) {
                total.isEqual = total.isClose = false;
            }
            continue;
        }
        const auto size = [](std::complex<long double> z) {
            return z.imag() == 0 ? std::abs(z.real()) : std::abs(z);
        };
        const auto gap = size(std::complex<long double>(y) - std::complex<long double>(x));
        const std::complex<long double> wideX = x;
        const std::complex<long double> wideY = y;
        ++total.finitePairs;
        total.squaresA += std::norm(wideX);
        total.squaresB += std::norm(wideY);
        total.products += wideX.real() * wideY.real() + wideX.imag() * wideY.imag();
        total.squaredGaps += gap * gap;
        total.largestGap = std::max(total.largestGap, static_cast<double>(gap));
        total.isEqual = total.isEqual && gap == 0;
        total.isClose = total.isClose && gap <= tolerance.atol + tolerance.rtol * size(wideX);
    }
}

/// Whether every `narrow` value is its `wide` one rounded. torch rounds a float64 by way of float32.
template <class T>
bool isRounding(const T* wide, const T* narrow, std::size_t count, DType narrowType)
{
    for (std::size_t i = 0; i < count; ++i) {
        if (!sameNumber(roundTo(narrowType, wide[i]), narrow[i])
            && !sameNumber(roundTo(narrowType, static_cast<float>(wide[i])), narrow[i])) {
            return false;
        }
        // An overflow is a loss, not a rounding.
        if (std::isfinite(wide[i]) != std::isfinite(narrow[i])) {
            return false;
        }
    }
    return true;
}

template <class T>
void addReals(Difference& total, const T* a, const T* b, std::size_t count, Tolerance tolerance)
{
    const auto sums = kernels::sumPairs(a, b, count, tolerance.rtol);
    const auto isTame = [](double squares) {
        return squares < 1e280 && (std::is_same_v<T, float> || squares > 1e-260);
    };
    if (!isTame(sums.squaresA) || !isTame(sums.squaresB)
        || (sums.largestGap != 0 && !isTame(sums.squaredGaps))) {
        addExactly(total, count, tolerance,
            [&](std::size_t i) { return std::pair(std::complex<T>(a[i]), std::complex<T>(b[i])); });
        return;
    }
    total.add({count, 0, 0, sums.squaresA, sums.squaresB, sums.products, sums.squaredGaps, sums.largestGap,
        sums.largestGap == 0, sums.largestExcess <= tolerance.atol});
}

template <class T, class Widen>
void addWidened(Difference& total, Chunk a, Chunk b, std::size_t count, Tolerance tolerance, Widen widen)
{
    alignas(64) std::array<T, kPairStep> wideA;
    alignas(64) std::array<T, kPairStep> wideB;
    for (std::size_t at = 0; at < count; at += kPairStep) {
        const auto length = std::min(kPairStep, count - at);
        widen(a.dtype, a.from(at).values, length, wideA.data());
        widen(b.dtype, b.from(at).values, length, wideB.data());
        addReals(total, wideA.data(), wideB.data(), length, tolerance);
        total.bIsRoundedA = total.bIsRoundedA && isRounding(wideA.data(), wideB.data(), length, b.dtype);
        total.aIsRoundedB = total.aIsRoundedB && isRounding(wideB.data(), wideA.data(), length, a.dtype);
    }
}

void addChunks(Difference& total, Chunk a, Chunk b, std::size_t count, Tolerance tolerance)
{
    const auto needsExact = [](DType dtype) {
        return isComplex(dtype) || dtype == DType::Int64 || dtype == DType::UInt64;
    };
    if (a.dtype == DType::Float32 && b.dtype == DType::Float32) {
        addReals(total, reinterpret_cast<const float*>(a.values), reinterpret_cast<const float*>(b.values),
            count, tolerance);
    } else if (needsExact(a.dtype) || needsExact(b.dtype)) {
        addExactly(total, count, tolerance, [&](std::size_t i) { return std::pair(a.at(i), b.at(i)); });
    } else if (fitsFloat(a.dtype) && fitsFloat(b.dtype)) {
        addWidened<float>(total, a, b, count, tolerance, toFloats);
    } else {
        addWidened<double>(total, a, b, count, tolerance, toDoubles);
    }
}

} // namespace

void Difference::add(const Difference& other)
{
    finitePairs += other.finitePairs;
    nonFiniteA += other.nonFiniteA;
    nonFiniteB += other.nonFiniteB;
    squaresA += other.squaresA;
    squaresB += other.squaresB;
    products += other.products;
    squaredGaps += other.squaredGaps;
    largestGap = std::max(largestGap, other.largestGap);
    isEqual = isEqual && other.isEqual;
    isClose = isClose && other.isClose;
    bIsRoundedA = bIsRoundedA && other.bIsRoundedA;
    aIsRoundedB = aIsRoundedB && other.aIsRoundedB;
}

std::optional<double> Difference::maxAbs() const
{
    return finitePairs > 0 ? std::optional(largestGap) : std::nullopt;
}

std::optional<double> Difference::relativeL2() const
{
    return squaresA > 0 ? std::optional(static_cast<double>(std::sqrt(squaredGaps / squaresA)))
                        : std::nullopt;
}

std::optional<double> Difference::cosine() const
{
    if (squaresA == 0 || squaresB == 0) {
        return std::nullopt;
    }
    return std::clamp(static_cast<double>(products / std::sqrt(squaresA * squaresB)), -1.0, 1.0);
}

Difference differenceOf(const TensorReader& a, const TensorReader& b, std::uint64_t first,
    std::uint64_t count, Tolerance tolerance)
{
    thread_local Buffer bufferA;
    thread_local Buffer bufferB;
    const auto step = std::min(std::max(a.chunkElements(), b.chunkElements()), count);
    auto* chunkA = bufferA.reserve(step * a.valueBytes());
    auto* chunkB = bufferB.reserve(step * b.valueBytes());
    const bool differentFloats =
        a.valueType() != b.valueType() && isFloat(a.valueType()) && isFloat(b.valueType());
    Difference total{.bIsRoundedA = differentFloats && canRoundTo(b.valueType()),
        .aIsRoundedB = differentFloats && canRoundTo(a.valueType())};
    for (std::uint64_t done = 0; done < count; done += step) {
        const auto length = std::min(step, count - done);
        a.read(first + done, length, chunkA);
        b.read(first + done, length, chunkB);
        addChunks(total, {a.valueType(), chunkA}, {b.valueType(), chunkB}, length, tolerance);
    }
    return total;
}

bool haveEqualValues(const Array& a, const Array& b)
{
    try {
        const TensorReader readerA(a);
        const TensorReader readerB(b);
        // Unequal tensors nearly always differ at once, so start small.
        for (std::uint64_t done = 0, step = 16; done < a.elements;
            done += step, step = std::min<std::uint64_t>(16 * step, 4 << 20)) {
            if (a.elements != b.elements
                || !differenceOf(readerA, readerB, done, std::min(step, a.elements - done)).isEqual) {
                return false;
            }
        }
        return a.elements == b.elements;
    } catch (const FormatError&) {
        return false;
    }
}

} // namespace ckptview
