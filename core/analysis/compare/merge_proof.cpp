#include "core/analysis/compare/merge_proof.h"

#include "core/analysis/adapter_merge.h"
#include "core/io/text.h"
#include "core/weights/decoded_view.h"

#include <fmt/format.h>

#include <algorithm>

namespace ckptview {

namespace {

bool isUnpaired(Status status)
{
    return status == Status::OnlyA || status == Status::OnlyB;
}

/// Saving a model drops its old buffers and a tied head, so what only one side has is no disproof, unless
/// the adapter changes it.
bool disprovesMerge(const Diff& diff, bool isAMerged)
{
    const auto& plan = *diff.plan;
    for (std::size_t row = 0; row < diff.rows.size(); ++row) {
        const auto status = diff.rows[row].status;
        const auto id = isAMerged ? plan.pairs[row].a : plan.pairs[row].b;
        if (isUnpaired(status) ? id != kNoTensor && isAdapted(*(isAMerged ? plan.a : plan.b)->checkpoint, id)
                               : isDifference(status)) {
            return true;
        }
    }
    return false;
}

/// How the tensors that both sides have agree, once none differs.
std::string agreementOf(const Diff& diff, bool isAMerged)
{
    const auto& plan = *diff.plan;
    const auto& merged = *(isAMerged ? plan.a : plan.b)->checkpoint;
    std::size_t adapted = 0;
    std::size_t rest = 0;
    std::string how = "exactly";
    auto others = Status::Identical;
    for (std::size_t row = 0; row < diff.rows.size(); ++row) {
        const auto status = diff.rows[row].status;
        if (isUnpaired(status)) {
            continue;
        }
        if (!isAdapted(merged, isAMerged ? plan.pairs[row].a : plan.pairs[row].b)) {
            ++rest;
            others = std::max(others, status);
            continue;
        }
        ++adapted;
        if (status == Status::Rounded && !how.starts_with("within")) {
            how = fmt::format(
                "but for rounding to {}", (isAMerged ? plan.arrayB(row) : plan.arrayA(row))->dtypeName());
        } else if (status == Status::Close && (plan.options.atol || plan.options.rtol)) {
            how = "within the tolerances";
        } else if (status == Status::Close && how == "exactly") {
            how = "but for float32's rounding";
        }
    }

    return fmt::format("the {} that it adapts {} {}{}", counted(adapted, "tensor"),
        adapted == 1 ? "agrees" : "agree", how,
        rest == 0 ? ""
                  : fmt::format(", and the other {} {} {}", withCommas(rest), rest == 1 ? "is" : "are",
                        others == Status::Identical     ? "identical"
                            : others == Status::Rounded ? "at most rounded"
                                                        : "within the tolerances"));
}

} // namespace

void allowForMerging(Difference& difference, const DiffOptions& options, const Array& a, const Array& b,
    std::uint64_t first, std::uint64_t count)
{
    const auto* merged = mergedMatrixOf(a) != nullptr ? mergedMatrixOf(a) : mergedMatrixOf(b);
    if (merged == nullptr || difference.isEqual) {
        return;
    }
    const bool isAMerged = merged == mergedMatrixOf(a);
    const auto& other = isAMerged ? b : a;
    if (other.dtype == DType::BFloat16 || other.dtype == DType::Float16) {
        auto& isRounded = isAMerged ? difference.bIsRoundedA : difference.aIsRoundedB;
        isRounded = isRounded || merged->explains(other, other.dtype, first, count);
    } else if ((other.dtype == DType::Float32 || other.dtype == DType::Float64) && !options.atol
        && !options.rtol) {
        difference.isClose = merged->explains(other, DType::Float32, first, count);
    }
}

std::string withMergeVerdict(const Diff& diff, std::string verdict)
{
    const auto& plan = *diff.plan;
    const bool isAMerged = mergedAdapterOf(*plan.a->checkpoint) != nullptr;
    const auto counts = diff.counts();
    if (isAMerged == (mergedAdapterOf(*plan.b->checkpoint) != nullptr)
        || counts[static_cast<std::size_t>(Status::Pending)]
                + counts[static_cast<std::size_t>(Status::Unreadable)]
            > 0) {
        return verdict;
    }
    if (storedView(plan.a->checkpoint)->path == storedView(plan.b->checkpoint)->path) {
        return diff.hasDifferences() ? "With the adapter merged in, " + verdict
                                     : "The adapter changes nothing. " + verdict;
    }
    const auto& other = *(isAMerged ? plan.b : plan.a);
    const auto* side = isAMerged ? "B" : "A";
    if (disprovesMerge(diff, isAMerged)) {
        return fmt::format("{} is not the base with the adapter merged in{}. {}", side,
            other.quantization.empty() ? "" : ", or was quantized after the merge", verdict);
    }
    const auto unpaired =
        counts[static_cast<std::size_t>(Status::OnlyA)] + counts[static_cast<std::size_t>(Status::OnlyB)];
    return fmt::format("{} is the base with the adapter merged in{}: {}.", side,
        unpaired == 0 ? "" : fmt::format(", but for {} that only one side has", counted(unpaired, "tensor")),
        agreementOf(diff, isAMerged));
}

} // namespace ckptview
