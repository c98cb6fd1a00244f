#include "core/formats/pickle/python_objects.h"

#include "core/formats/pickle/numpy_dtype.h"
#include "core/io/byte_cursor.h"
#include "core/io/decoded_source.h"
#include "core/io/error.h"
#include "core/io/text.h"
#include "core/model/small_float.h"

#include <fmt/format.h>

namespace ckptview {
namespace {

constexpr std::string_view kNumpyReconstruct = "numpy.core.multiarray._reconstruct";

/// Before protocol 3, bytes travel as the UTF-8 of their Latin-1 reading.
class Latin1Decoder final : public Decoder {
public:
    explicit Latin1Decoder(SourcePtr utf8)
        : m_utf8(std::move(utf8))
        , m_cursor(*m_utf8)
    {
    }

    std::size_t produce(std::span<std::byte> out) override
    {
        std::size_t count = 0;
        for (; count < out.size() && !m_cursor.atEnd(); ++count) {
            const unsigned lead = m_cursor.read<std::uint8_t>();
            out[count] = static_cast<std::byte>(
                lead < 0x80 ? lead : lead << 6 | (m_cursor.read<std::uint8_t>() & 0x3fU));
        }
        return count;
    }

private:
    SourcePtr m_utf8;
    ByteCursor m_cursor;
};

std::uint64_t codePointCount(const ByteSource& utf8)
{
    constexpr std::uint64_t kStepBytes = 1 << 20;
    std::uint64_t count = 0;
    for (std::uint64_t at = 0; at < utf8.size(); at += kStepBytes) {
        count += static_cast<std::uint64_t>(
            std::ranges::count_if(utf8.readString(at, std::min(kStepBytes, utf8.size() - at)),
                [](char c) { return (c & 0xc0) != 0x80; }));
    }
    return count;
}

ValueId addNumpyScalar(Values& values, const NumpyDType& type, std::string bytes)
{
    if (elementBytes(type.dtype) != bytes.size() || bytes.empty() || isComplex(type.dtype)) {
        return kNoValue;
    }
    if (type.bigEndian) {
        std::ranges::reverse(bytes);
    }
    const auto kind = infoOf(type.dtype).kind;
    bytes.resize(8, kind == DTypeKind::Signed && (bytes.back() & 0x80) != 0 ? '\xff' : '\0');
    switch (type.dtype) {
    case DType::Float64: return values.addFloat(loadAt<double>(bytes, 0));
    case DType::Float32: return values.addFloat(loadAt<float>(bytes, 0), type.dtype);
    case DType::Float16:
    case DType::BFloat16:
        return values.addFloat(decodeSmallFloat(type.dtype, loadAt<std::uint16_t>(bytes, 0)), type.dtype);
    case DType::Bool: return values.addBool(bytes[0] != 0);
    default:
        if (isFloat(type.dtype)) {
            return kNoValue;
        }
        return kind == DTypeKind::Signed ? values.addInt(loadAt<std::int64_t>(bytes, 0))
                                         : values.addUnsigned(loadAt<std::uint64_t>(bytes, 0));
    }
}

} // namespace

bool rebuildsJaxArray(std::string_view global)
{
    return isOneOf(
        global, {"jax._src.array._reconstruct_array", "jax._src.device_array.reconstruct_device_array"});
}

ValueId PythonObjects::addLongText(SourcePtr bytes)
{
    const auto id = m_values.addText({});
    m_longTexts[id] = {std::move(bytes)};
    return id;
}

void PythonObjects::finish()
{
    for (const auto& [id, text] : m_longTexts) {
        m_values.become(
            id, text.isData ? m_values.addBytes(text.bytes) : m_values.addText(text.bytes->whole()));
    }
}

SourcePtr PythonObjects::bytesOf(Value value)
{
    if (const auto found = m_longTexts.find(value.id()); found != m_longTexts.end()) {
        found->second.isData = true;
        return found->second.bytes;
    }
    if (!value.is(Kind::Text)) {
        return value.bytes();
    }
    m_values.chargeText(value.text().size());
    return memorySource(value.text());
}

ValueId PythonObjects::latin1Bytes(Value text)
{
    // Only text, so that decoders cannot be stacked; and each text once, since counting reads all of it.
    if (!text.is(Kind::Text)) {
        return kNoValue;
    }
    auto& bytes = m_latin1Bytes[text.id()];
    if (!bytes) {
        const auto utf8 = bytesOf(text);
        bytes =
            decodedSource(codePointCount(*utf8), [utf8] { return std::make_unique<Latin1Decoder>(utf8); });
    }
    return m_values.addBytes(bytes);
}

ValueId PythonObjects::copyOf(Kind kind, Value container)
{
    const auto items = container.is(Kind::Object) ? std::span<const ValueId>() : container.items();
    m_values.chargeText(items.size_bytes());
    return m_values.addCopy(kind, items);
}

ValueId PythonObjects::dictOf(Value entries)
{
    if (entries.is(Kind::Dict)) {
        return copyOf(Kind::Dict, entries);
    }
    std::vector<ValueId> items;
    for (const auto pair : entries.list()) {
        if (!pair.isSequence() || pair.size() != 2) {
            return kNoValue;
        }
        items.insert(items.end(), {pair.at(0).id(), pair.at(1).id()});
    }
    m_values.chargeText(sizeof(ValueId) * items.size());
    return m_values.addContainer(Kind::Dict, items);
}

ValueId PythonObjects::describedAs(const std::string& global, Value arguments, std::string text)
{
    const auto object = m_values.addObject(m_values.addText(global), arguments.id());
    const auto meaning = m_values.addText(std::move(text));
    m_values.items(object)[StandsFor] = meaning;
    return object;
}

ValueId PythonObjects::call(const std::string& global, Value arguments)
{
    if (global.starts_with("torch.")) {
        return kNoValue;
    }
    if (rebuildsJaxArray(global)) {
        // (NumPy's function, its arguments, the array's state, JAX's own)
        return arguments.at(0).is(Kind::Global) && arguments.at(0).text() == kNumpyReconstruct
            ? arrayOfState(arguments.at(2))
            : kNoValue;
    }
    return global.starts_with("numpy.") ? callNumpy(global, arguments) : callStandard(global, arguments);
}

ValueId PythonObjects::callStandard(const std::string& global, Value arguments)
{
    const auto first = arguments.at(0);
    if (isOneOf(global, {"collections.OrderedDict", "collections.Counter", "builtins.dict"})) {
        return dictOf(first);
    }
    if (global == "collections.defaultdict") {
        return m_values.addDict();
    }
    if (isOneOf(global, {"builtins.set", "builtins.frozenset"}) && !first.is(Kind::Object)) {
        return copyOf(Kind::Set, first);
    }
    if (isOneOf(global, {"collections.deque", "builtins.list"}) && !first.is(Kind::Object)) {
        return copyOf(Kind::List, first);
    }
    if (global == "builtins.tuple" && first.isSequence()) {
        return copyOf(Kind::Tuple, first);
    }
    const bool isBytes = isOneOf(global, {"builtins.bytes", "builtins.bytearray"});
    if ((isBytes || global == "_codecs.encode") && isOneOf(arguments.at(1).text(), {"latin1", "latin-1"})) {
        return latin1Bytes(first);
    }
    if (isBytes) {
        return !first ? m_values.addBytes(memorySource({})) : first.is(Kind::Bytes) ? first.id() : kNoValue;
    }
    if (global == "copyreg._reconstructor" && first) {
        const auto object = m_values.addObject(first.id(), kNoValue);
        if (const auto base = arguments.at(2); base.is(Kind::Dict) || base.is(Kind::List)) {
            m_values.items(object)[base.is(Kind::Dict) ? DictItems : ListItems] = base.id();
        }
        return object;
    }
    if (global.starts_with("pathlib.") && arguments.size() < 256) {
        std::string path;
        for (const auto part : arguments.list()) {
            path += (path.empty() || path.ends_with('/') || path.ends_with('\\') ? "" : "/") + part.text();
        }
        return describedAs(global, arguments, path);
    }
    return kNoValue;
}

ValueId PythonObjects::numpyArray(Value dtype, const Shape& shape, Shape strides, Value data)
{
    if (data.is(Kind::List)) {
        return shape.empty() && data.size() == 1 ? data.at(0).id() : data.id();
    }
    const auto bytes = bytesOf(data);
    return bytes ? m_values.addTensor(arrayOfNumpy(
                       numpyDTypeOf(dtype), shape, {.source = bytes, .strides = std::move(strides)}))
                 : kNoValue;
}

ValueId PythonObjects::arrayOfState(Value state)
{
    if (state.size() != 5) {
        return kNoValue;
    }
    const auto shape = state.at(1).asShape("an array's shape");
    elementCount(shape);
    return numpyArray(
        state.at(2), shape, state.at(3).isTrue() ? columnMajorStrides(shape) : Shape(), state.at(4));
}

ValueId PythonObjects::callNumpy(const std::string& global, Value arguments)
{
    if (global == "numpy.core.multiarray.scalar") {
        const auto bytes = bytesOf(arguments.at(1));
        return bytes && bytes->size() <= 8
            ? addNumpyScalar(m_values, numpyDTypeOf(arguments.at(0)), bytes->whole())
            : kNoValue;
    }
    if (global != "numpy.core.numeric._frombuffer") {
        return kNoValue;
    }

    auto shape = arguments.at(2).asShape("an array's shape");
    elementCount(shape);
    auto strides = arguments.at(3).text() == "F" ? columnMajorStrides(shape) : rowMajorStrides(shape);
    if (arguments.at(4).isSequence()) {
        const auto order = arguments.at(4).asShape("an array's axis order");
        if (order.size() != shape.size()
            || std::ranges::any_of(order, [&](auto axis) { return axis >= order.size(); })) {
            throw FormatError("an array's axis order does not fit its shape");
        }
        const auto storedShape = shape;
        const auto storedStrides = strides;
        for (std::size_t axis = 0; axis < order.size(); ++axis) {
            shape[axis] = storedShape[order[axis]];
            strides[axis] = storedStrides[order[axis]];
        }
    }
    return numpyArray(arguments.at(1), shape, strides, arguments.at(0));
}

void PythonObjects::setState(ValueId target, Value state)
{
    const auto object = m_values[target];
    if (object.is(Kind::Dict)) {
        // A state_dict's _metadata is an attribute, not an entry.
        const auto entries = m_values.addAlias(target);
        m_values.become(target, m_values.addObject(m_values.addText("collections.OrderedDict"), kNoValue));
        m_values.items(target)[DictItems] = m_values.items(target)[StandsFor] = entries;
    }
    if (!object.is(Kind::Object)) {
        return;
    }
    m_values.items(target)[State] = state.id();

    if (object.className() == kNumpyReconstruct) {
        if (const auto array = arrayOfState(state); array != kNoValue) {
            m_values.become(target, array);
        }
    } else if (object.className().starts_with("omegaconf.")) {
        const auto content = state["_content"];
        m_values.items(target)[StandsFor] = (content ? content : state["_val"]).id();
    }
}

} // namespace ckptview
