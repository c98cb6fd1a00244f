#pragma once

#include <string>
#include <string_view>

namespace ckptview {

/// A diff that `patch -p1` and `git apply` take, between two texts with the same number of lines.
/// Empty if they are equal.
std::string unifiedDiff(std::string_view path, std::string_view before, std::string_view after);

} // namespace ckptview
