#include "core/python/python_imports.h"

#include "core/io/text.h"

#include <utility>

namespace ckptview {
namespace {

class ImportParser {
public:
    explicit ImportParser(std::string_view source)
        : m_tokens(tokenizePython(source))
    {
    }

    std::vector<ImportStatement> statements()
    {
        std::vector<ImportStatement> result;
        while (m_at < m_tokens.size()) {
            // A statement starts a line, or follows `;` or the colon of `if x: import y`.
            const bool atStart = m_at == 0 || m_tokens[m_at - 1].kind == PythonToken::Kind::EndOfLine
                || isOneOf(m_tokens[m_at - 1].text, {";", ":", "lazy"});
            if (!atStart || !isOneOf(m_tokens[m_at].text, {"from", "import"})) {
                ++m_at;
            } else if (auto found = statement()) {
                result.push_back(std::move(*found));
            }
        }
        return result;
    }

private:
    // None of these passes the last token, which is an EndOfLine.
    bool take(std::string_view text)
    {
        const bool found = m_tokens[m_at].text == text;
        m_at += found ? 1 : 0;
        return found;
    }

    bool atWord() const { return m_tokens[m_at].kind == PythonToken::Kind::Word; }

    std::optional<ImportedName> name()
    {
        ImportedName result;
        const auto first = m_at;
        for (bool more = true; more; more = take(".")) {
            if (!atWord() && m_tokens[m_at].text != "*") {
                return std::nullopt;
            }
            result.parts.push_back(m_tokens[m_at++]);
        }
        if (take("as")) {
            if (!atWord()) {
                return std::nullopt;
            }
            result.alias = m_tokens[m_at++].text;
        }
        result.tokens.assign(&m_tokens[first], &m_tokens[m_at]);
        if (take(",")) {
            result.commaAfter = m_tokens[m_at - 1];
        }
        return result;
    }

    std::optional<ImportStatement> statement()
    {
        ImportStatement result;
        if (take("from")) {
            result.from = name();
            if (!result.from) {
                return std::nullopt;
            }
        }
        if (!take("import")) {
            return std::nullopt;
        }
        const bool parenthesised = take("(");
        for (bool more = true; more;) {
            auto imported = name();
            if (!imported) {
                return std::nullopt;
            }
            more = imported->commaAfter && m_tokens[m_at].text != ")";
            result.names.push_back(std::move(*imported));
        }
        if (parenthesised && !take(")")) {
            return std::nullopt;
        }
        result.end = m_tokens[m_at - 1].end();
        return result;
    }

    std::vector<PythonToken> m_tokens;
    std::size_t m_at = 0;
};

} // namespace

std::string ImportedName::dotted() const
{
    std::string text;
    for (const auto& part : parts) {
        text.append(text.empty() ? "" : ".").append(part.text);
    }
    return text;
}

std::vector<ImportStatement> findImports(std::string_view source)
{
    return ImportParser(source).statements();
}

} // namespace ckptview
