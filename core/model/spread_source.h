#pragma once

#include "core/model/array.h"

#include <cstdint>
#include <memory>
#include <vector>

namespace ckptview {

/// A flat vector of which each rank of a job saved a piece.
class SpreadVector {
public:
    struct Piece {
        std::uint64_t rank = 0;
        /// One axis, without gaps; or absent.
        Array array;
    };

    /// Which elements make a tensor: it starts at `first` of the sequence that has, from each rank in turn,
    /// `eachRank` elements from that rank's element `start` on.
    struct Cut {
        std::uint64_t start = 0;
        std::uint64_t eachRank = 0;
        std::uint64_t first = 0;
    };

    explicit SpreadVector(DType dtype)
        : m_dtype(dtype)
    {
    }

    /// By rising rank. A piece of another kind than the vector's is kept as absent.
    void add(std::uint64_t rank, const Array& piece);
    /// Null if there is none.
    const Piece* pieceOf(std::uint64_t rank) const;
    const std::vector<Piece>& pieces() const { return m_pieces; }
    DType dtype() const { return m_dtype; }

private:
    DType m_dtype;
    std::vector<Piece> m_pieces;
};

/// A tensor that reads from the pieces where they lie. It is absent, naming the rank, if one falls short.
Array spreadArray(const std::shared_ptr<const SpreadVector>& vector, Shape shape, SpreadVector::Cut cut);

/// As forEachSource(), but for such a tensor the sources of its vector's pieces.
void forEachStorage(const Array& array, const std::function<void(const ByteSource*)>& take);

} // namespace ckptview
