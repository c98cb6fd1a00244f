#include "core/formats/hdf5/hdf5_dataset.h"

#include "core/formats/absence.h"
#include "core/formats/hdf5/hdf5_chunk_index.h"
#include "core/formats/hdf5/hdf5_filters.h"
#include "core/io/checked.h"
#include "core/io/limits.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <exception>
#include <mutex>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

namespace ckptview::hdf5 {
namespace {

/// Texts are read on opening, so only a few are.
constexpr std::uint64_t kMostTexts = 10'000;
constexpr std::uint64_t kMostTextBytes = 1 << 20;

/// A dataset's chunks. Their index is read when the first one is.
class StoredChunks {
public:
    StoredChunks(std::shared_ptr<const File> file, ChunkLayout layout, std::vector<Filter> filters)
        : m_file(std::move(file))
        , m_layout(std::move(layout))
        , m_filters(std::move(filters))
    {
    }

    const std::vector<StoredChunk>& index()
    {
        const std::scoped_lock lock(m_mutex);
        if (m_fault) {
            std::rethrow_exception(m_fault);
        }
        try {
            if (!m_index) {
                auto chunks = readChunkIndex(*m_file, m_layout);
                m_isSound = std::vector<std::atomic<bool>>(chunks.size());
                m_index = std::move(chunks);
            }
        } catch (const FormatError&) {
            m_fault = std::current_exception();
            throw;
        }
        return *m_index;
    }

    Chunk at(std::uint64_t position)
    {
        const auto& chunks = index();
        const auto found = std::ranges::lower_bound(chunks, position, {}, &StoredChunk::position);
        if (found == chunks.end() || found->position != position) {
            return {};
        }
        m_file->requireInside(found->address, found->sizeBytes);
        auto chunk = unfiltered(sliceOf(m_file->source(), m_file->offsetOf(found->address), found->sizeBytes),
            m_filters, found->skippedFilters, m_layout.chunkBytes);
        m_isSound[found - chunks.begin()] = true;
        return chunk;
    }

    /// Reads only the chunks that nothing has read yet.
    bool holdTheirSums()
    {
        try {
            const auto& chunks = index();
            for (std::size_t i = 0; i < chunks.size(); ++i) {
                if (!m_isSound[i]) {
                    at(chunks[i].position);
                }
            }
        } catch (const FormatError&) {
            return false;
        }
        return true;
    }

private:
    std::shared_ptr<const File> m_file;
    ChunkLayout m_layout;
    std::vector<Filter> m_filters;
    std::mutex m_mutex;
    std::optional<std::vector<StoredChunk>> m_index;
    std::vector<std::atomic<bool>> m_isSound;
    std::exception_ptr m_fault;
};

class SummedChunksSource final : public SelfCheckingSource {
public:
    SummedChunksSource(SourcePtr values, std::shared_ptr<StoredChunks> chunks)
        : m_values(std::move(values))
        , m_chunks(std::move(chunks))
    {
    }
    std::uint64_t size() const override { return m_values->size(); }
    bool holdsItsChecksums() const override { return m_chunks->holdTheirSums(); }

private:
    void readInside(std::uint64_t offset, std::span<std::byte> out) const override
    {
        m_values->read(offset, out);
    }

    SourcePtr m_values;
    std::shared_ptr<StoredChunks> m_chunks;
};

/// Finds where a dataset's bytes lie.
class StorageReader {
public:
    StorageReader(
        const std::shared_ptr<const File>& file, const Object& object, const Type& type, const Space& space)
        : m_file(file)
        , m_object(object)
        , m_type(type)
        , m_space(space)
        , m_elements(elementCount(space.shape))
        , m_sizeBytes(checkedProduct(m_elements, type.sizeBytes))
        , m_message(object.get(Message::Layout))
    {
    }

