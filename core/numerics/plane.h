#pragma once

#include "core/model/array.h"

namespace ckptview {

/// How a tensor of any rank is laid out in rows and columns.
struct PlaneChoice {
    /// Several axes on one side are flattened, outermost first; convolution kernels become tiles so.
    std::vector<std::size_t> rowAxes;
    std::vector<std::size_t> columnAxes;
    /// The position along every axis; those of the rows and columns are ignored.
    Shape position;

    /// The tensor's index at a place in the plane.
    Shape indexAt(const Shape& shape, std::uint64_t row, std::uint64_t column) const;
};

/// The 2-D view of `array`.
Array planeOf(const Array& array, const PlaneChoice& choice);

struct PlaneWindow {
    std::uint64_t row = 0;
    std::uint64_t column = 0;
    std::uint64_t rows = 0;
    std::uint64_t columns = 0;
    bool operator==(const PlaneWindow&) const = default;
};

/// A window of a plane at no more cells than a screen has pixels.
struct ReducedPlane {
    PlaneWindow window;
    std::size_t rows = 0;
    std::size_t columns = 0;
    /// Of the values that share a cell: a NaN if there is one, else the largest in magnitude, so
    /// that a single bad value stays visible.
    std::vector<double> cells;
    /// Where each cell's value lies: row * window.columns + column, inside the window.
    std::vector<std::uint64_t> sources;
};

/// Reduces `plane`, less `subtracted` if there is one.
ReducedPlane reducePlane(const Array& plane, const Array* subtracted, PlaneWindow window,
    std::size_t mostRows, std::size_t mostColumns);

Array windowOf(const Array& plane, PlaneWindow window);

} // namespace ckptview
