#include "core/analysis/adam_update.h"

#include "core/analysis/errands.h"
#include "core/analysis/keras_slots.h"
#include "core/conventions/terms.h"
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

/// What the direction is then multiplied by is `scale`.
struct ScaledTerms : AdamTerms {
    double scale = 1;
};

/// For the slots that hold their weights themselves. Few files have any, so it is filled when first asked.
class IdsOfArrays {
public:
    TensorId of(const Array* array, const Checkpoint& checkpoint)
    {
        if (array != nullptr && m_ids.empty()) {
            for (TensorId id{}; id < checkpoint.tensorCount(); ++id) {
                m_ids.emplace(&checkpoint.array(id), id);
            }
        }
        return m_ids.contains(array) ? m_ids[array] : kNoTensor;
    }

private:
    std::unordered_map<const Array*, TensorId> m_ids;
};

bool stepsAsAdam(const Optimizer& optimizer)
{
    return isOneOf(optimizer.kind, {"Adam", "AdamW", "FusedAdam", "AdamW (transformers)"});
}

ScaledTerms adamTensorsOf(const Survey& survey, IdsOfArrays& ids, const ParamGroup& group, const Slot& slot)
{
    const auto& checkpoint = *survey.checkpoint;
    ScaledTerms terms;
    const bool keepsLargest = group.setting("amsgrad") == Datum(true);
    for (const auto id : slot.stateTensors) {
        const auto key = survey.facts[id].stateKey;
        const bool isLargest = isTerm(Term::AdamLargest, key);
        terms.first = isTerm(Term::AdamMean, key) ? id : terms.first;
        // Keras keeps the largest only with amsgrad, and TensorFlow does not save that setting.
        if (keepsLargest || (isLargest && !slot.stateKeys.empty())
                ? isLargest
                : terms.second == kNoTensor && isTerm(Term::AdamSquares, key)) {
            terms.second = id;
        }
    }
    const auto weight = slot.parameter != kNoTensor ? slot.parameter : ids.of(slot.array, checkpoint);
    if (weight != kNoTensor && terms.first != kNoTensor && checkpoint.array(weight).absence() == nullptr
        && checkpoint.array(weight).elements == checkpoint.array(terms.first).elements) {
        terms.weight = weight;
    }
    return terms;
}

/// Returns why the slot cannot be measured, or "".
std::string_view completeTerms(
    const Checkpoint& checkpoint, ScaledTerms& terms, const ParamGroup& group, const Datum& savedStep)
{
    if (terms.first == kNoTensor || terms.second == kNoTensor) {
        return "no saved moments, as when it is frozen or never got a gradient";
    }
    const auto& first = checkpoint.array(terms.first);
    const auto& second = checkpoint.array(terms.second);
    if (first.absence() != nullptr || second.absence() != nullptr || first.shape != second.shape) {
        return "moments that cannot be read";
    }
    if (!isFloat(first.dtype) || !isFloat(second.dtype) || first.elements == 0) {
        return "moments that are empty, or not real numbers";
    }
    const bool isKeras = !group.setting("epsilon").isBlank();
    const Datum::List kerasBetas{group.setting("beta_1"), group.setting("beta_2")};
    const auto* betas = isKeras ? &kerasBetas : group.setting("betas").get<Datum::List>();
    auto step = savedStep.isBlank() ? group.setting("step").number() : savedStep.number();
    // Keras saves its count of batches, and since 3.5 corrects the moments by that of updates.
    if (const auto batches = group.setting("gradient_accumulation_steps").number();
        isKeras && step && batches > 1 && !isOfKerasBefore(checkpoint, "3.5").value_or(false)) {
        step = std::floor(*step / *batches);
    }
    const auto eps = group.setting(isKeras ? "epsilon" : "eps").number();
    if (betas == nullptr || betas->size() != 2 || !betas->front().number() || !betas->back().number() || !eps
        || !(step >= 1) || !group.setting("lr").number()) {
        return "no saved step, rate, betas or eps";
    }
    terms.eps = *eps;
    if (group.setting("correct_bias") != Datum(false) && group.setting("bias_correction") != Datum(false)) {
        terms.scale = 1 / (1 - std::pow(*betas->front().number(), *step));
        terms.spread = 1 / (1 - std::pow(*betas->back().number(), *step));
    }
    // Keras, and the AdamW that transformers used to have, add eps before they correct the second moment.
    terms.eps *= group.setting("correct_bias").isBlank() && !isKeras ? 1 : std::sqrt(terms.spread);
    return {};
}

