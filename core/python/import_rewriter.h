#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ckptview {

enum class PortSource : unsigned char { Torch, MsAdapter };

/// An import that was left as it is.
struct ImportNote {
    std::size_t line = 0;
    std::string message;
};

struct RewrittenImports {
    /// Has the same lines as the source, so that line numbers in tracebacks still agree.
    std::string text;
    std::vector<ImportNote> notes;
};

/// Points a Python file's imports at MindTorch, so that each name they bind stays usable. No other byte
/// changes. Throws FormatError if the file names the package but is not Python.
RewrittenImports rewriteImports(std::string_view source, PortSource from);

} // namespace ckptview
