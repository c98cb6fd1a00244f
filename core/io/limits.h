#pragma once

#include <cstdint>
#include <string_view>

/// What a file may ask of us. docs/formats.md lists these for users.
namespace ckptview::limits {

constexpr std::uint64_t kNesting = 200;
constexpr std::uint64_t kArchiveNesting = 4;
constexpr std::uint64_t kObjects = 16'000'000;
constexpr std::uint64_t kTensors = 2'000'000;
constexpr std::uint64_t kRank = 64;
constexpr std::uint64_t kHeaderBytes = 100'000'000;
constexpr std::uint64_t kTextBytes = 256ULL << 20;
constexpr std::uint64_t kInflatedBytes = 256ULL << 30;
/// Past this size, a compressed file may grow no more than deflate at its best would let it.
constexpr std::uint64_t kFreelyInflatedBytes = 2ULL << 30;
constexpr std::uint64_t kInflationRatio = 1032;
/// How far back a compressed stream may refer.
constexpr std::uint64_t kWindowBytes = 256ULL << 20;
/// Elements that a repeating view or a sparse tensor may have beyond those that it stores.
constexpr std::uint64_t kUnstoredElements = 1ULL << 30;

/// A fuzzer cannot guess a checksum, so its build lets a wrong one pass where it would end the reading.
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
constexpr bool kVerifiesChecksums = false;
#else
constexpr bool kVerifiesChecksums = true;
#endif

[[noreturn]] void throwPast(std::uint64_t limit, std::string_view what);

/// Throws a FormatError that names the limit if `amount` is past it.
inline void require(std::uint64_t amount, std::uint64_t limit, std::string_view what)
{
    if (amount > limit) {
        throwPast(limit, what);
    }
}

} // namespace ckptview::limits
