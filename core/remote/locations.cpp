#include "core/remote/locations.h"

#include "core/io/error.h"
#include "core/io/host.h"
#include "core/io/system.h"
#include "core/io/text.h"
#include "core/remote/address.h"
#include "core/remote/hosts.h"
#include "core/remote/http_store.h"
#include "core/remote/ssh_store.h"

#include <algorithm>
#include <array>
#include <utility>

namespace ckptview {

namespace {

struct LocationKind {
    std::string_view scheme;
    Location (*resolve)(const std::string& text, bool isFromUser);
};

Location pageOrFile(const std::string& text, bool isFromUser)
{
    auto page = hubLocation(text);
    return page ? std::move(*page) : webLocation(text, isFromUser);
}

Location sshLocation(const std::string& text, bool isFromUser)
{
    const auto& host = sshHost(hostOf(text));
    const auto path = text.substr(std::min(text.find('/', text.find("://") + 3), text.size()));
    return {storeFor(host.root(), [&] { return storeOn(host); }),
        host.root() + (path.empty() && isFromUser ? "/~" : path)};
}

StorePtr onlyStore;

/// A further kind of location is a Store and a row here.
constexpr std::array<LocationKind, 5> kLocationKinds{{
    {"ssh", sshLocation},
    {"http", pageOrFile},
    {"https", pageOrFile},
    {"hf", pageOrFile},
    {"s3", [](const std::string& text, bool) { return s3Location(text); }},
}};

const LocationKind* kindOfLocation(std::string_view text)
{
    const auto scheme = hasScheme(text) ? Address(text).scheme : "";
    const auto* found = std::ranges::find(kLocationKinds, scheme, &LocationKind::scheme);
    return found == kLocationKinds.end() ? nullptr : found;
}

std::optional<Entry> entryAt(const std::string& text)
{
    try {
        return locationOf(text).stat();
    } catch (const Error& error) {
        throw error.isOutage() && hostAt(text) != nullptr ? error : error.at(locationOf(text).path);
    }
}

} // namespace

Location locationOf(std::string text)
{
    if (onlyStore) {
        return {onlyStore, std::move(text)};
    }
    const auto* kind = kindOfLocation(text);
    return kind != nullptr ? kind->resolve(text, false) : Location{localDisk(), localPath(std::move(text))};
}

std::string withoutSecrets(const std::string& text)
{
    const auto* kind = kindOfLocation(text);
    return kind != nullptr ? kind->resolve(text, true).path : text;
}

std::string publicNameOf(const std::string& text)
{
    return withoutSecrets(spelledOutAddress(text).value_or(text));
}

const Host* hostAt(std::string_view text)
{
    const auto name = onlyStore ? "" : hostOf(text);
    return name.empty() ? nullptr : &sshHost(name);
}

const Host* hostAt(const std::vector<std::string>& texts)
{
    const auto* host = texts.empty() ? nullptr : hostAt(texts.front());
    return host != nullptr
            && std::ranges::all_of(texts, [&](const std::string& text) { return hostAt(text) == host; })
        ? host
        : nullptr;
}

void confineTo(StorePtr store)
{
    onlyStore = std::move(store);
}

bool isRemote(std::string_view text)
{
    return kindOfLocation(text) != nullptr;
}

std::optional<FileIdentity> versionAt(const std::string& text)
{
    const auto entry = entryAt(text);
    return entry && entry->type != Entry::Type::BrokenLink ? std::optional(entry->version) : std::nullopt;
}

bool isFolderAt(const std::string& text)
{
    const auto entry = entryAt(text);
    return entry && entry->isFolder();
}

bool isFileAt(const std::string& text)
{
    const auto entry = entryAt(text);
    return entry && entry->isFile();
}

} // namespace ckptview
