#pragma once

#include "core/model/datum.h"

#include <fmt/format.h>

#include <set>

namespace ckptview {

/// A string literal on one line. Any text from a file enters a script, its comments too, only as this.
std::string pythonString(std::string_view text);
std::string pythonStrings(const std::vector<std::string>& texts);
/// Whether a file's text is a plain name of a class, which alone may stand bare in a script.
bool isClassName(std::string_view name);
/// A finite number or a bool as a literal; nothing for any other value.
std::optional<std::string> pythonNumber(const Datum& value);

/// A short Python program, with its imports gathered at the top.
class PythonScript {
public:
    /// Such as "import torch".
    void require(std::string statement) { m_imports.insert(std::move(statement)); }

    template <class... Arguments>
    void line(fmt::format_string<Arguments...> pattern, Arguments&&... arguments)
    {
        m_body += m_indentation + fmt::format(pattern, std::forward<Arguments>(arguments)...) + '\n';
    }
    void paragraph();
    /// All later lines go one level deeper.
    void indent() { m_indentation += "    "; }

    std::string text() const;

private:
    std::set<std::string> m_imports;
    std::string m_body;
    std::string m_indentation;
};

} // namespace ckptview
