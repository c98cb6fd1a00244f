#include "core/weights/low_rank.h"

#include "core/io/cancel.h"
#include "core/io/per_thread.h"
#include "core/numerics/product_kernels.h"
#include "core/numerics/tensor_reader.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <span>
#include <utility>

namespace ckptview {

namespace {

/// Rows a power of two apart would all fall into one set of the cache.
constexpr std::uint64_t kPitchPadding = 16;

/// matrix * transpose(matrix), on and below the diagonal. In float64, since the factors of a converted
/// PiSSA nearly cancel.
std::vector<double> gramOf(const Matrix& matrix)
{
    const auto rank = matrix.rows();
    const auto step = std::min(matrix.columns(), std::max<std::uint64_t>((64 << 10) / rank, 256));
    std::vector<double> gram(rank * rank);
    std::vector<float> values(rank * step);
    std::vector<double> wide;
    for (std::uint64_t column = 0; column < matrix.columns(); column += step) {
        throwIfCancelled();
        const auto length = std::min(step, matrix.columns() - column);
        matrix.readBox({0, column, rank, length}, values.data());
        wide.assign(values.data(), values.data() + rank * length);
        for (std::uint64_t i = 0; i < rank; ++i) {
            for (std::uint64_t j = 0; j <= i; ++j) {
                gram[i * rank + j] += kernels::dotProduct(&wide[i * length], &wide[j * length], length);
            }
        }
    }
    return gram;
}

class RowRun final : public Matrix {
public:
    RowRun(MatrixPtr whole, std::uint64_t first, std::uint64_t count)
        : Matrix(count, whole->columns())
        , m_whole(std::move(whole))
        , m_first(first)
    {
    }

