#include "core/onnx/model_encoder.h"

#include "core/formats/onnx/onnx_reader.h"
#include "core/io/cancel.h"
#include "core/io/text.h"
#include "core/onnx/graph_order.h"
#include "core/onnx/graph_values.h"
#include "core/onnx/operators.h"

#include <fmt/format.h>

#include <set>

namespace ckptview::onnx {
namespace {

constexpr std::int64_t kIrVersionOfOpsets = 3;
/// Before it, every initializer had to be an input too.
constexpr std::int64_t kIrVersionOfFreeInitializers = 4;
constexpr std::int64_t kIrVersionOfFunctions = 8;

/// From domain to version; the default domain is "".
using Opsets = std::map<std::string, std::int64_t>;

Opsets opsetsIn(Value owner)
{
    Opsets opsets;
    for (const auto& [domain, version] : membersIn(owner["opsets"], "\"opsets\"")) {
        opsets[isDefaultDomain(domain) ? "" : domain] = integerIn(version, "the opset of " + domain);
    }
    if (isGiven(owner["opset"])) {
        opsets[""] = integerIn(owner["opset"], "\"opset\"");
    }
    const auto standard = opsets.find("");
    if (standard == opsets.end() ? opsets.empty()
                                 : standard->second < 1 || standard->second > newestOpset()) {
        refuse(owner["opset"], "\"opset\"", fmt::format("a number from 1 to {}", newestOpset()));
    }
    return opsets;
}

void addOpsets(Draft& message, std::uint32_t field, const Opsets& opsets)
{
    for (const auto& [domain, version] : opsets) {
        message.addMessage(field, Draft().addBytes(1, domain).addInt(2, version));
    }
}

/// "node "conv1"", or "node 3" for one without a name; counted from 1.
std::string labelOfItem(std::string_view noun, Value item, std::size_t index)
{
    const auto& name = item["name"].text();
    return name.empty() ? fmt::format("{} {}", noun, index + 1) : fmt::format("{} \"{}\"", noun, name);
}

std::vector<std::string> distinctNames(Value items, std::string_view noun)
{
    std::vector<std::string> names;
    std::set<std::string_view> seen;
    for (const auto item : items.list()) {
        const auto& name = nameIn(item["name"], fmt::format("the name of {} {}", noun, names.size() + 1));
        if (!seen.insert(name).second && noun != "output") {
            throw FormatError(fmt::format("{} \"{}\" is defined twice", noun, name));
        }
        names.push_back(name);
    }
    return names;
}

void checkArity(const std::vector<std::string>& names, const Parameters& formal, std::string_view noun)
{
    if (names.size() < formal.fewest || names.size() > formal.most) {
        throw FormatError(fmt::format("it has {}, but the operator has {}", counted(names.size(), noun),
            formal.names.empty() ? "none" : joined(formal.names, ", ")));
    }
    for (std::size_t index = 0; index < std::min(names.size(), formal.names.size()); ++index) {
        if (const auto& name = formal.names[index];
            names[index].empty() && !name.ends_with('?') && !name.ends_with("...")) {
            throw FormatError(fmt::format("its {} {} is required, but has no name", noun, name));
        }
    }
}

void checkNode(Value described, const OperatorSchema& schema)
{
    if (schema.isDeprecated) {
        throw FormatError(
            fmt::format("the operator {} is deprecated from opset {}", schema.name, schema.since));
    }
    std::vector<std::string> known;
    known.reserve(schema.attributes.size());
    for (const auto& each : schema.attributes) {
        known.push_back(each.name);
    }
    for (const auto& [name, value] : membersIn(described["attributes"], "\"attributes\"")) {
        // ONNX leaves names that start with two underscores to tools.
        if (schema.attribute(name) == nullptr && !name.starts_with("__")) {
            throw FormatError(
                fmt::format("the attribute \"{}\" is unknown; in this opset the operator has {}", name,
                    known.empty() ? "none" : joined(known, ", ")));
        }
    }
    for (const auto& each : schema.attributes) {
        if (each.isRequired && !isGiven(described["attributes"][each.name])) {
            throw FormatError(
                fmt::format("the required attribute \"{}\" ({}) is missing", each.name, each.type->name));
        }
    }
    checkArity(namesIn(described["inputs"], "\"inputs\""), schema.inputs, "input");
    checkArity(namesIn(described["outputs"], "\"outputs\""), schema.outputs, "output");
}

void requireAllDefined(const ExecutionOrder& order)
{
    if (!order.reads.empty()) {
        const auto& [name, reader] = *order.reads.begin();
        throw FormatError(fmt::format(
            "{}: \"{}\" is undefined: it is no input, no initializer and no node's output", reader, name));
    }
}

class ModelEncoder {
public:
    explicit ModelEncoder(TensorEncoder& tensors)
        : m_tensors(tensors)
    {
    }

