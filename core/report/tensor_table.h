#pragma once

#include "core/analysis/survey.h"
#include "core/numerics/scan.h"
#include "core/report/table.h"

namespace ckptview {

enum class TensorTree : std::uint8_t { ByModule, Folded, ByGroup, Flat };

/// Null for a flat list.
std::shared_ptr<const Outline> tensorOutline(const Survey& survey, TensorTree tree);

/// A row for each tensor, in the file's order. Without `scan` it has no statistics. With `kept`, the
/// branches sum only those rows.
Table tensorTable(const SurveyPtr& survey, const ScanResultsPtr& scan,
    const std::shared_ptr<const Outline>& outline = nullptr, const std::vector<bool>& kept = {});

/// Adds the dotted parts of `name` to `labels`.
void appendNameParts(std::string_view name, std::vector<std::string_view>& labels);

} // namespace ckptview
