#include "core/remote/address.h"

#include "core/io/error.h"
#include "core/io/store.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdlib>
#include <vector>

namespace ckptview {

Address::Address(std::string_view text)
{
    const auto takeUpTo = [&](const char* stops) {
        const auto part = text.substr(0, text.find_first_of(stops));
        text.remove_prefix(part.size());
        return part;
    };
    scheme = lowered(takeUpTo(":"));
    text.remove_prefix(std::min<std::size_t>(text.size(), 3));
    const auto authority = takeUpTo("/?#");
    login = beforeLast(authority, '@');
    host = lowered(lastPart(authority, '@'));
    path = takeUpTo("?#");
    query = text.starts_with('?') ? takeUpTo("#").substr(1) : "";
}

std::string percentEncoded(std::string_view text, std::string_view kept)
{
    std::string result;
    for (const char c : text) {
        const auto code = static_cast<unsigned char>(c);
        if ((code < 128 && std::isalnum(code) != 0) || contains("-._~", {&c, 1}) || contains(kept, {&c, 1})) {
            result += c;
        } else {
            result += fmt::format("%{:02X}", code);
        }
    }
    return result;
}

std::string percentDecoded(std::string_view text)
{
    std::string result;
    for (std::size_t at = 0; at < text.size(); ++at) {
        unsigned code = 0;
        const auto* digits = &text[at] + 1;
        const bool isCode = text[at] == '%' && at + 2 < text.size()
            && std::from_chars(digits, digits + 2, code, 16).ptr == digits + 2;
        result += isCode ? static_cast<char>(code) : text[at];
        at += isCode ? 2 : 0;
    }
    return result;
}

std::string plainKey(std::string_view path)
{
    std::vector<std::string> parts;
    for (const auto part : split(path, '/')) {
        if (part == ".." && !parts.empty()) {
            parts.pop_back();
        } else if (!isOneOf(part, {"", ".", ".."})) {
            parts.emplace_back(part);
        }
    }
    return joined(parts, "/");
}

std::string firstVariable(std::initializer_list<const char*> names)
{
    for (const auto* name : names) {
        if (const char* value = std::getenv(name); value != nullptr && *value != 0) {
            return value;
        }
    }
    return {};
}

std::string userFileText(const std::string& path)
{
    try {
        return isFile(path) ? decodeTextFile(localDisk()->open(path)->whole()) : "";
    } catch (const Error& error) {
        throw Error(ErrorKind::Unreachable, path, error.what());
    }
}

} // namespace ckptview
