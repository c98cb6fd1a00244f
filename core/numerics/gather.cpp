#include "core/numerics/gather.h"

#include "core/io/cancel.h"
#include "core/numerics/buffer.h"

#include <algorithm>
#include <cstring>

namespace ckptview {
namespace {

/// A tile stays in the second-level cache while it is transposed.
constexpr std::uint64_t kTileBytes = 256 << 10;
/// Reading through a gap this small is cheaper than another system call.
constexpr std::uint64_t kBridgedGapBytes = 4096;

/// Strides in bytes.
struct Axis {
    std::uint64_t size;
    std::uint64_t from;
    std::uint64_t to;
};

struct Box {
    Shape origin;
    Shape extent;
};

/// A row-major range is a few boxes: climb to a boundary of each axis, then descend again.
std::vector<Box> boxesOfRange(
    const Shape& shape, const Shape& strides, std::uint64_t first, std::uint64_t end)
{
    std::vector<Box> boxes;
    while (first < end) {
        std::size_t axis = 0;
        while (first % strides[axis] != 0 || strides[axis] > end - first) {
            ++axis;
        }
        Box box{Shape(shape.size()), shape};
        for (std::size_t i = 0; i <= axis; ++i) {
            box.origin[i] = first / strides[i] % shape[i];
            box.extent[i] = 1;
        }
        box.extent[axis] = std::min(shape[axis] - box.origin[axis], (end - first) / strides[axis]);
        first += box.extent[axis] * strides[axis];
        boxes.push_back(std::move(box));
    }
    return boxes;
}

template <std::size_t Bytes>
void copyAxes(std::span<const Axis> axes, const std::byte* from, std::byte* to)
{
    const auto [size, fromStep, toStep] = axes.front();
    if (axes.size() > 1) {
        for (std::uint64_t i = 0; i < size; ++i) {
            copyAxes<Bytes>(axes.subspan(1), from + i * fromStep, to + i * toStep);
        }
    } else if (fromStep == Bytes && toStep == Bytes) {
        std::memcpy(to, from, size * Bytes);
    } else {
        for (std::uint64_t i = 0; i < size; ++i) {
            std::memcpy(to + i * toStep, from + i * fromStep, Bytes);
        }
    }
}

class Gatherer {
public:
    Gatherer(const ByteSource& source, std::size_t elementBytes)
        : m_source(source)
        , m_bytes(elementBytes)
    {
    }

    /// `axes` are sorted by their stride in the source, largest first.
    void read(std::span<const Axis> axes, std::uint64_t offset, std::byte* out)
    {
        throwIfCancelled();
        if (axes.empty() || (axes.size() == 1 && axes[0].from == m_bytes && axes[0].to == m_bytes)) {
            m_source.read(offset, {out, spanOf(axes)});
            return;
        }
        const auto outer = axes.front();
        const auto inner = axes.subspan(1);
        const auto innerBytes = spanOf(inner);
        if (innerBytes > kTileBytes || hasWideGap(inner)) {
            for (std::uint64_t i = 0; i < outer.size; ++i) {
                read(inner, offset + i * outer.from, out + i * outer.to);
            }
            return;
        }

        // Rows that lie far apart are packed into the tile, padded so that they fall in different cache sets.
        const bool apart = hasWideGap(axes);
        const auto pitch = apart ? innerBytes + 64 : outer.from;
        const auto rowsInTile = pitch == 0 ? outer.size : std::max<std::uint64_t>(kTileBytes / pitch, 1);
        for (std::uint64_t row = 0; row < outer.size; row += rowsInTile) {
            const auto rows = std::min(rowsInTile, outer.size - row);
            const auto tileBytes = (rows - 1) * pitch + innerBytes;
            auto* tile = m_tile.reserve(tileBytes);
            if (!apart) {
                m_source.read(offset + row * outer.from, {tile, tileBytes});
            } else {
                for (std::uint64_t i = 0; i < rows; ++i) {
                    m_source.read(offset + (row + i) * outer.from, {tile + i * pitch, innerBytes});
                }
            }
            std::vector<Axis> order(axes.begin(), axes.end());
            order.front() = {rows, pitch, outer.to};
            std::ranges::sort(order, std::greater(), &Axis::to);
            copy(order, tile, out + row * outer.to);
        }
    }

private:
    std::uint64_t spanOf(std::span<const Axis> axes) const
    {
        std::uint64_t span = m_bytes;
        for (const auto& axis : axes) {
            span += (axis.size - 1) * axis.from;
        }
        return span;
    }

