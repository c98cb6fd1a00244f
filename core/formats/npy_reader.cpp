#include "core/formats/npy_reader.h"

#include "core/formats/pickle/numpy_dtype.h"
#include "core/formats/torch/torch_pickle.h"
#include "core/io/checked.h"
#include "core/io/limits.h"
#include "core/io/text.h"

#include <fmt/format.h>

// npy:    magic | major | minor | header length | header, a Python dict | data
// bytes:    6       1       1         2 or 4

namespace ckptview {
namespace {

constexpr std::string_view kNpyMagic = "\x93NUMPY";

struct NpyHeader {
    NumpyDType type;
    Shape shape;
    bool isFortran = false;
    std::uint64_t dataOffset = 0;
};

/// The header's text from a key's value on. A record's field may share the name, but has no colon after it.
std::string_view npyValueOf(std::string_view header, std::string_view key)
{
    for (auto at = header.find(key); at != std::string_view::npos; at = header.find(key, at + 1)) {
        const auto quote = at + key.size();
        const auto colon = header.find_first_not_of(' ', quote + 1);
        if (colon != std::string_view::npos && header[colon] == ':'
            && contains("'\"", header.substr(quote, 1))) {
            return trimmed(header.substr(colon + 1));
        }
    }
    throw FormatError(fmt::format("the .npy header lacks '{}'", key));
}

Shape parseNpyShape(std::string_view text)
{
    const auto end = text.find(')');
    if (!text.starts_with('(') || end == std::string_view::npos) {
        throw FormatError("the shape in the .npy header is not a tuple");
    }
    limits::require(end, 32 * limits::kRank, "the length of the shape in a .npy header");
    auto sizes = split(text.substr(1, end - 1), ',');
    if (!sizes.empty() && trimmed(sizes.back()).empty()) {
        sizes.pop_back();
    }
    Shape shape;
    for (auto digits : sizes) {
        digits = trimmed(digits);
        // Python 2 marks its long integers.
        const auto size = parseUnsigned(digits.ends_with('L') ? beforeLast(digits, 'L') : digits);
        if (!size) {
            throw FormatError(
                fmt::format("the shape in the .npy header has the size \"{}\"", printable(digits)));
        }
        shape.push_back(*size);
    }
    return shape;
}

NpyHeader readNpyHeader(const ByteSource& bytes)
{
    ByteCursor cursor(bytes);
    if (cursor.readString(kNpyMagic.size()) != kNpyMagic) {
        throw FormatError("it does not start as a .npy file does");
    }
    const auto major = cursor.read<std::uint8_t>();
    if (major < 1 || major > 3) {
        throw FormatError(fmt::format("the .npy version is {}, expected 1, 2 or 3", major));
    }
    cursor.skip(1);
    const auto text =
        cursor.readString(major == 1 ? cursor.read<std::uint16_t>() : cursor.read<std::uint32_t>());

    const auto descriptor = npyValueOf(text, "descr");
    const auto order = npyValueOf(text, "fortran_order");
    const bool isRecord = descriptor.starts_with('[');
    if (!isRecord && !descriptor.starts_with('\'') && !descriptor.starts_with('"')) {
        throw FormatError("the descr in the .npy header is neither text nor a list of fields");
    }
    if (!order.starts_with("True") && !order.starts_with("False")) {
        throw FormatError("the fortran_order in the .npy header is neither True nor False");
    }
    return {
        parseNumpyDType(isRecord ? "record" : descriptor.substr(1, descriptor.find(descriptor[0], 1) - 1)),
        parseNpyShape(npyValueOf(text, "shape")), order.starts_with("True"), cursor.offset()};
}

/// Labels and settings travel as short arrays of strings. kNoValue for any other array.
ValueId npyStrings(const NpyHeader& header, const ByteSource& data, Values& values)
{
    constexpr std::uint64_t kMostBytes = 1 << 20;
    const std::string_view descriptor = header.type.descriptor;
    const bool isWide = descriptor.starts_with("<U");
    if (!(isWide || descriptor.starts_with("|S")) || header.shape.size() > 1 || data.size() > kMostBytes) {
        return kNoValue;
    }
    const auto width =
        std::min(parseUnsigned(descriptor.substr(2)).value_or(0), kMostBytes) * (isWide ? 4 : 1);
    if (width == 0 || data.size() % width != 0 || data.size() / width != elementCount(header.shape)) {
        return kNoValue;
    }
    const auto bytes = data.whole();
    std::vector<ValueId> items;
    for (std::size_t at = 0; at < bytes.size(); at += width) {
        const auto item = std::string_view(bytes).substr(at, width);
        items.push_back(values.addText(
            isWide ? utf32Text(item) : std::string(item.substr(0, item.find_last_not_of('\0') + 1))));
    }
    return header.shape.empty() ? items.front() : values.addContainer(Kind::List, items);
}

/// Sets `missingBytes` if the data ends early.
ValueId readNpyValue(const Input& input, Checkpoint& checkpoint, std::uint64_t& missingBytes)
{
    const auto header = readNpyHeader(*input.bytes);
    const auto data = sliceOf(input.bytes, header.dataOffset, input.bytes->size() - header.dataOffset);
    if (header.type.descriptor.starts_with("|O")) {
        return readPlainPickle({data, {}, input.depth}, checkpoint).root;
    }
    if (const auto strings = npyStrings(header, *data, checkpoint.values); strings != kNoValue) {
        return strings;
    }
    elementCount(header.shape); // Refuses a shape whose strides would overflow.
    auto array = arrayOfNumpy(header.type, header.shape,
        {input.bytes, header.dataOffset, header.isFortran ? columnMajorStrides(header.shape) : Shape()},
        Absence::Truncated);
    if (array.sizeBytes < data->size()) {
        noteUnreadBytes(checkpoint, data->size() - array.sizeBytes, "the first array");
    } else {
        missingBytes = array.sizeBytes - data->size();
    }
    return checkpoint.values.addTensor(std::move(array));
}

} // namespace

bool isNpy(const ByteSource& bytes)
{
    return bytes.head(kNpyMagic.size()) == kNpyMagic;
}

Parsed readNpy(const Input& input, Checkpoint& checkpoint)
{
    std::uint64_t missingBytes = 0;
    const auto root = readNpyValue(input, checkpoint, missingBytes);
    if (missingBytes > 0) {
        noteTruncation(checkpoint, missingBytes);
    }
    return {root};
}

bool isNpz(const ZipIndex& zip)
{
    return !zip.entries().empty() && std::ranges::all_of(zip.entries(), [](const ZipEntry& entry) {
        return entry.name.ends_with(".npy");
    });
}

Parsed readNpz(const Input& input, const ZipIndex& zip, Checkpoint& checkpoint)
{
    auto& values = checkpoint.values;
    const auto root = values.addDict();
    for (const auto& entry : zip.entries()) {
        ValueId value = kNoValue;
        try {
            std::uint64_t missingBytes = 0; // The zip reports its own truncation.
            value = readNpyValue(input.nested(entry.bytes), checkpoint, missingBytes);
        } catch (const FormatError& error) {
            value =
                values.addTensor(entry.isCut ? shapelessArray(Absence::Truncated, "the file ends inside it")
                                             : shapelessArray(Absence::Unreadable, error.what()));
        }
        values.put(root, std::string(beforeLast(entry.name, '.')), value);
    }
    return {root};
}

} // namespace ckptview
