#include "core/formats/onnx/onnx_tensor.h"

#include "core/formats/onnx/onnx_schema.h"
#include "core/io/checked.h"
#include "core/io/decoded_source.h"
#include "core/io/limits.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <map>

namespace ckptview::onnx {
namespace {

constexpr std::uint64_t kLongestVarintBytes = 10;

/// Where a tensor without raw_data keeps its values.
struct TypedField {
    std::uint32_t number;
    bool isVarint;
    /// What one entry adds to the raw form.
    std::size_t entryBytes;
};

TypedField typedFieldOf(DType dtype)
{
    switch (componentOf(dtype)) {
    case DType::Float32: return {tensor::Floats, false, 4};
    case DType::Float64: return {tensor::Doubles, false, 8};
    case DType::Int64: return {tensor::Int64s, true, 8};
    case DType::UInt32:
    case DType::UInt64: return {tensor::UInt64s, true, elementBytes(dtype)};
    // Small floats as bit patterns, and sub-byte types as one packed byte an entry.
    default: return {tensor::Int32s, true, std::max<std::size_t>(elementBytes(dtype), 1)};
    }
}

/// The occurrences of one repeated field, which may be packed, unpacked or both.
struct Occurrences {
    /// From the first one's key to the end of the last.
    std::uint64_t begin = 0;
    std::uint64_t end = 0;
    std::uint64_t count = 0;
    std::uint64_t packedBytes = 0;
    std::uint64_t unpackedEntries = 0;
};

/// Turns the entries of a typed field into the raw form.
class TypedFieldDecoder final : public Decoder {
public:
    TypedFieldDecoder(SourcePtr fields, TypedField typed, std::uint64_t entries, bool isBool)
        : m_fields(std::move(fields))
        , m_cursor(*m_fields)
        , m_walker(m_cursor)
        , m_typed(typed)
        , m_remaining(entries)
        , m_isBool(isBool)
    {
    }

    std::size_t produce(std::span<std::byte> out) override
    {
        std::size_t filled = 0;
        for (; m_remaining > 0 && filled + m_typed.entryBytes <= out.size(); --m_remaining) {
            const auto entry = next();
            if (!entry) {
                throw FormatError("it holds fewer values than its shape needs");
            }
            const std::uint64_t bits = m_isBool ? static_cast<std::uint64_t>(*entry != 0) : *entry;
            std::memcpy(out.data() + filled, &bits, m_typed.entryBytes);
            filled += m_typed.entryBytes;
        }
        if (m_remaining == 0 && next()) {
            throw FormatError("it holds more values than its shape has room for");
        }
        return filled;
    }

private:
    std::optional<std::uint64_t> next()
    {
        while (m_cursor.offset() >= m_packedEnd) {
            const auto field = m_walker.next();
            if (!field) {
                return std::nullopt;
            }
            if (field->is(m_typed.number, 2)) {
                m_packedEnd = field->end();
            } else if (field->number == m_typed.number) {
                return field->value;
            }
        }
        const auto entry = m_typed.isVarint ? m_cursor.readVarint()
            : m_typed.entryBytes == 4       ? m_cursor.read<std::uint32_t>()
                                            : m_cursor.read<std::uint64_t>();
        if (m_cursor.offset() > m_packedEnd) {
            throw FormatError("one of its values runs past the end of its field");
        }
        return entry;
    }

