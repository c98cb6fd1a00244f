#include "core/analysis/adam_update.h"

#include "core/io/cancel.h"
#include "core/io/error.h"
#include "core/io/text.h"
#include "core/numerics/tensor_reader.h"
#include "core/numerics/workload.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <span>
#include <string_view>

namespace ckptview {

namespace {

/// direction = scale * m / (sqrt(v * spread) + eps)
struct AdamTerms {
    const Array* first = nullptr;
    const Array* second = nullptr;
    const Array* weight = nullptr;
    double scale = 1;
    double spread = 1;
    double eps = 0;
};

bool stepsAsAdam(const Optimizer& optimizer)
{
    return isOneOf(optimizer.kind, {"Adam", "AdamW", "FusedAdam", "AdamW (transformers)"});
}

AdamTerms adamArraysOf(const Checkpoint& checkpoint, const ParamGroup& group, const Slot& slot)
{
    AdamTerms terms;
    const auto* second = group.setting("amsgrad") == Datum(true) ? "max_exp_avg_sq" : "exp_avg_sq";
    for (const auto id : slot.stateTensors) {
        const auto key = checkpoint.tensors[id].key();
        terms.first = key == "exp_avg" ? &checkpoint.array(id) : terms.first;
        terms.second = key == second ? &checkpoint.array(id) : terms.second;
    }
    const auto* weight = slot.parameter != kNoTensor ? &checkpoint.array(slot.parameter) : slot.array;
    if (weight != nullptr && terms.first != nullptr && weight->absence() == nullptr
        && weight->elements == terms.first->elements) {
        terms.weight = weight;
    }
    return terms;
}

/// Returns why the slot cannot be measured, or "".
std::string_view completeTerms(AdamTerms& terms, const ParamGroup& group, const Datum& savedStep)
{
    if (terms.first == nullptr || terms.second == nullptr) {
        return "no saved moments, as when it is frozen or never got a gradient";
    }
    if (terms.first->absence() != nullptr || terms.second->absence() != nullptr
        || terms.first->shape != terms.second->shape) {
        return "moments that cannot be read";
    }
    if (!isFloat(terms.first->dtype) || !isFloat(terms.second->dtype) || terms.first->elements == 0) {
        return "moments that are empty, or not real numbers";
    }
    const auto* betas = group.setting("betas").get<Datum::List>();
    const auto step = savedStep.isBlank() ? group.setting("step").number() : savedStep.number();
    const auto eps = group.setting("eps").number();
    if (betas == nullptr || betas->size() != 2 || !betas->front().number() || !betas->back().number() || !eps
        || !(step >= 1) || !group.setting("lr").number()) {
        return "no saved step, rate, betas or eps";
    }
    terms.eps = *eps;
    if (group.setting("correct_bias") != Datum(false) && group.setting("bias_correction") != Datum(false)) {
        terms.scale = 1 / (1 - std::pow(*betas->front().number(), *step));
        terms.spread = 1 / (1 - std::pow(*betas->back().number(), *step));
    }
    // The AdamW that transformers used to have adds eps before it corrects the second moment.
    terms.eps *= group.setting("correct_bias").isBlank() ? 1 : std::sqrt(terms.spread);
    return {};
}

struct AdamSums {
    double direction = 0;
    double weight = 0;
    bool isUnreadable = false;
};

AdamSums adamSumsOf(const AdamTerms& terms, const Piece& piece, Progress& progress)
{
    constexpr std::uint64_t kLargestChunk = 1 << 20;
    const TensorReader first(*terms.first);
    const TensorReader second(*terms.second);
    const auto weight = terms.weight != nullptr ? std::make_unique<TensorReader>(*terms.weight) : nullptr;
    const auto chunk = std::clamp<std::uint64_t>(first.chunkElements(), 1, kLargestChunk);
    AdamSums sums;
    for (std::uint64_t done = 0; done < piece.count; done += chunk) {
        throwIfCancelled();
        const auto count = std::min(chunk, piece.count - done);
        const auto means = first.readDoubles(piece.first + done, count);
        const auto squares = second.readDoubles(piece.first + done, count);
        for (std::size_t at = 0; at < count; ++at) {
            const double direction = means[at] / (std::sqrt(squares[at] * terms.spread) + terms.eps);
            sums.direction += direction * direction;
        }
        for (const double value :
            weight ? weight->readDoubles(piece.first + done, count) : std::vector<double>()) {
            sums.weight += value * value;
        }
        progress.done += count;
    }
    return sums;
}

} // namespace

std::uint64_t adamUpdateBytes(const Survey& survey)
{
    std::uint64_t bytes = 0;
    for (const auto& optimizer : survey.training.optimizers) {
        for (const auto& group : optimizer.groups) {
            for (const auto& slot : group.slots) {
                const auto terms =
                    stepsAsAdam(optimizer) ? adamArraysOf(*survey.checkpoint, group, slot) : AdamTerms();
                for (const auto* array : {terms.first, terms.second, terms.weight}) {
                    bytes += array != nullptr ? array->sizeBytes : 0;
                }
            }
        }
    }
    return bytes;
}

std::shared_ptr<const AdamUpdates> adamUpdatesOf(const SurveyPtr& survey, Progress& progress)
{
    const auto result = std::make_shared<AdamUpdates>(AdamUpdates{survey});
    std::vector<SlotUpdate> planned;
    std::vector<AdamTerms> terms;
    std::map<std::string_view, std::uint64_t> leftOut;
    Workload workload;
    for (const auto& optimizer : survey->training.optimizers) {
        if (!stepsAsAdam(optimizer)) {
            result->notes.push_back(fmt::format("{} is left out, since {} does not step as Adam does.",
                optimizer.path.empty() ? "The optimizer" : optimizer.path,
                optimizer.kind.empty() ? "it is of no known kind and perhaps" : optimizer.kind));
            continue;
        }
        auto step = survey->stepsOf(optimizer).begin();
        for (std::size_t index = 0; index < optimizer.groups.size(); ++index) {
            const auto& group = optimizer.groups[index];
            for (const auto& slot : group.slots) {
                auto own = adamArraysOf(*survey->checkpoint, group, slot);
                if (const auto why = completeTerms(own, group, *step++); !why.empty()) {
                    ++leftOut[why];
                    continue;
                }
                planned.push_back(
                    {&optimizer, index, &slot, own.first->elements, std::abs(*group.setting("lr").number())});
                terms.push_back(own);
                workload.add(own.first->elements,
                    isSplittable(*own.first) && isSplittable(*own.second)
                        && (own.weight == nullptr || isSplittable(*own.weight)));
                progress.total += own.first->elements;
            }
        }
    }
    std::vector<AdamSums> ofPieces(workload.pieceCount());
    std::vector<AdamSums> ofSlots(terms.size());
    workload.run({[&](const Piece& piece) {
                      try {
                          ofPieces[piece.index] = adamSumsOf(terms[piece.item], piece, progress);
                      } catch (const FormatError&) {
                          ofPieces[piece.index].isUnreadable = true;
                      }
                  },
        [&] { survey->checkpoint->verifyUnchanged(); },
        [&](std::span<const Piece> pieces) {
            for (const auto& piece : pieces) {
                ofSlots[piece.item].direction += ofPieces[piece.index].direction;
                ofSlots[piece.item].weight += ofPieces[piece.index].weight;
                ofSlots[piece.item].isUnreadable |= ofPieces[piece.index].isUnreadable;
            }
        }});
    for (std::size_t item = 0; item < planned.size(); ++item) {
        if (ofSlots[item].isUnreadable) {
            ++leftOut["values that cannot be read"];
            continue;
        }
        auto& update = result->updates.emplace_back(planned[item]);
        const auto count = static_cast<double>(update.elements);
        update.directionRms = terms[item].scale * std::sqrt(ofSlots[item].direction / count);
        update.weightRms = terms[item].weight != nullptr
            ? std::optional(std::sqrt(ofSlots[item].weight / count))
            : std::nullopt;
    }
    for (const auto& [why, count] : leftOut) {
        result->notes.push_back(fmt::format("Left out: {} with {}.", counted(count, "parameter"), why));
    }
    return result;
}

} // namespace ckptview
