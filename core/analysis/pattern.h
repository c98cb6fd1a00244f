#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace re2 {
class RE2;
}

namespace ckptview {

/// A regular expression in RE2's syntax, which matches in linear time.
class Pattern {
public:
    /// Throws Error if the expression is not valid.
    explicit Pattern(const std::string& expression);
    /// Matches `text` itself, in any letter case.
    static Pattern literal(const std::string& text);

    bool isFoundIn(std::string_view text) const;

private:
    friend class Renaming;
    std::shared_ptr<const re2::RE2> m_regex;
};

/// "REGEX=REPLACEMENT", where \1 stands for the first group.
class Renaming {
public:
    explicit Renaming(const std::string& rule);
    std::string applyTo(std::string name) const;
    const std::string& rule() const { return m_rule; }

private:
    std::string m_rule;
    Pattern m_pattern;
    std::string m_replacement;
};

} // namespace ckptview
