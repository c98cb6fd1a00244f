#include "core/formats/jax/flax_reader.h"

#include "core/formats/absence.h"
#include "core/io/byte_cursor.h"
#include "core/io/checked.h"
#include "core/io/limits.h"
#include "core/io/text.h"
#include "core/numerics/tensor_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <span>
#include <utility>
#include <vector>

namespace ckptview {

namespace {

/// One msgpack item, up to its payload. msgpack-cxx needs payloads in memory, and ours are the weights.
struct PackedItem {
    enum class Type : std::uint8_t { Nil, Bool, Unsigned, Signed, Float, Text, Bytes, List, Map, Extension };
    Type type = Type::Nil;
    /// A number's bits, or a length.
    std::uint64_t value = 0;
    std::int8_t extension = 0;

    bool isArray() const { return type == Type::Extension && (extension == 1 || extension == 3); }
};

std::uint64_t readPackedNumber(ByteCursor& cursor, unsigned widthLog2)
{
    std::uint64_t number = 0;
    for (unsigned i = 0; i < 1U << widthLog2; ++i) {
        number = number << 8 | cursor.read<std::uint8_t>();
    }
    return number;
}

PackedItem readPackedItem(ByteCursor& cursor)
{
    using enum PackedItem::Type;
    const unsigned tag = cursor.read<std::uint8_t>();
    const auto isIn = [tag](unsigned first, unsigned last) { return tag >= first && tag <= last; };
    if (tag < 0x80 || tag >= 0xe0) {
        return {Signed, tag < 0x80 ? tag : tag - 256ULL};
    }
    if (tag < 0xc0) {
        return tag < 0xa0 ? PackedItem{tag < 0x90 ? Map : List, tag & 15} : PackedItem{Text, tag & 31};
    }
    if (tag == 0xc1) {
        throw FormatError(cursor.offset() - 1, "msgpack has no type c1");
    }
    if (tag < 0xc4) {
        return {tag == 0xc0 ? Nil : Bool, tag & 1};
    }
    if (tag < 0xc7) {
        return {Bytes, readPackedNumber(cursor, tag - 0xc4)};
    }
    if (tag < 0xca || isIn(0xd4, 0xd8)) {
        const auto length =
            tag < 0xca ? readPackedNumber(cursor, tag - 0xc7) : std::uint64_t{1} << (tag - 0xd4);
        return {Extension, length, cursor.read<std::int8_t>()};
    }
    if (tag == 0xca) {
        const double number = std::bit_cast<float>(static_cast<std::uint32_t>(readPackedNumber(cursor, 2)));
        return {Float, std::bit_cast<std::uint64_t>(number)};
    }
    if (tag < 0xd0) {
        return tag == 0xcb ? PackedItem{Float, readPackedNumber(cursor, 3)}
                           : PackedItem{Unsigned, readPackedNumber(cursor, tag - 0xcc)};
    }
    if (tag < 0xd4) {
        const auto sign = std::uint64_t{1} << ((8U << (tag - 0xd0)) - 1);
        return {Signed, (readPackedNumber(cursor, tag - 0xd0) ^ sign) - sign};
    }
    if (tag < 0xdc) {
        return {Text, readPackedNumber(cursor, tag - 0xd9)};
    }
    return {tag < 0xde ? List : Map, readPackedNumber(cursor, 1 + (tag & 1))};
}

class FlaxReader {
public:
    FlaxReader(SourcePtr bytes, Checkpoint& checkpoint)
        : m_bytes(std::move(bytes))
        , m_cursor(*m_bytes)
        , m_checkpoint(checkpoint)
        , m_values(checkpoint.values)
    {
    }

    Parsed read()
    {
        const auto holder = m_values.addContainer(Kind::List);
        try {
            readInto(holder, kNoValue, 0);
            noteUnreadBytes(m_checkpoint, m_cursor.remainingBytes(), "the msgpack tree");
        } catch (const FormatError& error) {
            if (m_arrays == 0) {
                throw;
            }
            if (error.kind() == ErrorKind::Truncated) {
                noteTruncation(m_checkpoint, m_missingBytes, true);
            } else {
                m_checkpoint.damage.push_back({Damage::Type::Unreadable,
                    fmt::format("The rest of the file cannot be read: {}.", error.what())});
            }
        }
        return {m_values[holder].at(0).id()};
    }

private:
    using Type = PackedItem::Type;