AdamSums adamSumsOfPiece(
    const Checkpoint& checkpoint, const AdamTerms& terms, const Piece& piece, Progress& progress)
{
    constexpr std::uint64_t kLargestChunk = 1 << 20;
    const TensorReader first(checkpoint.array(terms.first));
    const TensorReader second(checkpoint.array(terms.second));
    const auto weight =
        terms.weight != kNoTensor ? std::make_unique<TensorReader>(checkpoint.array(terms.weight)) : nullptr;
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

std::vector<AdamSums> adamSumsOf(
    const Checkpoint& checkpoint, const std::vector<AdamTerms>& terms, Progress& progress)
{
    if (const auto* host = hostOf(checkpoint)) {
        auto sums = host->follow(kAdamSumsErrand, followedIn(progress), recipeOf(checkpoint), terms);
        host->require(sums.size() == terms.size());
        return sums;
    }
    Workload workload;
    for (const auto& each : terms) {
        const auto elements = checkpoint.tensors.at(each.first).array->elements;
        bool maySplit = true;
        for (const auto id : {each.second, each.weight == kNoTensor ? each.first : each.weight, each.first}) {
            const auto& array = *checkpoint.tensors.at(id).array;
            if (array.elements != elements) {
                throw Error("a parameter and its moments differ in size");
            }
            maySplit = maySplit && isSplittable(array);
        }
        workload.add(elements, maySplit);
        progress.total += elements;
    }
    std::vector<AdamSums> ofPieces(workload.pieceCount());
    std::vector<AdamSums> ofSlots(terms.size());
    const auto work = [&](const Piece& piece) {
        try {
            ofPieces[piece.index] = adamSumsOfPiece(checkpoint, terms[piece.item], piece, progress);
        } catch (const FormatError&) {
            ofPieces[piece.index].isUnreadable = true;
        }
    };
    const auto join = [&](std::span<const Piece> pieces) {
        for (const auto& piece : pieces) {
            ofSlots[piece.item].direction += ofPieces[piece.index].direction;
            ofSlots[piece.item].weight += ofPieces[piece.index].weight;
            ofSlots[piece.item].isUnreadable |= ofPieces[piece.index].isUnreadable;
        }
    };
    workload.run({work, [&] { checkpoint.verifyUnchanged(); }, join});
    return ofSlots;
}

std::uint64_t adamUpdateBytes(const Survey& survey)
{
    const auto& checkpoint = *survey.checkpoint;
    IdsOfArrays ids;
    std::uint64_t bytes = 0;
    for (const auto& optimizer : survey.training.optimizers) {
        for (const auto& group : optimizer.groups) {
            for (const auto& slot : group.slots) {
                const auto terms =
                    stepsAsAdam(optimizer) ? adamTensorsOf(survey, ids, group, slot) : ScaledTerms();
                for (const auto id : {terms.first, terms.second, terms.weight}) {
                    bytes += id != kNoTensor ? checkpoint.array(id).sizeBytes : 0;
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
    const auto& checkpoint = *survey->checkpoint;
    IdsOfArrays ids;
    std::vector<ScaledTerms> terms;
    std::map<std::string_view, std::uint64_t> leftOut;
    for (const auto& optimizer : survey->training.optimizers) {
        if (!stepsAsAdam(optimizer)) {
            const auto kind = optimizer.kind.empty() ? "it is of no known kind and perhaps" : optimizer.kind;
            result->notes.push_back(fmt::format("{} is left out, since {}.",
                optimizer.path.empty() ? "The optimizer" : optimizer.path,
                kind == "Adam-like" ? "the file does not say how it steps"
                                    : kind + " does not step as Adam does"));
            continue;
        }
        auto step = survey->stepsOf(optimizer).begin();
        for (std::size_t index = 0; index < optimizer.groups.size(); ++index) {
            const auto& group = optimizer.groups[index];
            for (const auto& slot : group.slots) {
                auto own = adamTensorsOf(*survey, ids, group, slot);
                if (const auto why = completeTerms(checkpoint, own, group, *step++); !why.empty()) {
                    ++leftOut[why];
                    continue;
                }
                planned.push_back({&optimizer, index, &slot, checkpoint.array(own.first).elements,
                    std::abs(*group.setting("lr").number())});
                terms.push_back(own);
            }
        }
    }

    const auto ofSlots = adamSumsOf(checkpoint, {terms.begin(), terms.end()}, progress);
    for (std::size_t item = 0; item < planned.size(); ++item) {
        if (ofSlots[item].isUnreadable) {
            ++leftOut["values that cannot be read"];
            continue;
        }
        auto& update = result->updates.emplace_back(planned[item]);
        const auto count = static_cast<double>(update.elements);
        update.directionRms = terms[item].scale * std::sqrt(ofSlots[item].direction / count);
        update.weightRms = terms[item].weight != kNoTensor
            ? std::optional(std::sqrt(ofSlots[item].weight / count))
            : std::nullopt;
    }
    for (const auto& [why, count] : leftOut) {
        result->notes.push_back(fmt::format("Left out: {} with {}.", counted(count, "parameter"), why));
    }
    return result;
}

} // namespace ckptview
