#pragma once

#include "core/analysis/adapter.h"
#include "core/analysis/compare/diff.h"
#include "core/numerics/errands.h"

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace ckptview {

/// How a host plans the same comparison.
struct PlanRecipe {
    struct Side {
        CheckpointRecipe checkpoint;
        std::optional<std::string> model;
        View view = View::Decoded;
    };

    std::array<Side, 2> sides;
    bool all = false;
    std::optional<double> atol;
    std::optional<double> rtol;
    std::vector<std::string> renamings;
    /// A digest of the pairs. Where it agrees, so do the rows.
    std::uint64_t pairs = 0;
};

/// The host on which both sides lie; else null.
const Host* hostOf(const DiffPlan& plan);
PlanRecipe recipeOf(const DiffPlan& plan);
/// Has the host compare them, and gives each row as it comes. A row may come again, with more in it.
void compareOn(const Host& host, const DiffPlan& plan, Progress& progress,
    const std::function<void(std::size_t, PairResult)>& take);

struct DiffNews {
    Advance advance;
    std::vector<std::pair<std::size_t, PairResult>> rows;
};

/// One parameter's tensors, and the numbers in direction = m / (sqrt(v * spread) + eps).
struct AdamTerms {
    TensorId first = kNoTensor;
    TensorId second = kNoTensor;
    /// If it is known.
    TensorId weight = kNoTensor;
    double spread = 1;
    double eps = 0;
};

/// Of squares.
struct AdamSums {
    double direction = 0;
    double weight = 0;
    bool isUnreadable = false;
};

std::vector<AdamSums> adamSumsOf(
    const Checkpoint& checkpoint, const std::vector<AdamTerms>& terms, Progress& progress);

/// Its news is DiffNews too. After a cancel, the same request goes on.
constexpr Errand<DiffNews(PlanRecipe)> kCompareErrand{"compare"};
constexpr Errand<std::vector<AdamSums>(CheckpointRecipe, std::vector<AdamTerms>)> kAdamSumsErrand{"adamSums"};
/// Of the adapter that the checkpoint's usual model is; none if it is no adapter.
constexpr Errand<std::vector<AdapterUpdate>(CheckpointRecipe)> kAdapterUpdatesErrand{"adapterUpdates"};

constexpr Status lastOf(Status /*any*/)
{
    return Status::Pending;
}

constexpr Hint lastOf(Hint /*any*/)
{
    return Hint::Reordered;
}

CKPTVIEW_WIRE(PlanRecipe::Side, checkpoint, model, view)
CKPTVIEW_WIRE(PlanRecipe, sides, all, atol, rtol, renamings, pairs)
CKPTVIEW_WIRE(PairResult, status, hint, otherRow, difference, nonFiniteA, nonFiniteB, note)
CKPTVIEW_WIRE(DiffNews, advance, rows)
CKPTVIEW_WIRE(AdamTerms, first, second, weight, spread, eps)
CKPTVIEW_WIRE(AdamSums, direction, weight, isUnreadable)
CKPTVIEW_WIRE(AdapterUpdate, name, tensor, rank, elements, alpha, norm, rms, note)

} // namespace ckptview
