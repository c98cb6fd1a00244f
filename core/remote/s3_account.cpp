#include "core/remote/s3_account.h"

#include "core/io/text.h"
#include "core/remote/address.h"
#include "core/remote/http.h"
#include "core/remote/sha256.h"

#include <fmt/format.h>

#include <map>
#include <string_view>

namespace ckptview {

namespace {

using ProfileSettings = std::map<std::string, std::string>;

/// Adds the keys of one section of an INI file, and says whether it is there.
bool readProfile(
    const char* variable, const char* usualName, const std::string& section, ProfileSettings& settings)
{
    const auto chosen = firstVariable({variable});
    const auto text = userFileText(chosen.empty() ? firstVariable({"HOME"}) + "/.aws/" + usualName : chosen);
    bool isInside = false;
    bool isFound = false;
    for (const auto raw : split(text, '\n')) {
        const auto line = trimmed(raw);
        if (line.starts_with('[')) {
            const auto name = trimmed(line.substr(1, line.find(']') - 1));
            isInside = name == section || name == "profile " + section;
            isFound = isFound || isInside;
        } else if (const auto equals = line.find('='); isInside && equals != std::string_view::npos) {
            settings.emplace(lowered(trimmed(line.substr(0, equals))), trimmed(line.substr(equals + 1)));
        }
    }
    return isFound;
}

} // namespace

S3Account findS3Account()
{
    const auto chosen = firstVariable({"AWS_PROFILE", "AWS_DEFAULT_PROFILE"});
    const auto section = chosen.empty() ? "default" : chosen;
    ProfileSettings profile;
    const bool hasKeys = readProfile("AWS_SHARED_CREDENTIALS_FILE", "credentials", section, profile);
    const bool hasConfig = readProfile("AWS_CONFIG_FILE", "config", section, profile);
    S3Account account{firstVariable({"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"}),
        firstVariable({"AWS_REGION", "AWS_DEFAULT_REGION"}), firstVariable({"AWS_ACCESS_KEY_ID"}),
        firstVariable({"AWS_SECRET_ACCESS_KEY"}), firstVariable({"AWS_SESSION_TOKEN"})};
    if (account.keyId.empty()) {
        if (!chosen.empty() && !hasKeys && !hasConfig) {
            throwUnreachable(fmt::format("there is no AWS profile \"{}\"", chosen));
        }
        account.keyId = profile["aws_access_key_id"];
        account.secret = profile["aws_secret_access_key"];
        account.sessionToken = profile["aws_session_token"];
    }
    if (!account.keyId.empty() && account.secret.empty()) {
        throwUnreachable("there is an AWS access key, but not its secret");
    }
    account.endpoint = account.endpoint.empty() ? profile["endpoint_url"] : account.endpoint;
    account.endpoint.erase(account.endpoint.find_last_not_of('/') + 1);
    account.region = !account.region.empty() ? account.region
        : profile["region"].empty()          ? "us-east-1"
                                             : profile["region"];
    return account;
}

std::vector<std::string> signatureHeaders(const S3Account& account, const std::string& url, std::time_t now)
{
    if (account.keyId.empty()) {
        return {};
    }
    std::tm time{};
    gmtime_r(&now, &time);
    const auto day = fmt::format("{}{:02}{:02}", time.tm_year + 1900, time.tm_mon + 1, time.tm_mday);
    const auto stamp = fmt::format("{}T{:02}{:02}{:02}Z", day, time.tm_hour, time.tm_min, time.tm_sec);
    const Address address(url);
    const auto noBody = hexOf(sha256(""));
    std::vector<std::string> headers{
        "host:" + address.host, "x-amz-content-sha256:" + noBody, "x-amz-date:" + stamp};
    std::string names = "host;x-amz-content-sha256;x-amz-date";
    if (!account.sessionToken.empty()) {
        headers.push_back("x-amz-security-token:" + account.sessionToken);
        names += ";x-amz-security-token";
    }
    const auto request = fmt::format(
        "GET\n{}\n{}\n{}\n\n{}\n{}", address.path, address.query, joined(headers, "\n"), names, noBody);
    const auto scope = fmt::format("{}/{}/s3/aws4_request", day, account.region);
    auto key = "AWS4" + account.secret;
    for (const auto part : split(scope, '/')) {
        key = hmacSha256(key, part);
    }
    const auto signature =
        hmacSha256(key, fmt::format("AWS4-HMAC-SHA256\n{}\n{}\n{}", stamp, scope, hexOf(sha256(request))));
    headers.push_back(
        fmt::format("Authorization: AWS4-HMAC-SHA256 Credential={}/{}, SignedHeaders={}, Signature={}",
            account.keyId, scope, names, hexOf(signature)));
    return headers;
}

} // namespace ckptview
