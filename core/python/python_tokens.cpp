#include "core/python/python_tokens.h"

#include "core/io/error.h"
#include "core/io/limits.h"
#include "core/io/text.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <string>
#include <tuple>

namespace ckptview {
namespace {

constexpr std::string_view kUtf8Mark = "\xEF\xBB\xBF";

bool isPythonWordByte(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_'
        || static_cast<unsigned char>(c) >= 0x80;
}

/// The name in a comment like `# coding: Shift_JIS` on the first two lines, as "shiftjis".
std::string declaredEncoding(std::string_view source)
{
    static const RE2 kDeclaration(
        R"(^(?:[ \t\f]*(?:#[^\r\n]*)?(?:\r\n?|\n))??[ \t\f]*#[^\r\n]*?coding[:=][ \t]*([-\w.]+))",
        RE2::Latin1);
    std::string name;
    RE2::PartialMatch({source.data(), source.size()}, kDeclaration, &name);
    std::erase_if(name, [](char c) { return c == '-' || c == '_'; });
    return lowered(name);
}

/// A copy in which every byte that looks like ASCII is ASCII. In GBK, Big5 and Shift JIS the second byte
/// of a character can be that of a backslash, which would hide a closing quote.
std::string withSecondBytesMasked(std::string_view source)
{
    static const RE2 kShiftJis("(?:cs)?s(?:hift)?jis.*|(?:cp|ms|windows)?932|mskanji|windows31j");
    static const RE2 kDoubleByte(
        "gbk|gb18030.*|(?:cs)?big5.*|hkscs|johab|uhc|(?:cp|ms)?(?:936|949|950|1361)");
    static const RE2 kShifting("(?:cs)?iso2022.*|u(?:tf)?7|hz.*");
    const auto encoding = declaredEncoding(source);
    if (RE2::FullMatch(encoding, kShifting)) {
        throw FormatError(fmt::format("its encoding, {}, is not supported", encoding));
    }
    if (contains(source, std::string_view("\0", 1))) {
        throw FormatError("it holds NUL bytes, so it is UTF-16 or not text");
    }
    std::string text(source);
    const bool isShiftJis = RE2::FullMatch(encoding, kShiftJis);
    if (isShiftJis || RE2::FullMatch(encoding, kDoubleByte)) {
        for (std::size_t i = 0; i + 1 < text.size(); ++i) {
            const auto byte = static_cast<unsigned char>(text[i]);
            const bool isHalfWidthKana = isShiftJis && byte >= 0xA0 && byte <= 0xDF;
            if (byte > 0x80 && !isHalfWidthKana && static_cast<unsigned char>(text[i + 1]) >= '0') {
                text[++i] = '\x80';
            }
        }
    }
    return text;
}

class PythonLexer {
public:
    explicit PythonLexer(std::string_view source)
        : m_source(source)
        , m_text(withSecondBytesMasked(source))
        , m_at(source.starts_with(kUtf8Mark) ? kUtf8Mark.size() : 0)
    {
    }

    std::vector<PythonToken> tokens()
    {
        std::vector<PythonToken> result;
        std::vector<std::size_t> openBrackets;
        while (skipBlanks(!openBrackets.empty())) {
            result.push_back(next());
            const auto& token = result.back();
            if (isOneOf(token.text, {"(", "[", "{"})) {
                openBrackets.push_back(token.offset);
            } else if (isOneOf(token.text, {")", "]", "}"})) {
                if (openBrackets.empty()) {
                    fail(token.offset, "a bracket closes that was never opened");
                }
                openBrackets.pop_back();
            }
        }
        if (!openBrackets.empty()) {
            fail(openBrackets.back(), "a bracket is never closed");
        }
        result.push_back({PythonToken::Kind::EndOfLine, {}, m_text.size()});
        return result;
    }

private:
    struct Literal {
        std::size_t start = 0;
        std::string quote;
        bool hasFields = false;
        bool isRaw = false;
    };

    [[noreturn]] void fail(std::size_t offset, std::string_view what) const
    {
        throw FormatError(fmt::format("on line {}, {}", pythonLineAt(m_source, offset), what));
    }

    bool atEnd() const { return m_at >= m_text.size(); }
    bool atQuote() const { return !atEnd() && (m_text[m_at] == '"' || m_text[m_at] == '\''); }

