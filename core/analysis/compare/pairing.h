#pragma once

#include "core/analysis/pattern.h"

#include <cstdint>
#include <vector>

namespace ckptview {

constexpr std::size_t kUnpaired = SIZE_MAX;

struct NamePair {
    /// Positions in the two lists, or kUnpaired.
    std::size_t a = kUnpaired;
    std::size_t b = kUnpaired;
    std::string name;
};

struct Pairing {
    /// In A's order; a name that only B has follows its predecessor in B.
    std::vector<NamePair> pairs;
    /// What was ignored to pair them, as sentences.
    std::vector<std::string> notes;
};

/// Pairs equal names first. With `loosely`, it then ignores wrappers, other frameworks' spellings and a
/// prefix that one side alone has, wherever that leaves no doubt. `renamings` apply to both sides.
Pairing pairNames(const std::vector<std::string>& a, const std::vector<std::string>& b,
    const std::vector<Renaming>& renamings, bool loosely, bool hasTree = false);

} // namespace ckptview
