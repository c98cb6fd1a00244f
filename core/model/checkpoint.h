#pragma once

#include "core/io/file_source.h"
#include "core/model/value.h"

namespace ckptview {

using TensorId = std::uint32_t;
constexpr TensorId kNoTensor = UINT32_MAX;

/// One place in the file where an array stands.
struct Tensor {
    std::string path;
    /// Where the last key starts in `path`; a key may itself hold slashes.
    std::uint32_t keyStart = 0;
    /// The first tensor that is the same view of the same storage.
    TensorId tiedTo = kNoTensor;
    const Array* array = nullptr;

    std::string_view key() const { return std::string_view(path).substr(keyStart); }
    std::string_view parentPath() const
    {
        return std::string_view(path).substr(0, keyStart == 0 ? 0 : keyStart - 1);
    }
};

/// A name that Python would import to load a pickle.
struct Import {
    std::string module;
    std::string name;
    bool isCalled = false;
    /// What it returns is called in turn.
    bool resultIsCalled = false;
};

struct Checksum {
    SourcePtr bytes;
    std::uint32_t crc = 0;
    /// The zip entry; empty where the checksum covers the whole file.
    std::string entry;
};

/// Damage that a reader met, beyond what single arrays record.
struct Damage {
    enum class Type : std::uint8_t { Truncated, Checksum, Unreadable };
    Type type = Type::Unreadable;
    std::string message;
};

/// What the readers found. Immutable once opened, and shared between threads.
struct Checkpoint {
    Checkpoint() = default;
    Checkpoint(const Checkpoint&) = delete;
    Checkpoint& operator=(const Checkpoint&) = delete;

    std::string path;
    /// As in the JSON output: "pytorch", "safetensors", ...
    std::string format;
    Values values;
    ValueId rootId = kNoValue;
    std::vector<Tensor> tensors;
    Datum::Map metadata;
    /// An ONNX model's description, as formats/onnx/onnx_reader.h lays it out.
    ValueId graphId = kNoValue;
    /// Whether the tensors stand in the order of the model's layers; safetensors sorts them.
    bool keepsOrder = true;
    std::vector<Import> imports;
    std::vector<Checksum> checksums;
    std::vector<Damage> damage;
    std::vector<std::string> warnings;
    std::vector<std::shared_ptr<const FileSource>> files;

    Value root() const { return values[rootId]; }
    const Array& array(TensorId id) const { return *tensors[id].array; }
    TensorId tensorCount() const { return static_cast<TensorId>(tensors.size()); }
    std::optional<TensorId> find(std::string_view tensorPath) const;
    const Datum& metadataValue(std::string_view key) const;
    std::uint64_t sizeOnDiskBytes() const;
    /// Throws FileChangedError. Call it after reading and before showing what was read.
    void verifyUnchanged() const;
};

using CheckpointPtr = std::shared_ptr<const Checkpoint>;

/// A format's name for people: "PyTorch zip".
std::string_view formatTitle(std::string_view format);

} // namespace ckptview
