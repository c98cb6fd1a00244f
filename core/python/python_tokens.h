#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

namespace ckptview {

struct PythonToken {
    enum class Kind : unsigned char { Word, String, Symbol, EndOfLine };

    Kind kind = Kind::EndOfLine;
    /// A view of the source. A Word is a name, a keyword or a run of digits; a Symbol is one character.
    std::string_view text;
    std::size_t offset = 0;

    std::size_t end() const { return offset + text.size(); }
};

/// Splits a Python file's bytes, in whichever encoding it declares, without comments and blanks. An
/// EndOfLine closes each logical line, the last one too. Throws FormatError where Python could not
/// split the file either, or the encoding is not built on ASCII.
std::vector<PythonToken> tokenizePython(std::string_view source);

/// Counts from 1, taking LF, CR LF and a lone CR for line ends as Python does.
std::size_t pythonLineAt(std::string_view source, std::size_t offset);

} // namespace ckptview
