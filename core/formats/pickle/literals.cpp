#include "core/formats/pickle/literals.h"

#include "core/io/error.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <charconv>
#include <cstring>

namespace ckptview {
namespace {

std::uint32_t escapedNumber(std::string_view digits, std::size_t count, int base)
{
    std::uint32_t number = 0;
    digits = digits.substr(0, count);
    const char* end = digits.data() + digits.size();
    if (digits.size() < count
        || std::from_chars(digits.data(), digits.data() + digits.size(), number, base).ptr != end) {
        throw FormatError("a string in the pickle has a broken escape");
    }
    return number;
}

/// Long division of a little-endian magnitude.
std::string decimalDigits(std::vector<std::uint8_t> magnitude)
{
    std::string digits;
    while (!magnitude.empty()) {
        unsigned remainder = 0;
        for (auto i = magnitude.size(); i-- > 0;) {
            remainder = remainder * 256 + magnitude[i];
            magnitude[i] = static_cast<std::uint8_t>(remainder / 10);
            remainder %= 10;
        }
        digits += static_cast<char>('0' + remainder);
        while (!magnitude.empty() && magnitude.back() == 0) {
            magnitude.pop_back();
        }
    }
    return {digits.rbegin(), digits.rend()};
}

} // namespace

ValueId addTwosComplement(Values& values, std::string_view bytes)
{
    const bool negative = !bytes.empty() && (bytes.back() & 0x80) != 0;
    if (bytes.size() <= 8) {
        std::int64_t number = negative ? -1 : 0;
        if (!bytes.empty()) {
            std::memcpy(&number, bytes.data(), bytes.size());
        }
        return values.addInt(number);
    }
    constexpr std::size_t kWidestSpeltBytes = 64;
    if (bytes.size() > kWidestSpeltBytes) {
        return values.addText(fmt::format("an integer of {}", counted(bytes.size(), "byte")), Kind::BigInt);
    }
    std::vector<std::uint8_t> magnitude(bytes.begin(), bytes.end());
    if (negative) {
        bool carry = true;
        for (auto& byte : magnitude) {
            byte = static_cast<std::uint8_t>(~byte + (carry ? 1 : 0));
            carry = carry && byte == 0;
        }
    }
    return values.addText((negative ? "-" : "") + decimalDigits(std::move(magnitude)), Kind::BigInt);
}

ValueId addIntegerLine(Values& values, std::string_view line)
{
    line = trimmed(line);
    if (line == "00" || line == "01") {
        return values.addBool(line == "01");
    }
    if (line.ends_with('L')) {
        line.remove_suffix(1);
    }
    std::int64_t number = 0;
    const auto [end, error] = std::from_chars(line.data(), line.data() + line.size(), number);
    if (line.empty() || end != line.data() + line.size()) {
        throw FormatError("an integer in the pickle is not a number");
    }
    return error == std::errc() ? values.addInt(number) : values.addText(std::string(line), Kind::BigInt);
}

double parseFloatLine(std::string_view line)
{
    line = trimmed(line);
    double number = 0;
    if (line.empty()
        || std::from_chars(line.data(), line.data() + line.size(), number).ptr != line.data() + line.size()) {
        throw FormatError("a float in the pickle is not a number");
    }
    return number;
}

std::string unescapeUnicodeLine(std::string_view line)
{
    std::string text;
    while (!line.empty()) {
        const std::size_t digits = line.starts_with("\\u") ? 4 : line.starts_with("\\U") ? 8 : 0;
        appendUtf8(text,
            digits == 0 ? static_cast<unsigned char>(line[0]) : escapedNumber(line.substr(2), digits, 16));
        line.remove_prefix(digits == 0 ? 1 : digits + 2);
    }
    return text;
}

std::string unquoteStringLine(std::string_view line)
{
    line = trimmed(line);
    if (line.size() < 2 || line.front() != line.back() || (line.front() != '\'' && line.front() != '"')) {
        throw FormatError("a string in the pickle is not quoted");
    }
    line = line.substr(1, line.size() - 2);
    std::string text;
    for (std::size_t at = 0; at < line.size(); ++at) {
        if (line[at] != '\\' || at + 1 == line.size()) {
            text += line[at];
        } else if (const char code = line[++at]; code == 'x') {
            text += static_cast<char>(escapedNumber(line.substr(at + 1), 2, 16));
            at += 2;
        } else if (code >= '0' && code <= '3') {
            text += static_cast<char>(escapedNumber(line.substr(at), 3, 8));
            at += 2;
        } else {
            text += code == 'n' ? '\n' : code == 'r' ? '\r' : code == 't' ? '\t' : code;
        }
    }
    return text;
}

} // namespace ckptview
