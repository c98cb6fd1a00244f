#include "core/python/python_script.h"

#include "core/io/text.h"

#include <algorithm>
#include <cmath>

namespace ckptview {

std::string pythonString(std::string_view text)
{
    // Python spells the bytes of a file name that is not UTF-8 as lone surrogates.
    const bool isUtf8 = validUtf8(text) == text;
    std::string literal = "\"";
    for (const char c : text) {
        const auto byte = static_cast<unsigned char>(c);
        if (c == '"' || c == '\\') {
            literal += {'\\', c};
        } else if (byte < 0x20 || byte == 0x7f) {
            literal += fmt::format("\\x{:02x}", byte);
        } else if (byte >= 0x80 && !isUtf8) {
            literal += fmt::format("\\udc{:02x}", byte);
        } else if (byte < 0xa0 && byte >= 0x80 && literal.back() == '\xc2') {
            literal.pop_back();
            literal += fmt::format("\\x{:02x}", byte);
        } else {
            literal += c;
        }
    }
    return literal + '"';
}

std::string pythonStrings(const std::vector<std::string>& texts)
{
    std::vector<std::string> literals(texts.size());
    std::ranges::transform(texts, literals.begin(), pythonString);
    return joined(literals, ", ");
}

bool isClassName(std::string_view name)
{
    return !name.empty() && name.front() >= 'A' && name.front() <= 'Z'
        && std::ranges::all_of(name, [](char each) {
               return (each >= 'A' && each <= 'Z') || (each >= 'a' && each <= 'z')
                   || (each >= '0' && each <= '9') || each == '_';
           });
}

std::optional<std::string> pythonNumber(const Datum& value)
{
    const auto number = value.number();
    return value.get<bool>() != nullptr || (number && std::isfinite(*number)) ? std::optional(value.text())
                                                                              : std::nullopt;
}

void PythonScript::paragraph()
{
    if (!m_body.empty() && !m_body.ends_with("\n\n")) {
        m_body += '\n';
    }
}

std::string PythonScript::text() const
{
    std::string text;
    for (const bool standard : {true, false}) {
        const auto before = text.size();
        for (const std::string_view form : {"import ", "from "}) {
            for (const auto& statement : m_imports) {
                const auto module = split(statement, ' ').at(1);
                if (statement.starts_with(form)
                    && standard == isOneOf(module, {"json", "pathlib", "subprocess", "tempfile"})) {
                    text += statement + '\n';
                }
            }
        }
        text += text.size() > before ? "\n" : "";
    }
    return text + std::string(trimmed(m_body)) + '\n';
}

} // namespace ckptview
