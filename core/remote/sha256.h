#pragma once

#include <string>
#include <string_view>

namespace ckptview {

// For S3's signatures. No library that we link on every system exports it: TLS is libcurl's own affair.

/// The 32 bytes of the digest.
std::string sha256(std::string_view bytes);
std::string hmacSha256(std::string key, std::string_view message);
std::string hexOf(std::string_view bytes);

} // namespace ckptview