    /// Each value is placed before it is filled, so that what precedes a fault is kept.
    void readInto(ValueId container, ValueId key, std::size_t depth)
    {
        const auto place = [&](ValueId id) {
            const std::array pair{key, id};
            m_values.append(container, std::span(pair).subspan(key == kNoValue ? 1 : 0));
            return id;
        };
        const auto item = readPackedItem(m_cursor);
        if (item.type == Type::List || item.type == Type::Map) {
            fill(place(m_values.addContainer(item.type == Type::Map ? Kind::Dict : Kind::List)), item, depth);
        } else if (item.isArray()) {
            const auto end = m_cursor.offset() + item.value;
            auto array = readArray(end);
            place(item.extension == 3 ? addAsNumber(std::move(array), m_values)
                                      : m_values.addTensor(std::move(array)));
            ++m_arrays;
            m_missingBytes = end - std::min(end, m_bytes->size());
            m_cursor.seek(end);
        } else {
            place(plainValue(item));
        }
    }

    void fill(ValueId container, const PackedItem& item, std::size_t depth)
    {
        limits::require(depth, limits::kNesting, "the nesting of msgpack");
        try {
            for (std::uint64_t i = 0; i < item.value; ++i) {
                readInto(container, item.type == Type::Map ? plainValue(readPackedItem(m_cursor)) : kNoValue,
                    depth + 1);
            }
        } catch (const FormatError& error) {
            joinChunks(container, absenceAfter(error));
            throw;
        }
        joinChunks(container, Absence::Unreadable);
    }

    ValueId plainValue(const PackedItem& item)
    {
        switch (item.type) {
        case Type::Nil: return m_values.addNone();
        case Type::Bool: return m_values.addBool(item.value != 0);
        case Type::Unsigned: return m_values.addUnsigned(item.value);
        case Type::Signed: return m_values.addInt(static_cast<std::int64_t>(item.value));
        case Type::Float: return m_values.addFloat(std::bit_cast<double>(item.value));
        case Type::Text: return m_values.addText(validUtf8(m_cursor.readString(item.value)));
        case Type::Extension:
            if (item.extension == 2) {
                return complexNumber();
            }
            addWarning(m_checkpoint,
                fmt::format(
                    "Values of msgpack's extension type {} are listed as bytes.", int{item.extension}));
            [[fallthrough]];
        case Type::Bytes:
            m_cursor.skip(item.value);
            return m_values.addBytes(sliceOf(m_bytes, m_cursor.offset() - item.value, item.value));
        case Type::List:
        case Type::Map: break;
        }
        throw FormatError(m_cursor.offset(), "a key is a list or a map");
    }

    std::uint64_t expect(std::initializer_list<Type> types)
    {
        const auto item = readPackedItem(m_cursor);
        if (std::ranges::find(types, item.type) == types.end()) {
            throw FormatError(m_cursor.offset(), "a value is not laid out as Flax does it");
        }
        return item.value;
    }

    ValueId complexNumber()
    {
        expect({Type::List});
        const auto real = std::bit_cast<double>(expect({Type::Float}));
        return m_values.addText(fmt::format("({}{:+}j)", real, std::bit_cast<double>(expect({Type::Float}))));
    }

    /// [shape, the dtype's name, bytes]
    Array readArray(std::uint64_t end)
    {
        expect({Type::List});
        const auto rank = expect({Type::List});
        limits::require(rank, limits::kRank, "the number of dimensions");
        Shape shape(rank);
        for (auto& size : shape) {
            size = expect({Type::Signed, Type::Unsigned});
        }
        const auto type = m_cursor.readString(expect({Type::Text, Type::Bytes}));
        const auto sizeBytes = expect({Type::Bytes, Type::Text});
        if (m_cursor.offset() + sizeBytes != end) {
            throw FormatError(m_cursor.offset(), "an array's bytes do not end where its record does");
        }
        const auto dtype = jaxDTypeNamed(type);
        if (dtype == DType::Unknown) {
            return undecodedJaxArray(type, std::move(shape), sizeBytes);
        }
        if (const auto needed = storedBytes(dtype, elementCount(shape)); needed != sizeBytes) {
            return absentArray(dtype, std::move(shape), Absence::Unreadable,
                fmt::format(
                    "its shape needs {}, but it has {}", counted(needed, "byte"), withCommas(sizeBytes)));
        }
        return stridedArray(dtype, std::move(shape), {m_bytes, m_cursor.offset()}, Absence::Truncated);
    }