    bool take(std::string_view expected)
    {
        const bool found = std::string_view(m_text).substr(m_at).starts_with(expected);
        m_at += found ? expected.size() : 0;
        return found;
    }

    bool takeLineEnd() { return take("\r\n") || take("\n") || take("\r"); }

    /// False at the end of the file.
    bool skipBlanks(bool insideBrackets)
    {
        while (!atEnd()) {
            if (take("#")) {
                m_at = std::min(m_text.find_first_of("\r\n", m_at), m_text.size());
            } else if (take("\\")) {
                takeLineEnd();
            } else if (!(take(" ") || take("\t") || take("\f") || (insideBrackets && takeLineEnd()))) {
                return true;
            }
        }
        return false;
    }

    PythonToken next()
    {
        const auto start = m_at;
        auto kind = PythonToken::Kind::EndOfLine;
        if (!takeLineEnd()) {
            while (!atEnd() && isPythonWordByte(m_text[m_at])) {
                ++m_at;
            }
            const auto prefix = atQuote() ? lowered(m_source.substr(start, m_at - start)) : "none";
            if (isOneOf(prefix, {"", "r", "u", "b", "br", "rb", "ur", "f", "fr", "rf", "t", "tr", "rt"})) {
                kind = PythonToken::Kind::String;
                skipString(prefix);
            } else if (m_at > start) {
                kind = PythonToken::Kind::Word;
            } else {
                kind = PythonToken::Kind::Symbol;
                ++m_at;
            }
        }
        return {kind, m_source.substr(start, m_at - start), start};
    }

    void skipString(std::string_view prefix)
    {
        Literal literal{m_at, std::string(3, m_text[m_at]), contains(prefix, "f") || contains(prefix, "t"),
            contains(prefix, "r")};
        if (!take(literal.quote)) {
            literal.quote.resize(1);
            ++m_at;
        }
        while (!take(literal.quote)) {
            if (atEnd() || (literal.quote.size() == 1 && takeLineEnd())) {
                fail(literal.start, "a string is never closed");
            }
            if (!(literal.hasFields && take("{{"))) {
                skipLiteralPiece(literal);
            }
        }
    }

    /// One character, escape or replacement field.
    void skipLiteralPiece(const Literal& literal)
    {
        if (literal.hasFields && take("{")) {
            skipField(literal);
        } else if (literal.hasFields && !literal.isRaw && take("\\N{")) {
            return; // A character's name follows, not a field.
        } else if (take("\\")) {
            std::ignore = takeLineEnd() || take("\\") || take("'") || take("\"");
        } else {
            ++m_at;
        }
    }

    // Since Python 3.12 a field holds any expression: strings in the same quotes, comments, line ends.
    void skipField(const Literal& literal)
    {
        limits::require(++m_fieldDepth, limits::kNesting, "the nesting of f-strings");
        std::size_t brackets = 0;
        while (brackets > 0 || !isOneOf(std::string_view(m_text).substr(m_at, 1), {":", "}"})) {
            const auto before = m_at;
            if (!skipBlanks(true)) {
                fail(literal.start, "a string is never closed");
            }
            if (m_at == before) {
                const auto text = next().text;
                brackets += isOneOf(text, {"(", "[", "{"}) ? 1 : 0;
                brackets -= brackets > 0 && isOneOf(text, {")", "]", "}"}) ? 1 : 0;
            }
        }
        // What follows a colon is a format, in which quotes and # are plain characters.
        while (!take("}")) {
            if (atEnd()) {
                fail(literal.start, "a string is never closed");
            }
            skipLiteralPiece(literal);
        }
        --m_fieldDepth;
    }

    std::string_view m_source;
    std::string m_text;
    std::size_t m_at;
    std::size_t m_fieldDepth = 0;
};

} // namespace

std::vector<PythonToken> tokenizePython(std::string_view source)
{
    return PythonLexer(source).tokens();
}

std::size_t pythonLineAt(std::string_view source, std::size_t offset)
{
    std::size_t line = 1;
    for (std::size_t i = 0; i < offset; ++i) {
        line += source[i] == '\n' || (source[i] == '\r' && source.substr(i, 2) != "\r\n") ? 1 : 0;
    }
    return line;
}

} // namespace ckptview
