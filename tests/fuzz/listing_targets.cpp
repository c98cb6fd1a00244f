#include "tests/fuzz/listing_targets.h"

#include "core/io/text.h"
#include "core/remote/listing_pages.h"

#include <algorithm>
#include <cstdlib>

namespace ckptview::fuzz {

void openListing(const SourcePtr& bytes)
{
    // The first line stands for the Link header.
    const auto text = bytes->whole();
    const auto end = std::min(text.find('\n'), text.size());
    const HttpReply reply{
        .status = 200, .headers = {{"link", text.substr(0, end)}}, .body = text.substr(end)};
    reply.errorCode();
    for (const auto read : {readHubPage, readS3Page}) {
        for (const auto* folder : {"", "runs/a"}) {
            try {
                for (const auto& item : read(reply, folder).items) {
                    if (isOneOf(item.name, {"", ".", ".."}) || contains(item.name, "/")) {
                        std::abort();
                    }
                }
            } catch (const Error& error) {
                if (!error.isOutage()) {
                    std::abort();
                }
            }
        }
    }
    readHubCommit(reply);
}

std::vector<std::string> listingSeeds()
{
    return {
        "<https://hub.example/api/models/a/b/tree/main?cursor=ZX%3D>; rel=\"next\"\n"
        R"([{"type": "file", "path": "runs/a/w.bin", "size": 8, "lfs": {"oid": "0123456789abcdef0123456789abcdef01234567"}},)"
        R"({"type": "directory", "path": "runs", "oid": "****"}])",
        "\n{\"sha\": \"0123\"}",
        "\n<ListBucketResult><IsTruncated>true</IsTruncated><NextContinuationToken>1=</NextContinuationToken>"
        "<Contents><Key>runs/a/x&amp;&#233;&#x1F600;.pt</Key><Size>12</Size><ETag>&quot;ab&quot;</ETag>"
        "<LastModified>2024-01-31T12:00:00.000Z</LastModified></Contents>"
        "<CommonPrefixes><Prefix>runs/</Prefix></CommonPrefixes></ListBucketResult>",
        "\n<Error><Code>NoSuchKey</Code><Region>eu-west-1</Region></Error>",
    };
}

} // namespace ckptview::fuzz