    /// An array past 1 GiB is a map of its shape and of flat pieces.
    void joinChunks(ValueId container, Absence ifShort)
    {
        const auto map = m_values[container];
        if (!map.is(Kind::Dict) || map.size() > 3 || !map["__msgpack_chunked_array__"]) {
            return;
        }
        Array array;
        try {
            Shape shape;
            for (const auto& size : map["shape"].members()) {
                shape.push_back(size.value.asCount("a chunked array's size"));
            }
            array = joinedChunks(std::move(shape), map["chunks"].members(), ifShort);
        } catch (const FormatError& error) {
            array = shapelessArray(ifShort, error.what());
        }
        m_values.become(container, m_values.addTensor(std::move(array)));
    }

    Array joinedChunks(Shape shape, const std::vector<Member>& chunks, Absence ifShort) const
    {
        const auto* first = chunks.empty() ? nullptr : chunks.front().value.array();
        if (first == nullptr) {
            throw FormatError("none of its chunks is there");
        }
        std::vector<SourcePtr> pieces;
        std::uint64_t elements = 0;
        for (const auto& [key, chunk] : chunks) {
            const auto* piece = chunk.array();
            if (piece == nullptr || piece->dtype != first->dtype || parseUnsigned(key) != pieces.size()) {
                throw FormatError("its chunks are not arrays of one type, in order");
            }
            if (const auto* absence = piece->absence()) {
                auto array = absentArray(first->dtype, std::move(shape), absence->why, absence->reason);
                array.foreignDType = first->foreignDType;
                return array;
            }
            pieces.push_back(
                sliceOf(piece->strided()->source, piece->strided()->offsetBytes, piece->sizeBytes));
            elements += piece->elements;
        }
        if (elements != elementCount(shape)) {
            return absentArray(first->dtype, shape, ifShort,
                fmt::format("its chunks hold {} of its {}", withCommas(elements),
                    counted(elementCount(shape), "element")));
        }
        return stridedArray(first->dtype, std::move(shape), {joinedSource(std::move(pieces))});
    }

    SourcePtr m_bytes;
    ByteCursor m_cursor;
    Checkpoint& m_checkpoint;
    Values& m_values;
    std::uint64_t m_arrays = 0;
    std::uint64_t m_missingBytes = 0;
};

} // namespace

bool startsLikeMsgpackTree(const ByteSource& bytes)
{
    try {
        ByteCursor cursor(bytes);
        const auto map = readPackedItem(cursor);
        return map.type == PackedItem::Type::Map && map.value > 0
            && readPackedItem(cursor).type == PackedItem::Type::Text;
    } catch (const FormatError&) {
        return false;
    }
}

bool isFlax(const ByteSource& bytes)
{
    // msgpack has no magic, and any bytes parse for a while. So look for the first array.
    constexpr int kMostItems = 100'000;
    using enum PackedItem::Type;
    try {
        ByteCursor cursor(bytes);
        std::uint64_t awaited = startsLikeMsgpackTree(bytes) ? 1 : 0;
        for (int count = 0; awaited > 0 && count < kMostItems; ++count, --awaited) {
            const auto item = readPackedItem(cursor);
            if (item.isArray()) {
                return cursor.read<std::uint8_t>() == 0x93 && readPackedItem(cursor).type == List;
            }
            awaited += item.type == Map ? 2 * item.value : item.type == List ? item.value : 0;
            cursor.skip(item.type == Text || item.type == Bytes || item.type == Extension ? item.value : 0);
        }
        return false;
    } catch (const FormatError&) {
        return false;
    }
}

Parsed readFlax(const Input& input, Checkpoint& checkpoint)
{
    return FlaxReader(input.bytes, checkpoint).read();
}

DType jaxDTypeNamed(std::string_view name)
{
    const auto dtype = dtypeNamed(name).value_or(DType::Unknown);
    const auto& info = infoOf(dtype);
    return info.name == name && info.kind < DTypeKind::Quantized && elementBytes(dtype) > 0 ? dtype
                                                                                            : DType::Unknown;
}

Array undecodedJaxArray(std::string_view type, Shape shape, std::uint64_t sizeBytes)
{
    const auto name = printable(type.substr(0, 40));
    auto array =
        absentArray(DType::Unknown, std::move(shape), Absence::Unsupported, name + " values are not decoded");
    array.foreignDType = name;
    array.sizeBytes = sizeBytes;
    return array;
}

ValueId addAsNumber(Array array, Values& values)
{
    const auto number = array.shape.empty() ? readScalar(array).value_or(Datum()) : Datum();
    if (const auto* flag = number.get<bool>()) {
        return values.addBool(*flag);
    }
    if (const auto* whole = number.get<std::int64_t>()) {
        return values.addInt(*whole);
    }
    if (const auto* real = number.get<Real>()) {
        return values.addFloat(real->value, real->dtype);
    }
    return values.addTensor(std::move(array));
}

} // namespace ckptview
