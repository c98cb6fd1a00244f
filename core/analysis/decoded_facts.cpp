#include "core/analysis/decoded_facts.h"

#include "core/analysis/base_names.h"
#include "core/io/text.h"
#include "core/weights/decoded_view.h"

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

namespace ckptview {

bool joinsRanks(const Checkpoint& checkpoint)
{
    return std::ranges::any_of(
        checkpoint.parts, [](const Part& part) { return part.format != nullptr && part.format->joinsRanks; });
}

void tieByConfig(Survey& survey)
{
    const auto& checkpoint = *survey.checkpoint;
    if (!joinsRanks(checkpoint) || !tiesHead(survey)) {
        return;
    }
    const auto& model = survey.model();
    const auto found = std::ranges::find_if(model.names, [](std::string_view name) {
        return name.ends_with(".weight")
            && isOneOf(lastPart(beforeLast(name, '.'), '.'), {"lm_head", "embed_out"});
    });
    if (found == model.names.end()) {
        return;
    }
    const auto head = model.tensors[static_cast<std::size_t>(found - model.names.begin())];
    const auto embedding = tokenEmbeddingOf(survey);
    if (checkpoint.array(head).shape == checkpoint.array(embedding).shape
        && !survey.facts[embedding].isRepeat) {
        survey.facts[head].isRepeat = true;
        survey.facts[head].reason = "The config ties it to the embedding, so it counts once.";
    }
}

void addDecoding(Survey& survey)
{
    const auto& decoded = *survey.decoded;
    const bool isStored = survey.checkpoint != survey.decoded;
    for (TensorId id{}; isStored && id < survey.checkpoint->tensorCount(); ++id) {
        const auto& array = survey.checkpoint->array(id);
        if (const auto& weight = decoded.tensors[decoded.decoding.placeOf[id]]; weight.array->encoding) {
            survey.facts[id].partOf = &weight;
            survey.facts[id].isDisguised = weight.array->encoding->isQuantized
                && weight.array->encoding->parts.front().get() == &array && isFloat(array.dtype)
                && elementBytes(array.dtype) > 1 && weight.array->elements > array.elements;
        }
    }
    std::vector<bool> isCounted(decoded.tensors.size());
    for (const auto id : survey.model().tensors) {
        const auto weight = isStored ? decoded.decoding.placeOf[id] : id;
        const auto scheme = quantizationOf(decoded.array(weight));
        if (scheme.empty() || survey.facts[id].isRepeat || isCounted[weight]) {
            continue;
        }
        isCounted[weight] = true;
        const auto known = std::ranges::find(survey.quantization, scheme, &Tally::name);
        (known != survey.quantization.end() ? *known
                                            : survey.quantization.emplace_back(Tally{std::string(scheme)}))
            .add(decoded.array(weight));
    }
    std::ranges::stable_sort(survey.quantization, std::greater(), &Tally::elements);
}

} // namespace ckptview
