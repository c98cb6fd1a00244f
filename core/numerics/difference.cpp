#include "core/numerics/difference.h"

#include "core/io/error.h"
#include "core/io/per_thread.h"
#include "core/model/small_float.h"
#include "core/numerics/buffer.h"
#include "core/numerics/decode.h"
#include "core/numerics/kernels.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <cstring>

namespace ckptview {
namespace {

constexpr std::size_t kPairStep = 2048;

/// A double lacks the last bits of a large 64-bit integer, and on some systems so does a long double.
struct Exact {
    std::complex<double> value;
    /// What `value` rounds away.
    double rest = 0;
};

template <class Integer>
Exact exactInteger(const std::byte* bytes)
{
    Integer whole = 0;
    std::memcpy(&whole, bytes, sizeof whole);
    const auto low = static_cast<double>(whole & 0x7FF);
    const auto high = static_cast<double>(whole - (whole & 0x7FF));
    const double nearest = high + low;
    return {nearest, low - (nearest - high)};
}

std::complex<long double> exactGap(const Exact& from, const Exact& to)
{
    return std::complex<long double>(to.value) - std::complex<long double>(from.value)
        + static_cast<long double>(to.rest - from.rest);
}

struct Chunk {
    DType dtype;
    const std::byte* values;

    Chunk from(std::size_t index) const { return {dtype, values + index * elementBytes(dtype)}; }
    Exact at(std::size_t index) const
    {
        const auto* value = from(index).values;
        if (dtype == DType::Int64 || dtype == DType::UInt64) {
            return dtype == DType::Int64 ? exactInteger<std::int64_t>(value)
                                         : exactInteger<std::uint64_t>(value);
        }
        std::array<double, 2> parts{};
        toDoubles(componentOf(dtype), value, isComplex(dtype) ? 2 : 1, parts.data());
        return {{parts[0], parts[1]}};
    }
};

/// A float64 does not hold these.
bool needsExact(DType dtype)
{
    return isComplex(dtype) || dtype == DType::Int64 || dtype == DType::UInt64;
}

template <class T>
bool sameNumber(T a, T b)
{
    return a == b || (std::isnan(a) && std::isnan(b));
}

/// One value at a time and exact: for complex, 64-bit integers and extreme magnitudes.
template <class Get>
void addExactly(Difference& total, std::size_t count, Tolerance tolerance, Get get)
{
    for (std::size_t i = 0; i < count; ++i) {
        const auto [a, b] = get(i);
        const auto x = a.value;
        const auto y = b.value;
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
        const auto gap = size(exactGap(a, b));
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
bool isRounding(const T* wide, const T* narrow, std::size_t count, Chunk stored)
{
    constexpr auto kWideType = std::is_same_v<T, float> ? DType::Float32 : DType::Float64;
    alignas(64) std::array<std::byte, kPairStep * sizeof(double)> cast;
    if (!castFloats(kWideType, reinterpret_cast<const std::byte*>(wide), count, stored.dtype, cast.data())
        && std::memcmp(cast.data(), stored.values, count * elementBytes(stored.dtype)) == 0) {
        return true;
    }
    for (std::size_t i = 0; i < count; ++i) {
        if (!sameNumber<double>(roundTo(stored.dtype, wide[i]), narrow[i])
            && !sameNumber<double>(roundTo(stored.dtype, static_cast<float>(wide[i])), narrow[i])) {
            return false;
        }
        // An overflow is a loss, not a rounding.
        if (std::isfinite(wide[i]) != std::isfinite(narrow[i])) {
            return false;
        }
    }
    return true;
}

/// Counts the pairs that hold NaN or infinity, and leaves the others in `a` and `b`.
template <class T>
void removeNonFinite(Difference& total, std::vector<T>& a, std::vector<T>& b)
{
    std::size_t kept = 0;
    for (std::size_t i = 0; i < a.size(); ++i) {
        if (std::isfinite(a[i]) && std::isfinite(b[i])) {
            a[kept] = a[i];
            b[kept++] = b[i];
            continue;
        }
        total.nonFiniteA += std::isfinite(a[i]) ? 0 : 1;
        total.nonFiniteB += std::isfinite(b[i]) ? 0 : 1;
        if (!sameNumber(a[i], b[i])) {
            total.isEqual = total.isClose = false;
        }
    }
    a.resize(kept);
    b.resize(kept);
}

template <class T>
void addReals(Difference& total, const T* a, const T* b, std::size_t count, Tolerance tolerance)
{
    const auto sums = kernels::sumPairs(a, b, count, tolerance.rtol);
    if (!std::isfinite(sums.squaresA + sums.squaresB)) {
        std::vector<T> finiteA(a, a + count);
        std::vector<T> finiteB(b, b + count);
        if (removeNonFinite(total, finiteA, finiteB); finiteA.size() < count) {
            addReals(total, finiteA.data(), finiteB.data(), finiteA.size(), tolerance);
            return;
        }
    }
    const auto isTame = [](double squares) {
        return squares < 1e280 && (std::is_same_v<T, float> || squares > 1e-260);
    };
    if (!isTame(sums.squaresA) || !isTame(sums.squaresB)
        || (sums.largestGap != 0 && !isTame(sums.squaredGaps))) {
        addExactly(
            total, count, tolerance, [&](std::size_t i) { return std::pair(Exact{a[i]}, Exact{b[i]}); });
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
        total.bIsRoundedA = total.bIsRoundedA && isRounding(wideA.data(), wideB.data(), length, b.from(at));
        total.aIsRoundedB = total.aIsRoundedB && isRounding(wideB.data(), wideA.data(), length, a.from(at));
    }
}

void addChunks(Difference& total, Chunk a, Chunk b, std::size_t count, Tolerance tolerance)
{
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
    thread_local auto& bufferA = madeForThread<Buffer>();
    thread_local auto& bufferB = madeForThread<Buffer>();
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

Difference differenceOf(DType typeA, const std::byte* a, DType typeB, const std::byte* b, std::size_t count)
{
    Difference total{.bIsRoundedA = false, .aIsRoundedB = false};
    addChunks(total, {typeA, a}, {typeB, b}, count, {});
    return total;
}

std::vector<double> gapsBetween(
    const TensorReader& a, const TensorReader& b, std::uint64_t first, std::uint64_t count)
{
    if (!needsExact(a.valueType()) && !needsExact(b.valueType())) {
        auto gaps = a.readDoubles(first, count);
        std::ranges::transform(gaps, b.readDoubles(first, count), gaps.begin(),
            [](double x, double y) { return sameNumber(x, y) ? 0 : y - x; });
        return gaps;
    }
    std::vector<std::byte> rawA(count * a.valueBytes());
    std::vector<std::byte> rawB(count * b.valueBytes());
    a.read(first, count, rawA.data());
    b.read(first, count, rawB.data());
    const bool isDistance = isComplex(a.valueType()) || isComplex(b.valueType());
    std::vector<double> gaps(count);
    for (std::size_t i = 0; i < count; ++i) {
        const auto x = Chunk{a.valueType(), rawA.data()}.at(i);
        const auto y = Chunk{b.valueType(), rawB.data()}.at(i);
        if (!sameNumber(x.value.real(), y.value.real()) || !sameNumber(x.value.imag(), y.value.imag())
            || x.rest != y.rest) {
            const auto gap = exactGap(x, y);
            gaps[i] = static_cast<double>(isDistance ? std::abs(gap) : gap.real());
        }
    }
    return gaps;
}

bool haveEqualValues(const Array& a, const Array& b)
{
    if (a.elements != b.elements) {
        return false;
    }
    try {
        const TensorReader readerA(a);
        const TensorReader readerB(b);
        // Unequal tensors nearly always differ at once, so start small.
        for (std::uint64_t done = 0, step = 16; done < a.elements;
            done += step, step = std::min<std::uint64_t>(16 * step, 4 << 20)) {
            if (!differenceOf(readerA, readerB, done, std::min(step, a.elements - done)).isEqual) {
                return false;
            }
        }
        return true;
    } catch (const FormatError&) {
        return false;
    }
}

} // namespace ckptview
