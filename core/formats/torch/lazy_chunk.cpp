#include "core/formats/torch/lazy_chunk.h"

#include "core/formats/torch/torch_zip_reader.h"
#include "core/io/cancel.h"
#include "core/io/error.h"
#include "core/io/inflate.h"
#include "core/numerics/tensor_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

namespace ckptview {

namespace {

bool sumHolds(const Checksum& checksum)
{
    std::vector<std::byte> step(std::min<std::uint64_t>(checksum.bytes->size(), 256 << 10));
    std::uint32_t crc = 0;
    for (std::uint64_t done = 0; done < checksum.bytes->size(); done += step.size()) {
        throwIfCancelled();
        const auto bytes =
            std::span(step).first(std::min<std::uint64_t>(step.size(), checksum.bytes->size() - done));
        checksum.bytes->read(done, bytes);
        crc = crc32Of(bytes, crc);
    }
    return crc == checksum.crc;
}

/// The chunk's values in row-major order.
class LazyChunk final : public SelfCheckingSource {
public:
    LazyChunk(std::shared_ptr<const RankFile> file, ByteRange range, DType dtype, Shape shape)
        : m_file(std::move(file))
        , m_range(range)
        , m_shape(std::move(shape))
        , m_dtype(dtype)
    {
    }

    std::uint64_t size() const override { return storedBytes(m_dtype, elementCount(m_shape)); }

    bool holdsItsChecksums() const override
    {
        try {
            return std::ranges::all_of(content()->checksums, sumHolds);
        } catch (const FormatError&) {
            // Reading its values says what is wrong.
            return true;
        }
    }

private:
    struct Content {
        Array array;
        std::vector<Checksum> checksums;
    };

    std::shared_ptr<const Content> content() const
    {
        if (const std::scoped_lock lock(m_file->mutex); m_content) {
            return m_content;
        }
        try {
            Checkpoint scratch;
            const Input range{
                sliceOf(m_file->bytes, m_range.offset, m_range.sizeBytes), {}, m_file->depth + 1};
            const auto* array = scratch.values[readChunkRange(range, {}, scratch)].array();
            if (array == nullptr || array->shape != m_shape || array->dtype != m_dtype
                || array->absence() != nullptr) {
                throw FormatError("it is not the tensor that the index describes");
            }
            for (const auto& import : scratch.imports) {
                if (import.resultIsCalled
                    || (import.isCalled && import.spelling() != "collections.OrderedDict"
                        && !(import.module.starts_with("torch._") && import.name.starts_with("_rebuild_")))) {
                    throw FormatError(
                        fmt::format("its pickle calls {}, which no tensor needs", import.spelling()));
                }
            }
            const std::scoped_lock lock(m_file->mutex);
            return m_content = std::make_shared<const Content>(Content{*array, std::move(scratch.checksums)});
        } catch (const FormatError& error) {
            throw FormatError(fmt::format(
                "the range at byte {} of {} cannot be read: {}", m_range.offset, m_file->name, error.what()));
        }
    }

    void readInside(std::uint64_t offset, std::span<std::byte> out) const override
    {
        const auto held = content();
        const TensorReader reader(held->array);
        const auto valueBytes = reader.valueBytes();
        if (offset % valueBytes != 0 || out.size() % valueBytes != 0) {
            throw std::logic_error("a chunk is read by whole values");
        }
        reader.read(offset / valueBytes, out.size() / valueBytes, out.data());
    }

    std::shared_ptr<const RankFile> m_file;
    ByteRange m_range;
    Shape m_shape;
    DType m_dtype;
    mutable std::shared_ptr<const Content> m_content;
};

} // namespace

ValueId readChunkRange(const Input& range, const std::string& fileName, Checkpoint& checkpoint)
{
    // Finding a zip's directory reads 64 KiB of its tail. With thousands of chunks, walking their
    // few local headers is far cheaper.
    std::uint64_t missingBytes = 0;
    const auto zip = recoverZip(range, missingBytes);
    const auto folder = zip.folderHolding("data.pkl");
    if (!folder) {
        throw FormatError("it is not a torch.save zip");
    }
    for (const auto& entry : zip.entries()) {
        if (entry.crc != 0 && entry.name.starts_with(*folder + "data")) {
            checkpoint.checksums.push_back(
                {entry.bytes, entry.crc, fileName.empty() ? "" : fileName + ": " + entry.name});
        }
    }
    return readTorchZip(range, zip, checkpoint).root;
}

Array lazyChunk(std::shared_ptr<const RankFile> file, ByteRange range, DType dtype, Shape shape)
{
    auto array = describedArray(dtype, shape);
    array.data = StridedData{std::make_shared<LazyChunk>(std::move(file), range, dtype, std::move(shape))};
    return array;
}

} // namespace ckptview
