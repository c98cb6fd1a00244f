#pragma once

#include "core/formats/onnx/onnx_schema.h"
#include "core/model/datum.h"

namespace ckptview::onnx {

struct AttributeSchema {
    std::string name;
    const AttributeType* type = nullptr;
    bool isRequired = false;
    Datum defaultValue;
};

/// An operator's inputs or outputs.
struct Parameters {
    /// A name ends in "?" if it is optional, and in "..." if it repeats.
    std::vector<std::string> names;
    std::size_t fewest = 0;
    std::size_t most = SIZE_MAX;
};

/// An operator from opset `since` until its next schema.
struct OperatorSchema {
    std::string name;
    std::string domain;
    std::int64_t since = 1;
    bool isDeprecated = false;
    Parameters inputs;
    Parameters outputs;
    std::vector<AttributeSchema> attributes;

    const AttributeSchema* attribute(std::string_view attributeName) const;
};

/// Every schema, by domain, name and opset. The table is parsed on first use.
const std::vector<OperatorSchema>& operatorSchemas();
std::int64_t newestOpset();
/// For an opset from 1 to newestOpset().
std::int64_t irVersionOfOpset(std::int64_t opset);

const OperatorSchema* findOperator(std::string_view domain, std::string_view name, std::int64_t opset);
/// Throws a FormatError that says when the operator came, or what may have been meant.
const OperatorSchema& requireOperator(std::string_view domain, std::string_view name, std::int64_t opset);
/// The domain that has an operator of this name; the default domain if none has.
std::string domainOfOperator(std::string_view name);

} // namespace ckptview::onnx
