#include "core/report/slice.h"

#include "core/numerics/tensor_reader.h"
#include "core/numerics/views.h"
#include "core/report/errands.h"

#include <algorithm>
#include <numeric>

namespace ckptview {

Slice::Slice(TensorSides of, Shape layout, PlaneChoice chosen)
    : sides(std::move(of))
    , tensorShape(sides.back().array().shape)
    , layoutShape(std::move(layout))
    , choice(std::move(chosen))
    , plane(planeOf(reshaped(sides.back().array(), layoutShape), choice))
{
    if (sides.size() == 2) {
        subtracted = planeOf(reshaped(sides.front().array(), layoutShape), choice);
    }
}

Shape Slice::indexAt(std::uint64_t row, std::uint64_t column) const
{
    const auto inLayout = choice.indexAt(layoutShape, row, column);
    const auto position = std::inner_product(
        inLayout.begin(), inLayout.end(), rowMajorStrides(layoutShape).begin(), std::uint64_t{0});
    auto index = rowMajorStrides(tensorShape);
    for (std::size_t axis = 0; axis < index.size(); ++axis) {
        index[axis] = position / index[axis] % tensorShape[axis];
    }
    return index;
}

ReducedPlane Slice::reduce(PlaneWindow window, std::size_t mostRows, std::size_t mostColumns) const
{
    if (const auto* host = hostOf(sides)) {
        auto reduced = host->ask(
            kReduceWindowErrand, {recipeOf(sides), layoutShape, choice, window}, mostRows, mostColumns);
        host->require(reduced.window == window
            && reduced.rows == std::min<std::uint64_t>(window.rows, mostRows)
            && reduced.columns == std::min<std::uint64_t>(window.columns, mostColumns)
            && reduced.cells.size() == reduced.rows * reduced.columns
            && reduced.sources.size() == reduced.cells.size());
        return reduced;
    }
    auto reduced = reducePlane(plane, subtracted ? &*subtracted : nullptr, window, mostRows, mostColumns);
    verifyUnchanged(sides);
    return reduced;
}

std::vector<Datum> Slice::read(PlaneWindow window) const
{
    if (const auto* host = hostOf(sides)) {
        auto values = host->ask(kReadWindowErrand, {recipeOf(sides), layoutShape, choice, window});
        host->require(values.size() == window.rows * window.columns);
        return values;
    }
    const auto part = windowOf(plane, window);
    auto values = TensorReader(part).readData(0, part.elements);
    if (subtracted) {
        const auto other = windowOf(*subtracted, window);
        const auto after = TensorReader(part).readDoubles(0, part.elements);
        std::ranges::transform(
            after, TensorReader(other).readDoubles(0, other.elements), values.begin(), std::minus());
    }
    verifyUnchanged(sides);
    return values;
}

void writeSliceCsv(const Slice& slice, const Sink& sink)
{
    constexpr std::uint64_t kStepElements = 1 << 16;
    std::string out = "row";
    for (std::uint64_t column = 0; column < slice.columns(); ++column) {
        if (out.append(1, ',').append(std::to_string(column)).size() > kStepElements) {
            sink(std::exchange(out, {}));
        }
    }
    const auto width = std::min(slice.columns(), kStepElements);
    const auto height = width < slice.columns() ? 1 : kStepElements / std::max<std::uint64_t>(width, 1);
    for (std::uint64_t row = 0; row < slice.rows(); row += height) {
        for (std::uint64_t column = 0; column < slice.columns(); column += width) {
            const PlaneWindow window{
                row, column, std::min(height, slice.rows() - row), std::min(width, slice.columns() - column)};
            for (std::uint64_t index = 0; const auto& value : slice.read(window)) {
                if (column == 0 && index % window.columns == 0) {
                    out.append("\r\n").append(std::to_string(row + index / window.columns));
                }
                appendCsvCell(out.append(1, ','), value);
                ++index;
            }
            sink(std::exchange(out, {}));
        }
    }
    sink(out + "\r\n");
}

} // namespace ckptview
