#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ckptview {

/// 1234567 as "1,234,567".
std::string withCommas(std::uint64_t number);
/// "1 tensor", "1,200 tensors".
std::string counted(std::uint64_t number, std::string_view noun);
/// Three digits in decimal units: "93.6 MB".
std::string humanBytes(std::uint64_t bytes);
/// "11.7 M"; exact below a million.
std::string humanCount(std::uint64_t number);

std::string lowered(std::string_view text);
std::string_view trimmed(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);
std::string joined(const std::vector<std::string>& parts, std::string_view separator);
/// "a, b, c and 7 more".
std::string listed(const std::vector<std::string>& parts, std::size_t most = 3);
std::optional<std::uint64_t> parseUnsigned(std::string_view text);
/// The text after the last `separator`, or all of it.
std::string_view lastPart(std::string_view text, char separator);
/// The text before the last `separator`, or nothing.
std::string_view beforeLast(std::string_view text, char separator);

inline bool contains(std::string_view text, std::string_view part)
{
    return text.find(part) != std::string_view::npos;
}
/// Ignores the case of ASCII letters; `lowerPart` is in lower case already.
bool containsFolded(std::string_view text, std::string_view lowerPart);

inline bool isOneOf(std::string_view text, std::initializer_list<std::string_view> choices)
{
    return std::ranges::find(choices, text) != choices.end();
}

/// Orders runs of digits by value, so that "layers.2" comes before "layers.10".
bool naturalLess(std::string_view a, std::string_view b);

void appendUtf8(std::string& text, char32_t codePoint);
/// From little-endian UTF-32 padded with zeros, as NumPy keeps a string.
std::string utf32Text(std::string_view bytes);
/// Replaces each byte that is not part of a valid sequence with U+FFFD.
std::string validUtf8(std::string_view text);
/// Valid UTF-8 on one line, with control characters spelt out.
std::string printable(std::string_view text);
/// A text file as editors save it (UTF-8 or UTF-16, with or without a mark) as plain UTF-8.
std::string decodeTextFile(std::string bytes);

} // namespace ckptview
