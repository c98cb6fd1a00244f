#include "core/formats/foreign_models.h"

#include "core/formats/proto_walker.h"
#include "core/io/error.h"

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <vector>

namespace ckptview {

namespace {

/// As many of a message's first fields as can be read.
std::vector<ProtoField> leadingFields(ProtoWalker walker)
{
    constexpr std::size_t kMostFields = 8;
    std::vector<ProtoField> fields;
    try {
        for (auto field = walker.next(); field && fields.size() < kMostFields; field = walker.next()) {
            fields.push_back(*field);
        }
    } catch (const FormatError&) {
        // Ignored: the fields so far decide.
    }
    return fields;
}

bool isNameField(const ProtoWalker& walker, const ProtoField& field, std::uint32_t number)
{
    return field.is(number, 2) && field.value > 0 && field.value < 1000
        && std::ranges::all_of(walker.text(field), [](char c) { return c >= ' ' && c <= '~'; });
}

/// A node or a layer: its name, then its operation.
bool isNodeField(const ProtoWalker& walker, const ProtoField& field)
{
    const auto inner = field.wireType == 2 ? leadingFields(walker.enter(field)) : std::vector<ProtoField>();
    return inner.size() >= 2 && isNameField(walker, inner[0], 1) && isNameField(walker, inner[1], 2);
}

/// What a graph was saved with, then the graph.
bool isMetaGraph(const ProtoWalker& walker)
{
    const auto fields = leadingFields(walker);
    if (fields.size() < 2 || !fields[0].is(1, 2) || !fields[1].is(2, 2)) {
        return false;
    }
    const auto nodes = leadingFields(walker.enter(fields[1]));
    return !nodes.empty() && isNodeField(walker, nodes[0]);
}

std::string_view foreignModelVerdict(const ProtoWalker& walker)
{
    const auto fields = leadingFields(walker);
    if (fields.size() < 2) {
        return {};
    }
    if (fields[0].is(1, 0) && fields[1].is(2, 2)) {
        if (isMetaGraph(walker.enter(fields[1]))) {
            return "this is the graph of a TensorFlow SavedModel, which holds no variables; open its folder";
        }
        // The version and the description, then the model, in a field for each kind.
        if (std::ranges::any_of(fields, [](const ProtoField& each) {
                return each.wireType == 2 && each.number >= 200 && each.number <= 3000;
            })) {
            return "this is a Core ML model, which ckptview does not read; open the checkpoint that it was "
                   "converted from";
        }
    }
    if (fields[0].number == 1 && isNodeField(walker, fields[0])) {
        return "this is a TensorFlow GraphDef, such as a frozen graph, which ckptview does not read; convert "
               "it to ONNX with tf2onnx";
    }
    if (isMetaGraph(walker)) {
        return "this is a TensorFlow MetaGraph, which holds no variables; open the .index beside it";
    }
    if (std::ranges::any_of(fields,
            [&](const ProtoField& each) { return each.number == 100 && isNodeField(walker, each); })) {
        return "this is a Caffe model, which ckptview does not read; convert it to ONNX";
    }
    return {};
}

} // namespace

std::optional<std::string> foreignModelRefusal(const ByteSource& bytes)
{
    try {
        ByteCursor cursor(bytes);
        const auto verdict = foreignModelVerdict(ProtoWalker(cursor));
        return verdict.empty() ? std::nullopt : std::optional<std::string>(verdict);
    } catch (const FormatError&) {
        return std::nullopt;
    }
}

} // namespace ckptview
