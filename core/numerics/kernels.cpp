#include "core/numerics/kernels.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/numerics/kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace ckptview::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Doubles = hn::ScalableTag<double>;

HWY_INLINE hn::Vec<Doubles> loadWide(const double* values)
{
    return hn::LoadU(Doubles(), values);
}

HWY_INLINE hn::Vec<Doubles> loadWide(const float* values)
{
    return hn::PromoteTo(Doubles(), hn::LoadU(hn::Rebind<float, Doubles>(), values));
}

HWY_INLINE double total(hn::Vec<Doubles> lanes)
{
    return hn::GetLane(hn::SumOfLanes(Doubles(), lanes));
}

HWY_INLINE void addOne(Sums& sums, double x, double center)
{
    sums.sum += x - center;
    sums.squares += (x - center) * (x - center);
    sums.min = std::min(sums.min, x);
    sums.max = std::max(sums.max, x);
    sums.zeros += x == 0 ? 1 : 0;
}

template <bool Centered, class T>
HWY_INLINE Sums sumOf(std::span<const T> values, double center)
{
    const Doubles wide;
    const hn::ScalableTag<T> own;
    const auto lanes = hn::Lanes(wide);
    const auto shift = hn::Set(wide, center);
    // Four chains of additions hide each other's latency.
    auto sum0 = hn::Zero(wide);
    auto sum1 = sum0, sum2 = sum0, sum3 = sum0, squares0 = sum0, squares1 = sum0, squares2 = sum0,
         squares3 = sum0;
    auto lowest = hn::Set(own, values[0]);
    auto highest = lowest;
    std::uint64_t zeros = 0;
    std::size_t i = 0;
    for (; i + 4 * lanes <= values.size(); i += 4 * lanes) {
        const T* at = values.data() + i;
        for (std::size_t k = 0; k < 4 * lanes; k += 2 * hn::Lanes(own)) {
            const auto x = hn::LoadU(own, at + k);
            const auto y = hn::LoadU(own, at + k + hn::Lanes(own));
            lowest = hn::Min(lowest, hn::Min(x, y));
            highest = hn::Max(highest, hn::Max(x, y));
            zeros +=
                hn::CountTrue(own, hn::Eq(x, hn::Zero(own))) + hn::CountTrue(own, hn::Eq(y, hn::Zero(own)));
        }
        const auto add = [&](const T* from, auto& sum, auto& squares) HWY_ATTR {
            const auto x = Centered ? hn::Sub(loadWide(from), shift) : loadWide(from);
            sum = hn::Add(sum, x);
            squares = hn::MulAdd(x, x, squares);
        };
        add(at, sum0, squares0);
        add(at + lanes, sum1, squares1);
        add(at + 2 * lanes, sum2, squares2);
        add(at + 3 * lanes, sum3, squares3);
    }
    Sums sums{total(hn::Add(hn::Add(sum0, sum1), hn::Add(sum2, sum3))),
        total(hn::Add(hn::Add(squares0, squares1), hn::Add(squares2, squares3))),
        hn::GetLane(hn::MinOfLanes(own, lowest)), hn::GetLane(hn::MaxOfLanes(own, highest)), zeros};
    for (; i < values.size(); ++i) {
        addOne(sums, values[i], center);
    }
    return sums;
}

template <class T>
HWY_INLINE PairSums sumPairsOf(const T* a, const T* b, std::size_t count, double rtol)
{
    const Doubles wide;
    const auto lanes = hn::Lanes(wide);
    const auto tolerance = hn::Set(wide, rtol);
    auto squaresA = hn::Zero(wide);
    auto squaresB = squaresA, products = squaresA, squaredGaps = squaresA, largestGap = squaresA,
         largestExcess = squaresA;
    const auto add = [&](const T* fromA, const T* fromB) HWY_ATTR {
        const auto x = loadWide(fromA);
        const auto y = loadWide(fromB);
        const auto gap = hn::Abs(hn::Sub(y, x));
        squaresA = hn::MulAdd(x, x, squaresA);
        squaresB = hn::MulAdd(y, y, squaresB);
        products = hn::MulAdd(x, y, products);
        squaredGaps = hn::MulAdd(gap, gap, squaredGaps);
        largestGap = hn::Max(largestGap, gap);
        largestExcess = hn::Max(largestExcess, hn::NegMulAdd(tolerance, hn::Abs(x), gap));
    };
    std::size_t i = 0;
    for (; i + lanes <= count; i += lanes) {
        add(a + i, b + i);
    }
    // Pairs of zeros change none of the results, so they pad the tail.
    std::array<T, hn::MaxLanes(Doubles())> tailA{};
    std::array<T, hn::MaxLanes(Doubles())> tailB{};
    std::copy(a + i, a + count, tailA.begin());
    std::copy(b + i, b + count, tailB.begin());
    add(tailA.data(), tailB.data());
    return {total(squaresA), total(squaresB), total(products), total(squaredGaps),
        hn::GetLane(hn::MaxOfLanes(wide, largestGap)), hn::GetLane(hn::MaxOfLanes(wide, largestExcess))};
}