    void readBox(const MatrixBox& box, float* out) const override
    {
        m_whole->readBox({m_first + box.row, box.column, box.rows, box.columns}, out);
    }

private:
    MatrixPtr m_whole;
    std::uint64_t m_first;
};

/// The largest relative error of one rounding.
float roundingErrorOf(DType dtype)
{
    return dtype == DType::BFloat16 ? 0x1p-8F : dtype == DType::Float16 ? 0x1p-11F : 0x1p-24F;
}

} // namespace

LowRank LowRank::transposed() const
{
    return {transposedMatrix(right), transposedMatrix(left), scale, magnitudes, !scalesColumns};
}

LowRank LowRank::ofRows(std::uint64_t first, std::uint64_t count) const
{
    return {std::make_shared<RowRun>(left, first, count), right, scale};
}

double normOf(const LowRank& update)
{
    // |L R|^2 is the sum over the elementwise product of the two Gram matrices.
    const auto left = gramOf(*transposedMatrix(update.left));
    const auto right = gramOf(*update.right);
    const auto rank = update.right->rows();
    double squares = 0;
    for (std::uint64_t i = 0; i < rank; ++i) {
        for (std::uint64_t j = 0; j <= i; ++j) {
            squares += (i == j ? 1 : 2) * left[i * rank + j] * right[i * rank + j];
        }
    }
    return std::abs(update.scale) * std::sqrt(squares < 0 ? 0 : squares);
}

MergedMatrix::MergedMatrix(ArrayPtr base, std::vector<LowRank> updates)
    : Matrix(updates.size() * updates.front().left->rows(), updates.front().right->columns())
    , m_base(std::move(base))
    , m_unmerged(matrixOf(m_base, columns()))
    , m_updates(std::move(updates))
    , m_magnitudes(m_updates.size() == 1 ? m_updates.front().magnitudes : nullptr)
    , m_scalesColumns(m_updates.front().scalesColumns)
    , m_rights(m_updates.size())
{
}

MergedMatrix::Floats MergedMatrix::rightFactor(std::size_t index) const
{
    // A thread holds on to the last two that it used, one for each side of a comparison.
    thread_local auto& recent = madeForThread<std::array<Floats, 2>>();
    const std::scoped_lock lock(m_rightMutex);
    auto factor = m_rights[index].lock();
    if (!factor) {
        const auto& right = *m_updates[index].right;
        const auto rank = right.rows();
        const auto pitch = columns() + kPitchPadding;
        std::vector<float> values(rank * pitch);
        right.readBox({0, 0, rank, columns()}, values.data());
        for (auto row = rank - 1; row > 0; --row) {
            const auto* from = &values[row * columns()];
            std::copy_backward(from, from + columns(), &values[row * pitch + columns()]);
        }
        m_rights[index] = factor = std::make_shared<const std::vector<float>>(std::move(values));
    }
    if (recent[0] != factor) {
        recent[1] = std::exchange(recent[0], factor);
    }
    return factor;
}

void MergedMatrix::readSum(const MatrixBox& box, float* out) const
{
    m_unmerged->readBox(box, out);
    const auto rank = m_updates.front().right->rows();
    const auto height = m_updates.front().left->rows();
    const auto step = std::min(box.rows, std::max<std::uint64_t>((64 << 10) / rank, 1));
    const auto left = scratchOf<float>(step * rank);
    for (std::uint64_t done = 0; done < box.rows;) {
        const auto index = (box.row + done) / height;
        const auto row = (box.row + done) % height;
        const auto count = std::min({step, box.rows - done, height - row});
        const auto right = rightFactor(index);
        m_updates[index].left->readBox({row, 0, count, rank}, left.get());
        kernels::addProduct({left.get(), right->data() + box.column, count, rank, box.columns,
                                columns() + kPitchPadding, static_cast<float>(m_updates[index].scale)},
            out + done * box.columns);
        done += count;
    }
}

const std::vector<float>& MergedMatrix::doraFactors() const
{
    const std::scoped_lock lock(m_doraMutex);
    if (!m_doraFactors.empty()) {
        return m_doraFactors;
    }
    std::vector<double> squares(m_magnitudes->columns());
    const auto step = std::clamp<std::uint64_t>(chunkElements() / columns(), 1, rows());
    const auto sums = scratchOf<float>(step * columns());
    std::vector<double> wide;
    for (std::uint64_t top = 0; top < rows(); top += step) {
        throwIfCancelled();
        const auto count = std::min(step, rows() - top);
        readSum({top, 0, count, columns()}, sums.get());
        for (std::uint64_t row = 0; row < count; ++row) {
            wide.assign(&sums[row * columns()], sums.get() + (row + 1) * columns());
            if (m_scalesColumns) {
                std::ranges::transform(squares, wide, squares.begin(),
                    [](double sum, double value) { return sum + value * value; });
            } else {
                squares[top + row] = kernels::dotProduct(wide.data(), wide.data(), wide.size());
            }
        }
    }
    std::vector<float> factors(squares.size());
    m_magnitudes->read(0, factors.size(), factors.data());
    std::ranges::transform(factors, squares, factors.begin(),
        [](float magnitude, double sum) { return magnitude / static_cast<float>(std::sqrt(sum)); });
    return m_doraFactors = std::move(factors);
}

void MergedMatrix::readBox(const MatrixBox& box, float* out) const
{
    readSum(box, out);
    if (!m_magnitudes) {
        return;
    }
    const auto& factors = doraFactors();
    for (std::uint64_t row = 0; row < box.rows; ++row) {
        const std::span values(out + row * box.columns, box.columns);
        if (m_scalesColumns) {
            std::ranges::transform(
                values, std::span(factors).subspan(box.column), values.begin(), std::multiplies());
        } else {
            std::ranges::transform(values, values.begin(),
                [factor = factors[box.row + row]](float value) { return value * factor; });
        }
    }
}

bool MergedMatrix::explains(const Array& other, DType dtype, std::uint64_t first, std::uint64_t count) const
{
    const float error = roundingErrorOf(dtype);
    // The sum is rounded once. DoRA also rounds the length, the factor and the product.
    const float ofSum = m_magnitudes ? 4 * error + 0x1p-19F : error + 0x1p-22F;
    // A base is rounded on loading only if the type is narrower than its own.
    const float ofBase = roundingErrorOf(valueTypeOf(*m_base)) < error ? error : 0;
    // The factors and their product may be rounded too, and are summed in any order. That error goes with
    // the update and not with the weight, so small weights show a missing or wrongly scaled one.
    const float ofUpdate = 2 * error + 0x1p-19F;
    const float subnormal = dtype == DType::Float16 ? 0x1p-23F : 0;

    const auto found = matrixOf({ArrayPtr(), &other}, columns());
    const auto step = std::min(count, std::max(chunkElements(), found->chunkElements()));
    std::vector<float> base(step);
    std::vector<float> merged(step);
    std::vector<float> theirs(step);
    for (std::uint64_t done = 0; done < count; done += step) {
        // The last run overlaps the one before, so that it is as fair a sample of the update.
        const auto start = first + std::min(done, count - step);
        m_unmerged->read(start, step, base.data());
        read(start, step, merged.data());
        found->read(start, step, theirs.data());
        const float largest = std::transform_reduce(
            merged.begin(), merged.end(), base.begin(), 0.0F, [](float a, float b) { return std::max(a, b); },
            [](float after, float before) { return std::abs(after - before); });
        const float slack = ofUpdate * largest + subnormal;
        std::size_t within = 0;
        for (std::size_t i = 0; i < step; ++i) {
            within += static_cast<std::size_t>(std::abs(theirs[i] - merged[i])
                <= ofSum * std::abs(merged[i]) + ofBase * std::abs(base[i]) + slack);
        }
        if (within < step || !std::isfinite(slack)) {
            return false;
        }
    }
    return true;
}

} // namespace ckptview
