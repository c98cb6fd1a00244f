#include "core/conventions/terms.h"

#include "core/conventions/frameworks.h"
#include "core/conventions/words.h"
#include "core/io/text.h"

#include <algorithm>
#include <array>
#include <string>
#include <unordered_map>
#include <vector>

namespace ckptview {

namespace {

constexpr std::array kFrameworkConventions{commonConventions, pyTorchConventions, huggingFaceConventions,
    lightningConventions, timmConventions, openMmLabConventions, deepSpeedConventions, mindSporeConventions,
    paddleConventions, quantizerConventions, kerasConventions, tensorFlowConventions, jaxConventions,
    scikitLearnConventions, pythonConventions};

struct Vocabulary {
    struct Names {
        std::vector<TermEntry> entries;
        std::unordered_map<std::string_view, std::size_t> ranks;
    };

    std::array<Names, static_cast<std::size_t>(Term::Count)> terms;
    std::vector<OptimizerSignature> optimizers;

    Vocabulary()
    {
        for (const auto conventionsOf : kFrameworkConventions) {
            const auto conventions = conventionsOf();
            optimizers.insert(optimizers.end(), conventions.optimizers.begin(), conventions.optimizers.end());
            for (const auto& [term, list] : conventions.terms) {
                auto& names = terms.at(static_cast<std::size_t>(term));
                for (const auto entry : split(list, ' ')) {
                    const auto name = entry.substr(0, entry.find('='));
                    names.ranks.emplace(name, names.entries.size());
                    names.entries.push_back({name, entry.substr(std::min(entry.size(), name.size() + 1))});
                }
            }
        }
    }
};

const Vocabulary& vocabulary()
{
    static const Vocabulary joined;
    return joined;
}

} // namespace

std::optional<std::size_t> rankOf(Term term, std::string_view name)
{
    const auto& ranks = vocabulary().terms.at(static_cast<std::size_t>(term)).ranks;
    const auto found = ranks.find(name);
    return found == ranks.end() ? std::nullopt : std::optional(found->second);
}

std::optional<std::string_view> meaningOf(Term term, std::string_view name)
{
    const auto rank = rankOf(term, name);
    return rank ? std::optional(entriesOf(term)[*rank].meaning) : std::nullopt;
}

bool isTerm(Term term, std::string_view name)
{
    return rankOf(term, name).has_value();
}

bool hasTerm(Term term, std::string_view text)
{
    return std::ranges::any_of(wordsIn(text), [&](const std::string& word) { return isTerm(term, word); });
}

std::span<const TermEntry> entriesOf(Term term)
{
    return vocabulary().terms.at(static_cast<std::size_t>(term)).entries;
}

std::span<const OptimizerSignature> optimizerSignatures()
{
    return vocabulary().optimizers;
}

} // namespace ckptview
