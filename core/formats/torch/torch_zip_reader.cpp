#include "core/formats/torch/torch_zip_reader.h"

#include "core/io/checked.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <unordered_map>

namespace ckptview {

SourcePtr TorchArchive::require(std::string_view name) const
{
    const auto* entry = find(name);
    if (entry != nullptr && !entry->isCut) {
        return entry->bytes;
    }
    if (zip.lacksDirectory()) {
        throw TruncatedError(fmt::format(
            "the file is truncated: it ends before the end of its index, {}, so nothing can be recovered",
            name));
    }
    throw FormatError(fmt::format("the zip lacks {}", name));
}

bool TorchArchive::isBigEndian() const
{
    const auto* entry = find("byteorder");
    return entry != nullptr && entry->bytes->head(3) == "big";
}

Storage TorchArchive::storage(std::string_view name) const
{
    if (const auto* entry = find(name)) {
        return {entry->bytes, entry->isCut ? Absence::Truncated : Absence::Unreadable};
    }
    if (zip.lacksDirectory()) {
        return {.ifShort = Absence::Truncated};
    }
    return {.missingReason = fmt::format("its storage, {}, is missing from the zip", name)};
}

ValueId TorchArchive::unpickle(
    const Input& input, Checkpoint& checkpoint, std::string_view name, const std::string& storageFolder) const
{
    const Input pickle{require(name), {}, input.depth};
    ByteCursor cursor(*pickle.bytes);
    try {
        return unpickleTorch(
            pickle, cursor, checkpoint,
            [&](const StorageRequest& request) { return storage(storageFolder + request.key); },
            isBigEndian());
    } catch (const FormatError& error) {
        throw FormatError(fmt::format("in {}: {}", name, error.what()));
    }
}

TorchArchive torchArchiveOf(const ZipIndex& zip)
{
    return {zip, zip.folderHolding("data.pkl").value_or("")};
}

bool isTorchZip(const ZipIndex& zip)
{
    return zip.folderHolding("data.pkl").has_value();
}

Parsed readTorchZip(const Input& input, const ZipIndex& zip, Checkpoint& checkpoint)
{
    return {torchArchiveOf(zip).unpickle(input, checkpoint, "data.pkl", "data/")};
}

ZipIndex recoverZip(const Input& input, std::uint64_t& missingBytes)
{
    std::unordered_map<std::string, std::uint64_t> sizes;
    const auto first = ZipIndex::fromLocalHeaders(input.bytes, {}, 1);
    if (const auto folder = first.folderHolding("data.pkl"); folder && !first.entries().front().isCut) {
        const Input pickle{first.entries().front().bytes, {}, input.depth};
        ByteCursor cursor(*pickle.bytes);
        for (const auto& request : storagesOfPickle(pickle, cursor)) {
            sizes[*folder + "data/" + request.key] = request.sizeBytes;
        }
    }
    auto zip = ZipIndex::fromLocalHeaders(input.bytes, [&](std::string_view name) {
        const auto found = sizes.find(std::string(name));
        return found == sizes.end() ? std::nullopt : std::optional(found->second);
    });

    missingBytes = 0;
    for (const auto& [name, size] : sizes) {
        if (zip.find(name) == nullptr) {
            missingBytes = checkedSum(missingBytes, size);
        }
    }
    for (const auto& entry : zip.entries()) {
        if (entry.isCut) {
            missingBytes =
                checkedSum(missingBytes, entry.sizeBytes - std::min(entry.sizeBytes, entry.bytes->size()));
        }
    }
    return zip;
}

} // namespace ckptview
