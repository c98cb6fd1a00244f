#pragma once

#include "core/model/checkpoint.h"

namespace ckptview {

/// One tensor of a file that ckptview_trace wrote; docs/porting.md describes the format.
struct TraceRecord {
    std::string name;
    std::string layer;
    std::string layerClass;
    /// "input", "output", "parameter" or "buffer".
    std::string kind;
    /// The tensor's Python type, if it was recorded.
    std::string type;

    bool isActivation() const { return kind == "input" || kind == "output"; }
};

/// In order of execution; empty if the checkpoint is no trace. Throws FormatError if it is a trace
/// of a later version, or its records are damaged.
std::vector<TraceRecord> traceRecordsOf(const Checkpoint& checkpoint);

} // namespace ckptview
