#pragma once

#include "core/model/checkpoint.h"
#include "core/numerics/plane.h"
#include "core/report/probes.h"
#include "core/report/writers.h"

namespace ckptview {

/// A 2-D slice of one tensor, or of a pair's difference. It keeps its files open.
struct Slice {
    Slice(TensorSides of, Shape layout, PlaneChoice chosen);

    TensorSides sides;
    Shape tensorShape;
    /// The shape that `choice` speaks of: the tensor's own, or one that wraps its kernels into rows.
    Shape layoutShape;
    PlaneChoice choice;
    Array plane;
    /// For a pair, side A, which is taken from `plane`.
    std::optional<Array> subtracted;

    std::uint64_t rows() const { return plane.shape[0]; }
    std::uint64_t columns() const { return plane.shape[1]; }
    /// The tensor's index at a place in the plane.
    Shape indexAt(std::uint64_t row, std::uint64_t column) const;

    /// The exact values of a window, row by row.
    std::vector<Datum> read(PlaneWindow window) const;
    ReducedPlane reduce(PlaneWindow window, std::size_t mostRows, std::size_t mostColumns) const;
};

using SlicePtr = std::shared_ptr<const Slice>;

/// The slice as a matrix, with the column indices on top and the row index in front.
void writeSliceCsv(const Slice& slice, const Sink& sink);

} // namespace ckptview
