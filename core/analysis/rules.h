#pragma once

#include "core/analysis/pattern.h"

#include <vector>

namespace ckptview {

struct Rule {
    std::string name;
    /// It matches a name in which all of `contains` are found, or `regex` is.
    std::vector<Pattern> contains;
    std::vector<Pattern> regex;

    bool matches(std::string_view tensorName) const;
};

/// A rules file; docs/rules.md describes it.
struct RuleSet {
    std::string name;
    /// A built-in set applies to a model in which each of these matches some name.
    std::vector<Rule> recognises;
    std::vector<Rule> groups;
    std::vector<Rule> crossCuts;
    std::vector<Rule> buffers;
};

using RuleSetPtr = std::shared_ptr<const RuleSet>;

RuleSetPtr parseRules(std::string json, const std::string& defaultName);
/// The errors name the file.
RuleSetPtr loadRules(const std::string& path);
/// The first built-in set that recognises a model with these names, or null.
RuleSetPtr builtInRulesFor(const std::vector<std::string_view>& names);

} // namespace ckptview
