#include "core/analysis/framework_names.h"

#include "core/io/text.h"

#include <array>
#include <unordered_set>

namespace ckptview {
namespace {

constexpr auto kTorchNameOf = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"gamma", "weight"},
    {"beta", "bias"},
    {"moving_mean", "running_mean"},
    {"moving_variance", "running_var"},
    {"embedding_table", "weight"},
    {"w", "weight"},
});

std::string siblingName(std::string_view name, std::string_view last)
{
    return std::string(name.substr(0, name.rfind('.') + 1)).append(last);
}

class Translator {
public:
    Translator(const std::vector<std::string>& names, const std::vector<Shape>& shapes)
    {
        for (std::size_t i = 0; i < names.size(); ++i) {
            m_names.insert(names[i]);
            if (shapes[i].size() == 1) {
                m_vectors.insert(names[i]);
            }
        }
    }

    TranslatedName toMindSpore(const std::string& name, const Shape& shape) const
    {
        const auto last = lastPart(name, '.');
        const auto module = lowered(beforeLast(name, '.'));
        if (last == "num_batches_tracked") {
            return {};
        }
        if (last == "running_mean") {
            return {siblingName(name, "moving_mean"), shape};
        }
        if (last == "running_var") {
            return {siblingName(name, "moving_variance"), shape};
        }
        if (last != "weight" && last != "bias") {
            return {name, shape};
        }

        const bool isBatchNorm = has(name, "running_mean");
        if (isBatchNorm || m_vectors.contains(siblingName(name, "weight"))) {
            const bool isPrelu =
                !isBatchNorm && !has(name, "bias") && !contains(module, "norm") && !contains(module, "ln");
            return {siblingName(name,
                        isPrelu                ? "w"
                            : last == "weight" ? "gamma"
                                               : "beta"),
                shape, !isBatchNorm};
        }
        const auto own = lastPart(module, '.');
        if (last == "weight" && shape.size() == 2 && !has(name, "bias")
            && (contains(own, "emb") || isOneOf(own, {"wte", "wpe", "shared"}))) {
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
        const bool isLoneScale = (last == "gamma" && !has(name, "beta") && !containsFolded(name, "norm"))
            || (last == "beta" && !has(name, "gamma"));
        const auto renamed = neutralName(name);
        if (renamed == name || isLoneScale || m_names.contains(renamed)
            || (last == "w" && shape.size() > 1)) {
            return {name, shape};
        }
        return {renamed, shape, last != "embedding_table" && !has(name, "moving_mean")};
    }

private:
    bool has(std::string_view name, std::string_view last) const
    {
        return m_names.contains(siblingName(name, last));
    }

    std::unordered_set<std::string> m_names;
    std::unordered_set<std::string> m_vectors;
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
    for (const auto& [mindspore, torch] : kTorchNameOf) {
        if (lastPart(name, '.') == mindspore) {
            return siblingName(name, torch);
        }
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
