#include "core/remote/locations.h"

#include "core/io/error.h"
#include "core/io/text.h"
#include "core/remote/address.h"
#include "core/remote/http_store.h"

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

/// A further kind of location is a Store and a row here.
constexpr std::array<LocationKind, 4> kLocationKinds{{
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
        throw error.at(locationOf(text).path);
    }
}

} // namespace

Location locationOf(std::string text)
{
    const auto* kind = kindOfLocation(text);
    return kind != nullptr ? kind->resolve(text, false) : Location{localDisk(), std::move(text)};
}

std::string publicNameOf(const std::string& text)
{
    const auto* kind = kindOfLocation(text);
    return kind != nullptr ? kind->resolve(text, true).path : text;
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
