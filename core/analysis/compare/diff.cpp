#include "core/analysis/compare/diff.h"

#include "core/analysis/compare/across_frameworks.h"
#include "core/analysis/compare/gguf_source.h"
#include "core/analysis/compare/merge_proof.h"
#include "core/analysis/compare/pairing.h"
#include "core/analysis/errands.h"
#include "core/analysis/framework_names.h"
#include "core/analysis/trees.h"
#include "core/io/cancel.h"
#include "core/io/error.h"
#include "core/io/text.h"
#include "core/numerics/statistics.h"
#include "core/numerics/views.h"

#include <fmt/format.h>

#include <map>

namespace ckptview {
namespace {

void addPairs(DiffPlan& plan, const std::array<ComparedModel, 2>& sides, bool loosely)
{
    const auto& [left, right] = sides;
    auto pairing = pairNames(left.names, right.names, plan.options.renamings, loosely,
        isTree(*plan.a->checkpoint) || isTree(*plan.b->checkpoint));
    for (auto& [a, b, name] : pairing.pairs) {
        plan.pairs.push_back({std::move(name), a == kUnpaired ? kNoTensor : left.tensors[a],
            b == kUnpaired ? kNoTensor : right.tensors[b], left.viewAt(a), right.viewAt(b)});
    }
    plan.notes.insert(plan.notes.end(), pairing.notes.begin(), pairing.notes.end());
}

bool areSameBytes(const Array* a, const Array* b)
{
    if (a == nullptr || b == nullptr || a->strided() == nullptr || b->strided() == nullptr || a->quantization
        || b->quantization) {
        return false;
    }
    const auto viewOf = [](const Array& array) {
        const auto& view = *array.strided();
        return std::tie(array.dtype, array.shape, view.offsetBytes, view.strides, view.bigEndian,
            view.conjugate, view.negate);
    };
    const auto key = a->strided()->source->contentKey();
    return !key.empty() && key == b->strided()->source->contentKey() && viewOf(*a) == viewOf(*b);
}

void markKnownSame(DiffPlan& plan)
{
    std::size_t count = 0;
    for (std::size_t row = 0; row < plan.pairs.size(); ++row) {
        plan.pairs[row].isKnownSame = areSameBytes(plan.arrayA(row), plan.arrayB(row));
        count += plan.pairs[row].isKnownSame ? 1 : 0;
    }
    if (count > 0) {
        plan.notes.push_back(
            fmt::format("Not fetched, since their files have the same hash on both sides: {}. They are "
                        "identical; figures that need their values are left blank.",
                counted(count, "tensor")));
    }
}

std::shared_ptr<const DiffPlan> planDiff(SurveyPtr a, SurveyPtr b, DiffOptions options)
{
    auto plan = std::make_shared<DiffPlan>(DiffPlan{std::move(a), std::move(b), std::move(options)});
    auto models = comparedModels(*plan->a, *plan->b, plan->notes);
    evenOutFrameworks(*plan->a, *plan->b, models, plan->notes);
    addPairs(*plan, models, true);
    alignKernels(*plan);

    std::array<ComparedModel, 2> rest;
    for (const std::size_t side : {0, 1}) {
        const auto& survey = side == 0 ? *plan->a : *plan->b;
        for (TensorId id{}; id < survey.checkpoint->tensorCount(); ++id) {
            if (survey.facts[id].modelIndex != kNoTensor) {
                continue;
            }
            rest[side].names.push_back(survey.checkpoint->tensors[id].path);
            rest[side].tensors.push_back(id);
        }
    }
    // Two files without a model, such as two optimizers, would otherwise always seem the same.
    if (plan->options.all || plan->pairs.empty()) {
        addPairs(*plan, rest, false);
    } else if (!rest[0].tensors.empty() || !rest[1].tensors.empty()) {
        plan->notes.push_back(
            fmt::format("Only the models are compared; A has {} outside its model and B has {}.",
                counted(rest[0].tensors.size(), "tensor"), withCommas(rest[1].tensors.size())));
    }
    if (plan->options.trustsHashes) {
        markKnownSame(*plan);
    }
    plan->settings = changedSettings(*plan->a->checkpoint, *plan->b->checkpoint);
    return plan;
}

/// Two frameworks sum in different orders, so their results differ in the last few digits.
double traceToleranceOf(DType dtype)
{
    switch (componentOf(dtype)) {
    case DType::Float64: return 1e-9;
    case DType::Float32: return 1e-4;
    case DType::Float16: return 1e-2;
    default: return isFloat(dtype) ? 5e-2 : 0;
    }
}

Tolerance toleranceFor(const DiffPlan& plan, const Array& a, const Array& b)
{
    const auto& options = plan.options;
    const double usual = plan.isOfTraces() && !options.atol && !options.rtol
        ? std::max(traceToleranceOf(a.dtype), traceToleranceOf(b.dtype))
        : 0;
    return {options.atol.value_or(usual), options.rtol.value_or(usual)};
}

Status statusOf(const Difference& difference)
{
    return difference.isEqual                              ? Status::Identical
        : difference.bIsRoundedA || difference.aIsRoundedB ? Status::Rounded
        : difference.isClose                               ? Status::Close
                                                           : Status::Changed;
}

bool isTransposed(const Array& a, const Array& b)
{
    if (a.shape.size() < 2 || a.elements == 0 || b.absence() != nullptr) {
        return false;
    }
    const auto swapped = withLastAxesSwapped(b);
    return swapped.shape == a.shape && haveEqualValues(a, swapped);
}

/// Unpaired tensors can only be equal if this is, so few pairs of them need comparing.
std::string sampleOf(const Array& array)
{
    try {
        const TensorReader reader(array);
        const auto count = std::min<std::uint64_t>(array.elements, 8);
        std::string sample = shapeText(array.shape);
        for (const auto first : {std::uint64_t{0}, (array.elements - count) / 2}) {
            for (const double value : reader.readDoubles(first, count)) {
                sample += fmt::format(" {}", std::isnan(value) ? HUGE_VAL : value + 0.0);
            }
        }
        return count == 0 ? "" : sample;
    } catch (const FormatError&) {
        return {};
    }
}

} // namespace

std::string_view nameOf(Status status)
{
    constexpr std::array<std::string_view, kStatusCount> kNames{
        "identical", "rounded", "close", "changed", "shape", "only_a", "only_b", "unreadable", "pending"};
    return kNames.at(static_cast<std::size_t>(status));
}

std::string_view titleOf(Status status)
{
    return status == Status::OtherShape ? "other shape"
        : status == Status::OnlyA       ? "only in A"
        : status == Status::OnlyB       ? "only in B"
                                        : nameOf(status);
}

bool DiffPlan::isComparable(std::size_t row) const
{
    const auto* x = arrayA(row);
    const auto* y = arrayB(row);
    if (x == nullptr || y == nullptr) {
        return false;
    }
    const auto isMindSpore = [](const Survey& survey) {
        return survey.checkpoint->format->framework == Framework::MindSpore
            || containsFolded(survey.checkpoint->metadataValue("framework").text(), "mindspore");
    };
    return x->shape == y->shape || !x->shapeKnown || !y->shapeKnown
        || (isSameConv1d(x->shape, y->shape) && isMindSpore(x->shape.size() == 4 ? *a : *b));
}

std::array<std::size_t, kStatusCount> Diff::counts() const
{
    std::array<std::size_t, kStatusCount> result{};
    for (const auto& row : rows) {
        ++result.at(static_cast<std::size_t>(row.status));
    }
    return result;
}

bool Diff::hasDifferences() const
{
    return std::ranges::any_of(rows, isDifference, &PairResult::status);
}

std::optional<std::size_t> Diff::firstDivergent() const
{
    for (std::size_t row = 0; plan->isOfTraces() && row < rows.size() && rows[row].status != Status::Pending;
        ++row) {
        if (rows[row].status == Status::Changed || rows[row].status == Status::OtherShape) {
            return row;
        }
    }
    return std::nullopt;
}

Comparison::Comparison(SurveyPtr a, SurveyPtr b, DiffOptions options)
    : m_diff{planDiff(std::move(a), std::move(b), std::move(options))}
{
    const auto& plan = *m_diff.plan;
    m_diff.rows.resize(plan.pairs.size());
    const auto addItem = [&](Item item) {
        const auto sides = {item.a != nullptr ? item.a : item.b, item.b != nullptr ? item.b : item.a};
        const bool isAbsent =
            std::ranges::any_of(sides, [](const Array* array) { return array->absence() != nullptr; });
        m_workload.add(isAbsent ? 0 : (*sides.begin())->elements,
            std::ranges::all_of(sides, [](const Array* array) { return isSplittable(*array); }));
        m_items.push_back(item);
    };
    for (std::size_t row = 0; row < plan.pairs.size(); ++row) {
        const auto* x = plan.arrayA(row);
        const auto* y = plan.arrayB(row);
        if (plan.pairs[row].isKnownSame) {
            m_diff.rows[row] = {.status = Status::Identical, .difference = Difference()};
            continue;
        }
        if (plan.isComparable(row)) {
            addItem({row, x, y});
            continue;
        }
        m_diff.rows[row].status = x == nullptr ? Status::OnlyB
            : y == nullptr                     ? Status::OnlyA
                                               : Status::OtherShape;
        if (x != nullptr) {
            addItem({row, x, nullptr});
        }
        if (y != nullptr) {
            addItem({row, nullptr, y});
        }
    }
    m_pieces.resize(m_workload.pieceCount());
}

void Comparison::work(const Piece& piece)
{
    const auto& item = m_items[piece.item];
    auto& result = m_pieces[piece.index];
    try {
        if (item.a == nullptr || item.b == nullptr) {
            const auto array = inStorageOrder(item.a != nullptr ? *item.a : *item.b);
            const auto statistics = statisticsOf(TensorReader(array), piece.first, piece.count);
            result.difference.nonFiniteA = result.difference.nonFiniteB = statistics.nan + statistics.inf;
            return;
        }
        // Two views in the same order, such as channels-last, are both read straight through.
        const bool sameOrder = storageOrderOf(*item.a) == storageOrderOf(*item.b);
        const auto a = sameOrder ? inStorageOrder(*item.a) : *item.a;
        const auto b = sameOrder ? inStorageOrder(*item.b) : *item.b;
        result.difference = differenceOf(
            TensorReader(a), TensorReader(b), piece.first, piece.count, toleranceFor(*m_diff.plan, a, b));
        allowForMerging(result.difference, m_diff.plan->options, *item.a, *item.b, piece.first, piece.count);
    } catch (const FormatError& error) {
        result.failure = error.what();
    }
}

void Comparison::finish(std::span<const Piece> pieces)
{
    const auto& item = m_items[pieces.front().item];
    Difference total;
    std::string failure;
    for (const auto& piece : pieces) {
        total.add(m_pieces[piece.index].difference);
        if (failure.empty()) {
            failure = m_pieces[piece.index].failure;
        }
    }
    const bool isPair = item.a != nullptr && item.b != nullptr;
    const std::scoped_lock lock(m_mutex);
    auto& row = m_diff.rows[item.row];
    if (isPair) {
        row.status = failure.empty() ? statusOf(total) : Status::Unreadable;
    }
    if (!failure.empty()) {
        row.note = (item.a != nullptr && item.a->absence() != nullptr          ? "in A, "
                           : item.b != nullptr && item.b->absence() != nullptr ? "in B, "
                                                                               : "")
            + failure;
        return;
    }
    if (isPair) {
        row.difference = total;
    }
    if (item.a != nullptr) {
        row.nonFiniteA = total.nonFiniteA;
    }
    if (item.b != nullptr) {
        row.nonFiniteB = total.nonFiniteB;
    }
}

void Comparison::addHints()
{
    const auto& plan = *m_diff.plan;
    auto rows = results()->rows;
    std::vector<std::size_t> maybeTransposed;
    std::multimap<std::string, std::size_t> onlyInB;
    for (std::size_t row = 0; row < rows.size(); ++row) {
        throwIfCancelled();
        // A transpose keeps the sum of squares, which training never does.
        const auto& sums = rows[row].difference;
        const bool keepsNorm = rows[row].status == Status::Changed && sums
            && (sums->nonFiniteA > 0 || std::abs(sums->squaresA - sums->squaresB) <= 1e-9L * sums->squaresA);
        if (rows[row].status == Status::OtherShape || (keepsNorm && !plan.pairs[row].reordering)) {
            maybeTransposed.push_back(row);
        }
        if (rows[row].status == Status::OnlyB) {
            onlyInB.emplace(sampleOf(*plan.arrayB(row)), row);
        }
    }
    forEach(maybeTransposed.size(), [&](std::size_t index) {
        if (const auto row = maybeTransposed[index]; isTransposed(*plan.arrayA(row), *plan.arrayB(row))) {
            rows[row].hint = Hint::Transposed;
        }
    });

    onlyInB.erase("");
    for (std::size_t row = 0; row < rows.size() && !onlyInB.empty(); ++row) {
        if (rows[row].status != Status::OnlyA) {
            continue;
        }
        // Equal candidates are taken in order, which is right for a renamed block of equal biases.
        constexpr int kMostCandidates = 16;
        auto [candidate, end] = onlyInB.equal_range(sampleOf(*plan.arrayA(row)));
        for (int tries = 0; candidate != end && tries < kMostCandidates; ++candidate, ++tries) {
            if (!haveEqualValues(*plan.arrayA(row), *plan.arrayB(candidate->second))) {
                continue;
            }
            rows[row].hint = rows[candidate->second].hint = Hint::Renamed;
            rows[row].otherRow = candidate->second;
            rows[candidate->second].otherRow = row;
            onlyInB.erase(candidate);
            break;
        }
    }
    hintAtKernels(plan, rows);
    verifyUnchanged();
    const std::scoped_lock lock(m_mutex);
    m_diff.rows = std::move(rows);
    m_diff.isComplete = true;
}

void Comparison::verifyUnchanged() const
{
    m_diff.plan->a->checkpoint->verifyUnchanged();
    m_diff.plan->b->checkpoint->verifyUnchanged();
}

void Comparison::run()
{
    if (const auto* host = hostOf(*m_diff.plan)) {
        compareOn(*host, *m_diff.plan, m_workload.progress(), [this](std::size_t row, PairResult result) {
            const std::scoped_lock lock(m_mutex);
            m_diff.rows[row] = std::move(result);
        });
        const std::scoped_lock lock(m_mutex);
        m_diff.isComplete = true;
        return;
    }
    m_workload.run({[this](const Piece& piece) { work(piece); }, [this] { verifyUnchanged(); },
        [this](auto pieces) { finish(pieces); }});
    addHints();
}

DiffPtr Comparison::results() const
{
    const std::scoped_lock lock(m_mutex);
    return std::make_shared<Diff>(m_diff);
}

} // namespace ckptview