    EncodedModel encode(Value description)
    {
        if (!description.is(Kind::Dict) || !description["nodes"]) {
            throw FormatError(R"(it is not a graph file: it has no "nodes")");
        }
        if (const auto version = description["version"]; version && version.integer() != kGraphFileVersion) {
            refuse(version, "\"version\"",
                fmt::format("{}, the one that this program reads", kGraphFileVersion));
        }
        noteKeys(description, "the graph",
            {"schema", "version", "ir_version", "opset", "opsets", "metadata", "functions", "name",
                "doc_string", "inputs", "outputs", "initializers", "nodes", "value_info"});
        const auto opsets = m_opsets = opsetsIn(description);
        Draft body;
        const auto order = encodeGraph(description, body, true);
        requireAllDefined(order);

        std::vector<Draft> functions;
        for (const auto each : listIn(description["functions"], "\"functions\"")) {
            m_opsets = opsets;
            functions.push_back(within(
                labelOfItem("function", each, functions.size()), [&] { return encodeFunction(each); }));
        }

        Draft message;
        message.addInt(model::IrVersion, irVersionFor(description, opsets));
        message.addText(model::Producer, "ckptview").addText(model::ProducerVersion, CKPTVIEW_VERSION);
        message.addMessage(model::Graph, body);
        addOpsets(message, model::Opset, opsets);
        for (const auto& [key, text] : membersIn(description["metadata"], "\"metadata\"")) {
            message.addMessage(
                model::Metadata, Draft().addBytes(1, key).addBytes(2, textIn(text, "the metadata " + key)));
        }
        for (const auto& each : functions) {
            message.addMessage(model::Function, each);
        }
        return {std::move(message), order.nodes.size(), {m_warnings.begin(), m_warnings.end()}};
    }

private:
    std::int64_t irVersionFor(Value description, const Opsets& opsets) const
    {
        const auto asked = description["ir_version"];
        return std::max({isGiven(asked) ? integerIn(asked, "\"ir_version\"") : 0, kIrVersionOfOpsets,
            opsets.contains("") ? irVersionOfOpset(opsets.at("")) : 0, m_tensors.irVersion(),
            m_hasFreeInitializers ? kIrVersionOfFreeInitializers : 0,
            description["functions"].size() > 0 ? kIrVersionOfFunctions : 0});
    }

    /// An editor may keep keys of its own, so an unknown one is no error; but it may be a misspelling.
    void noteKeys(Value dict, std::string_view what, std::initializer_list<std::string_view> known)
    {
        if (!dict.is(Kind::Dict)) {
            refuse(dict, "it", fmt::format("{}: keys with values", what));
        }
        for (const auto& member : membersIn(dict, "it")) {
            if (!isOneOf(member.key, known)) {
                m_warnings.insert(
                    fmt::format("The key \"{}\" of {} is unknown and ignored.", member.key, what));
            }
        }
    }

    ExecutionOrder encodeGraph(Value described, Draft& message, bool isMain)
    {
        auto given = distinctNames(described["inputs"], "input");
        const std::set<std::string> inputs(given.begin(), given.end());
        for (auto& name : distinctNames(described["initializers"], "initializer")) {
            m_hasFreeInitializers = m_hasFreeInitializers || !inputs.contains(name);
            given.push_back(std::move(name));
        }
        const auto outputs = distinctNames(described["outputs"], "output");
        if (outputs.empty()) {
            refuse(described["outputs"], "\"outputs\"", "a list of at least one");
        }
        auto order = encodeNodes(described, given, outputs, message, graph::Node);

        const auto& name = textIn(described["name"], "\"name\"");
        message.addText(graph::Name, name.empty() ? "graph" : name);
        for (const auto each : listIn(described["initializers"], "\"initializers\"")) {
            message.addMessage(graph::Initializer,
                within(labelOfItem("initializer", each, 0), [&] { return encodeTensor(each); }));
        }
        message.addText(graph::Doc, textIn(described["doc_string"], "\"doc_string\""));
        encodeValueInfos(described["inputs"], "input", message, graph::Input, isMain);
        encodeValueInfos(described["outputs"], "output", message, graph::Output, isMain);
        encodeValueInfos(described["value_info"], "value_info", message, graph::ValueInfo, false);
        return order;
    }

