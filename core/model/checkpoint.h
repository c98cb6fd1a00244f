#pragma once

#include "core/io/crc.h"
#include "core/model/part.h"
#include "core/model/value.h"

#include <unordered_map>

namespace ckptview {

/// One place in the file where an array stands.
struct Tensor {
    /// Kept by the checkpoint. At the root it is the key itself, which is then held only once.
    const std::string& path;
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

/// Bytes whose checksums are known only once they are read, as those of a distributed checkpoint's chunk.
class SelfCheckingSource : public ByteSource {
public:
    virtual bool holdsItsChecksums() const = 0;
};

struct Checksum {
    SourcePtr bytes;
    std::uint32_t crc = 0;
    /// The zip entry or the tensor's key; empty where the checksum covers the whole file.
    std::string entry;
    CrcKind kind = CrcKind::Crc32;
};

/// What is wrong with the files, beyond what single arrays record.
struct Damage {
    enum class Type : std::uint8_t { Truncated, Checksum, Unreadable, Incomplete };
    Type type = Type::Unreadable;
    std::string message;
};

/// Something that was there and was not read, though all that was read is whole.
struct Omission {
    enum class Type : std::uint8_t {
        StaleFiles,
        UnreadBytes,
        /// A part of the model or its optimizer that we cannot make sense of: a rank, packed weights.
        Unjoined,
        /// Something that is no part of what is checked.
        UnreadFile,
    };
    Type type = Type::UnreadFile;
    std::string message;
};

struct Checkpoint;
using CheckpointPtr = std::shared_ptr<const Checkpoint>;

/// A checkpoint's tensors as its files hold them, or with the weights that its framework computes from those.
enum class View : std::uint8_t { Stored, Decoded };

/// What a decoded view has beyond the checkpoint under it.
struct Decoding {
    /// Null if this is no view.
    CheckpointPtr stored;
    /// For each stored tensor, itself in the view, or the weight that it is a part of.
    std::vector<TensorId> placeOf;
    /// Tensors that serve a scheme and are in no weight, such as the scales of activations.
    std::vector<TensorId> aside;
    /// Some weights were not decoded, so the counts are not the model's.
    bool isPartial = false;

    /// What `tensors` and `parts` point into, beside `values`.
    std::vector<ArrayPtr> arrays;
    std::vector<std::shared_ptr<const std::string>> paths;

    /// The adapter that is merged in, if any, and the network that the user chose to merge it into.
    CheckpointPtr adapter;
    std::optional<std::string> adaptedNetwork;
};

/// What the readers found. Immutable once opened, and shared between threads.
struct Checkpoint {
private:
    Checkpoint(const Checkpoint&) = default;

    std::shared_ptr<Values> m_arena = std::make_shared<Values>();

public:
    Checkpoint() = default;
    Checkpoint& operator=(const Checkpoint&) = delete;

    /// A copy of `base` that shares its values, for core/weights to give other tensors.
    static std::shared_ptr<Checkpoint> viewOver(const CheckpointPtr& base);

    std::string path;
    /// That of the weights.
    const Format* format = nullptr;
    /// As stored, in a view too.
    Values& values = *m_arena;
    ValueId rootId = kNoValue;
    std::vector<Tensor> tensors;
    Decoding decoding;
    /// Of all parts together, as are `imports`.
    Datum::Map metadata;
    /// An ONNX model's description, as formats/onnx/onnx_reader.h lays it out.
    ValueId graphId = kNoValue;
    /// Whether the tensors stand in the order of the model's layers; safetensors sorts them.
    bool keepsOrder = true;
    std::vector<Import> imports;
    std::vector<Checksum> checksums;
    std::vector<Damage> damage;
    std::vector<std::string> warnings;
    std::vector<Omission> omissions;
    /// Every file of the checkpoint, and of its folder if that is what was opened; the weights first.
    std::deque<Part> parts;
    /// The kind of folder, such as "transformers"; empty for a file by itself.
    std::string_view layout;
    /// By name, for the readers.
    std::unordered_map<std::string, Part*> partNamed;

    Part& addPart(Part part);

    Value root() const { return values[rootId]; }
    const Array& array(TensorId id) const { return *tensors[id].array; }
    TensorId tensorCount() const { return static_cast<TensorId>(tensors.size()); }
    std::optional<TensorId> find(std::string_view tensorPath) const;
    const Datum& metadataValue(std::string_view key) const;
    /// The files that were opened, in the order of `parts`.
    std::vector<FilePtr> files() const;
    /// The content of the config with this key; absent if there is none.
    Value config(std::string_view key = "config") const;
    /// Of the parts that are not ignored.
    std::uint64_t sizeOnDiskBytes() const;
    /// Throws FileChangedError if a file has changed that was read since the last call. Call it after
    /// reading and before showing what was read.
    void verifyUnchanged() const;
    /// The same for every file that was opened.
    void verifyAllUnchanged() const;
};

} // namespace ckptview
