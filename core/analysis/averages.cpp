#include "core/analysis/averages.h"

#include "core/conventions/terms.h"
#include "core/conventions/words.h"
#include "core/io/text.h"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>
#include <unordered_set>
#include <utility>

namespace ckptview {

namespace {

std::string withDotsAs(std::string_view name, std::string_view replacement)
{
    std::string result;
    for (const char c : name) {
        result += c == '.' ? replacement : std::string_view(&c, 1);
    }
    return result;
}

std::string_view firstSegment(std::string_view key)
{
    return key.substr(0, key.find('.') + 1);
}

/// The tensors that an average could be of, under each spelling that averages give their names.
class Mirrors {
public:
    Mirrors(const Checkpoint& checkpoint, const std::vector<TensorId>& weights)
        : m_checkpoint(checkpoint)
    {
        for (const auto id : weights) {
            const auto key = checkpoint.tensors[id].key();
            const auto module = firstSegment(key);
            for (const auto& word : wordsIn(module)) {
                m_moduleWords.insert(word);
            }
            for (const auto name : {key, key.substr(module.size())}) {
                m_shapes.emplace(withDotsAs(withoutWrappers(name), ""), checkpoint.array(id).shape);
            }
        }
    }

    bool areMirroredBy(std::string_view prefix, const std::vector<TensorId>& tensors) const
    {
        const auto words = wordsIn(prefix);
        const bool namesALayer = std::ranges::any_of(words, [&](const std::string& word) {
            return !isTerm(Term::AverageWord, word) && !isTerm(Term::ModelWord, word)
                && !isTerm(Term::ModelKey, word) && !m_moduleWords.contains(word)
                && (word != words.front() || words.size() < 3);
        });
        std::size_t mirrored = 0;
        for (const auto id : tensors) {
            const auto rest = m_checkpoint.tensors[id].key().substr(prefix.size());
            const auto inner = firstSegment(rest);
            const auto name = withoutWrappers(namesAnAverage(inner) ? rest.substr(inner.size()) : rest);
            // A bare "weight" is any layer's.
            const bool isTelling = !namesALayer || !isTerm(Term::WeightName, name);
            mirrored += inner == "shadow_params."
                    || (isTelling && m_shapes.contains({withDotsAs(name, ""), m_checkpoint.array(id).shape}))
                ? 1
                : 0;
        }
        return 3 * mirrored >= tensors.size() || holdsOnlyCounters(m_checkpoint, tensors);
    }

private:
    const Checkpoint& m_checkpoint;
    std::set<std::pair<std::string, Shape>> m_shapes;
    std::set<std::string> m_moduleWords;
};

/// mmcv registers "ema_" + the parameter's name, with underscores for dots, as a buffer.
InnerAverage flatAverageIn(const Checkpoint& checkpoint, const std::vector<TensorId>& tensors)
{
    std::unordered_map<std::string_view, TensorId> flatKeys;
    for (const auto id : tensors) {
        if (const auto key = checkpoint.tensors[id].key(); key.starts_with("ema_") && !contains(key, ".")) {
            flatKeys.emplace(key.substr(4), id);
        }
    }
    InnerAverage average{"ema_"};
    for (auto id = tensors.begin(); id != tensors.end() && !flatKeys.empty(); ++id) {
        const auto key = checkpoint.tensors[*id].key();
        if (const auto found = flatKeys.extract(withDotsAs(key, "_"));
            found && checkpoint.array(found.mapped()).shape == checkpoint.array(*id).shape) {
            average.tensors.push_back(found.mapped());
            average.names.emplace_back(key);
        }
    }
    // A quantizer's "ema_cluster_size" beside its "cluster_size" averages no model.
    return std::ranges::any_of(average.names, [](const std::string& name) { return contains(name, "."); })
        ? average
        : InnerAverage();
}

} // namespace

bool namesAnAverage(std::string_view path)
{
    return hasTerm(Term::AverageWord, path);
}

bool holdsOnlyCounters(const Checkpoint& checkpoint, const std::vector<TensorId>& tensors)
{
    return std::ranges::all_of(tensors, [&](TensorId id) {
        return checkpoint.array(id).elements == 1
            && isTerm(Term::AverageCounter, lastPart(checkpoint.tensors[id].key(), '.'));
    });
}

std::vector<InnerAverage> takeInnerAverages(
    const Checkpoint& checkpoint, std::string_view owner, std::vector<TensorId>& tensors)
{
    std::map<std::string_view, std::vector<TensorId>> byPrefix;
    std::vector<TensorId> weights;
    std::pair<std::string_view, bool> known;
    for (const auto id : tensors) {
        const auto& tensor = checkpoint.tensors[id];
        if (const auto first = firstSegment(tensor.key()); first != known.first) {
            known = {first, namesAnAverage(first)};
        }
        (known.second && tensor.parentPath() == owner ? byPrefix[known.first] : weights).push_back(id);
    }

    std::vector<InnerAverage> averages;
    if (auto flat = flatAverageIn(checkpoint, weights); !flat.tensors.empty()) {
        averages.push_back(std::move(flat));
    }
    if (!byPrefix.empty() && !weights.empty()) {
        const Mirrors mirrors(checkpoint, weights);
        for (auto& [prefix, members] : byPrefix) {
            if (mirrors.areMirroredBy(prefix, members)) {
                averages.push_back({std::string(prefix), std::move(members)});
            }
        }
    }
    std::unordered_set<TensorId> taken;
    for (const auto& average : averages) {
        taken.insert(average.tensors.begin(), average.tensors.end());
    }
    std::erase_if(tensors, [&](TensorId id) { return taken.contains(id); });
    return averages;
}

void markSwappedAverages(const Checkpoint& checkpoint, std::vector<Network>& networks)
{
    const auto average = std::ranges::find(networks, "state_dict", &Network::path);
    for (const auto& [aside, mark] : entriesOf(Term::SwappedAverage)) {
        const auto trained = std::ranges::find(networks, aside, &Network::path);
        if (average == networks.end() || trained == networks.end() || !checkpoint.root()[mark]) {
            continue;
        }
        average->isEma = true;
        average->trainedPath = aside;
        trained->isEma = false;
        // Without the averager's counter and wrapper, it loads into the model.
        Network plain = *trained;
        plain.tensors.clear();
        plain.names.clear();
        plain.elements = 0;
        for (std::size_t i = 0; i < trained->tensors.size(); ++i) {
            if (!holdsOnlyCounters(checkpoint, {trained->tensors[i]})) {
                plain.tensors.push_back(trained->tensors[i]);
                plain.names.push_back(trained->names[i]);
                plain.elements += checkpoint.array(trained->tensors[i]).elements;
            }
        }
        if (!plain.tensors.empty()) {
            stripWrappers(plain);
            *trained = std::move(plain);
        }
    }
}

} // namespace ckptview
