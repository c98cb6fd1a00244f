#include "core/analysis/framework_names.h"

#include "core/conventions/terms.h"
#include "core/conventions/words.h"
#include "core/io/text.h"

#include <algorithm>
#include <array>
#include <unordered_map>
#include <unordered_set>

namespace ckptview {
namespace {

bool namesANorm(std::string_view module)
{
    return std::ranges::any_of(wordsIn(module), [](std::string_view word) {
        return word.ends_with("norm") || isOneOf(word, {"norms", "ln", "gn", "bn", "normalization"});
    });
}

std::string siblingName(std::string_view name, std::string_view last)
{
    return std::string(name.substr(0, name.rfind('.') + 1)).append(last);
}

/// The BatchNorm3d layers, each with its dot. One looks like any other, but for the convolution before it.
std::unordered_set<std::string> volumeNormsOf(
    const std::vector<std::string>& names, const std::vector<Shape>& shapes)
{
    const auto hasRank = [&](std::size_t rank) {
        return std::ranges::any_of(shapes, [&](const Shape& shape) { return shape.size() == rank; });
    };
    // Sorted keys tell nothing of what follows what, unless all kernels are alike.
    const bool areAll = hasRank(5) && !hasRank(4) && std::ranges::is_sorted(names);
    std::unordered_set<std::string> norms;
    bool followsVolume = false;
    for (std::size_t i = 0; i < names.size(); ++i) {
        const auto last = lastPart(names[i], '.');
        if (last == "weight" && shapes[i].size() > 1) {
            followsVolume = shapes[i].size() == 5;
        } else if (last == "running_mean" && (followsVolume || areAll)) {
            norms.insert(siblingName(names[i], ""));
        }
    }
    return norms;
}

class Translator {
public:
    Translator(const std::vector<std::string>& names, const std::vector<Shape>& shapes)
        : m_volumeNorms(volumeNormsOf(names, shapes))
    {
        for (std::size_t i = 0; i < names.size(); ++i) {
            m_shapes.emplace(names[i], shapes[i]);
        }
    }

    TranslatedName toMindSpore(const std::string& name, const Shape& shape) const
    {
        const auto last = lastPart(name, '.');
        const auto module = beforeLast(name, '.');
        if (last == "num_batches_tracked") {
            return {};
        }
        // MindSpore's BatchNorm3d wraps a BatchNorm2d.
        const bool isVolume = m_volumeNorms.contains(siblingName(name, ""));
        const auto ofNorm = [&](std::string_view own, bool isGuess) {
            return TranslatedName{
                siblingName(name, isVolume ? "bn2d." : "").append(own), shape, isGuess || isVolume};
        };
        if (last == "running_mean" || last == "running_var") {
            return ofNorm(last == "running_mean" ? "moving_mean" : "moving_variance", false);
        }
        if (last != "weight" && last != "bias") {
            return {name, shape};
        }
        const bool isBatchNorm = has(name, "running_mean");
        const auto* weight = shapeOf(name, "weight");
        const auto* bias = shapeOf(name, "bias");
        if (isBatchNorm
            || (weight != nullptr && !weight->empty()
                && (weight->size() == 1 || (bias != nullptr && *bias == *weight)))) {
            const bool isPrelu = !isBatchNorm && bias == nullptr && !namesANorm(module);
            return ofNorm(isPrelu ? "w" : last == "weight" ? "gamma" : "beta", !isBatchNorm);
        }
        const auto own = lastPart(module, '.');
        if (last == "weight" && shape.size() == 2 && !has(name, "bias")
            && (hasWord(
                    own, {"emb", "embs", "embed", "embeds", "embd", "embedding", "embeddings", "embedder"})
                || isOneOf(own, {"wte", "wpe", "shared"}))) {
            return {siblingName(name, "embedding_table"), shape, true};
        }
        if (last == "weight" && shape.size() == 3) {
            return {name, {shape[0], shape[1], 1, shape[2]}, true};
        }
        return {name, shape};
    }

    TranslatedName toTorch(const std::string& name, const Shape& shape) const
    {
        const auto last = lastPart(name, '.');
        if (last == "weight" && shape.size() == 4 && shape[2] == 1 && shape[3] > 1) {
            return {name, {shape[0], shape[1], shape[3]}, true};
        }
        // A "gamma" without its "beta" is more often a layer scale, which has that name in PyTorch too.
        const bool isLoneScale = (last == "gamma" && !has(name, "beta") && !namesANorm(name))
            || (last == "beta" && !has(name, "gamma"));
        const auto renamed = neutralName(name);
        if (renamed == name || isLoneScale || m_shapes.contains(renamed)
            || (last == "w" && shape.size() > 1)) {
            return {name, shape};
        }
        return {renamed, shape, last != "embedding_table" && !has(name, "moving_mean")};
    }

private:
    const Shape* shapeOf(std::string_view name, std::string_view last) const
    {
        const auto found = m_shapes.find(siblingName(name, last));
        return found == m_shapes.end() ? nullptr : &found->second;
    }
    bool has(std::string_view name, std::string_view last) const { return shapeOf(name, last) != nullptr; }

    std::unordered_map<std::string, Shape> m_shapes;
    std::unordered_set<std::string> m_volumeNorms;
};

} // namespace

std::vector<TranslatedName> translateNames(
    const std::vector<std::string>& names, const std::vector<Shape>& shapes, Naming naming)
{
    const auto translator = naming == Naming::Unchanged ? Translator({}, {}) : Translator(names, shapes);
    std::vector<TranslatedName> result;
    for (std::size_t i = 0; i < names.size(); ++i) {
        result.push_back(naming == Naming::MindSpore ? translator.toMindSpore(names[i], shapes[i])
                : naming == Naming::Torch            ? translator.toTorch(names[i], shapes[i])
                                                     : TranslatedName{names[i], shapes[i]});
    }
    return result;
}

std::string neutralName(std::string_view name)
{
    if (const auto torch = meaningOf(Term::MindSporeName, lastPart(name, '.'))) {
        const auto module = beforeLast(name, '.');
        return siblingName(lastPart(module, '.') == "bn2d" ? module : name, *torch);
    }
    return std::string(name);
}

bool isSameConv1d(const Shape& a, const Shape& b)
{
    const auto widens = [](const Shape& three, const Shape& four) {
        return three.size() == 3 && four == Shape{three[0], three[1], 1, three[2]};
    };
    return widens(a, b) || widens(b, a);
}

} // namespace ckptview
