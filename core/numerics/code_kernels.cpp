#include "core/numerics/code_kernels.h"

#include <algorithm>
#include <bit>
#include <cstring>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/numerics/code_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace ckptview::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// Calls `step` with a tag of floats and a position: whole vectors, and then the rest a lane at a time.
template <class Step>
HWY_INLINE void inVectors(std::size_t count, const Step& step)
{
    const hn::ScalableTag<float> whole;
    const auto lanes = hn::Lanes(whole);
    std::size_t i = 0;
    for (; i + 4 * lanes <= count; i += 4 * lanes) {
        step(whole, i);
        step(whole, i + lanes);
        step(whole, i + 2 * lanes);
        step(whole, i + 3 * lanes);
    }
    for (; i + lanes <= count; i += lanes) {
        step(whole, i);
    }
    for (; i < count; ++i) {
        step(hn::CappedTag<float, 1>(), i);
    }
}

void nibblesToFloats(const std::byte* words, std::size_t wordCount, const std::uint32_t* shifts,
    const float* table, float* out)
{
    const hn::CappedTag<float, 8> floats;
    const hn::RebindToUnsigned<decltype(floats)> fields;
    const hn::RebindToSigned<decltype(floats)> codes;
    const auto lanes = hn::Lanes(floats);
    const auto low = hn::LoadU(floats, table);
    const auto high = hn::LoadU(floats, table + 8);
    const auto first = hn::Set(floats, table[0]);
    // A table that only counts needs no looking up. By its bits, so that -0 is not taken for 0.
    bool counts = true;
    for (int code = 0; code < 16 && counts; ++code) {
        counts = std::bit_cast<std::uint32_t>(table[code])
            == std::bit_cast<std::uint32_t>(table[0] + static_cast<float>(code));
    }
    for (std::size_t lane = 0; lane < 8; lane += lanes) {
        const auto shift = hn::LoadU(fields, shifts + lane);
        for (std::size_t i = 0; i < wordCount; ++i) {
            std::uint32_t word = 0;
            std::memcpy(&word, words + 4 * i, 4);
            const auto code =
                hn::And(hn::BitCast(codes, hn::Shr(hn::Set(fields, word), shift)), hn::Set(codes, 15));
            if (counts) {
                hn::StoreU(hn::Add(hn::ConvertTo(floats, code), first), floats, out + 8 * i + lane);
                continue;
            }
            if (lanes < 8) {
                hn::StoreU(hn::GatherIndex(floats, table, code), floats, out + 8 * i + lane);
                continue;
            }
            // The table fits in two registers, which is several times as fast as a gather.
            const auto index = hn::IndicesFromVec(floats, hn::And(code, hn::Set(codes, 7)));
            hn::StoreU(hn::IfThenElse(hn::RebindMask(floats, hn::Gt(code, hn::Set(codes, 7))),
                           hn::TableLookupLanes(high, index), hn::TableLookupLanes(low, index)),
                floats, out + 8 * i);
        }
    }
}

void fieldsToFloats(const std::uint32_t* words, const std::uint32_t* next, std::size_t count, int shift,
    int bits, float offset, float* out)
{
    inVectors(count, [=](auto floats, std::size_t i) HWY_ATTR {
        const hn::RebindToUnsigned<decltype(floats)> fields;
        auto field = hn::ShiftRightSame(hn::LoadU(fields, words + i), shift);
        if (next != nullptr) {
            field = hn::Or(field, hn::ShiftLeftSame(hn::LoadU(fields, next + i), 32 - shift));
        }
        const auto code = hn::BitCast(
            hn::RebindToSigned<decltype(floats)>(), hn::And(field, hn::Set(fields, (1U << bits) - 1)));
        hn::StoreU(hn::Add(hn::ConvertTo(floats, code), hn::Set(floats, offset)), floats, out + i);
    });
}

template <class Tag>
HWY_INLINE auto loadBytes(Tag words, const std::byte* values)
{
    return hn::PromoteTo(
        words, hn::LoadU(hn::Rebind<std::uint8_t, Tag>(), reinterpret_cast<const std::uint8_t*>(values)));
}

void bytesToFloats(const std::byte* values, std::size_t count, bool isSigned, float offset, float* out)
{
    // With its top bit flipped, a signed byte is its value plus 128.
    const std::int32_t flip = isSigned ? 128 : 0;
    offset -= static_cast<float>(flip);
    inVectors(count, [=](auto floats, std::size_t i) HWY_ATTR {
        const hn::RebindToSigned<decltype(floats)> words;
        const auto code = hn::Xor(loadBytes(words, values + i), hn::Set(words, flip));
        hn::StoreU(hn::Add(hn::ConvertTo(floats, code), hn::Set(floats, offset)), floats, out + i);
    });
}

template <int MantissaBits>
HWY_INLINE void float8Of(const std::byte* values, std::size_t count, float* out)
{
    constexpr int kBias = MantissaBits == 3 ? 7 : 15;
    constexpr int kLargestFinite = MantissaBits == 3 ? 0x7e : 0x7b;
    constexpr float kSmallestStep = MantissaBits == 3 ? 0x1p-9F : 0x1p-16F;
    inVectors(count, [=](auto floats, std::size_t i) HWY_ATTR {
        const hn::RebindToSigned<decltype(floats)> words;
        const auto code = loadBytes(words, values + i);
        const auto magnitude = hn::And(code, hn::Set(words, 0x7f));
        const auto normal =
            hn::Add(hn::ShiftLeft<23 - MantissaBits>(magnitude), hn::Set(words, (127 - kBias) << 23));
        const auto subnormal =
            hn::BitCast(words, hn::Mul(hn::ConvertTo(floats, magnitude), hn::Set(floats, kSmallestStep)));
        const auto finite =
            hn::IfThenElse(hn::Lt(magnitude, hn::Set(words, 1 << MantissaBits)), subnormal, normal);
        const auto special =
            hn::IfThenElseZero(hn::Gt(magnitude, hn::Set(words, kLargestFinite)), hn::Set(words, 0x7f800000));
        const auto sign = hn::ShiftLeft<24>(hn::Xor(code, magnitude));
        hn::StoreU(hn::BitCast(floats, hn::Or(hn::Or(finite, special), sign)), floats, out + i);
    });
}

