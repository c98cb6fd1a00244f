#include "core/analysis/base_names.h"

#include "core/conventions/adapters.h"
#include "core/conventions/layer_kinds.h"
#include "core/conventions/words.h"
#include "core/io/text.h"

#include <algorithm>
#include <string_view>
#include <utility>

namespace ckptview {

namespace {

std::string_view afterFirstPart(std::string_view name)
{
    return name.substr(name.find('.') + 1);
}

} // namespace

BaseNames::BaseNames(const Survey& base)
{
    for (const auto& network : base.networks) {
        const bool isModel = &network == &base.model();
        for (std::size_t i = 0; i < network.names.size() && (isModel || !network.isEma); ++i) {
            const auto name = withoutWrappers(network.names[i]);
            const auto id = network.tensors[i];
            if (!network.path.empty()) {
                add(m_loose, looseSpellingOf(network.path + "." + name), id);
            }
            if (isModel) {
                add(m_exact, name, id);
                add(m_loose, looseSpellingOf(name), id);
                add(m_inner, looseSpellingOf(afterFirstPart(name)), id);
            }
        }
    }
}

TensorId BaseNames::find(const std::string& name) const
{
    const auto loose = looseSpellingOf(name);
    // The first part of "lm_head.weight" is no container.
    const auto inner = contains(afterFirstPart(name), ".") ? looseSpellingOf(afterFirstPart(name)) : "";
    for (const auto& [index, key] : {std::pair(&m_exact, &name), std::pair(&m_loose, &loose),
             std::pair(&m_loose, &inner), std::pair(&m_inner, &loose)}) {
        if (const auto found = index->find(*key); found != index->end()) {
            return found->second;
        }
    }
    return kNoTensor;
}

void BaseNames::add(Index& index, const std::string& key, TensorId id)
{
    if (auto& known = index.try_emplace(key, id).first->second; known != id) {
        known = kNoTensor;
    }
}

TensorId tokenEmbeddingOf(const Survey& survey)
{
    const auto& model = survey.model();
    const auto found = std::ranges::find_if(model.names, isTokenEmbedding);
    return found == model.names.end() ? kNoTensor
                                      : model.tensors[static_cast<std::size_t>(found - model.names.begin())];
}

bool tiesHead(const Survey& survey)
{
    const auto config = survey.checkpoint->config();
    const auto tie = config["tie_word_embeddings"] ? config["tie_word_embeddings"]
                                                   : config["text_config"]["tie_word_embeddings"];
    return (tie ? tie.isTrue() : config["model_type"].is(Kind::Text))
        && tokenEmbeddingOf(survey) != kNoTensor;
}

} // namespace ckptview
