#include "core/model/array.h"

#include "core/io/checked.h"
#include "core/io/limits.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace ckptview {
namespace {

bool isRowMajor(const Shape& shape, const Shape& strides)
{
    const auto expected = rowMajorStrides(shape);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        if (shape[axis] > 1 && strides[axis] != expected[axis]) {
            return false;
        }
    }
    return true;
}

std::optional<AbsentData> refusalOfUnstored(std::uint64_t elements, std::uint64_t stored)
{
    if (elements <= stored || elements - stored <= limits::kUnstoredElements) {
        return std::nullopt;
    }
    return AbsentData{Absence::Unsupported,
        fmt::format("it has {} but stores {}, past the limit of {} unstored elements",
            counted(elements, "element"), withCommas(stored), withCommas(limits::kUnstoredElements))};
}

bool overlap(const Shard& a, const Shard& b)
{
    for (std::size_t axis = 0; axis < a.origin.size(); ++axis) {
        if (a.origin[axis] >= b.origin[axis] + b.array->shape[axis]
            || b.origin[axis] >= a.origin[axis] + a.array->shape[axis]) {
            return false;
        }
    }
    return true;
}

std::optional<AbsentData> faultOfShards(const Array& array, const std::vector<Shard>& shards)
{
    std::uint64_t covered = 0;
    for (const auto& [origin, part] : shards) {
        if (const auto* absence = part->absence()) {
            return *absence;
        }
        bool fits = part->dtype == array.dtype && part->strided() != nullptr && !part->quantization
            && origin.size() == array.shape.size() && part->shape.size() == origin.size();
        for (std::size_t axis = 0; fits && axis < origin.size(); ++axis) {
            fits = checkedSum(origin[axis], part->shape[axis]) <= array.shape[axis];
        }
        if (!fits) {
            return AbsentData{Absence::Unreadable, "one of its shards does not fit its shape or dtype"};
        }
        covered = checkedSum(covered, part->elements);
    }
    // The shards are sorted, so only those that start inside this one's rows can overlap it.
    for (auto a = shards.begin(); a != shards.end() && !a->origin.empty(); ++a) {
        for (auto b = a + 1; b != shards.end() && b->origin[0] < a->origin[0] + a->array->shape[0]; ++b) {
            if (overlap(*a, *b)) {
                return AbsentData{Absence::Unreadable, "two of its shards overlap"};
            }
        }
    }
    if (covered != array.elements) {
        return AbsentData{Absence::Unreadable,
            fmt::format(
                "its shards hold {} of its {}", withCommas(covered), counted(array.elements, "element"))};
    }
    return std::nullopt;
}

} // namespace

std::uint64_t elementCount(const Shape& shape)
{
    limits::require(shape.size(), limits::kRank, "the number of dimensions");
    std::uint64_t product = 1;
    for (const auto size : shape) {
        product = checkedProduct(product, std::max<std::uint64_t>(size, 1));
    }
    limits::require(product, 1ULL << 56, "the number of elements");
    return std::ranges::find(shape, 0) == shape.end() ? product : 0;
}

void forEachSource(const Array& array, const std::function<void(const ByteSource*)>& take)
{
    const auto takeFrom = [&](const ArrayPtr& part) {
        if (part) {
            forEachSource(*part, take);
        }
    };
    visitData(
        array.data, [](const AbsentData&) {}, [&](const StridedData& view) { take(view.source.get()); },
        [&](const ShardedData& sharded) { std::ranges::for_each(sharded.shards, takeFrom, &Shard::array); },
        [&](const SparseData& sparse) {
            std::ranges::for_each(
                std::array{sparse.values, sparse.indices, sparse.compressedIndices}, takeFrom);
        },
        [](const DecodedData&) {});
    if (array.encoding) {
        std::ranges::for_each(array.encoding->parts, takeFrom);
    }
    if (array.quantization) {
        takeFrom(array.quantization->scales);
        takeFrom(array.quantization->zeros);
    }
}

bool isSplittable(const Array& array)
{
    // Each reader of a sparse tensor first sorts all its indices.
    return visitData(
        array.data, [](const AbsentData&) { return true; }, [](const StridedData&) { return true; },
        [](const ShardedData&) { return true; }, [](const SparseData&) { return false; },
        [](const DecodedData&) { return true; });
}

Shape rowMajorStrides(const Shape& shape)
{
    Shape strides(shape.size(), 1);
    for (auto axis = shape.size(); axis > 1; --axis) {
        strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
    }
    return strides;
}

std::string shapeText(const Shape& shape)
{
    return fmt::format("[{}]", fmt::join(shape, ", "));
}

