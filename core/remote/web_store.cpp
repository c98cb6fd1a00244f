#include "core/io/error.h"
#include "core/io/text.h"
#include "core/remote/address.h"
#include "core/remote/http_store.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>

namespace ckptview {

namespace {

/// A plain web server: files, and no folders.
class WebStore final : public HttpStore {
public:
    WebStore(const std::string& root, std::string origin)
        : HttpStore(root)
        , m_origin(std::move(origin))
    {
    }

    /// Notes what the address holds beside its path. False if this store knows that path with another query
    /// or login.
    bool admit(const Address& address, bool takesKnown) const
    {
        const std::scoped_lock lock(m_namedMutex);
        const auto& known = m_named.emplace(address.path, address).first->second;
        return takesKnown || (known.query == address.query && known.login == address.login);
    }

private:
    bool hasFolders() const override { return false; }
    Folder fetchFolder(const std::string& /*key*/) const override
    {
        throw Error("a folder cannot be listed over plain HTTP; name its files");
    }
    /// A web server may tell "a//b" from "a/b".
    std::string keyOf(const std::string& path) const override
    {
        return path.substr(std::min(path.size(), pathOf("").size()));
    }

    HttpTarget targetOf(const std::string& key) const override
    {
        constexpr std::string_view kAsTyped = "/%!$&'()*+,;=:@";
        const std::scoped_lock lock(m_namedMutex);
        // A neighbour goes with the query of the nearest address that the user gave, and its name is not yet
        // encoded.
        HttpRequest request{m_origin + percentEncoded(key, kAsTyped)};
        std::size_t nearest = 0;
        for (const auto& [path, address] : m_named) {
            const auto typed = path == key ? path : path.substr(0, path.rfind('/') + 1);
            if (key.starts_with(typed) && typed.size() > nearest) {
                nearest = typed.size();
                request.url = m_origin + percentEncoded(typed, kAsTyped)
                    + percentEncoded(key.substr(nearest), "/")
                    + (address.query.empty() ? ""
                                             : "?" + percentEncoded(address.query, "/%!$&'()*+,;=:@?[]"));
                request.login = percentDecoded(address.login);
            }
        }
        return {pathOf("") + key,
            [request](ByteRange range) { return httpGet({request.url, {}, request.login, range}); },
            contains(request.url, "?") ? "if the address is signed, its signature is wrong or has expired"
                                       : ""};
    }

    std::string m_origin;
    mutable std::mutex m_namedMutex;
    mutable std::map<std::string, Address> m_named;
};

} // namespace

Location webLocation(const std::string& text, bool isFromUser)
{
    Address address(text);
    // Such as "https://user:pa/ss@host", whose password would be shown as a host and a path.
    if (const auto afterName = lastPart(address.host, ']');
        contains(afterName, ":") && !parseUnsigned(lastPart(afterName, ':'))) {
        throw Error("the address's port is no number; in a password, write / as %2F, ? as %3F and # as %23");
    }
    // "https://2@host" is our name for the second variant of an address.
    const auto variant = address.login.size() <= 3 ? parseUnsigned(address.login) : std::nullopt;
    if (variant) {
        address.login.clear();
    }
    address.path = address.path.empty() ? "/" : address.path;
    const bool isOurName = !isFromUser && address.query.empty() && address.login.empty();
    for (auto number = variant.value_or(1);; ++number) {
        const auto root =
            number == 1 ? address.origin() : fmt::format("{}://{}@{}", address.scheme, number, address.host);
        auto store = storeFor(root, [&] { return std::make_shared<WebStore>(root, address.origin()); });
        if (dynamic_cast<const WebStore&>(*store).admit(address, isOurName)) {
            return {std::move(store), root + address.path};
        }
    }
}

} // namespace ckptview
