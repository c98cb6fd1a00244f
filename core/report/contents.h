#pragma once

#include "core/model/checkpoint.h"
#include "core/report/writers.h"

namespace ckptview {

/// A value as it was saved, rather than what it means: an object shows its class, arguments and state.
struct RawEntry {
    std::string key;
    Value value;
};

std::size_t rawChildCount(Value value);
RawEntry rawChild(Value value, std::size_t index);
/// "dict", "float", "tensor", or an object's class.
std::string rawTypeOf(Value value);
/// A leaf's value, or a container's size.
Datum rawSummaryOf(Value value);

/// Every leaf with its path. A container that recurs is written out once.
void writeContentsCsv(const Checkpoint& checkpoint, const Sink& sink);

} // namespace ckptview
