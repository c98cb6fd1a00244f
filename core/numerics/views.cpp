#include "core/numerics/views.h"

#include "core/numerics/tensor_reader.h"

#include <algorithm>
#include <mutex>
#include <numeric>
#include <optional>

namespace ckptview {
namespace {

/// An array's decoded values in row-major order, as bytes that a view can stride over.
class LogicalSource final : public ByteSource {
public:
    explicit LogicalSource(Array array)
        : m_array(std::move(array))
        , m_valueBytes(elementBytes(valueTypeOf(m_array)))
    {
    }
    std::uint64_t size() const override { return m_array.elements * m_valueBytes; }

private:
    void readInside(std::uint64_t offset, std::span<std::byte> out) const override
    {
        {
            const std::scoped_lock lock(m_mutex);
            if (!m_reader) {
                m_reader = std::make_unique<TensorReader>(m_array);
            }
        }
        m_reader->read(offset / m_valueBytes, out.size() / m_valueBytes, out.data());
    }

    Array m_array;
    std::size_t m_valueBytes;
    mutable std::mutex m_mutex;
    mutable std::unique_ptr<TensorReader> m_reader;
};

bool isPlainView(const Array& array)
{
    return array.strided() != nullptr && valueTypeOf(array) == array.dtype;
}

/// A decoded weight whose codes are stored transposed, in the order of those.
std::optional<Array> untransposedOf(const Array& array)
{
    const auto decoder = array.decoder() ? array.decoder()->untransposed() : nullptr;
    if (!decoder || array.shape.size() < 2) {
        return std::nullopt;
    }
    auto result = array;
    std::swap(result.shape.back(), result.shape[result.shape.size() - 2]);
    result.data = DecodedData{decoder};
    return result;
}

StridedData stridesOver(const Array& array)
{
    if (const auto stored = untransposedOf(array)) {
        auto view = stridesOver(*stored);
        std::swap(view.strides.back(), view.strides[view.strides.size() - 2]);
        return view;
    }
    auto view = isPlainView(array) ? *array.strided() : StridedData{std::make_shared<LogicalSource>(array)};
    if (view.strides.empty()) {
        view.strides = rowMajorStrides(array.shape);
    }
    return view;
}

Array viewOf(const Array& array, Shape shape, StridedData view)
{
    if (const auto* absence = array.absence()) {
        return absentArray(array.dtype, std::move(shape), absence->why, absence->reason);
    }
    return stridedArray(valueTypeOf(array), std::move(shape), std::move(view));
}

} // namespace

Array permuted(const Array& array, const std::vector<std::size_t>& order)
{
    if (std::ranges::is_sorted(order)) {
        return array;
    }
    auto view = stridesOver(array);
    const auto strides = view.strides;
    Shape shape(order.size());
    for (std::size_t axis = 0; axis < order.size(); ++axis) {
        shape[axis] = array.shape[order[axis]];
        view.strides[axis] = strides[order[axis]];
    }
    return viewOf(array, std::move(shape), std::move(view));
}

Array reshaped(const Array& array, Shape shape)
{
    if (shape == array.shape) {
        return array;
    }
    auto view = stridesOver(array);
    // Adding or dropping axes of size 1 keeps the strides; anything else goes through the logical order.
    Shape sizes;
    Shape strides;
    for (std::size_t axis = 0; axis < array.shape.size(); ++axis) {
        if (array.shape[axis] != 1) {
            sizes.push_back(array.shape[axis]);
            strides.push_back(view.strides[axis]);
        }
    }
    auto wanted = shape;
    std::erase(wanted, 1);
    view.strides.clear();
    if (wanted == sizes) {
        auto next = strides.begin();
        for (const auto size : shape) {
            view.strides.push_back(size == 1 ? 0 : *next++);
        }
    } else if ((isPlainView(array) && !array.strided()->strides.empty()) || untransposedOf(array)) {
        view = {std::make_shared<LogicalSource>(array)};
    }
    return viewOf(array, std::move(shape), std::move(view));
}

Array subArray(const Array& array, const Shape& origin, Shape extent)
{
    auto view = stridesOver(array);
    view.offsetBytes += elementBytes(valueTypeOf(array))
        * std::inner_product(origin.begin(), origin.end(), view.strides.begin(), std::uint64_t{0});
    return viewOf(array, std::move(extent), std::move(view));
}

Array withLastAxesSwapped(const Array& array)
{
    std::vector<std::size_t> order(array.shape.size());
    std::iota(order.begin(), order.end(), 0);
    if (order.size() >= 2) {
        std::swap(order[order.size() - 1], order[order.size() - 2]);
    }
    return permuted(array, order);
}

std::vector<std::size_t> storageOrderOf(const Array& array)
{
    std::vector<std::size_t> order(array.shape.size());
    std::iota(order.begin(), order.end(), 0);
    if (isPlainView(array) && !array.strided()->strides.empty()) {
        std::ranges::stable_sort(
            order, std::greater(), [&](std::size_t axis) { return array.strided()->strides[axis]; });
    } else if (untransposedOf(array)) {
        std::swap(order.back(), order[order.size() - 2]);
    }
    return order;
}

Array inStorageOrder(const Array& array)
{
    auto stored = untransposedOf(array);
    return stored ? std::move(*stored) : permuted(array, storageOrderOf(array));
}

} // namespace ckptview
