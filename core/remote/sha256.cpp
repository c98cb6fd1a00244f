#include "core/remote/sha256.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>

namespace ckptview {

namespace {

/// FIPS 180-4 takes its constants from the fractions of the primes' square and cube roots.
std::array<std::uint32_t, 64> fractionsOfRoots(double (*root)(double))
{
    std::array<std::uint32_t, 64> fractions{};
    std::size_t count = 0;
    for (int number = 2; count < fractions.size(); ++number) {
        int divisor = 2;
        while (number % divisor != 0) {
            ++divisor;
        }
        if (divisor == number) {
            fractions.at(count++) =
                static_cast<std::uint32_t>((root(number) - std::floor(root(number))) * 0x1p32);
        }
    }
    return fractions;
}

} // namespace

std::string sha256(std::string_view bytes)
{
    static const auto start = fractionsOfRoots([](double x) { return std::sqrt(x); });
    static const auto rounds = fractionsOfRoots([](double x) { return std::cbrt(x); });
    const auto appendBigEndian = [](std::string& text, std::uint64_t number, int bits) {
        for (int shift = bits - 8; shift >= 0; shift -= 8) {
            text += static_cast<char>(number >> shift);
        }
    };
    std::string padded(bytes);
    padded += '\x80';
    padded.append((120 - padded.size() % 64) % 64, '\0');
    appendBigEndian(padded, bytes.size() * 8, 64);

    std::array<std::uint32_t, 8> state{};
    std::copy_n(start.begin(), state.size(), state.begin());
    for (std::size_t block = 0; block < padded.size(); block += 64) {
        std::array<std::uint32_t, 64> words{};
        for (std::size_t i = 0; i < 64; ++i) {
            words[i / 4] = words[i / 4] << 8 | static_cast<unsigned char>(padded[block + i]);
        }
        for (std::size_t i = 16; i < 64; ++i) {
            const auto x = words[i - 15];
            const auto y = words[i - 2];
            words[i] = words[i - 16] + (std::rotr(x, 7) ^ std::rotr(x, 18) ^ x >> 3) + words[i - 7]
                + (std::rotr(y, 17) ^ std::rotr(y, 19) ^ y >> 10);
        }
        auto mixed = state;
        for (std::size_t i = 0; i < 64; ++i) {
            const auto [a, b, c, d, e, f, g, h] = mixed;
            const auto first = h + (std::rotr(e, 6) ^ std::rotr(e, 11) ^ std::rotr(e, 25))
                + ((e & f) ^ (~e & g)) + rounds[i] + words[i];
            const auto second =
                (std::rotr(a, 2) ^ std::rotr(a, 13) ^ std::rotr(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
            mixed = {first + second, a, b, c, d + first, e, f, g};
        }
        for (std::size_t i = 0; i < state.size(); ++i) {
            state[i] += mixed[i];
        }
    }
    std::string digest;
    for (const auto word : state) {
        appendBigEndian(digest, word, 32);
    }
    return digest;
}

std::string hmacSha256(std::string key, std::string_view message)
{
    key = key.size() > 64 ? sha256(key) : key;
    key.resize(64);
    const auto masked = [&](char mask) {
        auto text = key;
        std::ranges::for_each(text, [mask](char& c) { c = static_cast<char>(c ^ mask); });
        return text;
    };
    return sha256(masked(0x5c) + sha256(masked(0x36).append(message)));
}

std::string hexOf(std::string_view bytes)
{
    std::string text;
    for (const char c : bytes) {
        text += fmt::format("{:02x}", static_cast<unsigned char>(c));
    }
    return text;
}

} // namespace ckptview
