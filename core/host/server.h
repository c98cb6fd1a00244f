#pragma once

namespace ckptview {

/// Answers another ckptview on standard input and output, and ends the process when that one is gone.
[[noreturn]] void serve();

} // namespace ckptview
