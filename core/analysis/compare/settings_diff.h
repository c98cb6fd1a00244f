#pragma once

#include "core/model/checkpoint.h"

namespace ckptview {

struct SettingChange {
    std::string key;
    Datum a;
    Datum b;
};

/// The values other than tensors, by path, without logs and random states. The configs are under their
/// keys, and the format's metadata under "metadata/".
Datum::Map settingsOf(const Checkpoint& checkpoint);

enum class SettingKind : std::uint8_t {
    /// In a config or among the arguments.
    Chosen,
    /// Of an optimizer or a scheduler.
    Optimizer,
    /// A counter, a result, an output's path, or anything else.
    Progress,
};
SettingKind settingKindOf(std::string_view key);

/// Those that differ, in the order of their kinds.
std::vector<SettingChange> changedSettings(const Checkpoint& a, const Checkpoint& b);

} // namespace ckptview
