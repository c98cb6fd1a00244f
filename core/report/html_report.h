#pragma once

#include "core/report/report.h"

namespace ckptview {

/// One page that needs no other file and runs no script, in the reader's light or dark scheme.
/// A very long table is cut short, and says so.
std::string toHtml(const Report& report);

} // namespace ckptview
