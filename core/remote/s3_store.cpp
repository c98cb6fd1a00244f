#include "core/io/error.h"
#include "core/io/text.h"
#include "core/remote/address.h"
#include "core/remote/http_store.h"
#include "core/remote/listing_pages.h"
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
            m_account->region = m_region.empty() ? m_account->region : m_region;
        }
        return *m_account;
    }

    void forgetOwn(bool /*isIdle*/) const override
    {
        const std::scoped_lock lock(m_accountMutex);
        m_account.reset();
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
            m_region = region;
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
            if (page == kMostPages) {
                throwUnreachable("the bucket's listing does not come to an end");
            }
            const auto read = readS3Page(reply, key);
            for (const auto& item : read.items) {
                const auto path = prefix + item.name;
                (*folder)[item.name] = {item.isFolder
                        ? folderEntry(path)
                        : Entry{.name = item.name,
                              .version = remoteVersion(
                                  pathOf(path), item.sizeBytes, item.modifiedSeconds, item.tag)}};
            }
            exists = exists || read.isOccupied;
            token = read.next;
        }
        return exists ? folder : nullptr;
    }

    std::string m_bucket;
    mutable std::mutex m_accountMutex;
    mutable std::optional<S3Account> m_account;
    /// The bucket's own word, once it has given it.
    mutable std::string m_region;
};

} // namespace

Location s3Location(const std::string& text)
{
    const auto rest = text.substr(std::string_view("s3://").size());
    const auto bucket = rest.substr(0, rest.find('/'));
    // A secret may hold a slash, so "KEY:SE/CRET@bucket" has no "@" before its first.
    if (contains(bucket, "@") || (contains(bucket, ":") && contains(rest, "@"))
        || containsFolded(rest, "x-amz-signature=")) {
        throw Error("an s3:// address takes no keys or signature; set AWS_ACCESS_KEY_ID and "
                    "AWS_SECRET_ACCESS_KEY, or give the signed https:// address");
    }
    return {storeFor("s3://" + bucket, [&] { return std::make_shared<S3Store>(bucket); }), "s3://" + rest};
}

} // namespace ckptview
