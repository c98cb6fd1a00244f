#pragma once

#include "core/formats/onnx/onnx_schema.h"
#include "core/formats/onnx/onnx_tensor.h"
#include "core/model/value.h"

#include <unordered_map>

namespace ckptview::onnx {

/// An initializer, or the value of a Constant node.
struct ListedTensor {
    std::string name;
    ValueId tensor = kNoValue;
    /// Its dict in the graph, if it has one; that still needs its "from".
    ValueId entry = kNoValue;
    bool isConstantNode = false;
    /// In a sub-graph or a function, where names may repeat.
    bool isNested = false;
};

/// Turns the messages of a model into arena values, laid out as onnx_reader.h says.
class GraphReader {
public:
    GraphReader(ProtoFile& file, Values& values, ExternalOpener openExternal)
        : m_file(file)
        , m_values(values)
        , m_openExternal(std::move(openExternal))
    {
    }

    ValueId readModel(const Message& message);
    /// In the file's order.
    std::vector<ListedTensor>& tensors() { return m_tensors; }
    /// Every node, however nested.
    const std::vector<ValueId>& nodes() const { return m_nodes; }

private:
    void readGraph(const Message& message, ValueId dict);
    ValueId readFunction(const Message& message);
    ValueId readNode(const Message& message);
    ValueId readAttributes(const Message& owner, std::uint32_t number);
    ValueId readAttribute(const Message& message);
    ValueId readElement(Element element, const ProtoField& field);
    ValueId readString(const ProtoField& field);
    ValueId readTensor(const ProtoField& field);
    ValueId readSparseTensor(const Message& message);
    ValueId readValueInfos(const Message& owner, std::uint32_t number);
    ValueId readType(const std::optional<Message>& message, ValueId dict);
    ValueId readNames(const Message& owner, std::uint32_t number);
    void readOpsets(const Message& owner, std::uint32_t number, ValueId dict);
    void listInitializer(ValueId entry);
    void listConstant(Value constant);

    void put(ValueId dict, std::string_view key, ValueId value);
    void putText(ValueId dict, std::string_view key, std::string text);
    void putUnlessEmpty(ValueId dict, std::string_view key, ValueId container);

    ProtoFile& m_file;
    Values& m_values;
    ExternalOpener m_openExternal;
    std::vector<ListedTensor> m_tensors;
    std::vector<ValueId> m_nodes;
    /// The layout's own keys, stored once however many nodes use them.
    std::unordered_map<std::string_view, ValueId> m_keys;
    unsigned m_depth = 0;
};

} // namespace ckptview::onnx
