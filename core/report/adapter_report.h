#pragma once

#include "core/analysis/adapter.h"
#include "core/report/report.h"

#include <optional>
#include <string>
#include <vector>

namespace ckptview {

/// The adapter that the survey's checkpoint is, or that is merged into it.
std::optional<Adapter> adapterShownBy(const Survey& survey);

/// Its kind, rank and alpha; its targets; its base.
std::vector<Fact> adapterFacts(const Adapter& adapter);
/// What is not computed or was assumed, as a sentence; else "".
std::string adapterNote(const Adapter& adapter);
/// One row for a LoRA, and none for anything else.
Table adapterTable(const std::optional<Adapter>& adapter);

Table updateTable(const std::vector<AdapterUpdate>& updates);
/// The same, but the factors are read when a cell is first asked for.
Table updateTable(const std::optional<Adapter>& adapter);

} // namespace ckptview
