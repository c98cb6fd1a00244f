#include "core/numerics/plane.h"

#include "core/io/checked.h"
#include "core/numerics/difference.h"
#include "core/numerics/pool.h"
#include "core/numerics/views.h"

#include <algorithm>
#include <cmath>

namespace ckptview {

Shape PlaneChoice::indexAt(const Shape& shape, std::uint64_t row, std::uint64_t column) const
{
    auto index = position;
    for (auto [axes, place] : {std::pair(&rowAxes, row), std::pair(&columnAxes, column)}) {
        for (auto axis = axes->rbegin(); axis != axes->rend(); ++axis) {
            index[*axis] = place % shape[*axis];
            place /= shape[*axis];
        }
    }
    return index;
}

Array planeOf(const Array& array, const PlaneChoice& choice)
{
    auto origin = choice.position;
    Shape extent(array.shape.size(), 1);
    Shape planeShape{1, 1};
    std::vector<std::size_t> order;
    for (const std::size_t side : {0, 1}) {
        for (const auto axis : side == 0 ? choice.rowAxes : choice.columnAxes) {
            origin[axis] = 0;
            extent[axis] = array.shape[axis];
            planeShape[side] *= array.shape[axis];
            order.push_back(axis);
        }
    }
    for (std::size_t axis = 0; axis < extent.size(); ++axis) {
        if (std::ranges::find(order, axis) == order.end()) {
            order.push_back(axis);
        }
    }
    return reshaped(permuted(subArray(array, origin, extent), order), planeShape);
}

Array windowOf(const Array& plane, PlaneWindow window)
{
    return subArray(plane, {window.row, window.column}, {window.rows, window.columns});
}

ReducedPlane reducePlane(const Array& plane, const Array* subtracted, PlaneWindow window,
    std::size_t mostRows, std::size_t mostColumns)
{
    ReducedPlane result{window, std::min<std::size_t>(window.rows, mostRows),
        std::min<std::size_t>(window.columns, mostColumns)};
    if (result.rows == 0 || result.columns == 0) {
        return result;
    }
    result.cells.resize(result.rows * result.columns);
    result.sources.assign(result.cells.size(), UINT64_MAX);
    const auto part = windowOf(plane, window);
    const auto otherPart = subtracted != nullptr ? windowOf(*subtracted, window) : part;
    const TensorReader reader(part);
    const TensorReader otherReader(otherPart);
    const auto step = std::max(reader.chunkElements(), otherReader.chunkElements());
    // Where cell `index` of `cells` starts, among `size` rows or columns.
    const auto startOf = [](std::uint64_t index, std::uint64_t cells, std::uint64_t size) {
        return size / cells * index + size % cells * index / cells;
    };

    const auto reduceRun = [&](const double* values, std::uint64_t position, std::uint64_t count,
                               std::size_t cell) {
        auto& kept = result.cells[cell];
        for (std::uint64_t i = 0; i < count && !std::isnan(kept); ++i) {
            if (!(std::abs(values[i]) <= std::abs(kept)) || result.sources[cell] == UINT64_MAX) {
                kept = values[i];
                result.sources[cell] = position + i;
            }
        }
    };
    // Each task owns whole rows of cells, so none writes where another does.
    const auto tasks = std::clamp<std::uint64_t>(part.elements / (4 * step), 1, result.rows);
    forEach(tasks, [&](std::size_t task) {
        auto cellRow = startOf(task, tasks, result.rows);
        std::uint64_t cellColumn = 0;
        const auto end =
            startOf(startOf(task + 1, tasks, result.rows), result.rows, window.rows) * window.columns;
        for (auto at = startOf(cellRow, result.rows, window.rows) * window.columns; at < end;) {
            const auto length = std::min(step, end - at);
            const auto values = subtracted != nullptr ? gapsBetween(otherReader, reader, at, length)
                                                      : reader.readDoubles(at, length);
            for (std::uint64_t used = 0; used < values.size();) {
                const auto column = at % window.columns;
                if (column == 0) {
                    cellColumn = 0;
                    if (at / window.columns == startOf(cellRow + 1, result.rows, window.rows)) {
                        ++cellRow;
                    }
                }
                const auto cellEnd = startOf(cellColumn + 1, result.columns, window.columns);
                const auto count = std::min(cellEnd - column, values.size() - used);
                reduceRun(values.data() + used, at, count, cellRow * result.columns + cellColumn);
                cellColumn += column + count == cellEnd ? 1 : 0;
                used += count;
                at += count;
            }
        }
    });
    return result;
}

} // namespace ckptview