void float8ToFloats(const std::byte* values, std::size_t count, bool isE4M3, float* out)
{
    if (isE4M3) {
        float8Of<3>(values, count, out);
    } else {
        float8Of<2>(values, count, out);
    }
}

/// `load` gives the entries of one of the three lists for a position.
template <class Load>
HWY_INLINE void scaleWith(float* values, std::size_t count, Affine affine, const Load& load)
{
    inVectors(count, [=](auto floats, std::size_t i) HWY_ATTR {
        auto value = hn::LoadU(floats, values + i);
        if (affine.zeros != nullptr) {
            value = hn::Sub(value, load(floats, affine.zeros, i));
        }
        value = hn::Mul(value, load(floats, affine.scales, i));
        if (affine.biases != nullptr) {
            value = hn::Add(value, load(floats, affine.biases, i));
        }
        hn::StoreU(value, floats, values + i);
    });
}

void scaleInRuns(std::span<float> values, Affine affine, std::size_t run, std::size_t skipped)
{
    if (run == 1) {
        scaleWith(values.data(), values.size(), affine,
            [](auto floats, const float* list, std::size_t i)
                HWY_ATTR { return hn::LoadU(floats, list + i); });
        return;
    }
    std::size_t at = 0;
    std::size_t cell = 0;
    // Short groups with a scale alone, as the 4-bit floats have them, would spend their time on the general
    // loop.
    if (const hn::ScalableTag<float> floats;
        skipped == 0 && run % hn::Lanes(floats) == 0 && affine.zeros == nullptr && affine.biases == nullptr) {
        for (; values.size() - at >= run; ++cell) {
            const auto scale = hn::Set(floats, affine.scales[cell]);
            for (const auto end = at + run; at < end; at += hn::Lanes(floats)) {
                hn::StoreU(hn::Mul(hn::LoadU(floats, values.data() + at), scale), floats, values.data() + at);
            }
        }
    }
    for (; at < values.size(); ++cell, skipped = 0) {
        const auto length = std::min(run - skipped, values.size() - at);
        const float scale = affine.scales[cell];
        const float zero = affine.zeros != nullptr ? affine.zeros[cell] : 0;
        const float bias = affine.biases != nullptr ? affine.biases[cell] : -0.0F; // Keeps a zero's sign.
        inVectors(length, [=, first = values.data() + at](auto floats, std::size_t i) HWY_ATTR {
            const auto centered = hn::Sub(hn::LoadU(floats, first + i), hn::Set(floats, zero));
            hn::StoreU(
                hn::Add(hn::Mul(centered, hn::Set(floats, scale)), hn::Set(floats, bias)), floats, first + i);
        });
        at += length;
    }
}

void scaleScattered(std::span<float> values, Affine affine, const std::int32_t* index)
{
    scaleWith(
        values.data(), values.size(), affine, [=](auto floats, const float* list, std::size_t i) HWY_ATTR {
            return hn::GatherIndex(
                floats, list, hn::LoadU(hn::RebindToSigned<decltype(floats)>(), index + i));
        });
}

} // namespace ckptview::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ckptview::kernels {

HWY_EXPORT(nibblesToFloats);
HWY_EXPORT(fieldsToFloats);
HWY_EXPORT(bytesToFloats);
HWY_EXPORT(float8ToFloats);
HWY_EXPORT(scaleInRuns);
HWY_EXPORT(scaleScattered);

void lookUpNibbles(const std::byte* words, std::size_t wordCount, const std::array<std::uint32_t, 8>& shifts,
    const float* table, float* out)
{
    HWY_DYNAMIC_DISPATCH(nibblesToFloats)(words, wordCount, shifts.data(), table, out);
}

void takeFields(const std::uint32_t* words, const std::uint32_t* next, std::size_t count, int shift, int bits,
    float offset, float* out)
{
    HWY_DYNAMIC_DISPATCH(fieldsToFloats)(words, next, count, shift, bits, offset, out);
}

void widenBytes(const std::byte* values, std::size_t count, bool isSigned, float offset, float* out)
{
    HWY_DYNAMIC_DISPATCH(bytesToFloats)(values, count, isSigned, offset, out);
}

void widenFloat8(const std::byte* values, std::size_t count, bool isE4M3, float* out)
{
    HWY_DYNAMIC_DISPATCH(float8ToFloats)(values, count, isE4M3, out);
}

void scaleRuns(std::span<float> values, Affine affine, std::size_t run, std::size_t skipped)
{
    HWY_DYNAMIC_DISPATCH(scaleInRuns)(values, affine, run, skipped);
}

void scaleByIndex(std::span<float> values, Affine affine, const std::int32_t* index)
{
    HWY_DYNAMIC_DISPATCH(scaleScattered)(values, affine, index);
}

} // namespace ckptview::kernels
#endif
