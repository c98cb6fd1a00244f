#include "core/formats/onnx/onnx_graph.h"

#include "core/formats/onnx/onnx_reader.h"
#include "core/io/limits.h"
#include "core/io/text.h"

#include <map>

namespace ckptview::onnx {
namespace {

/// Longer strings are compiled kernels and the like, and stay on disk.
constexpr std::uint64_t kLongestStringBytes = 1 << 20;

class Deeper {
public:
    explicit Deeper(unsigned& depth)
        : m_depth(depth)
    {
        limits::require(++m_depth, limits::kNesting, "the nesting of graphs and types");
    }
    ~Deeper() { --m_depth; }
    Deeper(const Deeper&) = delete;
    Deeper& operator=(const Deeper&) = delete;

private:
    unsigned& m_depth;
};

/// The first IR version had no type field: the field that is set tells.
const AttributeType* typeOfAttribute(const Message& message)
{
    const auto code = message.integer(attribute::Type).value_or(0);
    for (const auto& each : attributeTypes()) {
        if (code != 0 ? code == each.code
                      : std::ranges::count(message.fields(), each.field, &ProtoField::number) > 0) {
            return &each;
        }
    }
    return nullptr;
}

/// The tensor that a Constant's value_float(s), value_int(s) or value_string(s) stands for.
Array arrayOfLiteral(std::string_view attributeName, Value literal)
{
    if (literal.is(Kind::None)) {
        return shapelessArray(Absence::Unreadable, "its attribute is cut or damaged");
    }
    const bool isList = attributeName.ends_with('s');
    const auto items = isList ? literal.list() : std::vector{literal};
    auto shape = isList ? Shape{items.size()} : Shape{};
    if (attributeName.starts_with("value_string")) {
        return stringArray(std::move(shape));
    }
    const bool isInt = attributeName.starts_with("value_int");
    std::string bytes;
    for (const auto item : items) {
        const auto number = item.number();
        if (!number || isInt != item.is(Kind::Int)) {
            return shapelessArray(Absence::Unreadable, "its attribute is of the wrong type");
        }
        if (const auto whole = item.integer()) {
            appendLittleEndian(bytes, *whole);
        } else {
            appendLittleEndian(bytes, static_cast<float>(*number));
        }
    }
    return stridedArray(
        isInt ? DType::Int64 : DType::Float32, std::move(shape), {memorySource(std::move(bytes))});
}

} // namespace

ValueId GraphReader::readModel(const Message& message)
{
    const auto dict = m_values.addDict();
    put(dict, "version", m_values.addInt(kGraphFileVersion));
    if (const auto irVersion = message.integer(model::IrVersion)) {
        put(dict, "ir_version", m_values.addInt(*irVersion));
    }
    readOpsets(message, model::Opset, dict);
    const auto metadata = m_values.addDict();
    for (const auto& field : message.all(model::Metadata)) {
        const Message pair(m_file, field);
        m_values.put(metadata, pair.text(1), m_values.addText(pair.text(2)));
    }
    putUnlessEmpty(dict, "metadata", metadata);
    if (const auto body = message.child(model::Graph)) {
        readGraph(*body, dict);
    }

    const Deeper deeper(m_depth);
    std::vector<ValueId> functions;
    for (const auto& field : message.all(model::Function)) {
        functions.push_back(readFunction(Message(m_file, field)));
    }
    putUnlessEmpty(dict, "functions", m_values.addContainer(Kind::List, functions));
    return dict;
}

void GraphReader::readOpsets(const Message& owner, std::uint32_t number, ValueId dict)
{
    std::map<std::string, std::int64_t> versions;
    for (const auto& field : owner.all(number)) {
        const Message opset(m_file, field);
        const auto domain = opset.text(1);
        auto& version = versions[isDefaultDomain(domain) ? "" : domain];
        version = std::max(version, opset.integer(2).value_or(0));
    }
    const auto others = m_values.addDict();
    for (const auto& [domain, version] : versions) {
        if (domain.empty()) {
            put(dict, "opset", m_values.addInt(version));
        } else {
            m_values.put(others, domain, m_values.addInt(version));
        }
    }
    putUnlessEmpty(dict, "opsets", others);
}

void GraphReader::readGraph(const Message& message, ValueId dict)
{
    std::vector<ValueId> nodes;
    std::vector<ValueId> initializers;
    for (const auto& field : message.fields()) {
        if (field.is(graph::Node, 2)) {
            nodes.push_back(readNode(Message(m_file, field)));
        } else if (field.is(graph::Initializer, 2)) {
            listInitializer(initializers.emplace_back(readTensor(field)));
        } else if (field.is(graph::SparseInitializer, 2)) {
            listInitializer(initializers.emplace_back(readSparseTensor(Message(m_file, field))));
        }
    }
    putText(dict, "name", message.text(graph::Name));
    putText(dict, "doc_string", message.text(graph::Doc));
    put(dict, "inputs", readValueInfos(message, graph::Input));
    put(dict, "outputs", readValueInfos(message, graph::Output));
    put(dict, "initializers", m_values.addContainer(Kind::List, initializers));
    put(dict, "nodes", m_values.addContainer(Kind::List, nodes));
    putUnlessEmpty(dict, "value_info", readValueInfos(message, graph::ValueInfo));
}

ValueId GraphReader::readFunction(const Message& message)
{
    const auto dict = m_values.addDict();
    putText(dict, "name", message.text(function::Name));
    putText(dict, "domain", message.text(function::Domain));
    putText(dict, "overload", message.text(function::Overload));
    putText(dict, "doc_string", message.text(function::Doc));
    readOpsets(message, function::Opset, dict);
    put(dict, "inputs", readNames(message, function::Input));
    put(dict, "outputs", readNames(message, function::Output));
    putUnlessEmpty(dict, "attributes", readNames(message, function::AttributeName));
    putUnlessEmpty(dict, "defaults", readAttributes(message, function::Default));
    std::vector<ValueId> nodes;
    for (const auto& field : message.all(function::Node)) {
        nodes.push_back(readNode(Message(m_file, field)));
    }
    put(dict, "nodes", m_values.addContainer(Kind::List, nodes));
    putUnlessEmpty(dict, "value_info", readValueInfos(message, function::ValueInfo));
    return dict;
}

ValueId GraphReader::readNode(const Message& message)
{
    const auto dict = m_nodes.emplace_back(m_values.addDict());
    putText(dict, "name", message.text(node::Name));
    putText(dict, "op_type", message.text(node::OpType));
    putText(dict, "domain", message.text(node::Domain));
    putText(dict, "overload", message.text(node::Overload));
    put(dict, "inputs", readNames(message, node::Input));
    put(dict, "outputs", readNames(message, node::Output));
    put(dict, "attributes", readAttributes(message, node::Attribute));
    putText(dict, "doc_string", message.text(node::Doc));
    if (const auto self = m_values[dict];
        self["op_type"].text() == "Constant" && isDefaultDomain(self["domain"].text())) {
        listConstant(self);
    }
    return dict;
}

ValueId GraphReader::readAttributes(const Message& owner, std::uint32_t number)
{
    const auto dict = m_values.addDict();
    for (const auto& field : owner.all(number)) {
        const Message message(m_file, field);
        m_values.put(dict, message.text(attribute::Name), readAttribute(message));
    }
    return dict;
}

ValueId GraphReader::readAttribute(const Message& message)
{
    const auto* kind = typeOfAttribute(message);
    // Part of a list of numbers would pass for all of it.
    if (kind == nullptr || (!message.isWhole() && kind->element <= Element::String)) {
        return m_values.addNone();
    }
    const auto typed = [&](std::string_view key, ValueId value) {
        const auto dict = m_values.addDict();
        putText(dict, "type", std::string(kind->name));
        put(dict, key, value);
        return dict;
    };
    if (auto reference = message.text(attribute::Reference); !reference.empty()) {
        return typed("ref", m_values.addText(std::move(reference)));
    }

    std::vector<ValueId> items;
    if (kind->element == Element::Float) {
        for (const auto bits : message.floatBits(kind->field)) {
            items.push_back(m_values.addFloat(std::bit_cast<float>(bits), DType::Float32));
        }
    } else if (kind->element == Element::Int) {
        for (const auto number : message.varints(kind->field)) {
            items.push_back(m_values.addInt(static_cast<std::int64_t>(number)));
        }
    } else {
        for (const auto& field : message.all(kind->field)) {
            items.push_back(readElement(kind->element, field));
        }
    }
    if (kind->isList) {
        const bool hidesType = items.empty() && kind->element != Element::Int;
        const auto list = m_values.addContainer(Kind::List, items);
        return hidesType ? typed("value", list) : list;
    }
    if (!items.empty()) {
        return items.back();
    }
    // A proto3 writer leaves out a zero.
    switch (kind->element) {
    case Element::Float: return m_values.addFloat(0, DType::Float32);
    case Element::Int: return m_values.addInt(0);
    case Element::String: return m_values.addText("");
    default: return m_values.addNone();
    }
}

ValueId GraphReader::readElement(Element element, const ProtoField& field)
{
    switch (element) {
    case Element::String: return readString(field);
    case Element::Tensor: return readTensor(field);
    case Element::SparseTensor: return readSparseTensor(Message(m_file, field));
    case Element::Type: return readType(Message(m_file, field), m_values.addDict());
    default: break;
    }
    const Deeper deeper(m_depth);
    const auto dict = m_values.addDict();
    readGraph(Message(m_file, field), dict);
    return dict;
}

ValueId GraphReader::readString(const ProtoField& field)
{
    if (field.value <= kLongestStringBytes || m_file.isCut(field)) {
        if (auto text = m_file.text(field); validUtf8(text) == text) {
            return m_values.addText(std::move(text));
        }
    }
    return m_values.addBytes(sliceOf(m_file.bytes(), field.offset, field.value));
}

ValueId GraphReader::readTensor(const ProtoField& field)
{
    auto stored = locateTensor(m_file, field, m_openExternal);
    const auto dict = m_values.addDict();
    putText(dict, "name", std::move(stored.name));
    if (stored.array.foreignDType == nameOfCode(kStringType)) {
        std::vector<ValueId> strings;
        strings.reserve(stored.strings.size());
        for (const auto& each : stored.strings) {
            strings.push_back(readString(each));
        }
        put(dict, "values", m_values.addContainer(Kind::List, strings));
    }
    put(dict, "tensor", m_values.addTensor(std::move(stored.array)));
    return dict;
}

ValueId GraphReader::readSparseTensor(const Message& message)
{
    const auto part = [&](std::uint32_t number) {
        const auto field = message.last(number);
        return field ? locateTensor(m_file, *field, m_openExternal)
                     : StoredTensor{"", shapelessArray(Absence::Unreadable, "a part of it is missing")};
    };
    auto stored = part(sparse::Values);
    const auto dict = m_values.addDict();
    putText(dict, "name", std::move(stored.name));
    auto array = message.isWhole()
        ? sparseView(stored.array, part(sparse::Indices).array, message.varints(sparse::Dims))
        : shapelessArray(
              m_file.endsEarly() ? Absence::Truncated : Absence::Unreadable, "its record is not whole");
    put(dict, "tensor", m_values.addTensor(std::move(array)));
    return dict;
}

ValueId GraphReader::readValueInfos(const Message& owner, std::uint32_t number)
{
    std::vector<ValueId> infos;
    for (const auto& field : owner.all(number)) {
        const Message message(m_file, field);
        const auto dict = infos.emplace_back(m_values.addDict());
        putText(dict, "name", message.text(value_info::Name));
        readType(message.child(value_info::Type), dict);
        putText(dict, "doc_string", message.text(value_info::Doc));
    }
    return m_values.addContainer(Kind::List, infos);
}

ValueId GraphReader::readType(const std::optional<Message>& message, ValueId dict)
{
    if (!message) {
        return dict;
    }
    const Deeper deeper(m_depth);
    const auto putDType = [&](ValueId owner, std::string_view key, const Message& holder) {
        if (const auto code = holder.integer(1).value_or(0); code != 0) {
            putText(owner, key, nameOfCode(static_cast<std::uint64_t>(code)));
        }
    };
    const auto sparseType = message->child(type::SparseTensor);
    if (const auto tensorType = sparseType ? sparseType : message->child(type::Tensor)) {
        putDType(dict, "dtype", *tensorType);
        if (const auto shape = tensorType->child(2)) {
            std::vector<ValueId> dims;
            for (const auto& field : shape->all(1)) {
                const Message dim(m_file, field);
                const auto size = dim.integer(1);
                dims.push_back(size   ? m_values.addInt(*size)
                        : dim.last(2) ? m_values.addText(dim.text(2))
                                      : m_values.addNone());
            }
            put(dict, "shape", m_values.addContainer(Kind::List, dims));
        } else {
            put(dict, "shape", m_values.addNone());
        }
        if (sparseType) {
            put(dict, "sparse", m_values.addBool(true));
        }
    } else if (const auto sequence = message->child(type::Sequence)) {
        put(dict, "sequence", readType(sequence->child(1), m_values.addDict()));
    } else if (const auto optional = message->child(type::Optional)) {
        put(dict, "optional", readType(optional->child(1), m_values.addDict()));
    } else if (const auto map = message->child(type::Map)) {
        putDType(dict, "key", *map);
        put(dict, "map", readType(map->child(2), m_values.addDict()));
    } else if (const auto opaque = message->child(type::Opaque)) {
        const auto inner = m_values.addDict();
        putText(inner, "domain", opaque->text(1));
        putText(inner, "name", opaque->text(2));
        put(dict, "opaque", inner);
    }
    return dict;
}

ValueId GraphReader::readNames(const Message& owner, std::uint32_t number)
{
    std::vector<ValueId> names;
    for (const auto& field : owner.all(number)) {
        names.push_back(m_values.addText(m_file.text(field)));
    }
    return m_values.addContainer(Kind::List, names);
}

void GraphReader::listInitializer(ValueId entry)
{
    const auto self = m_values[entry];
    m_tensors.push_back({self["name"].text(), self["tensor"].id(), entry, false, m_depth > 0});
}

void GraphReader::listConstant(Value constant)
{
    const auto& key = constant["attributes"].keyAt(0).text();
    const auto value = constant["attributes"].valueAt(0);
    ListedTensor listed{
        constant["outputs"].at(0).text(), value["tensor"].id(), value.id(), true, m_depth > 0};
    if (listed.tensor == kNoValue) {
        if (value["ref"] || !key.starts_with("value_")) {
            return;
        }
        listed.tensor = m_values.addTensor(arrayOfLiteral(key, value));
        listed.entry = kNoValue;
    }
    m_tensors.push_back(std::move(listed));
}

void GraphReader::put(ValueId dict, std::string_view key, ValueId value)
{
    auto known = m_keys.find(key);
    if (known == m_keys.end()) {
        known = m_keys.emplace(key, m_values.addText(std::string(key))).first;
    }
    m_values.append(dict, std::array{known->second, value});
}

void GraphReader::putText(ValueId dict, std::string_view key, std::string text)
{
    if (!text.empty()) {
        put(dict, key, m_values.addText(std::move(text)));
    }
}

void GraphReader::putUnlessEmpty(ValueId dict, std::string_view key, ValueId container)
{
    if (m_values[container].size() > 0) {
        put(dict, key, container);
    }
}

} // namespace ckptview::onnx
