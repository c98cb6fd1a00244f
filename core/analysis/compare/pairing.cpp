#include "core/analysis/compare/pairing.h"

#include "core/analysis/compare/across_frameworks.h"
#include "core/analysis/framework_names.h"
#include "core/conventions/terms.h"
#include "core/conventions/words.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <array>
#include <functional>
#include <map>
#include <unordered_map>
#include <unordered_set>

namespace ckptview {
namespace {

std::string withNewerName(const std::string& name)
{
    const auto last = lastPart(name, '.');
    return name.substr(0, name.size() - last.size()).append(meaningOf(Term::OlderName, last).value_or(last));
}

class Pairer {
public:
    Pairer(const std::vector<std::string>& a, const std::vector<std::string>& b)
        : m_sides{Side{a, a, std::vector(a.size(), kUnpaired)}, Side{b, b, std::vector(b.size(), kUnpaired)}}
    {
        pairByKey(true);
    }

    /// Rewrites the keys of what is still unpaired, and pairs again.
    void retry(const std::function<std::string(const std::string&)>& rewrite, std::string_view how,
        bool showsKey = false)
    {
        for (auto& side : m_sides) {
            for (std::size_t i = 0; i < side.keys.size(); ++i) {
                if (side.partner[i] == kUnpaired) {
                    side.keys[i] = rewrite(side.keys[i]);
                }
            }
        }
        if (const auto count = pairByKey(false, showsKey); count > 0) {
            m_notes.push_back(fmt::format("Paired {} {}.", counted(count, "name"), how));
        }
    }

    /// Lightning's "model." and its like: a prefix whose removal pairs more than anything before it did.
    void retryWithoutPrefix(std::string_view besides)
    {
        constexpr int kMostPrefixParts = 4;
        std::tuple<std::size_t, std::size_t, std::string> best;
        for (const std::size_t index : {0, 1}) {
            const auto otherKeys = m_sides[1 - index].unpaired();
            std::map<std::string_view, std::size_t> votes;
            for (const auto& [key, position] : m_sides[index].unpaired()) {
                for (std::size_t end = key.find('.'), parts = 0;
                    end != std::string_view::npos && parts < kMostPrefixParts;
                    end = key.find('.', end + 1), ++parts) {
                    if (otherKeys.contains(key.substr(end + 1))) {
                        ++votes[key.substr(0, end + 1)];
                    }
                }
            }
            for (const auto& [prefix, count] : votes) {
                if (count > std::get<0>(best)) {
                    best = {count, index, std::string(prefix)};
                } else if (count == std::get<0>(best)) {
                    std::get<2>(best).clear(); // A tie would be a guess.
                }
            }
        }
        const auto& [count, index, prefix] = best;
        if (prefix.empty() || count <= m_paired) {
            return;
        }
        auto& side = m_sides[index];
        for (std::size_t i = 0; i < side.keys.size(); ++i) {
            if (side.partner[i] == kUnpaired && side.keys[i].starts_with(prefix)) {
                side.keys[i].erase(0, prefix.size());
            }
        }
        m_notes.push_back(fmt::format("Paired {} by ignoring the prefix \"{}\", which only {} has{}.",
            counted(pairByKey(false, index == 0), "name"), prefix, index == 0 ? "A" : "B", besides));
    }

    Pairing take()
    {
        Pairing result{{}, std::move(m_notes)};
        const auto& [a, b] = m_sides;
        const auto addOnlyInB = [&](std::size_t from) {
            for (; from < m_sides[1].partner.size() && m_sides[1].partner[from] == kUnpaired; ++from) {
                result.pairs.push_back({kUnpaired, from, m_sides[1].shown[from]});
            }
        };
        if (m_paired > 0) {
            addOnlyInB(0);
        }
        for (std::size_t i = 0; i < a.keys.size(); ++i) {
            result.pairs.push_back({i, a.partner[i], a.shown[i]});
            if (a.partner[i] != kUnpaired) {
                addOnlyInB(a.partner[i] + 1);
            }
        }
        if (m_paired == 0) {
            addOnlyInB(0);
        }
        return result;
    }

private:
    struct Side {
        std::vector<std::string> shown;
        std::vector<std::string> keys;
        std::vector<std::size_t> partner;

        /// A key that two tensors share maps to kUnpaired.
        std::unordered_map<std::string_view, std::size_t> unpaired() const
        {
            std::unordered_map<std::string_view, std::size_t> positions;
            for (std::size_t i = 0; i < keys.size(); ++i) {
                if (partner[i] == kUnpaired && !positions.emplace(keys[i], i).second) {
                    positions[keys[i]] = kUnpaired;
                }
            }
            return positions;
        }
    };

    std::size_t pairByKey(bool byPositionToo, bool showsKey = false)
    {
        auto& a = m_sides[0];
        auto& b = m_sides[1];
        const auto before = m_paired;
        const auto link = [&](std::size_t i, std::size_t j) {
            a.partner[i] = j;
            b.partner[j] = i;
            if (showsKey) {
                a.shown[i] = a.keys[i];
            }
            ++m_paired;
        };
        // Most comparisons are of one model at two times, and need no look-up.
        for (std::size_t i = 0;
            byPositionToo && i < std::min(a.keys.size(), b.keys.size()) && a.keys[i] == b.keys[i]; ++i) {
            link(i, i);
        }
        const auto inB = b.unpaired();
        for (const auto& [key, i] : a.unpaired()) {
            if (const auto found = inB.find(key);
                i != kUnpaired && found != inB.end() && found->second != kUnpaired) {
                link(i, found->second);
            }
        }
        return m_paired - before;
    }

    std::array<Side, 2> m_sides;
    std::size_t m_paired = 0;
    std::vector<std::string> m_notes;
};

} // namespace

Pairing pairNames(const std::vector<std::string>& a, const std::vector<std::string>& b,
    const std::vector<Renaming>& renamings, bool loosely, bool hasTree)
{
    Pairer pairer(a, b);
    if (!renamings.empty()) {
        const auto rename = [&](std::string name) {
            for (const auto& renaming : renamings) {
                name = renaming.applyTo(std::move(name));
            }
            return name;
        };
        pairer.retry(rename, "through the name mapping");
    }
    if (loosely) {
        pairer.retry(withoutWrappers, "by ignoring wrappers such as module. and _orig_mod.", true);
        pairer.retry(withNewerName, "across weight_norm's older and newer names");
        // Keras shares MindSpore's names for a norm's tensors.
        const bool isOfTree =
            hasTree || std::ranges::any_of(a, isSpeltAsInTree) || std::ranges::any_of(b, isSpeltAsInTree);
        if (isOfTree) {
            pairer.retry(portableName,
                "across the frameworks' spellings, such as kernel for weight and layers_0 for layers.0");
        }
        pairer.retry(neutralName, "across PyTorch's and MindSpore's spellings");
        pairer.retryWithoutPrefix(isOfTree ? ", and any difference in the frameworks' spellings" : "");
        if (isOfTree) {
            pairer.retry(withoutLayerLists, "by ignoring \"layers\" before a number");
        }
    }
    return pairer.take();
}

} // namespace ckptview