    StridedData read()
    {
        if (m_object.has(Message::ExternalFiles)) {
            throw UnreadFeature("HDF5's external storage in other files");
        }
        const auto version = m_message.byte();
        if (version < 1 || version > 5) {
            throw UnreadFeature(fmt::format("version {} of HDF5's layouts", version));
        }
        const auto oldRank = version < 3 ? m_message.byte() : 0;
        const auto kind = m_message.byte();
        m_message.skip(version < 3 ? 5 : 0);
        switch (kind) {
        case 0:
            m_message.skip(4 * oldRank);
            requireSize(m_message.number(version < 3 ? 4 : 2));
            return {memorySource(std::string(m_message.bytes(m_sizeBytes)))};
        case 1: return contiguous(version);
        case 2: return {chunked(version < 4 ? oldChunkLayout(version, oldRank) : newChunkLayout())};
        case 3: throw UnreadFeature("HDF5's virtual storage in other datasets");
        default: throw FormatError(fmt::format("its layout is of the unknown class {}", kind));
        }
    }

private:
    void requireSize(std::uint64_t storedBytes) const
    {
        if (storedBytes != m_sizeBytes) {
            throw FormatError(fmt::format("its shape needs {}, but its storage has {}",
                counted(m_sizeBytes, "byte"), withCommas(storedBytes)));
        }
    }

    void requireMostlyStored(std::uint64_t stored) const
    {
        if (m_elements > stored && m_elements - stored > limits::kUnstoredElements) {
            throw UnreadFeature(fmt::format("a fill value for more elements than the limit of {}",
                withCommas(limits::kUnstoredElements)));
        }
    }

    std::string fill() const
    {
        auto message = m_object.find(Message::Fill);
        if (message) {
            const auto version = message->byte();
            if (version < 3 ? message->number(3) >> 16 == 0 : (message->byte() & 32) == 0) {
                return {};
            }
        } else if (message = m_object.find(Message::OldFill); !message) {
            return {};
        }
        const auto sizeBytes = message->number(4);
        if (sizeBytes == 0 || sizeBytes == UINT32_MAX) {
            return {};
        }
        if (sizeBytes != m_type.sizeBytes) {
            throw FormatError("its fill value is not of its type");
        }
        const auto value = message->bytes(sizeBytes);
        return std::string(value.find_first_not_of('\0') == std::string_view::npos ? "" : value);
    }

    StridedData contiguous(std::uint64_t version)
    {
        const auto address = m_message.address();
        if (version >= 3) {
            requireSize(m_message.length());
        }
        if (address != kNoAddress) {
            return {m_file->source(), m_file->offsetOf(address)};
        }
        // It was made and never written.
        requireMostlyStored(0);
        return {chunkedSource({{m_elements}, {m_elements}, m_type.sizeBytes,
            [](std::uint64_t) { return Chunk(); }, false, fill()})};
    }

    /// The last of `count` sides is the element's size.
    void takeSides(ChunkLayout& layout, std::uint64_t count, std::size_t width)
    {
        layout.space = m_space;
        layout.sides.resize(count);
        std::ranges::generate(layout.sides, [&] { return m_message.number(width); });
        if (count < 2 || layout.sides.back() != m_type.sizeBytes || elementCount(layout.sides) == 0) {
            throw FormatError("its chunks do not suit its type");
        }
        layout.chunkBytes = elementCount(layout.sides);
        layout.sides.pop_back();
    }

    ChunkLayout oldChunkLayout(std::uint64_t version, std::uint64_t oldRank)
    {
        const auto count = version < 3 ? oldRank : m_message.byte();
        ChunkLayout layout{.address = m_message.address()};
        takeSides(layout, count, 4);
        return layout;
    }

    ChunkLayout newChunkLayout()
    {
        constexpr auto kSettingsBytes = std::to_array<std::size_t>({0, 0, 0, 1, 5, 6});
        const auto flags = m_message.byte();
        const auto count = m_message.byte();
        ChunkLayout layout{.filtersEdges = (flags & 1) == 0};
        takeSides(layout, count, m_message.byte());
        const auto index = m_message.byte();
        if (index >= kSettingsBytes.size()) {
            throw UnreadFeature(fmt::format("HDF5's chunk index {}", index));
        }
        layout.index = static_cast<ChunkLayout::Index>(index);
        if (layout.index == ChunkLayout::Index::Single && (flags & 2) != 0) {
            layout.single = {0, kNoAddress, m_message.length(), m_message.number(4)};
        }
        m_message.skip(kSettingsBytes.at(index));
        layout.address = m_message.address();
        return layout;
    }

