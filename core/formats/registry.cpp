#include "core/formats/registry.h"

#include "core/formats/diagnosis.h"
#include "core/formats/folder_reader.h"
#include "core/formats/gguf_reader.h"
#include "core/formats/mindspore_reader.h"
#include "core/formats/npy_reader.h"
#include "core/formats/onnx/onnx_reader.h"
#include "core/formats/safetensors_reader.h"
#include "core/formats/shard_index.h"
#include "core/formats/tensor_listing.h"
#include "core/formats/torch/distributed_reader.h"
#include "core/formats/torch/legacy_reader.h"
#include "core/formats/torch/torch_pickle.h"
#include "core/formats/zip_formats.h"
#include "core/io/error.h"

#include <array>
#include <unordered_set>

namespace ckptview {
namespace {

struct Format {
    bool (*recognizes)(const ByteSource&);
    Parsed (*read)(const Input&, Checkpoint&);
};

// In order of testing. A safetensors file's length can look like any of the short magics after it.
constexpr auto kFormats = std::to_array<Format>({
    {isZip, readZip},
    {isGguf, readGguf},
    {isNpy, readNpy},
    {isSafetensors, readSafetensors},
    {isTorchLegacy, readTorchLegacy},
    {isGzip, readGzip},
    {isShardIndex, readShardIndex},
    {isTorchDistributed, readTorchDistributed},
    {isPlainPickle, readPlainPickle},
    {isMindSpore, readMindSpore},
    {isOnnx, readOnnx},
});

template <class Read>
CheckpointPtr openWith(const std::string& name, Read read)
{
    auto checkpoint = std::make_shared<Checkpoint>();
    checkpoint->path = name;
    try {
        auto parsed = read(*checkpoint);
        checkpoint->rootId = parsed.root;
        checkpoint->format = std::move(parsed.format);
        listTensors(*checkpoint);
    } catch (const FileChangedError&) {
        throw;
    } catch (const Error& error) {
        // A file that is being rewritten looks damaged, but is not.
        checkpoint->verifyUnchanged();
        throw Error(name + ": " + error.what());
    }
    std::unordered_set<std::string> keys;
    std::erase_if(checkpoint->metadata, [&](const auto& entry) { return !keys.insert(entry.first).second; });
    checkpoint->verifyUnchanged();
    return checkpoint;
}

} // namespace

bool isCheckpoint(const ByteSource& bytes)
{
    return std::ranges::any_of(kFormats, [&](const Format& format) { return format.recognizes(bytes); });
}

Parsed readAny(const Input& input, Checkpoint& checkpoint)
{
    for (const auto& format : kFormats) {
        if (format.recognizes(*input.bytes)) {
            return format.read(input, checkpoint);
        }
    }
    throw FormatError(diagnose(*input.bytes));
}

Parsed readPart(const Input& input, Checkpoint& checkpoint, const std::string& name)
{
    const auto known = checkpoint.damage.size();
    try {
        auto parsed = readAny(input, checkpoint);
        for (auto i = known; i < checkpoint.damage.size(); ++i) {
            checkpoint.damage[i].message.insert(0, name + ": ");
        }
        return parsed;
    } catch (const FormatError& error) {
        checkpoint.damage.resize(known);
        throw FormatError(name + ": " + error.what());
    }
}

CheckpointPtr openCheckpoint(const std::string& path)
{
    return openWith(path, [&](Checkpoint& checkpoint) {
        return isFolder(path) ? readFolder(path, checkpoint)
                              : readAny({openPart(checkpoint, path), path}, checkpoint);
    });
}

CheckpointPtr openCheckpoint(SourcePtr bytes, const std::string& name)
{
    return openWith(name, [&](Checkpoint& checkpoint) { return readAny({std::move(bytes)}, checkpoint); });
}

} // namespace ckptview