Array describedArray(DType dtype, Shape shape)
{
    const auto elements = elementCount(shape);
    return {.dtype = dtype,
        .shape = std::move(shape),
        .elements = elements,
        .sizeBytes = storedBytes(dtype, elements)};
}

Array absentArray(DType dtype, Shape shape, Absence why, std::string reason)
{
    auto array = describedArray(dtype, std::move(shape));
    array.data = AbsentData{why, std::move(reason)};
    return array;
}

Array shapelessArray(Absence why, std::string reason)
{
    return {.shapeKnown = false, .data = AbsentData{why, std::move(reason)}};
}

Array stridedArray(DType dtype, Shape shape, StridedData data, Absence ifShort)
{
    auto array = describedArray(dtype, std::move(shape));
    if (!data.strides.empty() && data.strides.size() != array.shape.size()) {
        throw FormatError(
            fmt::format("it has {} strides for {} dimensions", data.strides.size(), array.shape.size()));
    }
    if (array.elements == 0 || (!data.strides.empty() && isRowMajor(array.shape, data.strides))) {
        data.strides = Shape();
    }

    auto reach = array.elements;
    if (!data.strides.empty()) {
        reach = 1;
        for (std::size_t axis = 0; axis < array.shape.size(); ++axis) {
            if (array.shape[axis] == 1) {
                data.strides[axis] = 0;
            }
            reach = checkedSum(reach, checkedProduct(array.shape[axis] - 1, data.strides[axis]));
        }
    }
    if (array.elements == 0) {
        data.offsetBytes = 0;
    }
    const auto end = checkedSum(data.offsetBytes, storedBytes(dtype, reach));
    const auto available = data.source->size();
    if (end > available && ifShort == Absence::Truncated) {
        array.data = AbsentData{ifShort,
            fmt::format("the file ends early, without {} of this tensor",
                counted(std::min(end - available, array.sizeBytes), "byte"))};
    } else if (end > available) {
        array.data = AbsentData{ifShort,
            fmt::format(
                "its shape needs {}, but its storage has {}", counted(end, "byte"), withCommas(available))};
    } else if (infoOf(dtype).kind == DTypeKind::Opaque
        || (!data.strides.empty() && elementBytes(dtype) == 0)) {
        array.data =
            AbsentData{Absence::Unsupported, fmt::format("{} values are not decoded", nameOf(dtype))};
    } else if (auto refusal = refusalOfUnstored(array.elements, reach)) {
        array.data = std::move(*refusal);
    } else {
        array.data = std::move(data);
    }
    return array;
}

Array shardedArray(DType dtype, Shape shape, std::vector<Shard> shards)
{
    auto array = describedArray(dtype, std::move(shape));
    std::erase_if(
        shards, [](const Shard& shard) { return shard.array->shapeKnown && shard.array->elements == 0; });
    std::ranges::sort(shards, {}, &Shard::origin);
    if (auto fault = faultOfShards(array, shards)) {
        array.data = std::move(*fault);
    } else if (elementBytes(dtype) == 0 || infoOf(dtype).kind >= DTypeKind::Quantized) {
        array.data =
            AbsentData{Absence::Unsupported, fmt::format("sharded {} values are not decoded", nameOf(dtype))};
    } else if (shards.size() == 1) {
        array.data = shards.front().array->data;
    } else {
        array.data = ShardedData{std::move(shards)};
    }
    return array;
}

Array sparseArray(Shape shape, SparseData data)
{
    auto array = describedArray(data.values->dtype, std::move(shape));
    array.sizeBytes = 0;
    std::optional<AbsentData> fault = refusalOfUnstored(array.elements, data.values->elements);
    for (const auto& part : {data.values, data.indices, data.compressedIndices}) {
        if (!part) {
            continue;
        }
        array.sizeBytes += part->sizeBytes;
        if (part->absence() != nullptr) {
            fault = *part->absence();
        } else if (part->strided() == nullptr || elementBytes(part->dtype) == 0 || part->quantization
            || (part != data.values && !isInteger(part->dtype))) {
            fault = AbsentData{Absence::Unreadable, "its sparse indices or values are of the wrong kind"};
        }
    }
    array.data = fault ? TensorData(std::move(*fault)) : TensorData(std::move(data));
    return array;
}

Array decodedArray(Shape shape, DecoderPtr decoder, Encoding encoding)
{
    auto array = describedArray(DType::Float32, std::move(shape));
    array.data = DecodedData{std::move(decoder)};
    array.sizeBytes = 0;
    for (const auto& part : encoding.parts) {
        array.sizeBytes += part->sizeBytes;
        if (part->absence() != nullptr) {
            array.data = *part->absence();
        }
    }
    array.encoding = std::make_shared<const Encoding>(std::move(encoding));
    return array;
}

} // namespace ckptview
