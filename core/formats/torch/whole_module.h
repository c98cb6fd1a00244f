#pragma once

#include "core/model/value.h"

#include <string>
#include <utility>
#include <vector>

namespace ckptview {

/// Whether the value is a torch.nn.Module that was pickled whole, and has no meaning yet.
bool isPickledModule(Value value);

/// What such a module holds by itself, without its children.
struct ModuleEntries {
    /// As state_dict() would give them, under names without a prefix.
    std::vector<std::pair<std::string, ValueId>> entries;
    /// Its other attributes, and the buffers that it does not save.
    std::vector<Member> others;
};
/// Marks the parameters and buffers as such.
ModuleEntries entriesOfModule(Value module, Values& values);
/// Whether a module may have entries although it holds no tensor.
bool isQuantizedModule(Value module);

} // namespace ckptview
