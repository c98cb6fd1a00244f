#include "core/report/operator_report.h"

#include "core/io/text.h"

namespace ckptview {

Report operatorReport(const onnx::OperatorSchema& schema)
{
    std::vector<Datum::List> rows;
    rows.reserve(schema.attributes.size());
    for (const auto& each : schema.attributes) {
        rows.push_back({each.name, each.type->name,
            each.defaultValue.isBlank() ? Datum(Blank::NotApplicable) : each.defaultValue, each.isRequired});
    }
    auto attributes = tableOf("attributes", "Attributes",
        {{"name", "Name"}, {"type", "Type"}, {"default", "Default"}, {"required", "Required"}},
        std::move(rows));
    attributes.emptyText = "It has no attributes.";
    attributes.columns.back().display = [required = attributes.columns.back().cell](std::size_t row) {
        return std::string(required(row) == Datum(true) ? "required" : "optional");
    };
    const auto namesOf = [](const onnx::Parameters& side) {
        return side.names.empty() ? "none" : joined(side.names, ", ");
    };
    return {schema.name,
        {{"Like this since", "opset " + std::to_string(schema.since),
             schema.isDeprecated ? "deprecated" : schema.domain},
            {"Inputs", namesOf(schema.inputs)}, {"Outputs", namesOf(schema.outputs)}},
        {}, {std::move(attributes)}};
}

Datum::Map operatorJson(const onnx::OperatorSchema& schema)
{
    return {{"name", schema.name}, {"domain", schema.domain}, {"since", schema.since},
        {"deprecated", schema.isDeprecated}, {"inputs", schema.inputs.names},
        {"outputs", schema.outputs.names}};
}

Table operatorListTable(std::int64_t opset)
{
    std::vector<Datum::List> rows;
    for (const auto& schema : onnx::operatorSchemas()) {
        if (!schema.isDeprecated && onnx::findOperator(schema.domain, schema.name, opset) == &schema) {
            rows.push_back({schema.name, schema.domain, joined(schema.inputs.names, ", "),
                joined(schema.outputs.names, ", ")});
        }
    }
    return tableOf("operators", "Operators",
        {{"name", "Name"}, {"domain", "Domain"}, {"inputs", "Inputs"}, {"outputs", "Outputs"}},
        std::move(rows));
}

} // namespace ckptview
