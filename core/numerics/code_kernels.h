#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

/// The vector loops that turn a quantized weight's codes into values.
namespace ckptview::kernels {

/// Eight values from each 32-bit word: the k-th is `table` at the four bits from `shifts[k]` up.
void lookUpNibbles(const std::byte* words, std::size_t wordCount, const std::array<std::uint32_t, 8>& shifts,
    const float* table, float* out);

/// One field of each word, plus `offset`. What passes the top of a word goes on in `next`.
void takeFields(const std::uint32_t* words, const std::uint32_t* next, std::size_t count, int shift, int bits,
    float offset, float* out);

void widenBytes(const std::byte* values, std::size_t count, bool isSigned, float offset, float* out);
/// float8_e4m3fn, or else float8_e5m2.
void widenFloat8(const std::byte* values, std::size_t count, bool isE4M3, float* out);

/// value = (value - zero) * scale + bias. `zeros` and `biases` may be null.
struct Affine {
    const float* scales = nullptr;
    const float* zeros = nullptr;
    const float* biases = nullptr;
};

/// Each entry serves `run` values, of which the first has lost `skipped`.
void scaleRuns(std::span<float> values, Affine affine, std::size_t run, std::size_t skipped);
/// Value i takes the entry `index[i]`.
void scaleByIndex(std::span<float> values, Affine affine, const std::int32_t* index);

} // namespace ckptview::kernels
