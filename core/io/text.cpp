#include "core/io/text.h"

#include "core/io/byte_cursor.h"

#include <fmt/format.h>

#include <array>
#include <charconv>
#include <cmath>

namespace ckptview {
namespace {

bool isDigit(char c)
{
    return c >= '0' && c <= '9';
}

char lowerAscii(char c)
{
    return c >= 'A' && c <= 'Z' ? static_cast<char>(c + ('a' - 'A')) : c;
}

std::string threeDigits(double value, const std::array<std::string_view, 7>& units)
{
    std::size_t unit = 0;
    for (; value >= 999.5; ++unit) {
        value /= 1000;
    }
    const int decimals = value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    const double scaled = value * (decimals == 0 ? 1 : decimals == 1 ? 10 : 100);
    // Printing a float is slow, and is needed only where the product may have been rounded onto a tie.
    if (scaled - std::floor(scaled) == 0.5) {
        return fmt::format("{:.{}f} {}", value, decimals, units.at(unit));
    }
    auto text = std::to_string(std::lround(scaled));
    if (decimals > 0) {
        text.insert(text.end() - decimals, '.');
    }
    return text.append(" ").append(units.at(unit));
}

/// The length of the UTF-8 sequence that `text` starts with, or 0 if it is not valid.
std::size_t sequenceLength(std::string_view text)
{
    const auto lead = static_cast<unsigned char>(text[0]);
    if (lead < 0x80) {
        return 1;
    }
    const std::size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
    if (lead < 0xc2 || lead > 0xf4 || text.size() < length) {
        return 0;
    }
    char32_t point = lead & (0xffU >> (length + 1));
    for (std::size_t i = 1; i < length; ++i) {
        const auto next = static_cast<unsigned char>(text[i]);
        if ((next & 0xc0) != 0x80) {
            return 0;
        }
        point = point << 6 | (next & 0x3fU);
    }
    const bool overlong = (length == 3 && point < 0x800) || (length == 4 && point < 0x10000);
    return overlong || point > 0x10ffff || (point >= 0xd800 && point < 0xe000) ? 0 : length;
}

} // namespace

std::string withCommas(std::uint64_t number)
{
    auto text = std::to_string(number);
    for (auto at = text.size(); at > 3;) {
        text.insert(at -= 3, 1, ',');
    }
    return text;
}

std::string counted(std::uint64_t number, std::string_view noun)
{
    return fmt::format("{} {}{}", withCommas(number), noun, number == 1 ? "" : "s");
}

std::string humanBytes(std::uint64_t bytes)
{
    return bytes < 1000 ? fmt::format("{} B", bytes)
                        : threeDigits(static_cast<double>(bytes), {"B", "kB", "MB", "GB", "TB", "PB", "EB"});
}

std::string humanCount(std::uint64_t number)
{
    return number < 1'000'000 ? withCommas(number)
                              : threeDigits(static_cast<double>(number), {"", "k", "M", "B", "T", "P", "E"});
}

std::string lowered(std::string_view text)
{
    std::string result(text);
    std::ranges::transform(result, result.begin(), lowerAscii);
    return result;
}

std::string_view trimmed(std::string_view text)
{
    const auto first = text.find_first_not_of(" \t\r\n");
    return first == std::string_view::npos ? std::string_view()
                                           : text.substr(first, text.find_last_not_of(" \t\r\n") - first + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator)
{
    std::vector<std::string_view> parts;
    for (auto end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
        parts.push_back(text.substr(0, end));
        text.remove_prefix(end + 1);
    }
    parts.push_back(text);
    return parts;
}

std::string joined(const std::vector<std::string>& parts, std::string_view separator)
{
    return fmt::format("{}", fmt::join(parts, separator));
}

std::string listed(const std::vector<std::string>& parts, std::size_t most)
{
    if (parts.size() <= most) {
        return joined(parts, ", ");
    }
    return fmt::format("{} and {} more",
        fmt::join(parts.begin(), parts.begin() + static_cast<std::ptrdiff_t>(most), ", "),
        withCommas(parts.size() - most));
}

std::optional<std::uint64_t> parseUnsigned(std::string_view text)
{
    std::uint64_t value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    return error == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

std::string_view lastPart(std::string_view text, char separator)
{
    return text.substr(text.rfind(separator) + 1);
}

std::string_view beforeLast(std::string_view text, char separator)
{
    const auto at = text.rfind(separator);
    return text.substr(0, at == std::string_view::npos ? 0 : at);
}

bool containsFolded(std::string_view text, std::string_view lowerPart)
{
    return lowerPart.empty()
        || std::search(text.begin(), text.end(), lowerPart.begin(), lowerPart.end(),
               [](char a, char b) { return lowerAscii(a) == b; })
        != text.end();
}

bool naturalLess(std::string_view a, std::string_view b)
{
    const auto takeNumber = [](std::string_view text, std::size_t& at) {
        while (at < text.size() && text[at] == '0') {
            ++at;
        }
        const auto start = at;
        while (at < text.size() && isDigit(text[at])) {
            ++at;
        }
        return text.substr(start, at - start);
    };
    std::size_t i = 0;
    std::size_t j = 0;
    while (i < a.size() && j < b.size()) {
        if (isDigit(a[i]) && isDigit(b[j])) {
            const auto x = takeNumber(a, i);
            const auto y = takeNumber(b, j);
            if (x != y) {
                return x.size() != y.size() ? x.size() < y.size() : x < y;
            }
        } else if (lowerAscii(a[i]) != lowerAscii(b[j])) {
            return static_cast<unsigned char>(lowerAscii(a[i]))
                < static_cast<unsigned char>(lowerAscii(b[j]));
        } else {
            ++i;
            ++j;
        }
    }
    return i == a.size() && (j < b.size() || a < b);
}

void appendUtf8(std::string& text, char32_t codePoint)
{
    if (codePoint > 0x10ffff) {
        codePoint = 0xfffd;
    }
    if (codePoint < 0x80) {
        text += static_cast<char>(codePoint);
        return;
    }
    const int tail = codePoint < 0x800 ? 1 : codePoint < 0x10000 ? 2 : 3;
    text += static_cast<char>((0xff80U >> tail) | (codePoint >> (6 * tail)));
    for (int i = tail - 1; i >= 0; --i) {
        text += static_cast<char>(0x80 | ((codePoint >> (6 * i)) & 0x3f));
    }
}

std::string utf32Text(std::string_view bytes)
{
    std::string text;
    for (std::size_t at = 0; at + 4 <= bytes.size(); at += 4) {
        appendUtf8(text, loadAt<char32_t>(bytes, at));
    }
    text.erase(text.find_last_not_of('\0') + 1);
    return text;
}

std::string validUtf8(std::string_view text)
{
    if (std::ranges::all_of(text, [](char c) { return static_cast<unsigned char>(c) < 0x80; })) {
        return std::string(text);
    }
    std::string result;
    while (!text.empty()) {
        const auto length = sequenceLength(text);
        result += length == 0 ? "\xef\xbf\xbd" : text.substr(0, length);
        text.remove_prefix(std::max<std::size_t>(length, 1));
    }
    return result;
}

std::string printable(std::string_view text)
{
    if (std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; })) {
        return std::string(text);
    }
    const auto valid = validUtf8(text);
    std::string result;
    result.reserve(valid.size());
    for (std::size_t i = 0; i < valid.size(); ++i) {
        const auto byte = static_cast<unsigned char>(valid[i]);
        if (byte == '\n') {
            result += "\\n";
        } else if (byte < 0x20 || byte == 0x7f) {
            result += fmt::format("\\x{:02x}", byte);
        } else if (byte == 0xc2 && static_cast<unsigned char>(valid[i + 1]) < 0xa0) {
            // Terminals obey the C1 controls too.
            result += fmt::format("\\x{:02x}", static_cast<unsigned char>(valid[++i]));
        } else {
            result += valid[i];
        }
    }
    return result;
}

std::string decodeTextFile(std::string bytes)
{
    if (bytes.starts_with("\xef\xbb\xbf")) {
        return bytes.substr(3);
    }
    if (bytes.size() < 2) {
        return bytes;
    }
    const bool big = bytes.starts_with("\xfe\xff") || (bytes[0] == 0 && bytes[1] != 0);
    const bool little = bytes.starts_with("\xff\xfe") || (bytes[0] != 0 && bytes[1] == 0);
    if (!big && !little) {
        return bytes;
    }
    const auto unitAt = [&](std::size_t at) {
        return static_cast<char32_t>(static_cast<unsigned char>(bytes[at + (big ? 0 : 1)]) << 8
            | static_cast<unsigned char>(bytes[at + (big ? 1 : 0)]));
    };
    std::string text;
    for (std::size_t at = unitAt(0) == 0xfeff ? 2 : 0; at + 1 < bytes.size(); at += 2) {
        auto point = unitAt(at);
        if (point >= 0xd800 && point < 0xdc00 && at + 3 < bytes.size()
            && (unitAt(at + 2) & 0xfc00) == 0xdc00) {
            at += 2;
            point = 0x10000 + ((point - 0xd800) << 10) + (unitAt(at) & 0x3ff);
        } else if (point >= 0xd800 && point < 0xe000) {
            point = 0xfffd;
        }
        appendUtf8(text, point);
    }
    return text;
}

} // namespace ckptview
