#include "core/analysis/pattern.h"

#include "core/io/error.h"
#include "core/io/text.h"

#include <fmt/format.h>
#include <re2/re2.h>

namespace ckptview {
namespace {

std::string patternOfRenaming(const std::string& rule)
{
    if (!contains(rule, "=")) {
        throw Error(fmt::format("\"{}\" is not of the form REGEX=REPLACEMENT", rule));
    }
    return std::string(beforeLast(rule, '='));
}

} // namespace

Pattern::Pattern(const std::string& expression)
    : m_regex(std::make_shared<re2::RE2>(expression, re2::RE2::Quiet))
{
    if (!m_regex->ok()) {
        throw Error(
            fmt::format("\"{}\" is not a valid regular expression: {}", expression, m_regex->error()));
    }
}

Pattern Pattern::literal(const std::string& text)
{
    return Pattern("(?i)" + re2::RE2::QuoteMeta(text));
}

bool Pattern::isFoundIn(std::string_view text) const
{
    return re2::RE2::PartialMatch({text.data(), text.size()}, *m_regex);
}

Renaming::Renaming(const std::string& rule)
    : m_rule(rule)
    , m_pattern(patternOfRenaming(rule))
    , m_replacement(lastPart(rule, '='))
{
    if (std::string fault; !m_pattern.m_regex->CheckRewriteString(m_replacement, &fault)) {
        throw Error(fmt::format("the replacement in \"{}\" is not valid: {}", rule, fault));
    }
}

std::string Renaming::applyTo(std::string name) const
{
    re2::RE2::GlobalReplace(&name, *m_pattern.m_regex, m_replacement);
    return name;
}

} // namespace ckptview