    bool hasWideGap(std::span<const Axis> axes) const
    {
        return !axes.empty() && axes.front().from > spanOf(axes.subspan(1)) + kBridgedGapBytes;
    }

    void copy(std::span<const Axis> axes, const std::byte* from, std::byte* to) const
    {
        switch (m_bytes) {
        case 1: copyAxes<1>(axes, from, to); break;
        case 2: copyAxes<2>(axes, from, to); break;
        case 4: copyAxes<4>(axes, from, to); break;
        case 8: copyAxes<8>(axes, from, to); break;
        default: copyAxes<16>(axes, from, to); break;
        }
    }

    const ByteSource& m_source;
    std::size_t m_bytes;
    Buffer m_tile;
};

/// Reads the part of `box` that `shard` holds. `out` is where the row-major position `first` goes.
void gatherShard(const Shape& origin, const Array& shard, const Box& box, const Shape& outStrides,
    std::uint64_t first, std::byte* out)
{
    const auto& view = std::get<StridedData>(shard.data);
    const auto bytes = elementBytes(shard.dtype);
    const auto strides = view.strides.empty() ? rowMajorStrides(shard.shape) : view.strides;
    std::vector<Axis> axes;
    auto offset = view.offsetBytes;
    std::uint64_t position = 0;
    for (std::size_t axis = 0; axis < origin.size(); ++axis) {
        const auto begin = std::max(origin[axis], box.origin[axis]);
        const auto end = std::min(origin[axis] + shard.shape[axis], box.origin[axis] + box.extent[axis]);
        if (begin >= end) {
            return;
        }
        offset += (begin - origin[axis]) * strides[axis] * bytes;
        position += begin * outStrides[axis];
        if (end - begin > 1) {
            axes.push_back({end - begin, strides[axis] * bytes, outStrides[axis] * bytes});
        }
    }
    std::ranges::stable_sort(axes, std::greater(), &Axis::from);
    for (auto i = axes.size(); i-- > 1;) {
        if (axes[i - 1].from == axes[i].size * axes[i].from && axes[i - 1].to == axes[i].size * axes[i].to) {
            axes[i].size *= axes[i - 1].size;
            axes.erase(axes.begin() + static_cast<std::ptrdiff_t>(i - 1));
        }
    }
    Gatherer(*view.source, bytes).read(axes, offset, out + (position - first) * bytes);
}

} // namespace

void gatherElements(const Array& array, std::uint64_t first, std::uint64_t count, std::byte* out)
{
    const auto bytes = elementBytes(array.dtype);
    const auto* view = array.strided();
    if (count == 0) {
        return;
    }
    if (view != nullptr && view->strides.empty()) {
        view->source->read(view->offsetBytes + first * bytes, {out, count * bytes});
    } else {
        const auto strides = rowMajorStrides(array.shape);
        for (const auto& box : boxesOfRange(array.shape, strides, first, first + count)) {
            if (view != nullptr) {
                gatherShard(Shape(array.shape.size()), array, box, strides, first, out);
            } else {
                for (const auto& shard : std::get<ShardedData>(array.data).shards) {
                    gatherShard(shard.origin, *shard.array, box, strides, first, out);
                }
            }
        }
    }
    if (view == nullptr) {
        view = std::get<ShardedData>(array.data).shards.front().array->strided();
    }
    if (view->bigEndian) {
        const auto width = elementBytes(componentOf(array.dtype));
        for (auto* each = out; each != out + count * bytes; each += width) {
            std::reverse(each, each + width);
        }
    }
}

} // namespace ckptview
