#pragma once

#include "core/analysis/networks.h"
#include "core/analysis/rules.h"

namespace ckptview {

struct Tally {
    std::string name;
    std::uint64_t tensors = 0;
    std::uint64_t elements = 0;
    std::uint64_t sizeBytes = 0;

    void add(const Array& array)
    {
        ++tensors;
        elements += array.elements;
        sizeBytes += array.sizeBytes;
    }
};

struct Grouping {
    /// "depth 2", or the name of the rule set.
    std::string method;
    std::vector<Tally> groups;
    /// These overlap the groups.
    std::vector<Tally> crossCuts;
    /// For each of the network's tensors, a position in `groups`.
    std::vector<std::uint32_t> groupOf;
};

/// The first `depth` parts of the name less its last part; "(top level)" if that is nothing.
std::string_view modulePrefix(std::string_view name, unsigned depth);
/// The shallowest depth that gives more than one group, else 1.
unsigned naturalDepth(const std::vector<std::string>& names);

Grouping groupByDepth(const Checkpoint& checkpoint, const Network& network, unsigned depth);
/// Rules without groups leave the grouping to depth.
Grouping groupByRules(const Checkpoint& checkpoint, const Network& network, const RuleSet& rules);

} // namespace ckptview
