#include "core/analysis/rules.h"

#include "core/formats/json.h"
#include "core/io/error.h"
#include "core/io/resources.h"
#include "core/io/text.h"
#include "core/remote/locations.h"

#include <fmt/format.h>

#include <unordered_set>
#include <utility>

namespace ckptview {
namespace {

constexpr std::int64_t kRulesVersion = 1;

void requireKnownKeys(Value object, const std::string& where, std::initializer_list<std::string_view> known)
{
    if (!object.is(Kind::Dict)) {
        throw FormatError(fmt::format("{} must be a JSON object", where));
    }
    std::vector<std::string> seen;
    for (const auto& [key, value] : object.members()) {
        if (!isOneOf(key, known)) {
            throw FormatError(fmt::format(
                "{} has the unknown key \"{}\"; the keys are {}", where, key, fmt::join(known, ", ")));
        }
        if (std::ranges::find(seen, key) != seen.end()) {
            throw FormatError(fmt::format("{} has the key \"{}\" twice", where, key));
        }
        seen.push_back(key);
    }
}

std::vector<Rule> parseRuleList(Value root, std::string_view key, bool needsName)
{
    const auto list = root[key];
    if (list && !list.is(Kind::List)) {
        throw FormatError(fmt::format("\"{}\" must be a list of rules", key));
    }
    std::vector<Rule> rules;
    for (const auto entry : list.list()) {
        const auto where = fmt::format("rule {} of \"{}\"", rules.size() + 1, key);
        const auto textOf = [&](Value value, std::string_view what) {
            if (!value.is(Kind::Text) || value.text().empty()) {
                throw FormatError(fmt::format("in {}, \"{}\" must be text that is not empty", where, what));
            }
            return value.text();
        };
        requireKnownKeys(entry, where, {"name", "contains", "regex"});
        Rule rule{needsName ? textOf(entry["name"], "name") : ""};
        if (const auto parts = entry["contains"]) {
            for (const auto part : parts.is(Kind::List) ? parts.list() : std::vector{parts}) {
                rule.contains.push_back(Pattern::literal(textOf(part, "contains")));
            }
        }
        if (entry["regex"]) {
            rule.regex.emplace_back(textOf(entry["regex"], "regex"));
        }
        if (rule.contains.empty() && rule.regex.empty()) {
            throw FormatError(where + R"( needs "contains" or "regex")");
        }
        rules.push_back(std::move(rule));
    }
    return rules;
}

/// The names with 0 for each number, once each. No model is recognised by a number, and of a mixture of
/// experts this leaves a thousandth.
std::unordered_set<std::string> kindsOfName(const std::vector<std::string_view>& names)
{
    std::unordered_set<std::string> kinds;
    std::string kind;
    for (const auto name : names) {
        kind = name;
        auto* end = kind.data();
        for (bool wasDigit = false; const char c : name) {
            const bool isDigit = c >= '0' && c <= '9';
            *end = isDigit ? '0' : c;
            end += std::exchange(wasDigit, isDigit) && isDigit ? 0 : 1;
        }
        kind.resize(static_cast<std::size_t>(end - kind.data()));
        kinds.insert(kind);
    }
    return kinds;
}

} // namespace

bool Rule::matches(std::string_view tensorName) const
{
    const auto isFound = [&](const Pattern& pattern) { return pattern.isFoundIn(tensorName); };
    return (!contains.empty() && std::ranges::all_of(contains, isFound))
        || std::ranges::any_of(regex, isFound);
}

RuleSetPtr parseRules(std::string json, const std::string& defaultName)
{
    const JsonDocument document(std::move(json));
    const auto root = document.root();
    if (const auto version = root["version"]; version && version.number() != kRulesVersion) {
        if (!version.number()) {
            throw FormatError("\"version\" must be a number, without quotes");
        }
        throw FormatError(fmt::format(
            "the rules have version {}, but this ckptview reads version {}", version.label(), kRulesVersion));
    }
    requireKnownKeys(
        root, "the rules file", {"version", "name", "recognises", "groups", "cross_cuts", "buffers"});
    return std::make_shared<RuleSet>(RuleSet{root["name"].is(Kind::Text) ? root["name"].text() : defaultName,
        parseRuleList(root, "recognises", false), parseRuleList(root, "groups", true),
        parseRuleList(root, "cross_cuts", true), parseRuleList(root, "buffers", false)});
}

RuleSetPtr loadRules(const std::string& path)
{
    try {
        return parseRules(locationOf(path).open()->whole(), fileNameOf(path));
    } catch (const Error& error) {
        throw Error(path + ": " + error.what());
    }
}

RuleSetPtr builtInRulesFor(const std::vector<std::string_view>& names)
{
    static const auto builtIn = [] {
        std::vector<RuleSetPtr> sets;
        for (const auto& [name, bytes] : resources()) {
            if (name.starts_with("rules/")) {
                sets.push_back(parseRules(std::string(bytes), std::string(name)));
            }
        }
        return sets;
    }();
    const auto kinds = kindsOfName(names);
    const auto matchesSome = [&](const Rule& rule) {
        return std::ranges::any_of(kinds, [&](std::string_view name) { return rule.matches(name); });
    };
    for (const auto& rules : builtIn) {
        if (std::ranges::all_of(rules->recognises, matchesSome)) {
            return rules;
        }
    }
    return nullptr;
}

} // namespace ckptview
