#include "core/formats/pickle/joblib.h"

#include "core/formats/pickle/numpy_dtype.h"
#include "core/formats/pickle/unpickler.h"
#include "core/formats/registry.h"
#include "core/io/checked.h"
#include "core/io/compression.h"
#include "core/io/error.h"
#include "core/io/text.h"

#include <algorithm>
#include <cctype>

namespace ckptview {
namespace {

// The state of a dtype: (version, byte order, subarray, names, fields, item size, alignment, flags)
bool holdsObjects(Value dtype)
{
    return dtype.part(Arguments).at(0).text().starts_with('O')
        || (dtype.part(State).at(7).integer().value_or(0) & 1) != 0;
}

std::uint64_t storedSizeOf(Value dtype, const Shape& shape)
{
    const std::string_view code = dtype.part(Arguments).at(0).text();
    const auto stated = dtype.part(State).at(5).integer().value_or(-1);
    const auto itemBytes = stated >= 0 ? std::optional(static_cast<std::uint64_t>(stated))
                                       : parseUnsigned(code.substr(std::min<std::size_t>(code.size(), 1)));
    if (!itemBytes) {
        throw FormatError("a joblib array has a type of unknown size");
    }
    return checkedProduct(elementCount(shape), *itemBytes);
}

ValueId addRawArray(Values& values, Value dtype, const Shape& shape, bool isColumnMajor, SourcePtr bytes)
{
    return values.addTensor(arrayOfNumpy(numpyDTypeOf(dtype), shape,
        {.source = std::move(bytes), .strides = isColumnMajor ? columnMajorStrides(shape) : Shape()}));
}

ValueId readInlineArray(Value wrapper, const Input& input, ByteCursor& cursor, Values& values)
{
    const auto shape = wrapper["shape"].asShape("a joblib array's shape");
    const auto sizeBytes = storedSizeOf(wrapper["dtype"], shape);
    if (wrapper["numpy_array_alignment_bytes"].integer()) {
        cursor.skip(cursor.read<std::uint8_t>());
    }
    cursor.skip(sizeBytes);
    return addRawArray(values, wrapper["dtype"], shape, wrapper["order"].text() == "F",
        sliceOf(input.bytes, cursor.offset() - sizeBytes, sizeBytes));
}

/// Before 0.10, each array was a file: a .npy, or its raw values compressed.
ValueId readArrayBeside(Value wrapper, bool isCompressed, const Input& input, Checkpoint& checkpoint)
{
    const auto name = wrapper["filename"].text();
    try {
        const auto file = openNeighbour(checkpoint, input, name);
        if (!isCompressed) {
            if (file.bytes->head(6) != "\x93NUMPY") {
                throw FormatError(name + " is not a .npy file");
            }
            return readPart(file, checkpoint, name).root;
        }
        // (version, shape, dtype, is column-major)
        const auto state = wrapper["state"];
        const auto shape = state.at(1).asShape("a joblib array's shape");
        return addRawArray(checkpoint.values, state.at(2), shape, state.at(3).isTrue(),
            decompressedSource(
                Compression::Zlib, streamOfJoblibZFile(file.bytes), storedSizeOf(state.at(2), shape)));
    } catch (const FormatError& error) {
        return checkpoint.values.addTensor(shapelessArray(Absence::Unreadable, error.what()));
    }
}

bool isPythonName(std::string_view text)
{
    return !text.empty() && std::ranges::all_of(text, [](unsigned char c) {
        return std::isalnum(c) != 0 || c == '_' || c == '.';
    });
}

} // namespace

ValueId readJoblibArray(Value wrapper, const Input& input, ByteCursor& cursor, Checkpoint& checkpoint,
    const std::function<ValueId()>& readPickle)
{
    // scikit-learn once carried its own copy, as sklearn.externals.joblib.
    if (!contains(wrapper.className(), "joblib.numpy_pickle")) {
        return kNoValue;
    }
    const auto name = lastPart(wrapper.className(), '.');
    if (name == "NumpyArrayWrapper") {
        return holdsObjects(wrapper["dtype"]) ? readPickle()
                                              : readInlineArray(wrapper, input, cursor, checkpoint.values);
    }
    return isOneOf(name, {"NDArrayWrapper", "ZNDArrayWrapper"})
        ? readArrayBeside(wrapper, name.front() == 'Z', input, checkpoint)
        : kNoValue;
}

void addImportsOfPlainLoad(const SourcePtr& bytes, Checkpoint& checkpoint)
{
    Checkpoint scratch;
    PickleHooks plain;
    ByteCursor cursor(*bytes);
    try {
        unpickle(bytes, cursor, scratch, plain);
    } catch (const FormatError&) {
        // Ignored: in an honest file it fails at the first array.
    }
    // An object array's pickle counts its memo anew, so here it puts its names into the wrong modules.
    std::erase_if(scratch.imports, [&](const Import& each) {
        return !isPythonName(each.module) || !isPythonName(each.name)
            || std::ranges::any_of(checkpoint.imports, [&](const Import& known) {
                   return known.name == each.name && known.isCalled >= each.isCalled;
               });
    });
    poolImports(scratch.imports, checkpoint);
}

bool isJoblibZFile(const ByteSource& bytes)
{
    return bytes.head(4) == "ZF0x";
}

SourcePtr streamOfJoblibZFile(const SourcePtr& bytes)
{
    // Python 2 padded the size with one more space.
    const std::uint64_t start = bytes->head(22).ends_with(' ') ? 22 : 21;
    if (!isJoblibZFile(*bytes) || bytes->size() < start) {
        throw FormatError("the header of joblib's compressed file is damaged");
    }
    return sliceOf(bytes, start, bytes->size() - start);
}

} // namespace ckptview
