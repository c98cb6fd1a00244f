#pragma once

#include <string>
#include <string_view>

namespace ckptview {

/// An address in its parts, none of them decoded.
struct Address {
    /// In lower case.
    std::string scheme;
    /// "user:password", or "".
    std::string login;
    /// With its port, if it names one.
    std::string host;
    /// Empty, or from its first slash.
    std::string path;
    std::string query;

    explicit Address(std::string_view text);
    std::string origin() const { return scheme + "://" + host; }
};

/// Encodes all but letters, digits, "-._~" and the characters of `kept`.
std::string percentEncoded(std::string_view text, std::string_view kept = {});
std::string percentDecoded(std::string_view text);
/// "/a//./b/" as "a/b".
std::string plainKey(std::string_view path);

/// The first of these environment variables that is set and not empty, or "".
std::string firstVariable(std::initializer_list<const char*> names);
/// The text of one of the user's own small files, or "" if there is none.
std::string userFileText(const std::string& path);

} // namespace ckptview
