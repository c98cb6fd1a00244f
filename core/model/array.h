#pragma once

#include "core/io/byte_source.h"
#include "core/model/dtype.h"
#include "core/model/ids.h"
#include "core/model/rare.h"

#include <functional>
#include <optional>
#include <variant>

namespace ckptview {

using Shape = std::vector<std::uint64_t>;

struct Array;
using ArrayPtr = std::shared_ptr<const Array>;

/// Values at `offsetBytes` + the sum of index * stride, in a source that may itself be a compressed
/// entry, joined slices or decoded varints.
struct StridedData {
    SourcePtr source;
    std::uint64_t offsetBytes = 0;
    /// In elements. Empty means row-major without gaps.
    Shape strides;
    bool bigEndian = false;
    bool conjugate = false;
    bool negate = false;
};

struct Shard {
    Shape origin;
    ArrayPtr array;
};

/// Boxes that tile the array.
struct ShardedData {
    std::vector<Shard> shards;
};

enum class SparseLayout : std::uint8_t { Coordinates, Flat, CompressedRows, CompressedColumns };

struct SparseData {
    SparseLayout layout = SparseLayout::Coordinates;
    ArrayPtr values;
    /// [dimensions, count] for Coordinates, row-major positions for Flat, else the plain indices.
    ArrayPtr indices;
    ArrayPtr compressedIndices;
};

enum class Absence : std::uint8_t {
    NotSaved, ///< A meta tensor: nothing is wrong.
    Unsupported,
    Truncated,
    Unreadable,
};

struct AbsentData {
    Absence why = Absence::Unreadable;
    std::string reason;
};

class WeightDecoder;
using DecoderPtr = std::shared_ptr<const WeightDecoder>;

/// Computes float32 values from other arrays, any run at a time and from any number of threads.
class WeightDecoder {
public:
    WeightDecoder() = default;
    WeightDecoder(const WeightDecoder&) = delete;
    WeightDecoder& operator=(const WeightDecoder&) = delete;
    virtual ~WeightDecoder() = default;

    /// From the row-major position `first`. Throws FormatError.
    virtual void read(std::uint64_t first, std::uint64_t count, float* out) const = 0;
    /// How many to ask for at a time.
    virtual std::uint64_t chunkElements() const { return 64 << 10; }
    /// The same values with the last two axes swapped, if that is how they are stored; else null.
    virtual DecoderPtr untransposed() const { return nullptr; }
};

struct DecodedData {
    DecoderPtr decoder;
};

using TensorData = std::variant<AbsentData, StridedData, ShardedData, SparseData, DecodedData>;

/// Calls the handler for the alternative that `data` holds. One that has none does not compile.
template <class... Handlers>
decltype(auto) visitData(const TensorData& data, Handlers... handlers)
{
    struct Visitor : Handlers... {
        using Handlers::operator()...;
    };
    return std::visit(Visitor{std::move(handlers)...}, data);
}

/// value = (stored - zero) * scale, with one pair for all, or one for each index of `axis`.
struct Quantization {
    double scale = 1;
    double zero = 0;
    ArrayPtr scales;
    ArrayPtr zeros;
    std::size_t axis = 0;
};

/// How a decoded weight is stored. One whose values cannot be computed has this too.
struct Encoding {
    /// For people: "bitsandbytes nf4".
    std::string scheme;
    bool isQuantized = false;
    /// All that it is computed from, the codes first.
    std::vector<ArrayPtr> parts;
};

/// What the file itself says of a tensor's part in the model.
enum class Declared : std::uint8_t {
    Nothing,
    Parameter,
    Buffer,
    /// A weight that would be a parameter if its layer were trained.
    Frozen,
    Optimizer,
    /// No part of the model or its optimizer: a counter, a metric, a random seed.
    Other,
};

/// What a framework knows of a tensor that its path does not show. Any member may be empty.
struct Variable {
    /// Its name in the model or the optimizer, joined by "/": "encoder/query/kernel".
    std::string name;
    /// "Conv2DTranspose", or as a path spells it: "conv2d_transpose".
    std::string layerClass;
    /// Its place among the model's weights.
    std::optional<std::uint32_t> order;
    /// Of optimizer state: its kind, such as "momentum", and the tensor that it is kept for.
    std::string slot;
    ValueId slotOf = kNoValue;
    /// Where a graph of objects reaches a weight, a line each.
    std::string places;
};

/// A tensor without its name: type, shape and where the values are.
struct Array {
    DType dtype = DType::Unknown;
    Declared declared = Declared::Nothing;
    /// False where only the name survives, as for a lost shard.
    bool shapeKnown = true;
    Shape shape;
    std::uint64_t elements = 0;
    std::uint64_t sizeBytes = 0;
    TensorData data;
    Rare<Quantization> quantization;
    /// Of a decoded weight, whose `sizeBytes` are those of its parts.
    Rare<Encoding> encoding;
    Rare<Variable> variable;
    /// The file's name for a dtype that we do not know.
    RareText foreignDType;

    std::string_view dtypeName() const
    {
        return foreignDType.empty() ? nameOf(dtype) : std::string_view(foreignDType);
    }
    const AbsentData* absence() const { return std::get_if<AbsentData>(&data); }
    const StridedData* strided() const { return std::get_if<StridedData>(&data); }
    DecoderPtr decoder() const
    {
        const auto* decoded = std::get_if<DecodedData>(&data);
        return decoded != nullptr ? decoded->decoder : nullptr;
    }
    bool isDamaged() const { return absence() != nullptr && absence()->why >= Absence::Truncated; }
};

/// Every source that the array's values come from.
void forEachSource(const Array& array, const std::function<void(const ByteSource*)>& take);
/// Whether ranges of its values can be read side by side at no extra cost.
bool isSplittable(const Array& array);

/// Throws FormatError past the limit on rank, or where the product is absurd.
std::uint64_t elementCount(const Shape& shape);
Shape rowMajorStrides(const Shape& shape);
/// "[32, 1, 5, 5]".
std::string shapeText(const Shape& shape);

/// An array whose `data` the caller still has to set.
Array describedArray(DType dtype, Shape shape);
Array absentArray(DType dtype, Shape shape, Absence why, std::string reason);
/// For a tensor whose very description is lost or wrong.
Array shapelessArray(Absence why, std::string reason);
/// Checks that the view lies inside its source; one that does not is absent, for `ifShort`.
Array stridedArray(DType dtype, Shape shape, StridedData data, Absence ifShort = Absence::Unreadable);
/// Checks that the shards cover the array exactly.
Array shardedArray(DType dtype, Shape shape, std::vector<Shard> shards);
Array sparseArray(Shape shape, SparseData data);
/// Float32, with the bytes of its parts. It is absent if one of them is.
Array decodedArray(Shape shape, DecoderPtr decoder, Encoding encoding);

} // namespace ckptview