/// Highway's own promotion from float16 loses NaN and infinity on some targets.
template <bool Brain>
HWY_INLINE void widenOf(const std::byte* values, std::size_t count, float* out)
{
    const hn::ScalableTag<std::int32_t> words;
    const hn::ScalableTag<float> floats;
    const auto lanes = hn::Lanes(words);
    const auto widen = [&](const void* from, float* to) HWY_ATTR {
        const auto half = hn::PromoteTo(words,
            hn::LoadU(hn::Rebind<std::uint16_t, decltype(words)>(), static_cast<const std::uint16_t*>(from)));
        auto bits = hn::ShiftLeft<16>(half);
        if constexpr (!Brain) {
            const auto magnitude = hn::And(half, hn::Set(words, 0x7fff));
            const auto rebias = hn::IfThenElse(hn::Gt(magnitude, hn::Set(words, 0x7bff)),
                hn::Set(words, 224 << 23), hn::Set(words, 112 << 23));
            const auto normal = hn::Add(hn::ShiftLeft<13>(magnitude), rebias);
            const auto subnormal =
                hn::BitCast(words, hn::Mul(hn::ConvertTo(floats, magnitude), hn::Set(floats, 0x1p-24F)));
            bits = hn::Or(hn::And(bits, hn::Set(words, INT32_MIN)),
                hn::IfThenElse(hn::Lt(magnitude, hn::Set(words, 0x400)), subnormal, normal));
        }
        hn::StoreU(hn::BitCast(floats, bits), floats, to);
    };
    std::size_t i = 0;
    for (; i + lanes <= count; i += lanes) {
        widen(values + 2 * i, out + i);
    }
    if (i < count) {
        std::array<std::uint16_t, hn::MaxLanes(hn::ScalableTag<float>())> tail{};
        std::array<float, hn::MaxLanes(hn::ScalableTag<float>())> widened{};
        std::memcpy(tail.data(), values + 2 * i, 2 * (count - i));
        widen(tail.data(), widened.data());
        std::copy_n(widened.begin(), count - i, out + i);
    }
}

/// Highway's own demotion truncates. Adding half of the last place, less one where the result is
/// even already, rounds to nearest even.
template <bool Brain>
HWY_INLINE void narrowOf(const float* values, std::size_t count, std::byte* out)
{
    const hn::ScalableTag<std::int32_t> words;
    const hn::ScalableTag<float> floats;
    const hn::Rebind<std::uint16_t, decltype(words)> halves;
    const auto lanes = hn::Lanes(words);
    const auto all = [&](std::int32_t word) HWY_ATTR { return hn::Set(words, word); };
    const auto narrow = [&](const float* from, void* to) HWY_ATTR {
        constexpr int kDropped = Brain ? 16 : 13;
        const auto bits = hn::BitCast(words, hn::LoadU(floats, from));
        const auto magnitude = hn::And(bits, all(INT32_MAX));
        const auto bounded = hn::Min(magnitude, all(Brain ? 0x7f800000 : 0x47800000));
        const auto odd = hn::And(hn::ShiftRight<kDropped>(bounded), all(1));
        auto half = hn::ShiftRight<kDropped>(
            hn::Add(hn::Add(bounded, odd), all(Brain ? 0x7fff : 0xfff - (112 << 23))));
        if constexpr (!Brain) {
            // The last place of 0.5 is float16's smallest step, so this sum rounds a subnormal.
            const auto sum = hn::Add(hn::BitCast(floats, bounded), hn::Set(floats, 0.5F));
            half = hn::IfThenElse(
                hn::Lt(bounded, all(113 << 23)), hn::Sub(hn::BitCast(words, sum), all(126 << 23)), half);
        }
        half = hn::IfThenElse(hn::Gt(magnitude, all(0x7f800000)), all(Brain ? 0x7fc0 : 0x7e00),
            hn::Or(half, hn::And(hn::ShiftRight<16>(bits), all(0x8000))));
        hn::StoreU(hn::DemoteTo(halves, half), halves, static_cast<std::uint16_t*>(to));
    };
    std::size_t i = 0;
    for (; i + lanes <= count; i += lanes) {
        narrow(values + i, out + 2 * i);
    }
    if (i < count) {
        std::array<float, hn::MaxLanes(hn::ScalableTag<float>())> tail{};
        std::array<std::uint16_t, hn::MaxLanes(hn::ScalableTag<float>())> narrowed{};
        std::copy(values + i, values + count, tail.begin());
        narrow(tail.data(), narrowed.data());
        std::memcpy(out + 2 * i, narrowed.data(), 2 * (count - i));
    }
}

