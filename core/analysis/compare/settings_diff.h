#pragma once

#include "core/model/checkpoint.h"

namespace ckptview {

struct SettingChange {
    std::string key;
    Datum a;
    Datum b;
};

/// The values other than tensors that differ, by path. The format's metadata is under "metadata/".
std::vector<SettingChange> changedSettings(const Checkpoint& a, const Checkpoint& b);

} // namespace ckptview
