#pragma once

#include "core/logs/log.h"
#include "core/model/datum.h"

namespace ckptview {

struct SettingsFile {
    /// In the file's order. Nested keys are joined by "/"; a list of plain values is one value.
    Datum::Map values;
    std::vector<LogProblem> problems;
};

/// Whether a file of this name holds a run's settings: `hparams.yaml`, `args.json` and their kin.
bool isSettingsName(std::string_view path);

/// YAML or JSON, by the name. Python's tags are never acted on. Faults of the file become problems.
SettingsFile readSettingsFile(const std::string& path, const ByteSource& bytes);

} // namespace ckptview
