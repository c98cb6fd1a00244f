#pragma once

#include "core/formats/torch/torch_pickle.h"
#include "core/io/zip_index.h"

namespace ckptview {

/// The folder, with its slash, of a zip that torch wrote: the one that holds `fileName`.
struct TorchArchive {
    const ZipIndex& zip;
    std::string folder;

    const ZipEntry* find(std::string_view name) const { return zip.find(folder + std::string(name)); }
    /// Throws FormatError if the entry is missing or cut short.
    SourcePtr require(std::string_view name) const;
    bool isBigEndian() const;
    Storage storage(std::string_view name) const;
    /// Reads one of its pickles, whose storages lie in `storageFolder` ("data/").
    ValueId unpickle(const Input& input, Checkpoint& checkpoint, std::string_view name,
        const std::string& storageFolder) const;
};

/// The folder that holds data.pkl.
TorchArchive torchArchiveOf(const ZipIndex& zip);

/// The format of torch.save since 1.6.
bool isTorchZip(const ZipIndex& zip);
Parsed readTorchZip(const Input& input, const ZipIndex& zip, Checkpoint& checkpoint);

/// Lists a zip that has lost its directory. Where torch wrote it, the sizes come from its pickle.
/// Also says how many bytes of storage are missing.
ZipIndex recoverZip(const Input& input, std::uint64_t& missingBytes);

} // namespace ckptview
