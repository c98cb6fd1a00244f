#pragma once

#include "core/python/python_tokens.h"

#include <optional>
#include <string>

namespace ckptview {

/// `a.b.c as d`, or `*`.
struct ImportedName {
    std::vector<PythonToken> parts;
    /// Every token from the first part to the alias.
    std::vector<PythonToken> tokens;
    std::string_view alias;
    std::optional<PythonToken> commaAfter;

    std::string dotted() const;
};

struct ImportStatement {
    /// Absent in a plain `import`.
    std::optional<ImportedName> from;
    std::vector<ImportedName> names;
    /// The offset after the statement's last token.
    std::size_t end = 0;
};

/// The well-formed absolute imports of a file, at any depth. They are views of `source`.
std::vector<ImportStatement> findImports(std::string_view source);

} // namespace ckptview
