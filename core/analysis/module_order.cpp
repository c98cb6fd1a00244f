#include "core/analysis/module_order.h"

#include "core/conventions/terms.h"
#include "core/conventions/words.h"
#include "core/formats/json.h"
#include "core/io/resources.h"
#include "core/io/text.h"

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <optional>
#include <set>
#include <string>
#include <utility>

namespace ckptview {

namespace {

/// For each module's name, its children in order. Numbered modules are passed through.
using FamilyOrder = Value;

Value familyOrders(bool ofVersionFour)
{
    if (ofVersionFour) {
        static const JsonDocument older{std::string(resource("orders/transformers4.json"))};
        return older.root()["families"];
    }
    static const JsonDocument table{std::string(resource("orders/transformers.json"))};
    return table.root()["families"];
}

std::optional<std::vector<std::uint64_t>> placeInFamily(FamilyOrder family, const std::string& name)
{
    std::vector<std::uint64_t> place;
    std::string_view parent;
    for (const auto segment : split(name, '.')) {
        if (const auto number = parseUnsigned(segment)) {
            place.push_back(*number);
            continue;
        }
        const auto siblings = split(family[parent].text(), ' ');
        if (const auto found = std::ranges::find(siblings, segment); found != siblings.end()) {
            place.push_back(static_cast<std::uint64_t>(found - siblings.begin()));
        } else if (const auto rank = rankOf(Term::AdapterModule, segment)) {
            // peft puts a layer's own weight first.
            place.push_back(1000 + *rank);
        } else if (isOneOf(segment, {"weight", "bias"})) {
            place.push_back(siblings.size() + (segment == "bias" ? 1 : 0));
        } else {
            return std::nullopt;
        }
        parent = segment;
    }
    return place;
}

std::optional<std::vector<std::size_t>> orderInFamily(
    FamilyOrder family, const std::vector<std::string>& names)
{
    std::vector<std::vector<std::uint64_t>> places;
    for (const auto& name : names) {
        auto place = placeInFamily(family, name);
        if (!place) {
            return std::nullopt;
        }
        places.push_back(std::move(*place));
    }
    std::vector<std::size_t> order(names.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, [&](std::size_t a, std::size_t b) { return places[a] < places[b]; });
    return order;
}

} // namespace

std::vector<std::vector<std::size_t>> transformersOrders(
    const Checkpoint& checkpoint, const std::vector<std::string_view>& names)
{

    const auto& type = checkpoint.config()["model_type"].text();
    // An adapter's config does not name its base's family.
    if (type.empty() && !checkpoint.config("adapter_config")) {
        return {};
    }
    std::vector<std::string> plain;
    plain.reserve(names.size());
    for (const auto name : names) {
        plain.push_back(withoutWrappers(name));
    }
    // Version 5 moved some modules, and saves them under their old names. The other version's table is
    // tried only for names that the writer's own does not have.
    const bool isFour = checkpoint.config()["transformers_version"].text().starts_with("4.");
    std::set<std::vector<std::size_t>> orders;
    for (const bool triesFour : {isFour, !isFour}) {
        if (!orders.empty()
            || (triesFour && checkpoint.config()["transformers_version"].text().starts_with("5."))) {
            break;
        }
        for (const auto& [name, family] : familyOrders(triesFour).members()) {
            if (auto order = type.empty() || type == split(name, ' ').front() ? orderInFamily(family, plain)
                                                                              : std::nullopt) {
                orders.insert(std::move(*order));
            }
        }
    }
    return {orders.begin(), orders.end()};
}

} // namespace ckptview