HWY_INLINE float floatOfBrain(unsigned bits)
{
    return std::bit_cast<float>(bits << 16);
}

Sums sumBrains(const std::byte* values, std::size_t count)
{
    const Doubles wide;
    const hn::ScalableTag<std::uint32_t> pairs;
    const hn::ScalableTag<float> floats;
    const hn::ScalableTag<std::uint16_t> bits;
    const hn::ScalableTag<std::int16_t> signedBits;
    const auto* all = reinterpret_cast<const std::uint16_t*>(values);
    const auto step = 4 * hn::Lanes(wide);
    const auto whole = count - count % step;

    auto sum0 = hn::Zero(wide);
    auto sum1 = sum0, squares0 = sum0, squares1 = sum0, squares2 = sum0, squares3 = sum0;
    // The patterns order as their magnitudes do, so these give the extremes of either sign.
    auto mostPositive = hn::Set(signedBits, INT16_MIN);
    auto mostNegative = hn::Zero(bits);
    auto leastDoubled = hn::Set(bits, UINT16_MAX);
    // Widening floats is faster from memory than from registers. Their order does not matter here.
    HWY_ALIGN std::array<float, 256> staged;
    const auto add = [&](const float* from, auto& sum, auto& squaresX, auto& squaresY) HWY_ATTR {
        const auto x = loadWide(from);
        const auto y = loadWide(from + hn::Lanes(wide));
        sum = hn::Add(sum, hn::Add(x, y));
        squaresX = hn::MulAdd(x, x, squaresX);
        squaresY = hn::MulAdd(y, y, squaresY);
    };
    for (std::size_t first = 0; first < whole; first += staged.size()) {
        const auto length = std::min(staged.size(), whole - first);
        HWY_UNROLL(4)
        for (std::size_t i = 0; i < length; i += 2 * hn::Lanes(pairs)) {
            for (std::size_t k = 0; k < 2 * hn::Lanes(pairs); k += hn::Lanes(bits)) {
                const auto x = hn::LoadU(bits, all + first + i + k);
                mostPositive = hn::Max(mostPositive, hn::BitCast(signedBits, x));
                mostNegative = hn::Max(mostNegative, x);
                leastDoubled = hn::Min(leastDoubled, hn::Add(x, x));
            }
            const auto both = hn::LoadU(pairs, reinterpret_cast<const std::uint32_t*>(all + first + i));
            hn::Store(hn::BitCast(floats, hn::ShiftLeft<16>(both)), floats, staged.data() + i);
            hn::Store(hn::BitCast(floats, hn::And(both, hn::Set(pairs, 0xffff0000U))), floats,
                staged.data() + i + hn::Lanes(pairs));
        }
        HWY_UNROLL(4)
        for (std::size_t i = 0; i < length; i += step) {
            add(staged.data() + i, sum0, squares0, squares1);
            add(staged.data() + i + step / 2, sum1, squares2, squares3);
        }
    }

    Sums sums{total(hn::Add(sum0, sum1)),
        total(hn::Add(hn::Add(squares0, squares1), hn::Add(squares2, squares3))), HUGE_VAL, -HUGE_VAL};
    if (whole > 0) {
        const int positive = hn::GetLane(hn::MaxOfLanes(signedBits, mostPositive));
        const unsigned negative = hn::GetLane(hn::MaxOfLanes(bits, mostNegative));
        const unsigned least = hn::GetLane(hn::MinOfLanes(bits, leastDoubled)) / 2U;
        sums.min = floatOfBrain(negative >= 0x8000 ? negative : least);
        sums.max = floatOfBrain(positive >= 0 ? static_cast<unsigned>(positive) : least | 0x8000);
        for (std::size_t i = 0; least == 0 && i < whole; i += hn::Lanes(bits)) {
            const auto x = hn::LoadU(bits, all + i);
            sums.zeros += hn::CountTrue(bits, hn::Eq(hn::Add(x, x), hn::Zero(bits)));
        }
    }
    for (auto i = whole; i < count; ++i) {
        addOne(sums, floatOfBrain(all[i]), 0);
    }
    return sums;
}

