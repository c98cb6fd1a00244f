#pragma once

#include "core/onnx/operators.h"
#include "core/report/report.h"

namespace ckptview {

/// An ONNX operator's inputs and outputs as facts, and its "attributes" as a table.
Report operatorReport(const onnx::OperatorSchema& schema);
/// The facts, for JSON.
Datum::Map operatorJson(const onnx::OperatorSchema& schema);
/// Every operator that an opset has.
Table operatorListTable(std::int64_t opset);

} // namespace ckptview
