#include "core/formats/json.h"

#include "core/io/cancel.h"
#include "core/io/error.h"
#include "core/io/limits.h"
#include "core/io/text.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <cmath>
#include <limits>

namespace ckptview {
namespace {

/// Python writes NaN and Infinity bare. They travel through the parser as strings behind this mark.
constexpr std::string_view kNumberMark = "\x7f\x7fnumber:";

std::string withQuotedNonFinite(std::string text)
{
    if (!contains(text, "NaN") && !contains(text, "Infinity")) {
        return text;
    }
    std::string result;
    bool inString = false;
    for (std::size_t at = 0; at < text.size(); ++at) {
        const auto rest = std::string_view(text).substr(at);
        const std::string_view token = inString ? ""
            : rest.starts_with("NaN")           ? "NaN"
            : rest.starts_with("Infinity")      ? "Infinity"
            : rest.starts_with("-Infinity")     ? "-Infinity"
                                                : "";
        if (!token.empty()) {
            result += fmt::format("\"{}{}\"", kNumberMark, token);
            at += token.size() - 1;
        } else if (inString && text[at] == '\\') {
            result += text.substr(at++, 2);
        } else {
            inString = inString != (text[at] == '"');
            result += text[at];
        }
    }
    return result;
}

class ArenaFiller final : public nlohmann::json_sax<nlohmann::json> {
public:
    ArenaFiller(Values& values, std::string_view text)
        : m_values(values)
        , m_text(text)
    {
    }
    ValueId root() const { return m_items.front(); }

    bool null() override { return place(m_values.addNone()); }
    bool boolean(bool flag) override { return place(m_values.addBool(flag)); }
    bool number_integer(number_integer_t number) override { return place(m_values.addInt(number)); }
    bool number_unsigned(number_unsigned_t number) override { return place(m_values.addUnsigned(number)); }
    bool number_float(number_float_t number, const string_t& /*text*/) override
    {
        return place(m_values.addFloat(number));
    }
    bool binary(binary_t& /*bytes*/) override { return false; }
    bool key(string_t& text) override { return place(m_values.addText(text)); }
    bool start_object(std::size_t /*size*/) override { return open(); }
    bool start_array(std::size_t /*size*/) override { return open(); }
    bool end_object() override { return close(Kind::Dict); }
    bool end_array() override { return close(Kind::List); }

    bool string(string_t& text) override
    {
        if (!text.starts_with(kNumberMark)) {
            return key(text);
        }
        constexpr auto kInfinity = std::numeric_limits<double>::infinity();
        return place(m_values.addFloat(text.ends_with("NaN") ? std::nan("")
                : contains(text, "-")                        ? -kInfinity
                                                             : kInfinity));
    }

    bool parse_error(
        std::size_t position, const std::string& token, const nlohmann::json::exception& error) override
    {
        const auto before = m_text.substr(0, position == 0 ? 0 : position - 1);
        auto upTo = before;
        std::string cause = error.what();
        cause = cause.substr(cause.find(": ") == std::string::npos ? 0 : cause.find(": ") + 2, 200);
        if (const auto last = before.find_last_not_of(" \t\r\n"); last != std::string_view::npos
            && before[last] == ',' && (token.ends_with('}') || token.ends_with(']'))) {
            upTo = before.substr(0, last);
            cause = "a trailing comma; JSON allows none before a closing bracket";
        } else if (const auto found = m_text.substr(std::min(before.size(), m_text.size()), 1);
            isOneOf(found, {"/", "#"})) {
            cause = "a comment; JSON allows none";
        } else if (found == "`") {
            cause = "a Markdown fence; remove the lines with ```";
        } else if (trimmed(m_text).empty()) {
            cause = "the file is empty";
        } else if (isOneOf(found, {"'", "\xe2"}) && contains(cause, "invalid literal")) {
            cause = "JSON takes only straight double quotes (\") around text";
        } else if (contains(cause, "UTF-8")) {
            cause = "the text is not UTF-8; save it as UTF-8";
        }
        throw FormatError(
            fmt::format("invalid JSON on line {}: {}", 1 + std::ranges::count(upTo, '\n'), cause));
    }

private:
    bool place(ValueId id)
    {
        m_items.push_back(id);
        return true;
    }

    bool open()
    {
        throwIfCancelled();
        limits::require(m_starts.size(), limits::kNesting, "the nesting of JSON");
        m_starts.push_back(m_items.size());
        return true;
    }

    bool close(Kind kind)
    {
        const auto id = m_values.addCopy(kind, std::span(m_items).subspan(m_starts.back()));
        m_items.resize(m_starts.back());
        m_starts.pop_back();
        return place(id);
    }

    Values& m_values;
    std::string_view m_text;
    /// Those of all open containers, and where each one's start.
    std::vector<ValueId> m_items;
    std::vector<std::size_t> m_starts;
};

} // namespace

ValueId parseJson(std::string bytes, Values& values)
{
    const auto text = withQuotedNonFinite(decodeTextFile(std::move(bytes)));
    ArenaFiller filler(values, text);
    nlohmann::json::sax_parse(text, &filler);
    return filler.root();
}

} // namespace ckptview
