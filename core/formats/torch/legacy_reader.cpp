#include "core/formats/torch/legacy_reader.h"

#include "core/formats/pickle/unpickler.h"
#include "core/formats/torch/torch_pickle.h"
#include "core/io/checked.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <map>

namespace ckptview {
namespace {

struct LegacyStorage {
    StorageRequest request;
    Storage storage;
};

/// The counts lie all over the file, and a server should be asked for them at once.
void prefetchLegacyCounts(const ByteSource& file, std::uint64_t offset, Value keys,
    const std::map<std::string, LegacyStorage>& storages)
{
    std::vector<ByteRange> counts;
    for (const auto key : keys.list()) {
        const auto found = storages.find(key.label());
        if (found == storages.end() || checkedSum(offset, 8) > file.size()) {
            break;
        }
        counts.push_back({offset, 8});
        offset = checkedSum(offset + 8, found->second.request.sizeBytes);
    }
    file.prefetch(counts);
}

/// Reads the list of keys at `cursor`, and finds each storage behind it: a count, then the data.
void locateLegacyStorages(const Input& input, ByteCursor& cursor,
    std::map<std::string, LegacyStorage>& storages, Checkpoint& checkpoint)
{
    Checkpoint scratch;
    PickleHooks plain;
    Value keys;
    try {
        keys = scratch.values[unpickle(input.bytes, cursor, scratch, plain)];
    } catch (const TruncatedError&) {
        std::uint64_t missingBytes = 0;
        for (auto& [key, each] : storages) {
            each.storage = {.ifShort = Absence::Truncated};
            missingBytes = checkedSum(missingBytes, each.request.sizeBytes);
        }
        noteTruncation(checkpoint, missingBytes, true);
        return;
    }

    const auto fileBytes = input.bytes->size();
    auto offset = cursor.offset();
    prefetchLegacyCounts(*input.bytes, offset, keys, storages);
    for (const auto key : keys.list()) {
        const auto found = storages.find(key.label());
        if (found == storages.end()) {
            throw FormatError(fmt::format("storage {} is listed, but no tensor refers to it", key.label()));
        }
        const auto& request = found->second.request;
        const auto start = checkedSum(offset, 8);
        if (start <= fileBytes) {
            if (const auto count = loadAt<std::uint64_t>(input.bytes->readString(offset, 8), 0);
                count != request.sizeBytes / request.elementBytes) {
                // Later storages can only be found by this count, so none of them can be trusted.
                checkpoint.damage.push_back({Damage::Type::Unreadable,
                    fmt::format("At byte {}, a storage counts {} elements where the index says {}; it and "
                                "those after it are lost.",
                        offset, count, request.sizeBytes / request.elementBytes)});
                return;
            }
        }
        offset = checkedSum(start, request.sizeBytes);
        found->second.storage = {sliceOf(input.bytes, std::min(start, fileBytes),
                                     std::min(offset, fileBytes) - std::min(start, fileBytes)),
            offset > fileBytes ? Absence::Truncated : Absence::Unreadable};
    }
    if (offset > fileBytes) {
        noteTruncation(checkpoint, offset - fileBytes);
    } else {
        noteUnreadBytes(checkpoint, fileBytes - offset, "the last storage");
    }
}

} // namespace

bool isTorchLegacy(const ByteSource& bytes)
{
    const auto head = bytes.head(32);
    const auto magic = head.find("\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19");
    return magic == 2 || magic == 11 || head.starts_with("L119547037146038801333356L");
}

// Five pickles (magic, version, system, the object, storage keys), then the storages.
Parsed readTorchLegacy(const Input& input, Checkpoint& checkpoint)
{
    ByteCursor cursor(*input.bytes);
    PickleHooks plain;
    for (int preamble = 0; preamble < 3; ++preamble) {
        unpickle(input.bytes, cursor, checkpoint, plain);
    }

    // Only the object's pickle knows the storages' sizes, so it is read once to find them.
    const auto objectOffset = cursor.offset();
    std::map<std::string, LegacyStorage> storages;
    for (const auto& request : storagesOfPickle(input, cursor)) {
        storages.try_emplace(request.key,
            LegacyStorage{request, {.missingReason = "its storage, " + request.key + ", is missing"}});
    }
    // Python would import whatever the list of keys names, too.
    const auto keysOffset = cursor.offset();
    locateLegacyStorages(input, cursor, storages, checkpoint);
    try {
        cursor.seek(keysOffset);
        unpickle(input.bytes, cursor, checkpoint, plain);
    } catch (const TruncatedError&) {
        // Ignored: recorded just above.
    }

    cursor.seek(objectOffset);
    return {unpickleTorch(input, cursor, checkpoint,
        [&](const StorageRequest& request) { return storages[request.key].storage; })};
}

} // namespace ckptview