Sums sumFloats(std::span<const float> values, double center)
{
    return center == 0 ? sumOf<false>(values, 0) : sumOf<true>(values, center);
}

Sums sumDoubles(std::span<const double> values, double center)
{
    return sumOf<true>(values, center);
}

PairSums sumFloatPairs(const float* a, const float* b, std::size_t count, double rtol)
{
    return sumPairsOf(a, b, count, rtol);
}

PairSums sumDoublePairs(const double* a, const double* b, std::size_t count, double rtol)
{
    return sumPairsOf(a, b, count, rtol);
}

void widenHalves(const std::byte* values, std::size_t count, float* out)
{
    widenOf<false>(values, count, out);
}

void widenBrains(const std::byte* values, std::size_t count, float* out)
{
    widenOf<true>(values, count, out);
}

void narrowHalves(const float* values, std::size_t count, std::byte* out)
{
    narrowOf<false>(values, count, out);
}

void narrowBrains(const float* values, std::size_t count, std::byte* out)
{
    narrowOf<true>(values, count, out);
}

} // namespace ckptview::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ckptview::kernels {

HWY_EXPORT(sumFloats);
HWY_EXPORT(sumDoubles);
HWY_EXPORT(sumBrains);
HWY_EXPORT(sumFloatPairs);
HWY_EXPORT(sumDoublePairs);
HWY_EXPORT(widenHalves);
HWY_EXPORT(widenBrains);
HWY_EXPORT(narrowHalves);
HWY_EXPORT(narrowBrains);

Sums sum(std::span<const float> values, double center)
{
    return HWY_DYNAMIC_DISPATCH(sumFloats)(values, center);
}

Sums sum(std::span<const double> values, double center)
{
    return HWY_DYNAMIC_DISPATCH(sumDoubles)(values, center);
}

Sums sumBFloat16(const std::byte* values, std::size_t count)
{
    return HWY_DYNAMIC_DISPATCH(sumBrains)(values, count);
}

PairSums sumPairs(const float* a, const float* b, std::size_t count, double rtol)
{
    return HWY_DYNAMIC_DISPATCH(sumFloatPairs)(a, b, count, rtol);
}

PairSums sumPairs(const double* a, const double* b, std::size_t count, double rtol)
{
    return HWY_DYNAMIC_DISPATCH(sumDoublePairs)(a, b, count, rtol);
}

void widenFloat16(const std::byte* values, std::size_t count, float* out)
{
    HWY_DYNAMIC_DISPATCH(widenHalves)(values, count, out);
}

void widenBFloat16(const std::byte* values, std::size_t count, float* out)
{
    HWY_DYNAMIC_DISPATCH(widenBrains)(values, count, out);
}

void narrowToFloat16(const float* values, std::size_t count, std::byte* out)
{
    HWY_DYNAMIC_DISPATCH(narrowHalves)(values, count, out);
}

void narrowToBFloat16(const float* values, std::size_t count, std::byte* out)
{
    HWY_DYNAMIC_DISPATCH(narrowBrains)(values, count, out);
}

} // namespace ckptview::kernels
#endif
