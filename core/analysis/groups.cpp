#include "core/analysis/groups.h"

#include "core/io/text.h"

#include <numeric>
#include <unordered_map>

namespace ckptview {

std::string_view modulePrefix(std::string_view name, unsigned depth)
{
    // A trace's records are named "layer:output", and "layer#2:output" for a second call.
    const auto record = std::min(name.find(":input"), name.find(":output"));
    const auto module = record != std::string_view::npos ? name.substr(0, std::min(record, name.find('#')))
                                                         : beforeLast(name, '.');
    auto end = module.find('.');
    for (unsigned part = 1; part < depth && end != std::string_view::npos; ++part) {
        end = module.find('.', end + 1);
    }
    return module.empty() ? "(top level)" : module.substr(0, end);
}

unsigned naturalDepth(const std::vector<std::string>& names)
{
    constexpr unsigned kDeepest = 32;
    for (unsigned depth = 1; depth <= kDeepest && !names.empty(); ++depth) {
        const auto first = modulePrefix(names.front(), depth);
        if (std::ranges::any_of(
                names, [&](const std::string& name) { return modulePrefix(name, depth) != first; })) {
            return depth;
        }
    }
    return 1;
}

Grouping groupByDepth(const Checkpoint& checkpoint, const Network& network, unsigned depth)
{
    Grouping grouping{"depth " + std::to_string(depth)};
    std::unordered_map<std::string_view, std::uint32_t> indexOf;
    for (std::size_t i = 0; i < network.tensors.size(); ++i) {
        const auto [found, isNew] =
            indexOf.emplace(modulePrefix(network.names[i], depth), grouping.groups.size());
        if (isNew) {
            grouping.groups.push_back({std::string(found->first)});
        }
        grouping.groups[found->second].add(checkpoint.array(network.tensors[i]));
        grouping.groupOf.push_back(found->second);
    }
    return grouping;
}

Grouping groupByRules(const Checkpoint& checkpoint, const Network& network, const RuleSet& rules)
{
    auto grouping = rules.groups.empty() ? groupByDepth(checkpoint, network, naturalDepth(network.names))
                                         : Grouping{rules.name};
    if (!rules.groups.empty()) {
        std::vector<std::size_t> ruleOf;
        std::vector<bool> isUsed(rules.groups.size() + 1);
        for (const auto& name : network.names) {
            ruleOf.push_back(static_cast<std::size_t>(
                std::ranges::find_if(rules.groups, [&](const Rule& rule) { return rule.matches(name); })
                - rules.groups.begin()));
            isUsed[ruleOf.back()] = true;
        }
        // Rules with the same name fill one group.
        std::vector<std::uint32_t> groupOfRule(isUsed.size());
        for (std::size_t rule = 0; rule < isUsed.size(); ++rule) {
            const auto name = rule < rules.groups.size() ? rules.groups[rule].name : "Other";
            groupOfRule[rule] = static_cast<std::uint32_t>(
                std::ranges::find(grouping.groups, name, &Tally::name) - grouping.groups.begin());
            if (isUsed[rule] && groupOfRule[rule] == grouping.groups.size()) {
                grouping.groups.push_back({name});
            }
        }
        for (std::size_t i = 0; i < ruleOf.size(); ++i) {
            grouping.groupOf.push_back(groupOfRule[ruleOf[i]]);
            grouping.groups[grouping.groupOf.back()].add(checkpoint.array(network.tensors[i]));
        }
    }
    for (const auto& rule : rules.crossCuts) {
        Tally tally{rule.name};
        for (std::size_t i = 0; i < network.tensors.size(); ++i) {
            if (rule.matches(network.names[i])) {
                tally.add(checkpoint.array(network.tensors[i]));
            }
        }
        if (tally.tensors > 0) {
            grouping.crossCuts.push_back(std::move(tally));
        }
    }
    return grouping;
}

} // namespace ckptview
