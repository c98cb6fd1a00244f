#pragma once

#include <string>
#include <vector>

namespace ckptview {

/// The names that the `Host` lines of ssh's config give, in their order and without patterns. `folder` is the
/// user's ".ssh". It follows `Include`, runs nothing, and passes over what it cannot read.
std::vector<std::string> hostsOfSshConfig(const std::string& folder);

} // namespace ckptview
