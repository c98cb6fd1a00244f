#include "core/io/error.h"
#include "core/io/text.h"
#include "core/remote/address.h"
#include "core/remote/http_store.h"
#include "core/remote/listing_pages.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace ckptview {

namespace {

std::string hubEndpoint()
{
    auto endpoint = firstVariable({"HF_ENDPOINT"});
    endpoint.erase(endpoint.find_last_not_of('/') + 1);
    return endpoint.empty() ? "https://huggingface.co" : endpoint;
}

/// From where the hub's own library looks.
std::string hubToken()
{
    const auto orElse = [](const char* name, const std::string& usual) {
        const auto value = firstVariable({name});
        return value.empty() ? usual : value;
    };
    auto token = firstVariable({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"});
    if (token.empty()) {
        const auto cache = orElse("XDG_CACHE_HOME", firstVariable({"HOME"}) + "/.cache");
        token = userFileText(orElse("HF_TOKEN_PATH", orElse("HF_HOME", cache + "/huggingface") + "/token"));
    }
    return std::string(trimmed(token));
}

struct Repository {
    /// "models", "datasets" or "spaces".
    std::string kind = "models";
    std::string id;
    std::string revision;

    std::string page() const { return kind == "models" ? id : kind + "/" + id; }
};

/// One revision of a repository. It is pinned to its commit, so a push cannot mix two versions.
class HubStore final : public HttpStore {
public:
    HubStore(const std::string& root, Repository repository)
        : HttpStore(root)
        , m_repository(std::move(repository))
    {
    }

    std::optional<Entry> stat(const std::string& path) const override
    {
        const auto key = keyOf(path);
        if (key.empty()) {
            return folderAt(key) ? std::optional(folderEntry(key)) : std::nullopt;
        }
        const auto listed = listedAt(key);
        return listed ? std::optional(listed->entry) : std::nullopt;
    }

private:
    static HttpReply get(const std::string& url, ByteRange range = {})
    {
        const auto token = hubToken();
        return httpGet(
            {url, token.empty() ? std::vector<std::string>() : std::vector{"Authorization: Bearer " + token},
                {}, range});
    }

    static std::string advice()
    {
        return hubToken().empty()
            ? "the repository is gated, private or does not exist, and no token was found: set HF_TOKEN"
            : "the token is wrong, or its account has no access to this repository";
    }

    std::string api(std::string_view verb, const std::string& revision) const
    {
        return fmt::format("{}/api/{}/{}/{}/{}", m_endpoint, m_repository.kind,
            percentEncoded(m_repository.id, "/"), verb, percentEncoded(revision));
    }

    void forgetOwn(bool isIdle) const override
    {
        // A checkpoint that is being opened must get all its shards from one commit.
        if (isIdle) {
            const std::scoped_lock lock(m_commitMutex);
            m_commit.reset();
        }
    }

    /// The commit; or the revision's own name, and false, where a mirror does not tell.
    std::pair<std::string, bool> commit() const
    {
        std::unique_lock lock(m_commitMutex);
        if (!m_commit) {
            lock.unlock();
            const auto revision = m_repository.revision.empty() ? "main" : m_repository.revision;
            const auto reply = get(api("revision", revision));
            if (!reply.isSuccess() && reply.status != 404) {
                throwRefusal(reply, advice());
            }
            const auto sha = reply.isSuccess() ? readHubCommit(reply) : "";
            lock.lock();
            m_commit = m_commit.value_or(std::pair(sha.empty() ? revision : sha, !sha.empty()));
        }
        return *m_commit;
    }

    Folder fetchFolder(const std::string& key) const override
    {
        const auto url = api("tree", commit().first) + (key.empty() ? "" : "/" + percentEncoded(key, "/"));
        auto folder = std::make_shared<std::map<std::string, Listed>>();
        std::string cursor;
        for (int page = 0; page == 0 || !cursor.empty(); ++page) {
            const auto reply = get(url + (cursor.empty() ? "" : "?" + cursor));
            if (reply.status == 404 && page == 0) {
                return nullptr;
            }
            if (!reply.isSuccess() && reply.status != 404) {
                throwRefusal(reply, advice());
            }
            if (page == kMostPages || reply.status == 404) {
                throwUnreachable("the hub's listing does not come to an end");
            }
            const auto read = readHubPage(reply, key);
            for (const auto& item : read.items) {
                const auto path = key.empty() ? item.name : key + "/" + item.name;
                (*folder)[item.name] = item.isFolder
                    ? Listed{folderEntry(path)}
                    : Listed{{.name = item.name,
                                 .version = remoteVersion(pathOf(path), item.sizeBytes, 0,
                                     item.tag.empty() ? commit().first : item.tag)},
                          item.tag};
            }
            cursor = read.next;
        }
        return folder;
    }

    HttpTarget targetOf(const std::string& key) const override
    {
        const auto listed = listedAt(key);
        if (!listed || !listed->entry.isFile()) {
            throw Error(ErrorKind::Missing, {},
                folderAt("") ? "no such file in this repository"
                             : "no such repository or revision on the hub");
        }
        const auto [revision, isPinned] = commit();
        const auto url = fmt::format("{}/{}/resolve/{}/{}", m_endpoint,
            percentEncoded(m_repository.page(), "/"), percentEncoded(revision), percentEncoded(key, "/"));
        return {pathOf(key), [url](ByteRange range) { return get(url, range); }, advice(), listed->hash,
            isPinned ? std::optional(listed->entry.version) : std::nullopt};
    }

    Repository m_repository;
    std::string m_endpoint = hubEndpoint();
    mutable std::mutex m_commitMutex;
    mutable std::optional<std::pair<std::string, bool>> m_commit;
};

} // namespace

std::optional<Location> hubLocation(const std::string& text)
{
    const Address address(text);
    const bool isPage = address.scheme != "hf";
    if (!isPage && contains(address.login + address.host, ":")) {
        throw Error("an hf:// address takes no user or token; set HF_TOKEN");
    }
    const bool isHubHost = isOneOf(address.host, {"huggingface.co", "www.huggingface.co", "hf.co"});
    if (isPage && !isHubHost && address.origin() != Address(hubEndpoint()).origin()) {
        return std::nullopt;
    }
    const auto whole = plainKey(
        isPage ? address.path : text.substr(0, text.find('?')).substr(std::string_view("hf://").size()));
    std::deque<std::string> parts;
    std::ranges::transform(split(whole, '/'), std::back_inserter(parts),
        [&](std::string_view part) { return isPage ? percentDecoded(part) : std::string(part); });
    const auto take = [&] {
        auto part = parts.empty() ? "" : parts.front();
        if (!parts.empty()) {
            parts.pop_front();
        }
        return part;
    };
    const auto isAtVerb = [&] {
        return parts.size() > 1 && isOneOf(parts.front(), {"tree", "blob", "resolve", "raw"});
    };

    Repository repository;
    if (parts.size() > 2 && isOneOf(parts.front(), {"models", "datasets", "spaces"})) {
        repository.kind = take();
    }
    // The oldest repositories have no owner.
    repository.id = take();
    if (!parts.empty() && !contains(repository.id, "@") && !(isPage && isAtVerb())) {
        repository.id += "/" + take();
    }
    if (const auto at = repository.id.find('@'); at != std::string::npos) {
        repository.revision = percentDecoded(repository.id.substr(at + 1));
        repository.id.erase(at);
    } else if (isPage && isAtVerb()) {
        take();
        repository.revision = take();
    } else if (isPage && !isHubHost
        && (!parts.empty() || !contains(repository.id, "/") || contains(repository.id, "."))) {
        return std::nullopt; // The endpoint's server may hold plain files too.
    } else if (isPage) {
        parts.clear(); // Another of the repository's tabs.
    }
    if (repository.revision == "refs" && parts.size() >= 2) {
        repository.revision += "/" + take();
        repository.revision += "/" + take();
    }
    auto root = "hf://" + repository.page();
    if (!repository.revision.empty() || (!contains(repository.id, "/") && !parts.empty())) {
        root += "@" + percentEncoded(repository.revision.empty() ? "main" : repository.revision);
    }
    auto path = root;
    for (const auto& part : parts) {
        path += "/" + part;
    }
    return Location{storeFor(root, [&] { return std::make_shared<HubStore>(root, repository); }), path};
}

} // namespace ckptview
