#include "core/io/error.h"
#include "core/io/text.h"
#include "core/remote/address.h"
#include "core/remote/http_store.h"
#include "core/remote/s3_account.h"

#include <fmt/format.h>

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

namespace ckptview {

namespace {

/// Whether it can stand in a host's name without changing which host that is.
bool isHostLabel(std::string_view text)
{
    return !text.empty()
        && text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string_view::npos;
}

/// "2024-01-31T12:00:00.000Z" in seconds, or 0.
std::int64_t secondsOfIsoTime(std::string_view text)
{
    if (text.size() < 19) {
        return 0;
    }
    const auto field = [&](std::size_t at, std::size_t digits) {
        return static_cast<int>(parseUnsigned(text.substr(at, digits)).value_or(0));
    };
    const std::chrono::sys_days day(std::chrono::year(field(0, 4)) / field(5, 2) / field(8, 2));
    return ((std::int64_t{day.time_since_epoch().count()} * 24 + field(11, 2)) * 60 + field(14, 2)) * 60
        + field(17, 2);
}

class S3Store final : public HttpStore {
public:
    explicit S3Store(const std::string& bucket)
        : HttpStore("s3://" + bucket)
        , m_bucket(bucket)
    {
    }

private:
    S3Account account() const
    {
        const std::scoped_lock lock(m_accountMutex);
        if (!m_account) {
            m_account = findS3Account();
        }
        return *m_account;
    }

    std::string advice() const
    {
        return account().keyId.empty()
            ? "no keys were found: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"
            : "the keys are wrong, or may not read this";
    }

    std::string urlOf(const S3Account& user, const std::string& key) const
    {
        const auto path = "/" + percentEncoded(key, "/");
        const auto inBucket = "/" + percentEncoded(m_bucket) + (key.empty() ? "" : path);
        if (!user.endpoint.empty()) {
            return user.endpoint + inBucket;
        }
        if (!isHostLabel(user.region)) {
            throwUnreachable(fmt::format("\"{}\" is no AWS region", user.region));
        }
        const auto host =
            fmt::format("s3.{}.amazonaws.com{}", user.region, user.region.starts_with("cn-") ? ".cn" : "");
        return isHostLabel(m_bucket) ? fmt::format("https://{}.{}{}", m_bucket, host, path)
                                     : "https://" + host + inBucket;
    }

    HttpReply get(const std::string& key, const std::string& query, ByteRange range) const
    {
        auto user = account();
        const auto send = [&] {
            const auto url = urlOf(user, key) + query;
            return httpGet({url, signatureHeaders(user, url, std::time(nullptr)), {}, range});
        };
        auto reply = send();
        if (reply.status != 301 && reply.status != 400) {
            return reply;
        }
        // A bucket in another region says which.
        const auto region = reply.headers.contains("x-amz-bucket-region")
            ? reply.header("x-amz-bucket-region")
            : xmlText(reply.body, "Region");
        if (!isHostLabel(region) || region == user.region) {
            return reply;
        }
        user.region = region;
        {
            const std::scoped_lock lock(m_accountMutex);
            m_account = user;
        }
        return send();
    }

    HttpTarget targetOf(const std::string& key) const override
    {
        if (key.empty()) {
            throw Error(ErrorKind::Missing, {}, "no such bucket");
        }
        return {pathOf(key), [this, key](ByteRange range) { return get(key, "", range); }, advice()};
    }

    Folder fetchFolder(const std::string& key) const override
    {
        const auto prefix = key.empty() ? key : key + "/";
        auto folder = std::make_shared<std::map<std::string, Listed>>();
        bool exists = key.empty();
        const auto add = [&](std::string_view full, Entry entry) {
            exists = true;
            entry.name = full.starts_with(prefix) ? full.substr(prefix.size()) : "";
            if (!isOneOf(entry.name, {"", ".", ".."}) && !contains(entry.name, "/")) {
                (*folder)[entry.name] = {entry};
            }
        };
        std::string token;
        for (int page = 0; page == 0 || !token.empty(); ++page) {
            const auto reply = get("",
                fmt::format("?{}delimiter=%2F&list-type=2&prefix={}",
                    token.empty() ? "" : "continuation-token=" + percentEncoded(token) + "&",
                    percentEncoded(prefix)),
                {});
            if (reply.status == 404 && page == 0) {
                return nullptr;
            }
            if (!reply.isSuccess() && reply.status != 404) {
                throwRefusal(reply, advice());
            }
            const bool goesOn = xmlText(reply.body, "IsTruncated") == "true";
            token = goesOn ? xmlText(reply.body, "NextContinuationToken") : "";
            if (!contains(reply.body, "</ListBucketResult>") || (goesOn && token.empty())
                || page == kMostPages) {
                throwUnreachable("the server's answer is not a whole listing of a bucket");
            }
            for (const auto item : xmlElements(reply.body, "Contents")) {
                const auto full = xmlText(item, "Key");
                add(full,
                    {.version = remoteVersion(pathOf(full), parseUnsigned(xmlText(item, "Size")).value_or(0),
                         secondsOfIsoTime(xmlText(item, "LastModified")), xmlText(item, "ETag"))});
            }
            for (const auto item : xmlElements(reply.body, "CommonPrefixes")) {
                const std::string full(beforeLast(xmlText(item, "Prefix"), '/'));
                add(full, folderEntry(full));
            }
        }
        return exists ? folder : nullptr;
    }

    std::string m_bucket;
    mutable std::mutex m_accountMutex;
    mutable std::optional<S3Account> m_account;
};

} // namespace

Location s3Location(const std::string& text)
{
    const auto rest = text.substr(std::string_view("s3://").size());
    const auto bucket = rest.substr(0, rest.find('/'));
    return {storeFor("s3://" + bucket, [&] { return std::make_shared<S3Store>(bucket); }), "s3://" + rest};
}

} // namespace ckptview