    SourcePtr chunked(const ChunkLayout& layout) const
    {
        const auto message = m_object.find(Message::Filters);
        const auto filters = message ? readFilters(*message) : std::vector<Filter>();
        const auto chunks = std::make_shared<StoredChunks>(m_file, layout, filters);
        auto source = chunkedSource({m_space.shape, layout.sides, m_type.sizeBytes,
            [chunks](std::uint64_t position) { return chunks->at(position); }, !filters.empty(), fill()});
        // The index waits, unless it alone can tell whether the values are there.
        if (m_file->isCut() || m_elements > limits::kUnstoredElements) {
            std::uint64_t stored = 0;
            for (const auto& chunk : chunks->index()) {
                m_file->requireInside(chunk.address, chunk.sizeBytes);
                stored = checkedSum(stored,
                    std::min(layout.chunkBytes, checkedProduct(chunk.sizeBytes, limits::kInflationRatio))
                        / m_type.sizeBytes);
            }
            requireMostlyStored(
                std::min(stored, checkedProduct(m_file->source()->size(), limits::kInflationRatio)));
        }
        if (std::ranges::count(filters, Filter::Fletcher32, &Filter::id) > 0) {
            return std::make_shared<SummedChunksSource>(std::move(source), chunks);
        }
        return source;
    }

    const std::shared_ptr<const File>& m_file;
    const Object& m_object;
    const Type& m_type;
    const Space& m_space;
    std::uint64_t m_elements;
    std::uint64_t m_sizeBytes;
    Fields m_message;
};

ValueId addTexts(
    const File& file, const Type& type, const Shape& shape, const StridedData& data, Values& values)
{
    const auto count = elementCount(shape);
    Fields stored(data.source->readString(data.offsetBytes, count * type.sizeBytes), file.addressBytes(),
        file.lengthBytes());
    std::vector<ValueId> items;
    for (auto& text : readTexts(file, type, count, std::move(stored))) {
        items.push_back(values.addText(std::move(text)));
    }
    return shape.empty() ? items.front() : values.addContainer(Kind::List, items);
}

} // namespace

ValueId readDataset(const std::shared_ptr<const File>& file, const Object& object,
    const Datum::Map& attributes, DType opaqueType, const std::string& path, Checkpoint& checkpoint)
{
    auto typeMessage = object.get(Message::Type);
    auto spaceMessage = object.get(Message::Space);
    auto type = readType(typeMessage);
    const auto space = readSpace(spaceMessage);
    // Keras stores what HDF5 has no type for as opaque bytes, and names it beside them.
    if (const auto* name = memberOf(attributes, "dtype").get<std::string>(); type.name == "opaque") {
        if (const auto dtype = name != nullptr ? dtypeNamed(*name) : std::optional(opaqueType);
            dtype && isFloat(*dtype) && elementBytes(*dtype) == type.sizeBytes) {
            type = {Type::Kind::Number, *dtype, type.sizeBytes};
        }
    }
    auto array = describedArray(type.dtype, space.shape);
    array.sizeBytes = checkedProduct(array.elements, type.sizeBytes);
    array.foreignDType = type.kind == Type::Kind::Number ? "" : type.name;
    try {
        if (type.kind == Type::Kind::Other) {
            throw UnreadFeature(fmt::format("HDF5's {} type", type.name));
        }
        if (type.isText() && (array.elements > kMostTexts || array.sizeBytes > kMostTextBytes)) {
            throw UnreadFeature("a long array of texts");
        }
        auto data = StorageReader(file, object, type, space).read();
        if (type.isText()) {
            return addTexts(*file, type, space.shape, data, checkpoint.values);
        }
        if (dynamic_cast<const SelfCheckingSource*>(data.source.get()) != nullptr
            && data.source != file->source()) {
            checkpoint.checksums.push_back({data.source, 0, path});
        }
        data.bigEndian = type.bigEndian;
        array = stridedArray(type.dtype, space.shape, std::move(data),
            file->isCut() ? Absence::Truncated : Absence::Unreadable);
    } catch (const UnreadFeature& error) {
        array.data = AbsentData{Absence::Unsupported, error.what()};
    } catch (const FormatError& error) {
        array.data = AbsentData{absenceAfter(error), error.what()};
    }
    return checkpoint.values.addTensor(std::move(array));
}

} // namespace ckptview::hdf5
