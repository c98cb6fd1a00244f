#include "core/numerics/tensor_reader.h"

#include "core/io/cancel.h"
#include "core/io/checked.h"
#include "core/model/small_float.h"
#include "core/numerics/block_decode.h"
#include "core/numerics/decode.h"
#include "core/numerics/gather.h"
#include "core/numerics/sparse_reader.h"

#include <algorithm>
#include <cstring>

namespace ckptview {
namespace {

/// Fills the low bits of each byte first.
std::vector<int> readSubByte(const Array& array, std::uint64_t first, std::uint64_t count)
{
    const auto& view = std::get<StridedData>(array.data);
    const auto bits = infoOf(array.dtype).blockBits;
    const auto perByte = 8 / bits;
    std::vector<std::byte> bytes(ceilDivide(first + count, perByte) - first / perByte);
    view.source->read(view.offsetBytes + first / perByte, bytes);
    std::vector<int> values(count);
    for (std::uint64_t i = 0, at = first % perByte; i < count; ++i, ++at) {
        values[i] = (std::to_integer<int>(bytes[at / perByte]) >> (at % perByte * bits)) & ((1 << bits) - 1);
        if (infoOf(array.dtype).kind == DTypeKind::Signed && values[i] >= 1 << (bits - 1)) {
            values[i] -= 1 << bits;
        }
    }
    return values;
}

/// torch saves a lazily negated or conjugated view as its base and a flag.
void applySigns(const StridedData& view, DType dtype, std::uint64_t count, std::byte* values)
{
    const auto width = elementBytes(componentOf(dtype));
    const std::size_t parts = isComplex(dtype) ? 2 : 1;
    for (std::uint64_t i = 0; i < count * parts; ++i) {
        if (view.negate == (view.conjugate && i % parts == 1)) {
            continue;
        }
        auto* value = values + i * width;
        if (!isInteger(dtype)) {
            value[width - 1] ^= std::byte{0x80};
        } else {
            std::uint64_t number = 0;
            std::memcpy(&number, value, width);
            number = 0 - number;
            std::memcpy(value, &number, width);
        }
    }
}

} // namespace

DType valueTypeOf(const Array& array)
{
    const auto kind = infoOf(array.dtype).kind;
    if (kind != DTypeKind::Quantized && elementBytes(array.dtype) != 0) {
        return array.dtype;
    }
    return kind == DTypeKind::Signed  ? DType::Int8
        : kind == DTypeKind::Unsigned ? DType::UInt8
                                      : DType::Float32;
}

TensorReader::TensorReader(const Array& array)
    : m_array(array)
    , m_valueType(valueTypeOf(array))
{
    if (const auto* absence = array.absence()) {
        throw FormatError(absence->reason);
    }
    if (infoOf(array.dtype).kind == DTypeKind::Quantized && !array.quantization) {
        throw FormatError("it is quantized, but has no scale");
    }
    const bool isSparse = visitData(
        array.data, [](const AbsentData&) { return false; }, [](const StridedData&) { return false; },
        [](const ShardedData&) { return false; }, [](const SparseData&) { return true; },
        [](const DecodedData&) { return false; });
    if (isSparse) {
        m_sparse = std::make_unique<SparseReader>(array);
    }
}

TensorReader::~TensorReader() = default;

std::uint64_t TensorReader::chunkElements() const
{
    constexpr std::uint64_t kCachedChunkBytes = 256 << 10;
    constexpr std::uint64_t kReorderedChunkBytes = 8 << 20;
    if (const auto decoder = m_array.decoder()) {
        return decoder->chunkElements();
    }
    const auto* view = m_array.strided();
    auto strides = view != nullptr ? view->strides : Shape();
    std::erase(strides, 0);
    return (m_sparse || !std::ranges::is_sorted(strides, std::greater()) ? kReorderedChunkBytes
                                                                         : kCachedChunkBytes)
        / valueBytes();
}

bool TensorReader::isVerbatim() const
{
    const auto* view = m_array.strided();
    return view != nullptr && view->strides.empty() && m_valueType == m_array.dtype && !view->bigEndian
        && !view->negate && !view->conjugate;
}

void TensorReader::read(std::uint64_t first, std::uint64_t count, std::byte* out) const
{
    throwIfCancelled();
    if (count == 0) {
        return;
    }
    if (m_sparse) {
        m_sparse->read(first, count, out);
    } else if (const auto* decoded = std::get_if<DecodedData>(&m_array.data)) {
        decoded->decoder->read(first, count, reinterpret_cast<float*>(out));
    } else if (m_array.quantization) {
        readQuantized(first, count, reinterpret_cast<float*>(out));
    } else if (m_valueType != m_array.dtype) {
        readPacked(first, count, out);
    } else {
        gatherElements(m_array, first, count, out);
        if (const auto* view = m_array.strided(); view != nullptr && (view->negate || view->conjugate)) {
            applySigns(*view, m_valueType, count, out);
        }
    }
}

void TensorReader::readPacked(std::uint64_t first, std::uint64_t count, std::byte* out) const
{
    const auto& info = infoOf(m_array.dtype);
    if (info.kind == DTypeKind::Block) {
        const auto& view = std::get<StridedData>(m_array.data);
        const auto firstBlock = first / info.blockSize;
        const auto blocks = ceilDivide(first + count, info.blockSize) - firstBlock;
        std::vector<std::byte> stored(blocks * info.blockBits / 8);
        view.source->read(view.offsetBytes + firstBlock * info.blockBits / 8, stored);
        std::vector<float> values(blocks * info.blockSize);
        decodeBlocks(m_array.dtype, stored, view.bigEndian, values.data());
        std::memcpy(out, values.data() + first % info.blockSize, count * sizeof(float));
    } else if (info.kind == DTypeKind::Float) {
        std::ranges::transform(readSubByte(m_array, first, count), reinterpret_cast<float*>(out),
            [&](int bits) { return decodeSmallFloat(m_array.dtype, bits); });
    } else {
        std::ranges::transform(
            readSubByte(m_array, first, count), out, [](int value) { return static_cast<std::byte>(value); });
    }
}

void TensorReader::readQuantized(std::uint64_t first, std::uint64_t count, float* out) const
{
    std::vector<double> stored(count);
    if (const auto bytes = elementBytes(m_array.dtype); bytes == 0) {
        std::ranges::copy(readSubByte(m_array, first, count), stored.begin());
    } else {
        std::vector<std::byte> raw(count * bytes);
        gatherElements(m_array, first, count, raw.data());
        toDoubles(m_array.dtype == DType::QInt32 ? DType::Int32
                : m_array.dtype == DType::QInt8  ? DType::Int8
                                                 : DType::UInt8,
            raw.data(), count, stored.data());
    }

    const auto& quantization = *m_array.quantization;
    std::vector<double> scales{quantization.scale};
    std::vector<double> zeros{quantization.zero};
    std::uint64_t stride = m_array.elements;
    std::uint64_t channels = 1;
    std::uint64_t firstChannel = 0;
    if (quantization.scales) {
        stride = rowMajorStrides(m_array.shape)[quantization.axis];
        channels = m_array.shape[quantization.axis];
        // Only the channels in this range are read, unless it wraps around to the first.
        auto touched = (first + count - 1) / stride - first / stride + 1;
        firstChannel = first / stride % channels;
        if (firstChannel + touched > channels) {
            std::tie(firstChannel, touched) = std::pair(0, channels);
        }
        scales = TensorReader(*quantization.scales).readDoubles(firstChannel, touched);
        zeros = TensorReader(*quantization.zeros).readDoubles(firstChannel, touched);
    }
    for (std::uint64_t i = 0; i < count; ++i) {
        const auto channel = (first + i) / stride % channels - firstChannel;
        // torch narrows a tensor's one scale to float32 first, but not a channel's.
        const double scale = quantization.scales ? scales[channel] : static_cast<float>(scales[channel]);
        out[i] = static_cast<float>((stored[i] - zeros[channel]) * scale);
    }
}

std::vector<double> TensorReader::readDoubles(std::uint64_t first, std::uint64_t count) const
{
    std::vector<std::byte> raw(count * valueBytes());
    read(first, count, raw.data());
    std::vector<double> values(count);
    toDoubles(m_valueType, raw.data(), count, values.data());
    return values;
}

std::vector<Datum> TensorReader::readData(std::uint64_t first, std::uint64_t count) const
{
    std::vector<std::byte> raw(count * valueBytes());
    read(first, count, raw.data());
    std::vector<Datum> values;
    values.reserve(count);
    for (std::uint64_t i = 0; i < count; ++i) {
        values.push_back(toDatum(m_valueType, raw.data() + i * valueBytes()));
    }
    return values;
}

std::optional<Datum> readScalar(const Array& array)
{
    if (array.elements != 1 || isComplex(array.dtype)) {
        return std::nullopt;
    }
    try {
        return TensorReader(array).readData(0, 1).front();
    } catch (const FormatError&) {
        return std::nullopt;
    }
}

} // namespace ckptview
