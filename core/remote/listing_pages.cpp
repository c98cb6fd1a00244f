#include "core/remote/listing_pages.h"

#include "core/formats/json.h"
#include "core/io/text.h"
#include "core/remote/address.h"

#include <algorithm>
#include <chrono>
#include <memory>
#include <string_view>
#include <utility>

namespace ckptview {

namespace {

std::unique_ptr<JsonDocument> hubDocumentOf(const HttpReply& reply, Kind kind)
{
    try {
        if (auto document = std::make_unique<JsonDocument>(reply.body); document->root().is(kind)) {
            return document;
        }
    } catch (const FormatError&) {
        // Ignored: it must not pass for a fault of a file.
    }
    throwUnreachable("the hub's answer is not the JSON that it should be");
}

/// From `Link: <address>; rel="next"`.
std::string nextHubPageOf(const HttpReply& reply)
{
    const auto links = reply.header("link");
    const auto next = std::min(links.find("rel=\"next\""), links.find("rel=next"));
    if (next == std::string::npos) {
        return {};
    }
    const Address page(beforeLast(lastPart(std::string_view(links).substr(0, next), '<'), '>'));
    if (page.query.empty()) {
        throwUnreachable("the hub's listing goes on at an address that is not understood");
    }
    // Only the cursor is taken: a mirror may hand on a link to another host, which must not get the token.
    return page.query;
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

/// Adds the item if its name, which is a whole key so far, lies directly in the folder.
void addListedItem(ListingPage& page, const std::string& key, ListingPage::Item item)
{
    const auto prefix = key.empty() ? key : key + "/";
    page.isOccupied = true;
    item.name = item.name.starts_with(prefix) ? item.name.substr(prefix.size()) : "";
    if (!isOneOf(item.name, {"", ".", ".."})
        && item.name.find_first_of(std::string_view("/\0", 2)) == std::string::npos) {
        page.items.push_back(std::move(item));
    }
}

} // namespace

ListingPage readHubPage(const HttpReply& reply, const std::string& key)
{
    ListingPage page{.next = nextHubPageOf(reply)};
    const auto document = hubDocumentOf(reply, Kind::List);
    for (const auto item : document->root().list()) {
        auto hash = (item["lfs"]["oid"] ? item["lfs"]["oid"] : item["oid"]).text();
        // Mirrors put zeros, and the hub stars, for a hash that they do not tell.
        if (hash.size() < 40 || hash.find_first_not_of(hash.front()) == std::string::npos) {
            hash.clear();
        }
        const bool isFolder = item["type"].text() == "directory";
        const auto size = isFolder ? 0 : item["size"].integer().value_or(-1);
        // Taken for empty, the file would pass for damaged.
        if (size < 0) {
            throwUnreachable("the hub's listing does not say how long a file is");
        }
        addListedItem(
            page, key, {item["path"].text(), isFolder, static_cast<std::uint64_t>(size), 0, std::move(hash)});
    }
    return page;
}

ListingPage readS3Page(const HttpReply& reply, const std::string& key)
{
    const bool goesOn = xmlText(reply.body, "IsTruncated") == "true";
    ListingPage page{.next = goesOn ? xmlText(reply.body, "NextContinuationToken") : ""};
    if (!contains(reply.body, "</ListBucketResult>") || (goesOn && page.next.empty())) {
        throwUnreachable("the server's answer is not a whole listing of a bucket");
    }
    for (const auto item : xmlElements(reply.body, "Contents")) {
        const auto size = parseUnsigned(xmlText(item, "Size"));
        if (!size) {
            throwUnreachable("the bucket's listing does not say how long a file is");
        }
        addListedItem(page, key,
            {xmlText(item, "Key"), false, *size, secondsOfIsoTime(xmlText(item, "LastModified")),
                xmlText(item, "ETag")});
    }
    for (const auto item : xmlElements(reply.body, "CommonPrefixes")) {
        addListedItem(page, key, {std::string(beforeLast(xmlText(item, "Prefix"), '/')), true});
    }
    return page;
}

std::string readHubCommit(const HttpReply& reply)
{
    return hubDocumentOf(reply, Kind::Dict)->root()["sha"].text();
}

} // namespace ckptview