    Draft encodeFunction(Value described)
    {
        noteKeys(described, "a function",
            {"name", "domain", "overload", "doc_string", "opset", "opsets", "inputs", "outputs", "attributes",
                "defaults", "nodes", "value_info"});
        if (described["opset"] || described["opsets"]) {
            m_opsets = opsetsIn(described);
        }
        Draft message;
        message.addText(function::Name, nameIn(described["name"], "\"name\""));
        const auto addNames = [&](std::string_view key, std::uint32_t field) {
            auto names = namesIn(described[key], fmt::format("\"{}\"", key));
            for (const auto& name : names) {
                message.addBytes(field, name);
            }
            return names;
        };
        const auto inputs = addNames("inputs", function::Input);
        const auto outputs = addNames("outputs", function::Output);
        addNames("attributes", function::AttributeName);
        requireAllDefined(encodeNodes(described, inputs, outputs, message, function::Node));
        message.addText(function::Doc, textIn(described["doc_string"], "\"doc_string\""));
        addOpsets(message, function::Opset, m_opsets);
        message.addBytes(function::Domain, textIn(described["domain"], "\"domain\""));
        Wiring unused;
        for (const auto& each : membersIn(described["defaults"], "\"defaults\"")) {
            message.addMessage(function::Default, encodeAttribute(each, nullptr, unused));
        }
        encodeValueInfos(described["value_info"], "value_info", message, function::ValueInfo, false);
        return message.addText(function::Overload, textIn(described["overload"], "\"overload\""));
    }

    ExecutionOrder encodeNodes(Value owner, const std::vector<std::string>& given,
        const std::vector<std::string>& outputs, Draft& message, std::uint32_t field)
    {
        std::vector<Wiring> wirings;
        std::vector<Draft> drafts;
        for (const auto each : listIn(owner["nodes"], "\"nodes\"")) {
            throwIfCancelled();
            auto& wiring = wirings.emplace_back();
            wiring.label = labelOfItem("node", each, drafts.size());
            wiring.label += each["op_type"] ? fmt::format(" ({})", each["op_type"].label()) : "";
            drafts.push_back(within(wiring.label, [&] { return encodeNode(each, wiring); }));
        }
        auto order = orderNodes(wirings, given, outputs);
        for (const auto index : order.nodes) {
            message.addMessage(field, drafts[index]);
        }
        return order;
    }

    Draft encodeNode(Value described, Wiring& wiring)
    {
        noteKeys(described, "a node",
            {"name", "op_type", "domain", "overload", "inputs", "outputs", "attributes", "doc_string"});
        const auto& op = nameIn(described["op_type"], "\"op_type\"");
        const auto& spelt = textIn(described["domain"], "\"domain\"");
        const auto domain = isDefaultDomain(spelt) ? "" : spelt;
        const auto opset = m_opsets.find(domain);
        if (opset == m_opsets.end()) {
            throw FormatError(domain.empty()
                    ? R"(the graph has no "opset")"
                    : fmt::format(R"(its domain "{}" is not among the "opsets")", domain));
        }
        if (domain.empty()) {
            checkNode(described, requireOperator(domain, op, opset->second));
        }

        Draft message;
        for (const auto& name : namesIn(described["inputs"], "\"inputs\"")) {
            message.addBytes(node::Input, name);
            wiring.reads.emplace(name, wiring.label);
        }
        wiring.writes = namesIn(described["outputs"], "\"outputs\"");
        for (const auto& name : wiring.writes) {
            message.addBytes(node::Output, name);
        }
        // An empty name stands for an optional value that is left out.
        wiring.reads.erase("");
        std::erase(wiring.writes, "");
        message.addText(node::Name, textIn(described["name"], "\"name\"")).addText(node::OpType, op);

        const auto* schema = findOperator(domain, op, opset->second);
        for (auto& each : membersIn(described["attributes"], "\"attributes\"")) {
            if (domain.empty() && op == "Constant" && each.key == "sparse_value") {
                each.key = "value"; // A graph file has only dense tensors, and the node's output is dense.
            }
            const auto* known = schema != nullptr ? schema->attribute(each.key) : nullptr;
            if (isGiven(each.value)) {
                message.addMessage(node::Attribute, within(fmt::format("attribute \"{}\"", each.key), [&] {
                    return encodeAttribute(each, known != nullptr ? known->type : nullptr, wiring);
                }));
            }
        }
        message.addText(node::Doc, textIn(described["doc_string"], "\"doc_string\""));
        message.addText(node::Domain, domain);
        return message.addText(node::Overload, textIn(described["overload"], "\"overload\""));
    }

