#include "core/model/spread_source.h"

#include "core/io/checked.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <utility>

namespace ckptview {

namespace {

class SpreadSource final : public ByteSource {
public:
    SpreadSource(std::shared_ptr<const SpreadVector> vector, SpreadVector::Cut cut, std::uint64_t sizeBytes)
        : m_vector(std::move(vector))
        , m_cut(cut)
        , m_size(sizeBytes)
    {
    }

    std::uint64_t size() const override { return m_size; }
    const SpreadVector* vector() const { return m_vector.get(); }

private:
    void readInside(std::uint64_t offset, std::span<std::byte> out) const override
    {
        const auto width = elementBytes(m_vector->dtype());
        const auto rankBytes = m_cut.eachRank * width;
        for (offset += m_cut.first * width; !out.empty();) {
            const auto& view = *m_vector->pieceOf(offset / rankBytes)->array.strided();
            const auto length = std::min<std::uint64_t>(out.size(), rankBytes - offset % rankBytes);
            view.source->read(view.offsetBytes + m_cut.start * width + offset % rankBytes, out.first(length));
            out = out.subspan(length);
            offset += length;
        }
    }

    std::shared_ptr<const SpreadVector> m_vector;
    SpreadVector::Cut m_cut;
    std::uint64_t m_size;
};

} // namespace

void SpreadVector::add(std::uint64_t rank, const Array& piece)
{
    auto& kept = m_pieces.emplace_back(Piece{rank, piece}).array;
    const auto* view = piece.strided();
    if (piece.absence() == nullptr
        && (view == nullptr || !view->strides.empty() || view->bigEndian || view->negate || view->conjugate
            || piece.quantization || piece.dtype != m_dtype || elementBytes(m_dtype) == 0
            || infoOf(m_dtype).kind >= DTypeKind::Quantized)) {
        kept.data = AbsentData{Absence::Unreadable, "it is not a plain vector of the others' dtype"};
    }
}

const SpreadVector::Piece* SpreadVector::pieceOf(std::uint64_t rank) const
{
    const auto found = std::ranges::lower_bound(m_pieces, rank, {}, &Piece::rank);
    return found != m_pieces.end() && found->rank == rank ? &*found : nullptr;
}

Array spreadArray(const std::shared_ptr<const SpreadVector>& vector, Shape shape, SpreadVector::Cut cut)
{
    auto array = describedArray(vector->dtype(), std::move(shape));
    const auto end = checkedSum(cut.first, array.elements);
    checkedProduct(checkedSum(end, cut.eachRank), elementBytes(array.dtype));
    for (auto at = cut.first; at < end;) {
        const auto rank = at / std::max<std::uint64_t>(cut.eachRank, 1);
        const auto* piece = vector->pieceOf(rank);
        const auto needed = std::min(cut.eachRank, end - rank * cut.eachRank);
        if (piece == nullptr) {
            array.data =
                AbsentData{Absence::Unreadable, fmt::format("rank {}'s part of it is missing", rank)};
            return array;
        }
        if (const auto* absence = piece->array.absence()) {
            array.data =
                AbsentData{absence->why, fmt::format("in rank {}'s part, {}", rank, absence->reason)};
            return array;
        }
        if (needed == 0 || checkedSum(cut.start, needed) > piece->array.elements) {
            array.data =
                AbsentData{Absence::Unreadable, fmt::format("rank {}'s part of it is too short", rank)};
            return array;
        }
        at = (rank + 1) * cut.eachRank;
    }
    array.data = StridedData{std::make_shared<SpreadSource>(vector, cut, array.sizeBytes)};
    return array;
}

void forEachStorage(const Array& array, const std::function<void(const ByteSource*)>& take)
{
    forEachSource(array, [&](const ByteSource* source) {
        const auto* spread = dynamic_cast<const SpreadSource*>(source);
        if (spread == nullptr) {
            take(source);
            return;
        }
        for (const auto& piece : spread->vector()->pieces()) {
            forEachSource(piece.array, take);
        }
    });
}

} // namespace ckptview
