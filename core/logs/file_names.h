#pragma once

#include "core/logs/log_parser.h"

namespace ckptview {

/// Which files continue each other's curves.
enum class Continuation : std::uint8_t { None, InFolder, InSiblingFolders };

struct LogKind {
    std::unique_ptr<LogParser> (*makeParser)(Expectation);
    Expectation expectation;
    Continuation continuation = Continuation::None;
};

/// Null if no log has such a name.
const LogKind* logKindOf(std::string_view path);

} // namespace ckptview
