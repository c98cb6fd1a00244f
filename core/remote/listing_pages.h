#pragma once

#include "core/remote/http.h"

#include <cstdint>
#include <string>
#include <vector>

namespace ckptview {

/// One answer of a server's listing of a folder.
struct ListingPage {
    struct Item {
        /// One step below the folder: never empty, "." or "..", and without a slash.
        std::string name;
        bool isFolder = false;
        std::uint64_t sizeBytes = 0;
        std::int64_t modifiedSeconds = 0;
        /// The hub's hash or S3's ETag, or "".
        std::string tag;
    };

    std::vector<Item> items;
    /// Whether it lists anything, be it only the folder's own marker.
    bool isOccupied = false;
    /// What asks for the next page: the hub's query or S3's token. Empty on the last.
    std::string next;
};

/// `key` is the folder's. They throw an Unreachable error for an answer that is no listing.
ListingPage readHubPage(const HttpReply& reply, const std::string& key);
ListingPage readS3Page(const HttpReply& reply, const std::string& key);

/// From the hub's answer about a revision; "" if it does not tell.
std::string readHubCommit(const HttpReply& reply);

} // namespace ckptview
