#pragma once

#include <string>
#include <string_view>

namespace ckptview {

/// The 32 bytes of the digest.
std::string sha256(std::string_view bytes);
std::string hmacSha256(std::string key, std::string_view message);
std::string hexOf(std::string_view bytes);

} // namespace ckptview
