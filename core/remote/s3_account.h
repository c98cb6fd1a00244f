#pragma once

#include <ctime>
#include <string>
#include <vector>

namespace ckptview {

/// Whom we are to S3, and where it is.
struct S3Account {
    /// Empty for Amazon's own.
    std::string endpoint;
    std::string region;
    /// Requests go unsigned without these.
    std::string keyId;
    std::string secret;
    std::string sessionToken;
};

/// From the environment, then the profile's files. It runs no program and asks no metadata service.
S3Account findS3Account();

/// The headers that sign a GET of `url` by Signature Version 4. Its path and query are encoded already, and
/// the query is sorted.
std::vector<std::string> signatureHeaders(const S3Account& account, const std::string& url, std::time_t now);

} // namespace ckptview
