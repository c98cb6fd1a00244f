#include "core/onnx/operators.h"

#include "core/formats/json.h"
#include "core/io/error.h"
#include "core/io/resources.h"
#include "core/io/text.h"

#include <fmt/format.h>

namespace ckptview::onnx {
namespace {

struct OperatorTable {
    std::vector<OperatorSchema> schemas;
    Shape irVersions;
};

Parameters parametersOf(Value described)
{
    Parameters parameters;
    for (const auto name : described["names"].list()) {
        parameters.names.push_back(name.text());
    }
    parameters.fewest = described["min"].asCount("min");
    parameters.most = described["max"] ? described["max"].asCount("max") : SIZE_MAX;
    return parameters;
}

OperatorTable parseOperatorTable()
{
    const JsonDocument document{std::string(resource("onnx/operators.json"))};
    OperatorTable table;
    for (const auto version : document.root()["ir_versions"].list()) {
        table.irVersions.push_back(version.asCount("an IR version"));
    }
    for (const auto entry : document.root()["operators"].list()) {
        OperatorSchema schema{entry["name"].text(), entry["domain"].text(),
            entry["since"].integer().value_or(1), entry["deprecated"].isTrue(), parametersOf(entry["inputs"]),
            parametersOf(entry["outputs"])};
        for (const auto& [name, each] : entry["attributes"].members()) {
            schema.attributes.push_back({name, attributeTypeNamed(each["type"].text()),
                each["required"].isTrue(), each["default"].toDatum()});
        }
        table.schemas.push_back(std::move(schema));
    }
    return table;
}

const OperatorTable& operatorTable()
{
    static const auto table = parseOperatorTable();
    return table;
}

std::span<const OperatorSchema> versionsOfOperator(std::string_view domain, std::string_view name)
{
    using Key = std::pair<std::string_view, std::string_view>;
    return std::ranges::equal_range(operatorSchemas(), Key(isDefaultDomain(domain) ? "" : domain, name), {},
        [](const OperatorSchema& schema) { return Key(schema.domain, schema.name); });
}

} // namespace

const AttributeSchema* OperatorSchema::attribute(std::string_view attributeName) const
{
    const auto found = std::ranges::find(attributes, attributeName, &AttributeSchema::name);
    return found == attributes.end() ? nullptr : &*found;
}

const std::vector<OperatorSchema>& operatorSchemas()
{
    return operatorTable().schemas;
}

std::int64_t newestOpset()
{
    return std::ssize(operatorTable().irVersions);
}

std::int64_t irVersionOfOpset(std::int64_t opset)
{
    return static_cast<std::int64_t>(operatorTable().irVersions.at(static_cast<std::size_t>(opset - 1)));
}

const OperatorSchema* findOperator(std::string_view domain, std::string_view name, std::int64_t opset)
{
    const OperatorSchema* found = nullptr;
    for (const auto& schema : versionsOfOperator(domain, name)) {
        found = schema.since <= opset ? &schema : found;
    }
    return found;
}

const OperatorSchema& requireOperator(std::string_view domain, std::string_view name, std::int64_t opset)
{
    if (const auto* schema = findOperator(domain, name, opset)) {
        return *schema;
    }
    if (const auto versions = versionsOfOperator(domain, name); !versions.empty()) {
        throw FormatError(fmt::format("the operator {} came with opset {}, and is not in opset {}", name,
            versions.front().since, opset));
    }
    std::string hint;
    for (const auto& schema : operatorSchemas()) {
        if (lowered(schema.name) == lowered(name)) {
            hint = fmt::format("; did you mean {}{}?", schema.name,
                schema.domain.empty() ? "" : " of the domain " + schema.domain);
        }
    }
    throw FormatError(fmt::format("the operator \"{}\" is unknown{}", name, hint));
}

std::string domainOfOperator(std::string_view name)
{
    const auto found = std::ranges::find(operatorSchemas(), name, &OperatorSchema::name);
    return found == operatorSchemas().end() ? "" : found->domain;
}

} // namespace ckptview::onnx
