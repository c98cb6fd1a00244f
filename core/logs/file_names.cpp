#include "core/logs/file_names.h"

#include "core/io/file_system.h"
#include "core/io/text.h"
#include "core/logs/settings_file.h"

#include <algorithm>
#include <array>

namespace ckptview {
namespace {

struct LogName {
    /// In lower case. The first row that matches decides.
    const char* glob;
    LogKind kind;
};

constexpr LogKind kCsvLog{csvParser, Expectation::Log};
constexpr LogKind kLinesLog{jsonLinesParser, Expectation::Log};
constexpr LogKind kMaybeCsv{csvParser, Expectation::Unknown};
constexpr LogKind kMaybeLines{jsonLinesParser, Expectation::Unknown};

constexpr std::array kLogNames = std::to_array<LogName>({
    {"*.tfevents.*", {eventFileParser, Expectation::Log, Continuation::InFolder}},
    {"trainer_state.json", {trainerStateParser, Expectation::Log, Continuation::InSiblingFolders}},
    {"metrics.csv", kCsvLog}, // Lightning
    {"results.csv", kCsvLog}, // ultralytics
    {"summary.csv", kCsvLog}, // timm
    {"progress.csv", kCsvLog}, // Stable-Baselines3, Ray Tune
    {"history.csv", kCsvLog},
    {"log.csv", kCsvLog},
    {"*.csv", kMaybeCsv},
    {"*.tsv", kMaybeCsv},
    {"scalars.json", kLinesLog}, // mmengine
    {"*.log.json", kLinesLog}, // mmcv
    {"metrics.jsonl", kLinesLog},
    {"history.jsonl", kLinesLog},
    {"log.jsonl", kLinesLog},
    {"metrics.json", kMaybeLines}, // detectron2
    {"result.json", kMaybeLines}, // Ray Tune
    {"progress.json", kMaybeLines},
    {"history.json", kMaybeLines},
    {"log.json", kMaybeLines},
    {"log_history.json", kMaybeLines},
    {"*.jsonl", kMaybeLines},
    {"*.ndjson", kMaybeLines},
    {"log.txt", kMaybeLines}, // DETR, DeiT, MAE
    {"*[_-]log.txt", kMaybeLines},
    {"log[_-]*.txt", kMaybeLines},
    {"*.log", kMaybeLines},
});

/// Each as .yaml, .yml or .json.
constexpr std::array kSettingsStems = std::to_array<std::string_view>({
    "hparams", // Lightning
    "args", // timm, ultralytics
    "opt", // YOLOv5
    "hyp", // YOLOv5
    "config", // Hydra, LightningCLI, detectron2
    "params", // Ray Tune, DVC
    "train_config", // LeRobot
    "arguments",
    "cfg",
    "hyperparameters",
    "hyperparams",
    "options",
    "run_config",
    "settings",
    "train_args",
    "training_args",
    "training_config",
});

} // namespace

const LogKind* logKindOf(std::string_view path)
{
    const auto name = lowered(lastPart(path, '/'));
    // Hidden files include the "._" twins that macOS leaves, and TensorFlow's profiler leaves an empty file.
    if (name.starts_with('.') || name.ends_with(".profile-empty")) {
        return nullptr;
    }
    const auto row =
        std::ranges::find_if(kLogNames, [&](const LogName& each) { return matchesGlob(each.glob, name); });
    return row == kLogNames.end() ? nullptr : &row->kind;
}

bool isLogName(std::string_view path)
{
    return logKindOf(path) != nullptr;
}

bool isSettingsName(std::string_view path)
{
    const auto name = lowered(lastPart(path, '/'));
    return isOneOf(lastPart(name, '.'), {"yaml", "yml", "json"})
        && std::ranges::find(kSettingsStems, beforeLast(name, '.')) != kSettingsStems.end();
}

} // namespace ckptview
