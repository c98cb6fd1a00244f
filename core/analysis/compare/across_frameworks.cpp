#include "core/analysis/compare/across_frameworks.h"

#include "core/analysis/trees.h"
#include "core/conventions/terms.h"
#include "core/conventions/words.h"
#include "core/io/cancel.h"
#include "core/io/error.h"
#include "core/io/text.h"
#include "core/numerics/views.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <numeric>
#include <optional>
#include <set>
#include <span>
#include <string_view>
#include <unordered_map>
#include <utility>

namespace ckptview {

namespace {

std::string_view leafOf(std::string_view name)
{
    return lastPart(lastPart(withoutOutputIndex(name), '/'), '.');
}

/// Whether one shape only splits or joins the other's axes, as [d, heads, width] does [d, heads * width].
bool isRegrouping(const Shape& a, const Shape& b)
{
    const auto cutsOf = [](const Shape& shape) {
        std::set<std::uint64_t> cuts{1};
        for (std::uint64_t product = 1; const auto size : shape) {
            cuts.insert(product *= size);
        }
        return cuts;
    };
    // Windows of 1 by 3 and of 3 by 1 are not the same.
    if (a.size() == b.size() && a.size() > 2 && !std::equal(a.begin(), a.end() - 2, b.begin())) {
        return false;
    }
    const auto x = cutsOf(a);
    const auto y = cutsOf(b);
    return elementCount(a) == elementCount(b) && (std::ranges::includes(x, y) || std::ranges::includes(y, x));
}

constexpr std::uint64_t kLargestMirroredWindow = 4096;

/// With every axis but the last two reversed. A view has no negative strides, so each position is a shard.
Array withWindowMirrored(const Array& array)
{
    const auto spatial = array.shape.size() - 2;
    auto extent = array.shape;
    std::fill_n(extent.begin(), spatial, 1);
    const auto strides = rowMajorStrides(array.shape);
    std::vector<Shard> shards;
    for (std::uint64_t at = 0; at < array.elements; at += strides[spatial - 1]) {
        Shape from(extent.size());
        Shape to(extent.size());
        for (std::size_t axis = 0; axis < spatial; ++axis) {
            from[axis] = at / strides[axis] % array.shape[axis];
            to[axis] = array.shape[axis] - 1 - from[axis];
        }
        shards.push_back({std::move(to), std::make_shared<Array>(subArray(array, from, extent))});
    }
    const auto dtype = shards.front().array->dtype;
    return shardedArray(dtype, array.shape, std::move(shards));
}

struct KernelView {
    Reordering how;
    Array array;
};

/// The ways in which `weight`, laid out as [out, in, window...], fits `kernel`; the usual one first.
std::vector<KernelView> viewsLike(const Array& weight, const Array& kernel, bool mayMirror)
{
    const auto rank = weight.shape.size();
    std::vector<KernelView> views;
    if (rank < 2 || kernel.shape.size() < 2 || weight.elements == 0 || weight.elements != kernel.elements) {
        return views;
    }
    std::vector<std::size_t> axes(rank);
    std::iota(axes.begin(), axes.end(), 2);
    axes[rank - 2] = 1;
    axes[rank - 1] = 0;
    if (const auto usual = permuted(weight, axes); isRegrouping(usual.shape, kernel.shape)) {
        views.push_back({{.axes = axes}, reshaped(usual, kernel.shape)});
    }
    // Flax's ConvTranspose is a plain convolution over a dilated input, so its window is the mirror image.
    std::swap(axes[rank - 2], axes[rank - 1]);
    if (mayMirror && rank > 2 && weight.absence() == nullptr
        && weight.elements / weight.shape[0] / weight.shape[1] <= kLargestMirroredWindow) {
        if (const auto other = permuted(weight, axes); other.shape == kernel.shape) {
            views.push_back({{.axes = axes, .isMirrored = true}, withWindowMirrored(other)});
        }
    }
    return views;
}

/// Over the first values; infinite if they cannot be read.
double sampledDistance(const Array& a, const Array& b)
{
    try {
        const auto count = std::min<std::uint64_t>(a.elements, 256);
        const auto x = TensorReader(a).readDoubles(0, count);
        const auto y = TensorReader(b).readDoubles(0, count);
        return std::transform_reduce(x.begin(), x.end(), y.begin(), 0.0, std::plus(),
            [](double p, double q) { return (p - q) * (p - q); });
    } catch (const FormatError&) {
        return HUGE_VAL;
    }
}

/// Nothing where the tensors compare as they are, or in no way.
std::optional<KernelView> alignedView(const Array& weight, const Array& kernel, std::string_view kernelName,
    bool mayMirror, std::string_view name)
{
    auto views = isTerm(Term::KernelName, kernelName) ? viewsLike(weight, kernel, mayMirror)
                                                      : std::vector<KernelView>();
    // A "w" may be the source of GPT-2's Conv1D, which kept TensorFlow's layout.
    if (isRegrouping(weight.shape, kernel.shape) && weight.elements > 0
        && (kernelName == "w"
            || (views.empty() && (weight.shape.size() == 1 || !isTerm(Term::KernelName, kernelName))))) {
        views.push_back({{}, reshaped(weight, kernel.shape)});
    }
    if (views.empty()) {
        return std::nullopt;
    }
    // Where the shapes allow a rarer layout too, it must fit far better to be taken. Each try is a read, and
    // so is kept to the names that such layers have.
    if (!hasWord(name,
            {"transpose", "transposed", "deconv", "convt", "tconv", "up", "upconv", "upsample", "decoder",
                "c"})) {
        views.erase(views.begin() + 1, views.end());
    }
    auto* best = &views.front();
    for (auto& view : std::span(views).subspan(1)) {
        best = 4 * sampledDistance(view.array, kernel) < sampledDistance(best->array, kernel) ? &view : best;
    }
    return best->how.axes.empty() && weight.shape == kernel.shape ? std::nullopt
                                                                  : std::optional(std::move(*best));
}

/// Keras's transposed convolution lies as [window..., out, in], and so does Flax's only if it is asked to.
std::optional<KernelView> flaxViewOf(const Array& keras, const Array& flax)
{
    const auto rank = keras.shape.size();
    if (!keras.variable || !containsFolded(keras.variable->layerClass, "transpose") || rank < 3
        || keras.absence() != nullptr || keras.elements == 0
        || keras.elements / keras.shape[rank - 1] / keras.shape[rank - 2] > kLargestMirroredWindow) {
        return std::nullopt;
    }
    KernelView view{{.axes = std::vector<std::size_t>(rank), .isMirrored = true},
        withWindowMirrored(withLastAxesSwapped(keras))};
    std::iota(view.how.axes.begin(), view.how.axes.end(), 0);
    std::swap(view.how.axes[rank - 2], view.how.axes[rank - 1]);
    return view.array.shape == flax.shape
            && (keras.shape != flax.shape || sampledDistance(view.array, flax) < sampledDistance(keras, flax))
        ? std::optional(std::move(view))
        : std::nullopt;
}

/// The view that one side of a pair needs, if any.
std::optional<KernelView> viewForPair(const DiffPlan& plan, std::size_t row)
{
    const auto& pair = plan.pairs[row];
    const std::array surveys{plan.a.get(), plan.b.get()};
    const std::array arrays{plan.arrayA(row), plan.arrayB(row)};
    const std::array leaves{leafOf(*plan.a->nameOf(pair.a)), leafOf(*plan.b->nameOf(pair.b))};
    for (const std::size_t own : {0, 1}) {
        const auto& array = *arrays.at(own);
        const auto& other = *arrays.at(1 - own);
        const auto framework = surveys.at(1 - own)->checkpoint->format->framework;
        const bool isOwnKernel = isTerm(Term::KernelName, leaves.at(own));
        const bool isOtherKernel = isTerm(Term::KernelName, leaves.at(1 - own));
        std::optional<KernelView> view;
        if (isOtherKernel && !isOwnKernel && leaves.at(own).starts_with("weight")) {
            view = alignedView(array, other, leaves.at(1 - own),
                framework != Framework::Keras && framework != Framework::TensorFlow, pair.name);
        } else if (isOwnKernel && isOtherKernel && framework == Framework::Jax) {
            view = flaxViewOf(array, other);
        }
        // A bias may be [1, n] or [heads, width], and a depthwise kernel [..., 1, out] or [..., in,
        // multiplier].
        const bool isFlatter = array.shape.size() == 1
            || (isOwnKernel && isOtherKernel && array.shape.size() > 2
                && array.shape[array.shape.size() - 2] == 1);
        if (!view && isFlatter && isTree(*surveys.at(1 - own)->checkpoint)
            && framework != surveys.at(own)->checkpoint->format->framework) {
            view = alignedView(array, other, "", false, pair.name);
        }
        if (view) {
            view->how.isOfA = own == 0;
            return view;
        }
    }
    return std::nullopt;
}

/// For a pair that differs as it was read. No reordering changes the sum of squares, which training always
/// does.
bool isEqualIfMirrored(const Array& weight, const Array& kernel, const Difference& sums)
{
    if (!(std::abs(sums.squaresA - sums.squaresB) <= 1e-9L * sums.squaresA)) {
        return false;
    }
    const auto views = viewsLike(weight, kernel, true);
    return views.size() > 1 && haveEqualValues(views.back().array, kernel);
}

/// Reordering the axes leaves the first and the last value in their places.
std::string cornersOf(const Array& array)
{
    try {
        const TensorReader reader(array);
        return fmt::format("{} {} {}", array.elements, reader.readDoubles(0, 1)[0],
            reader.readDoubles(array.elements - 1, 1)[0]);
    } catch (const FormatError&) {
        return {};
    }
}

void findUnpairedKernels(const DiffPlan& plan, std::vector<PairResult>& rows, bool areInA)
{
    std::vector<std::size_t> kernels;
    std::vector<std::size_t> others;
    const auto arrayAt = [&](std::size_t row) {
        return plan.arrayA(row) != nullptr ? plan.arrayA(row) : plan.arrayB(row);
    };
    for (std::size_t row = 0; row < rows.size(); ++row) {
        if ((rows[row].status != Status::OnlyA && rows[row].status != Status::OnlyB)
            || rows[row].hint != Hint::None || arrayAt(row)->shape.size() < 2
            || arrayAt(row)->elements == 0) {
            continue;
        }
        const bool isKernel = isTerm(Term::KernelName, leafOf(plan.pairs[row].name));
        if (isKernel == ((rows[row].status == Status::OnlyA) == areInA)) {
            (isKernel ? kernels : others).push_back(row);
        }
    }
    std::multimap<std::string, std::size_t> weights;
    for (const auto row : kernels.empty() ? kernels : others) {
        throwIfCancelled();
        weights.emplace(cornersOf(*arrayAt(row)), row);
    }
    weights.erase("");
    for (auto row = kernels.begin(); row != kernels.end() && !weights.empty(); ++row) {
        constexpr int kMostCandidates = 16;
        auto [each, end] = weights.equal_range(cornersOf(*arrayAt(*row)));
        for (int tries = 0; each != end && tries < kMostCandidates; ++each, ++tries) {
            auto views = viewsLike(*arrayAt(each->second), *arrayAt(*row), false);
            if (views.empty() || !haveEqualValues(views.front().array, *arrayAt(*row))) {
                continue;
            }
            views.front().how.isOfA = !areInA;
            for (const auto& [own, other] : {std::pair(*row, each->second), std::pair(each->second, *row)}) {
                rows[own].hint = Hint::Reordered;
                rows[own].otherRow = other;
                rows[own].note =
                    fmt::format("equal to {} with {}", plan.pairs[other].name, views.front().how.inWords());
            }
            weights.erase(each);
            break;
        }
    }
}

/// "dense_2.kernel" as "dense.kernel.".
std::string withoutLayerNumbers(std::string_view name)
{
    std::string result;
    for (const auto part : split(name, '.')) {
        result.append(withoutNumberAtEnd(part)).append(".");
    }
    return result;
}

/// Whether the models have the same weights in the same order, but for the numbers in the layers' names.
bool differInLayerNumbers(const Survey& a, const Survey& b, const std::array<ComparedModel, 2>& models)
{
    bool areAlike = models[0].names.size() == models[1].names.size();
    for (std::size_t i = 0; areAlike && i < models[0].names.size(); ++i) {
        const auto& x = a.checkpoint->array(models[0].tensors[i]);
        const auto& y = b.checkpoint->array(models[1].tensors[i]);
        areAlike = x.variable && x.variable->order && y.variable && y.variable->order && x.shape == y.shape
            && withoutLayerNumbers(models[0].names[i]) == withoutLayerNumbers(models[1].names[i]);
    }
    return areAlike;
}

/// Keras numbers unnamed layers throughout a session, and itself loads weights by their place.
void nameByPlace(
    const Survey& a, const Survey& b, std::array<ComparedModel, 2>& models, std::vector<std::string>& notes)
{
    std::unordered_map<std::string_view, const std::string*> nameAt;
    for (const auto id : models[0].tensors) {
        nameAt.emplace(a.checkpoint->tensors[id].path, a.nameOf(id));
    }
    std::vector<std::string> names;
    for (const auto id : models[1].tensors) {
        const auto found = nameAt.find(b.checkpoint->tensors[id].path);
        if (found == nameAt.end() || models[0].names.size() != models[1].names.size()) {
            break;
        }
        names.push_back(*found->second);
    }
    // In an .h5 file the paths hold the layers' names, and the place is the order.
    const bool isByOrder = names.size() < models[1].names.size();
    if (isByOrder && !differInLayerNumbers(a, b, models)) {
        return;
    }
    names = isByOrder ? models[0].names : names;
    if (std::set(names.begin(), names.end()) != std::set(models[1].names.begin(), models[1].names.end())) {
        models[1].names = std::move(names);
        notes.emplace_back(isByOrder
                ? "The layers are numbered otherwise in B, and are paired by their order, as Keras loads "
                  "them."
                : "The layers have other names in B, and are paired by their place, as Keras loads them.");
    }
}

} // namespace

std::string Reordering::inWords() const
{
    const auto* side = isOfA ? "A" : "B";
    if (axes.size() <= 2) {
        return fmt::format("{} {}", side, axes.empty() ? "reshaped" : "transposed");
    }
    return fmt::format("{}'s axes reordered ({}){}", side, fmt::join(axes, ", "),
        isMirrored ? " and its window mirrored" : "");
}

bool isSpeltAsInTree(const std::string& name)
{
    // MindSpore has a "w" too.
    const auto leaf = leafOf(name);
    return (isTerm(Term::KernelName, leaf) && leaf != "w") || isOneOf(leaf, {"embedding", "embeddings", "b"})
        || name.ends_with("/w");
}

std::string portableName(const std::string& name)
{
    auto path = name;
    std::ranges::replace(path, '.', '/');
    const auto plain = treeName(contains(name, "_._") ? name : path);
    std::string result;
    for (const auto part : split(beforeLast(plain, '.'), '.')) {
        // Flax names the members of a list "layers_0".
        const bool isMember = contains(part, "_") && parseUnsigned(lastPart(part, '_'));
        if (const auto inner = meaningOf(Term::InnerLayerName, part)) {
            result.append(*inner).append(".");
        } else if (!part.empty()) {
            result += isMember ? fmt::format("{}.{}.", beforeLast(part, '_'), lastPart(part, '_'))
                               : std::string(part) + ".";
        }
    }
    const auto leaf = lastPart(plain, '.');
    return result.append(meaningOf(Term::PortableName, leaf).value_or(leaf));
}

std::string withoutLayerLists(const std::string& name)
{
    const auto parts = split(name, '.');
    std::string result;
    for (std::size_t i = 0; i + 1 < parts.size(); ++i) {
        if (parts[i] != "layers" || !parseUnsigned(parts[i + 1])) {
            result.append(parts[i]).append(".");
        }
    }
    return result.append(lastPart(name, '.'));
}

void evenOutFrameworks(
    const Survey& a, const Survey& b, std::array<ComparedModel, 2>& models, std::vector<std::string>& notes)
{
    if (const auto framework = a.checkpoint->format->framework; framework == b.checkpoint->format->framework
        && (framework == Framework::Keras || framework == Framework::TensorFlow)) {
        nameByPlace(a, b, models, notes);
    }
    if (isTree(*a.checkpoint) == isTree(*b.checkpoint)) {
        return;
    }
    const auto isCounter = [](const std::string& name) {
        return lastPart(name, '.') == "num_batches_tracked";
    };
    const std::size_t tree = isTree(*a.checkpoint) ? 0 : 1;
    if (std::ranges::none_of(models.at(tree).names, isCounter) && models.at(1 - tree).leaveOut(isCounter)) {
        notes.emplace_back("num_batches_tracked is left out: only PyTorch counts a norm's batches.");
    }
}

void alignKernels(DiffPlan& plan)
{

    std::size_t reordered = 0;
    for (std::size_t row = 0; row < plan.pairs.size(); ++row) {
        auto& pair = plan.pairs[row];
        if (pair.a == kNoTensor || pair.b == kNoTensor || pair.viewA || pair.viewB
            || !plan.arrayA(row)->shapeKnown || !plan.arrayB(row)->shapeKnown) {
            continue;
        }
        // Most comparisons are of one model at two times.
        if (plan.a->checkpoint->format == plan.b->checkpoint->format
            && *plan.a->nameOf(pair.a) == *plan.b->nameOf(pair.b)) {
            continue;
        }
        throwIfCancelled();
        if (auto view = viewForPair(plan, row)) {
            reordered += view->how.axes.empty() ? 0 : 1;
            (view->how.isOfA ? pair.viewA : pair.viewB) = std::make_shared<Array>(std::move(view->array));
            pair.reordering = std::move(view->how);
        }
    }
    if (reordered > 0) {
        plan.notes.push_back(
            fmt::format("Compared {} after reordering the axes, which the frameworks lay out differently.",
                counted(reordered, "kernel")));
    }
}

void hintAtKernels(const DiffPlan& plan, std::vector<PairResult>& rows)
{
    for (std::size_t row = 0; row < rows.size(); ++row) {
        const auto& how = plan.pairs[row].reordering;
        auto& result = rows[row];
        if (!how || !result.difference) {
            continue;
        }
        const auto& a = *plan.storedA(row);
        const auto& b = *plan.storedB(row);
        if (result.status == Status::Identical) {
            const bool isSwap = how->axes.size() == 2 && a.shape == Shape(b.shape.rbegin(), b.shape.rend());
            result.hint = how->axes.empty() ? Hint::None : isSwap ? Hint::Transposed : Hint::Reordered;
            result.note = "equal with " + how->inWords();
        } else if (a.shape == b.shape && result.status == Status::Changed && haveEqualValues(a, b)) {
            result.note = fmt::format(
                "compared with {}; equal as stored, so it was probably copied without that", how->inWords());
        } else if (result.status == Status::Changed
            && isEqualIfMirrored(how->isOfA ? a : b, how->isOfA ? b : a, *result.difference)) {
            result.note =
                fmt::format("compared with {}; equal if it is Flax's ConvTranspose", how->inWords());
        } else {
            result.note = "compared with " + how->inWords();
        }
    }
    findUnpairedKernels(plan, rows, true);
    findUnpairedKernels(plan, rows, false);
}

} // namespace ckptview