    Draft encodeAttribute(const Member& described, const AttributeType* kind, Wiring& wiring)
    {
        auto value = described.value;
        Draft message;
        message.addText(attribute::Name, described.key);
        if (const auto stated = value["type"]) {
            const auto* named = attributeTypeNamed(stated.text());
            if (named == nullptr || (kind != nullptr && kind != named)) {
                refuse(stated, "its type", kind != nullptr ? kind->name : R"(one such as "float" or "ints")");
            }
            kind = named;
            if (const auto reference = value["ref"]) {
                return message.addInt(attribute::Type, kind->code)
                    .addText(attribute::Reference, nameIn(reference, "\"ref\""));
            }
            value = value["value"];
        }
        kind = kind != nullptr ? kind : &apparentType(value);
        if (kind->isList && !value.is(Kind::List)) {
            refuse(value, "its value", fmt::format("a list of {}", kind->name));
        }
        for (const auto item : kind->isList ? value.list() : std::vector{value}) {
            encodeElement(item, *kind, message, wiring);
        }
        return message.addInt(attribute::Type, kind->code);
    }

    void encodeElement(Value item, const AttributeType& kind, Draft& message, Wiring& wiring)
    {
        const std::string_view what = kind.isList ? "an item" : "its value";
        switch (kind.element) {
        case Element::Float: message.addFloat(kind.field, floatIn(item, what)); break;
        case Element::Int: message.addInt(kind.field, integerIn(item, what)); break;
        case Element::String: message.addBytes(kind.field, bytesIn(item, what)); break;
        case Element::Tensor: message.addMessage(kind.field, encodeTensor(item)); break;
        case Element::Type: message.addMessage(kind.field, typeIn(item)); break;
        case Element::SparseTensor: throw FormatError("sparse tensors are not written; give a dense one");
        case Element::Graph: {
            noteKeys(item, "a graph",
                {"name", "doc_string", "inputs", "outputs", "initializers", "nodes", "value_info"});
            Draft body;
            auto order = encodeGraph(item, body, false);
            wiring.reads.merge(order.reads);
            wiring.innerWrites.merge(order.writes);
            message.addMessage(kind.field, body);
        }
        }
    }

    Draft encodeTensor(Value described)
    {
        noteKeys(described, "a tensor", {"name", "dtype", "shape", "values", "from"});
        return m_tensors.encode(described);
    }

    void encodeValueInfos(
        Value infos, std::string_view noun, Draft& message, std::uint32_t field, bool needType)
    {
        std::size_t index = 0;
        for (const auto each : listIn(infos, fmt::format("the {} list", noun))) {
            within(labelOfItem(noun, each, index++), [&] {
                noteKeys(each, "a value's description",
                    {"name", "dtype", "shape", "sparse", "sequence", "optional", "map", "key", "opaque",
                        "doc_string"});
                const bool isTensor =
                    !each["sequence"] && !each["optional"] && !each["map"] && !each["opaque"];
                if (needType && isTensor) {
                    dtypeCodeIn(each["dtype"], "\"dtype\"");
                    if (!each["shape"]) {
                        refuse(each["shape"], "\"shape\"", "a list of sizes, names and nulls");
                    }
                }
                Draft info;
                info.addText(value_info::Name, nameIn(each["name"], "\"name\""));
                if (const auto typeMessage = typeIn(each); typeMessage.sizeBytes() > 0) {
                    info.addMessage(value_info::Type, typeMessage);
                }
                message.addMessage(
                    field, info.addText(value_info::Doc, textIn(each["doc_string"], "\"doc_string\"")));
            });
        }
    }

    TensorEncoder& m_tensors;
    /// Of the model, or of the function being encoded.
    Opsets m_opsets;
    bool m_hasFreeInitializers = false;
    std::set<std::string> m_warnings;
};

} // namespace

EncodedModel encodeModel(Value description, TensorEncoder& tensors)
{
    return ModelEncoder(tensors).encode(description);
}

} // namespace ckptview::onnx
