#pragma once

#include "core/weights/matrix.h"

#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

namespace ckptview {

/// What an adapter adds to a weight: scale * left * right.
struct LowRank {
    MatrixPtr left;
    MatrixPtr right;
    double scale = 1;
    /// DoRA: the lengths, as one row, that the sum's rows are then scaled to. Null for a plain LoRA.
    MatrixPtr magnitudes;
    /// The magnitudes are those of the columns.
    bool scalesColumns = false;

    /// The same update for a weight that is stored as [in, out].
    LowRank transposed() const;
    /// The update of a run of the rows, for one without magnitudes.
    LowRank ofRows(std::uint64_t first, std::uint64_t count) const;
};

/// The Frobenius norm of scale * left * right, without forming that product.
double normOf(const LowRank& update);

/// A weight with an update merged in. It keeps the right factor in memory only while it is being read.
class MergedMatrix final : public Matrix {
public:
    /// One update, or one for each matrix of a stack. The caller has checked that the shapes fit.
    MergedMatrix(ArrayPtr base, std::vector<LowRank> updates);

    void readBox(const MatrixBox& box, float* out) const override;
    std::uint64_t chunkElements() const override { return m_unmerged->chunkElements(); }

    /// Whether a run of `other` is this weight as a framework would have merged it, in the precision of
    /// `dtype`. Every value is held to what the roundings on the way can explain.
    bool explains(const Array& other, DType dtype, std::uint64_t first, std::uint64_t count) const;

private:
    using Floats = std::shared_ptr<const std::vector<float>>;

    Floats rightFactor(std::size_t index) const;
    void readSum(const MatrixBox& box, float* out) const;
    const std::vector<float>& doraFactors() const;

    ArrayPtr m_base;
    MatrixPtr m_unmerged;
    std::vector<LowRank> m_updates;
    /// Null for a stack.
    MatrixPtr m_magnitudes;
    bool m_scalesColumns;
    mutable std::mutex m_rightMutex;
    mutable std::vector<Floats::weak_type> m_rights;
    mutable std::mutex m_doraMutex;
    mutable std::vector<float> m_doraFactors;
};

/// Null unless the array is a weight with an adapter merged in.
inline const MergedMatrix* mergedMatrixOf(const Array& array)
{
    return dynamic_cast<const MergedMatrix*>(array.decoder().get());
}

} // namespace ckptview
