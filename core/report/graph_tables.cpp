#include "core/report/graph_tables.h"

#include "core/formats/onnx/onnx_schema.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <map>
#include <set>

namespace ckptview {
namespace {

struct GraphNodes {
    struct Row {
        Value node;
        /// A position in `scopes`.
        std::size_t scope;
    };

    CheckpointPtr checkpoint;
    /// "" for the main graph, "choose/then_branch" for a sub-graph.
    std::vector<std::string> scopes;
    std::vector<Row> rows;

    void add(Value graph, std::string scopeName)
    {
        // Only a scope's end is kept, or deep nesting would multiply a long name.
        constexpr std::size_t kLongestScopeBytes = 200;
        if (scopeName.size() > kLongestScopeBytes) {
            scopeName = "..." + scopeName.substr(scopeName.size() - kLongestScopeBytes);
        }
        const auto scope = scopes.size();
        scopes.push_back(std::move(scopeName));
        for (const auto node : graph["nodes"].list()) {
            rows.push_back({node, scope});
            const auto owner = std::string_view((node["name"] ? node["name"] : node["op_type"]).text())
                                   .substr(0, kLongestScopeBytes);
            for (const auto& [key, value] : node["attributes"].members()) {
                for (const auto inner : value.at(0)["nodes"] ? value.list() : std::vector{value}) {
                    if (inner["nodes"]) {
                        add(inner,
                            childPath(childPath(scopes[scope], owner), key.substr(0, kLongestScopeBytes)));
                    }
                }
            }
        }
    }
};

std::string qualifiedOperator(Value node)
{
    const auto& domain = node["domain"].text();
    return (onnx::isDefaultDomain(domain) ? "" : domain + ".") + node["op_type"].text();
}

/// "[batch, 3, ?]".
std::string graphShapeText(Value shape)
{
    std::vector<std::string> sizes;
    for (const auto size : shape.list()) {
        sizes.push_back(size.is(Kind::None) ? "?" : size.label());
    }
    return shape.isSequence() ? "[" + joined(sizes, ", ") + "]" : "";
}

/// "float32", "sequence of float32".
std::string graphTypeText(Value type)
{
    for (const auto* wrapper : {"sequence", "optional"}) {
        if (const auto inner = type[wrapper]) {
            return fmt::format("{} of {}", wrapper, graphTypeText(inner));
        }
    }
    if (const auto mapped = type["map"]) {
        return fmt::format("map from {} to {}", type["key"].text(), graphTypeText(mapped));
    }
    return type["opaque"] ? "opaque" : (type["sparse"] ? "sparse " : "") + type["dtype"].text();
}

std::string attributeText(Value value)
{
    constexpr std::size_t kMostItemsShown = 16;
    if (value["tensor"]) {
        return value["tensor"].label();
    }
    if (value["nodes"]) {
        return "graph of " + counted(value["nodes"].size(), "node");
    }
    if (value["type"]) {
        return value["ref"] ? "the caller's " + value["ref"].text() : attributeText(value["value"]);
    }
    if (!value.isSequence()) {
        return value.is(Kind::Dict) ? graphTypeText(value) : value.label();
    }
    std::vector<std::string> items;
    for (std::size_t i = 0; i < std::min(value.size(), kMostItemsShown); ++i) {
        items.push_back(attributeText(value.at(i)));
    }
    if (items.size() < value.size()) {
        items.push_back(fmt::format("... {} more", withCommas(value.size() - items.size())));
    }
    return "[" + joined(items, ", ") + "]";
}

Table operatorCountTable(const GraphNodes& nodes)
{
    std::map<std::string, std::size_t> counts;
    for (const auto& row : nodes.rows) {
        ++counts[qualifiedOperator(row.node)];
    }
    std::vector<Datum::List> rows;
    rows.reserve(counts.size());
    for (const auto& [name, count] : counts) {
        rows.push_back({name, count, static_cast<double>(count) / static_cast<double>(nodes.rows.size())});
    }
    std::ranges::stable_sort(rows, std::greater(), [](const Datum::List& row) { return row[1].number(); });
    return tableOf("operators", "Operators",
        {{"operator", "Operator"}, {"nodes", "Nodes", Unit::Count}, {"share", "Share", Unit::Share}},
        std::move(rows));
}

Table graphIoTable(Value graph)
{
    // Old models list every weight among the inputs.
    std::set<std::string_view> initializers;
    for (const auto each : graph["initializers"].list()) {
        initializers.insert(each["name"].text());
    }
    std::vector<Datum::List> rows;
    for (const std::string direction : {"input", "output"}) {
        for (const auto each : graph[direction + "s"].list()) {
            if (const auto& name = each["name"].text();
                direction == "output" || !initializers.contains(name)) {
                rows.push_back({direction, name, textOrBlank(graphTypeText(each)),
                    textOrBlank(graphShapeText(each["shape"]))});
            }
        }
    }
    return tableOf("graph_io", "Inputs and outputs",
        {{"direction", "Direction"}, {"name", "Name"}, {"dtype", "Type"}, {"shape", "Shape"}},
        std::move(rows));
}

Table nodeTable(const std::shared_ptr<const GraphNodes>& nodes)
{
    Table table{"nodes", "Nodes", nodes->rows.size()};
    const auto at = [nodes](std::size_t row) { return nodes->rows[row].node; };
    table.add("index", "#", Unit::Count, [](std::size_t row) { return row + 1; });
    table.add(
        "name", "Name", Unit::Text, [at](std::size_t row) { return textOrBlank(at(row)["name"].text()); });
    table.add(
        "operator", "Operator", Unit::Text, [at](std::size_t row) { return qualifiedOperator(at(row)); });
    for (const auto& [key, title] : {std::pair{"inputs", "Inputs"}, {"outputs", "Outputs"}}) {
        table.add(key, title, Unit::Text, [at, side = key](std::size_t row) {
            std::vector<std::string> names;
            for (const auto name : at(row)[side].list()) {
                names.push_back(name.text().empty() ? "(none)" : name.text());
            }
            return textOrBlank(joined(names, ", "));
        });
    }
    table.add("attributes", "Attributes", Unit::Text, [at](std::size_t row) {
        std::vector<std::string> parts;
        for (const auto& [key, value] : at(row)["attributes"].members()) {
            parts.push_back(key + " = " + attributeText(value));
        }
        return textOrBlank(joined(parts, "; "));
    });
    table.add(
        "graph", "Inside", Unit::Text,
        [nodes](std::size_t row) { return textOrBlank(nodes->scopes[nodes->rows[row].scope]); },
        nodes->scopes.size() > 1 ? Shown::Everywhere : Shown::Nowhere);
    return table;
}

} // namespace

std::vector<Table> graphTables(const CheckpointPtr& checkpoint)
{
    const auto graph = checkpoint->values[checkpoint->graphId];
    if (!graph) {
        return {};
    }
    const auto nodes = std::make_shared<GraphNodes>();
    nodes->checkpoint = checkpoint;
    nodes->add(graph, "");
    for (const auto function : graph["functions"].list()) {
        nodes->add(function, "function " + function["name"].text());
    }
    return {operatorCountTable(*nodes), graphIoTable(graph), nodeTable(nodes)};
}

} // namespace ckptview