    SourcePtr m_fields;
    ByteCursor m_cursor;
    ProtoWalker m_walker;
    TypedField m_typed;
    std::uint64_t m_remaining;
    std::uint64_t m_packedEnd = 0;
    bool m_isBool;
};

struct TensorFields {
    Shape dims;
    std::uint64_t dataType = 0;
    bool isExternal = false;
    bool isSegment = false;
    std::optional<ProtoField> raw;
    std::map<std::uint32_t, Occurrences> typed;
    std::map<std::string, std::string> external;
};

Array wrongSize(const Array& array, std::uint64_t storedSize)
{
    return absentArray(array.dtype, array.shape, Absence::Unreadable,
        fmt::format("its shape needs {}, but it stores {}", counted(array.sizeBytes, "byte"),
            withCommas(storedSize)));
}

Array contiguous(const Array& array, SourcePtr source, std::uint64_t offset, std::uint64_t length)
{
    return length != array.sizeBytes
        ? wrongSize(array, length)
        : stridedArray(array.dtype, array.shape, {std::move(source), offset}, Absence::Truncated);
}

Array externalArray(const Array& array, const TensorFields& fields, const ExternalOpener& openExternal)
{
    const auto number = [&](const std::string& key, std::uint64_t fallback) {
        const auto found = fields.external.find(key);
        const auto parsed = found == fields.external.end() ? fallback : parseUnsigned(found->second);
        if (!parsed) {
            throw FormatError(
                fmt::format("the {} of its external data is \"{}\", expected a number", key, found->second));
        }
        return *parsed;
    };
    const auto location = fields.external.find("location");
    if (location == fields.external.end()) {
        throw FormatError("its external data has no location");
    }
    // Some writers give a length of 0 for "as much as the shape needs".
    const auto length = number("length", 0);
    return contiguous(
        array, openExternal(location->second), number("offset", 0), length == 0 ? array.sizeBytes : length);
}

Array typedArray(const Array& array, const ProtoFile& file, const Occurrences& found)
{
    const auto typed = typedFieldOf(array.dtype);
    const auto entries = array.sizeBytes / typed.entryBytes;
    const auto storedSize = found.packedBytes + found.unpackedEntries * typed.entryBytes;
    if (!typed.isVarint && found.count == 1 && found.unpackedEntries == 0) {
        return contiguous(array, file.bytes(), found.end - found.packedBytes, found.packedBytes);
    }
    if (found.end > file.bytes()->size()) {
        return absentArray(array.dtype, array.shape, Absence::Truncated, "the file ends inside this tensor");
    }
    if (!typed.isVarint && storedSize != array.sizeBytes) {
        return wrongSize(array, storedSize);
    }
    // Varints cannot be counted without reading them, but their bytes bound their number.
    if (entries > found.unpackedEntries + found.packedBytes
        || entries < found.unpackedEntries + ceilDivide(found.packedBytes, kLongestVarintBytes)) {
        throw FormatError("the number of its values does not fit its shape");
    }
    const auto start = [fields = sliceOf(file.bytes(), found.begin, found.end - found.begin), typed, entries,
                           isBool = array.dtype == DType::Bool] {
        return std::make_unique<TypedFieldDecoder>(fields, typed, entries, isBool);
    };
    return stridedArray(array.dtype, array.shape, {decodedSource(array.sizeBytes, start)});
}

/// Throws FormatError where the values cannot be located.
Array withValues(Array array, const ProtoFile& file, const TensorFields& fields, bool isWhole,
    const ExternalOpener& openExternal)
{
    if (fields.isSegment) {
        return absentArray(array.dtype, array.shape, Absence::Unsupported, "segmented tensors are not read");
    }
    if (fields.isExternal) {
        return externalArray(array, fields, openExternal);
    }
    const auto typed = fields.typed.find(typedFieldOf(array.dtype).number);
    if (fields.raw && (fields.raw->value > 0 || typed == fields.typed.end())) {
        return contiguous(array, file.bytes(), fields.raw->offset, fields.raw->value);
    }
    if (typed != fields.typed.end() && infoOf(array.dtype).kind == DTypeKind::Opaque) {
        array.data =
            AbsentData{Absence::Unsupported, fmt::format("{} values are not decoded", array.dtypeName())};
        return array;
    }
    if (typed != fields.typed.end()) {
        return typedArray(array, file, typed->second);
    }
    if (!isWhole) {
        throw FormatError("its record ends before its values");
    }
    return contiguous(array, file.bytes(), 0, 0);
}

} // namespace

Array stringArray(Shape shape)
{
    auto array =
        absentArray(DType::Unknown, std::move(shape), Absence::Unsupported, "strings are not numbers");
    array.foreignDType = nameOfCode(kStringType);
    return array;
}

StoredTensor locateTensor(ProtoFile& file, const ProtoField& message, const ExternalOpener& openExternal)
{
    StoredTensor stored;
    TensorFields fields;
    auto fieldStart = message.offset;
    const bool isWhole = file.walk(message, [&](const ProtoField& field) {
        const auto fieldEnd = field.wireType == 2 ? field.end() : field.offset;
        if (field.number == tensor::Dims) {
            file.appendVarints(field, fields.dims);
            limits::require(fields.dims.size(), limits::kRank, "the number of dimensions");
        } else if (field.is(tensor::DataType, 0)) {
            fields.dataType = field.value;
        } else if (field.is(tensor::Name, 2)) {
            stored.name = file.text(field);
        } else if (field.is(tensor::Raw, 2)) {
            fields.raw = field;
        } else if (field.is(tensor::Strings, 2)) {
            limits::require(stored.strings.size(), limits::kObjects, "the number of objects");
            stored.strings.push_back(field);
        } else if (field.is(tensor::Location, 0)) {
            fields.isExternal = field.value == 1;
        } else if (field.is(tensor::Segment, 2)) {
            fields.isSegment = true;
        } else if (field.is(tensor::External, 2)) {
            const Message pair(file, field);
            fields.external[pair.text(1)] = pair.text(2);
        } else if (field.number <= tensor::UInt64s) {
            auto& found = fields.typed.try_emplace(field.number, Occurrences{fieldStart}).first->second;
            found.end = fieldEnd;
            ++found.count;
            found.packedBytes += field.wireType == 2 ? field.value : 0;
            found.unpackedEntries += field.wireType == 2 ? 0 : 1;
        }
        fieldStart = fieldEnd;
    });

    auto& array = stored.array;
    array.shapeKnown = false;
    try {
        if (fields.dataType == 0) {
            throw FormatError("it has no data type");
        }
        if (std::ranges::any_of(fields.dims, [](std::uint64_t size) { return size > INT64_MAX; })) {
            throw FormatError("one of its dimensions is negative");
        }
        array = describedArray(dtypeOfCode(fields.dataType), fields.dims);
        if (fields.dataType == kStringType) {
            array = stringArray(fields.dims);
        } else if (array.dtype == DType::Unknown) {
            array.foreignDType = nameOfCode(fields.dataType);
            array.data = AbsentData{Absence::Unsupported, "its data type is newer than this program"};
        } else {
            array = withValues(array, file, fields, isWhole, openExternal);
        }
    } catch (const FormatError& error) {
        array.data = file.isCut(message) ? AbsentData{Absence::Truncated, "the file ends inside this tensor"}
                                         : AbsentData{Absence::Unreadable, error.what()};
    }
    return stored;
}

Array sparseView(const Array& values, const Array& indices, const Shape& shape)
{
    try {
        SparseData data{
            SparseLayout::Flat, std::make_shared<Array>(values), std::make_shared<Array>(indices)};
        if (values.absence() != nullptr || indices.absence() != nullptr) {
            return sparseArray(shape, std::move(data));
        }
        const bool isFlat = indices.shape == Shape{values.elements};
        if (values.shape.size() != 1 || (!isFlat && indices.shape != Shape{values.elements, shape.size()})) {
            throw FormatError("its sparse indices do not fit its values");
        }
        if (!isFlat) {
            // ONNX keeps a row for each value; we want a row for each dimension.
            auto transposed = *indices.strided();
            transposed.strides = {1, shape.size()};
            data.layout = SparseLayout::Coordinates;
            data.indices = std::make_shared<Array>(
                stridedArray(indices.dtype, {shape.size(), values.elements}, std::move(transposed)));
        }
        return sparseArray(shape, std::move(data));
    } catch (const FormatError& error) {
        return shapelessArray(Absence::Unreadable, error.what());
    }
}

} // namespace ckptview::onnx
