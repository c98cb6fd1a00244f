#include "core/convert/plan.h"

#include "core/analysis/pattern.h"
#include "core/conventions/terms.h"
#include "core/convert/model_folder.h"
#include "core/convert/naming.h"
#include "core/formats/format_table.h"
#include "core/formats/json.h"
#include "core/io/error.h"
#include "core/io/text.h"
#include "core/numerics/tensor_reader.h"
#include "core/weights/low_rank.h"

#include <fmt/format.h>

#include <map>
#include <unordered_map>
#include <unordered_set>

namespace ckptview {
namespace {

/// Float8 codes, or packed ones under a float's dtype, would be cast like weights and lose their meaning.
bool hasFloatCodes(const Survey& survey)
{
    return std::ranges::any_of(survey.decoded->tensors, [](const Tensor& tensor) {
        const auto& encoding = tensor.array->encoding;
        return encoding && encoding->isQuantized && isFloat(encoding->parts.front()->dtype);
    });
}

Selection selectionFor(const Survey& survey, const ConvertOptions& options)
{
    if (options.takesAll && options.takesAverage) {
        throw Error("taking every tensor takes the averages along with the rest, so it does not go with "
                    "taking the average (EMA)");
    }
    if (options.takesAll || (isBatch(survey) && !options.takesAverage)) {
        return selectEverything(*survey.checkpoint);
    }
    const auto path = options.network.value_or(survey.model().path);
    const auto network = std::ranges::find(survey.networks, path, &Network::path);
    if (network == survey.networks.end()) {
        throw Error(fmt::format("there is no network at \"{}\"", path));
    }
    return options.takesAverage ? selectAverage(survey, *network) : selectNetwork(*network);
}

OutputTensor outputOf(const Checkpoint& checkpoint, TensorId id, std::string name)
{
    const auto& array = checkpoint.array(id);
    return {id, std::move(name), valueTypeOf(array), array.shape, array.elements, false,
        std::min(id, checkpoint.tensors[id].tiedTo)};
}

/// Gathers the tensors that share a remark, so that a thousand of them make one sentence.
class Remarks {
public:
    void add(const Problem& remark, const std::string& name)
    {
        m_names[{remark.text, remark.remedy}].push_back(name);
    }
    std::vector<Problem> sentences() const
    {
        std::vector<Problem> result;
        result.reserve(m_names.size());
        for (const auto& [remark, names] : m_names) {
            result.push_back({fmt::format("{}: {}", listed(names), remark.first), remark.second});
        }
        return result;
    }

private:
    std::map<std::pair<std::string, Remedy>, std::vector<std::string>> m_names;
};

void chooseTensors(Plan& plan, const std::vector<TensorId>& corrupt)
{
    const auto& options = plan.options;
    const auto& checkpoint = *plan.survey->checkpoint;
    const Pattern filter(options.filter);
    const Pattern exclude(options.exclude);

    const std::unordered_set<TensorId> isCorrupt(corrupt.begin(), corrupt.end());

    auto selection = selectionFor(*plan.survey, options);
    plan.sourcePath = selection.path;
    plan.leftBehind = leftBeside(*plan.survey, selection);
    plan.warnings.insert(plan.warnings.end(), selection.warnings.begin(), selection.warnings.end());
    std::vector<Shape> shapes;
    for (std::size_t i = 0; i < selection.tensors.size(); ++i) {
        shapes.push_back(checkpoint.array(selection.tensors[i]).shape);
        // A file may be one bare tensor.
        if (selection.names[i].empty()) {
            selection.names[i] = "tensor";
        }
    }
    const OutputNaming naming(options, selection);
    if (naming.stripsInnerWrappers()) {
        plan.warnings.emplace_back("Wrappers inside the names, such as _orig_mod., were stripped, so that "
                                   "the plain model loads them.");
    } else if (naming.leavesInnerWrappers()) {
        plan.warnings.emplace_back("Wrappers inside the names, such as _orig_mod., stay, since the names "
                                   "would collide without them.");
    }
    carryModuleVersions(plan, selection, naming);
    // Before any filter, since a layer is recognised by its other tensors.
    auto translated = translateNames(selection.names, shapes, options.naming);

    LeftBehind unchosen{"tensors that the patterns leave out"};
    std::vector<std::string> kernels;
    LeftBehind counters{"PyTorch's num_batches_tracked"};
    for (std::size_t i = 0; i < selection.tensors.size(); ++i) {
        const auto id = selection.tensors[i];
        const auto& array = checkpoint.array(id);
        const auto prefix = options.keepsPrefix ? selection.prefix : "";
        const auto name = prefix + selection.names[i];
        const bool isChosen = filter.isFoundIn(name) && (options.exclude.empty() || !exclude.isFoundIn(name));
        if (!isChosen || translated[i].name.empty()) {
            auto& left = isChosen ? counters : unchosen;
            ++left.tensors;
            left.sizeBytes += array.sizeBytes;
            continue;
        }
        if (options.skipsDamaged && (array.isDamaged() || isCorrupt.contains(id))) {
            plan.leftBehind.push_back({checkpoint.tensors[id].path + " (damaged)", 1, array.sizeBytes});
            continue;
        }
        auto& tensor = plan.tensors.emplace_back(outputOf(checkpoint, id, naming.nameOf(translated[i].name)));
        tensor.shape = std::move(translated[i].shape);
        if (const auto own = lastPart(translated[i].name, '.'); options.naming != Naming::Unchanged
            && (isTerm(Term::KernelName, own) || own == "embeddings" || own == "embedding")) {
            kernels.push_back(tensor.name);
        }
        tensor.isGuess =
            translated[i].isGuess || (selection.isGuess && plan.survey->facts[id].role == Role::Ema);
        if (options.dtype && isFloat(tensor.dtype) && plan.survey->facts[id].partOf == nullptr) {
            tensor.dtype = *options.dtype;
        }
    }
    if (!kernels.empty()) {
        plan.warnings.push_back(
            fmt::format("The kernels and embeddings of Keras, TensorFlow and JAX are neither renamed nor "
                        "transposed, so {}'s layers will not load them: {}.",
                options.naming == Naming::Torch ? "PyTorch" : "MindSpore", listed(kernels)));
    }
    if (options.dtype && !plan.survey->quantization.empty()
        && plan.survey->checkpoint != plan.survey->decoded) {
        plan.warnings.emplace_back(
            "The quantized layers keep their codes and scales as they are; only the other tensors are cast.");
    }
    for (const auto& left : {unchosen, counters}) {
        if (left.tensors > 0) {
            plan.leftBehind.push_back(left);
        }
    }
    if (plan.tensors.empty()) {
        if (!checkpoint.tensors.empty() && selection.tensors.empty()) {
            throw Error("it holds no model", Remedy::TakeEverything);
        }
        throw Error(checkpoint.tensors.empty() ? "it holds no tensors"
                : unchosen.tensors > 0         ? "the patterns leave no tensor to write"
                                               : "no whole tensor is left to write");
    }
}

/// Why the target cannot take this tensor, or "".
Problem objectionTo(const OutputTensor& tensor, const Array& array, Target target)
{
    constexpr std::size_t kMostNameBytes = 4096;
    const auto title = formatNamed(infoOf(target).name).title;
    const auto leaveOut = target == Target::Npy ? Remedy::None : Remedy::Exclude;
    if (array.isDamaged()) {
        return target == Target::Npy
            ? Problem{array.absence()->reason}
            : Problem{array.encoding ? array.absence()->reason : "damaged", Remedy::SkipDamaged};
    }
    if (const auto* absence = array.absence()) {
        return {fmt::format("no values to write ({})", absence->reason), leaveOut};
    }
    if (!canHold(target, tensor.dtype)) {
        return {fmt::format("{} has no {}", title, nameOf(tensor.dtype)),
            isFloat(tensor.dtype) ? Remedy::ChooseDType : leaveOut};
    }
    if (target == Target::MindSpore && tensor.shape == Shape{0}) {
        return {"MindSpore would read the shape [0] as a scalar", leaveOut};
    }
    if (tensor.name.empty() || tensor.name.size() > kMostNameBytes
        || (target == Target::Safetensors && tensor.name == "__metadata__")
        || (target == Target::Npz && tensor.name.find('\0') != std::string::npos)) {
        return {fmt::format("the name is empty, too long or not allowed in {}", title), Remedy::Rename};
    }
    return {};
}

void reviewTensors(Plan& plan)
{
    const auto& checkpoint = *plan.survey->checkpoint;
    const auto target = plan.options.target;
    Remarks objections;
    Remarks changes;
    std::unordered_map<std::string_view, TensorId> sourceOf;
    std::unordered_set<TensorId> storages;
    std::vector<std::string> collisions;
    for (const auto& tensor : plan.tensors) {
        const auto& [path, keyStart, tiedTo, array] = checkpoint.tensors[tensor.source];
        const auto& label = path.empty() ? tensor.name : path;
        if (const auto objection = objectionTo(tensor, *array, target); !objection.text.empty()) {
            objections.add(objection, label);
            continue;
        }
        if (const auto [found, isNew] = sourceOf.emplace(tensor.name, tensor.source); !isNew) {
            collisions.push_back(fmt::format("{} and {} would both be named {}",
                checkpoint.tensors[found->second].path, path, tensor.name));
        }
        if (array->encoding) {
            changes.add(
                {fmt::format("{} from {} to {}", mergedMatrixOf(*array) != nullptr ? "merged" : "decoded",
                    array->encoding->scheme, nameOf(tensor.dtype))},
                label);
        } else if (valueTypeOf(*array) != array->dtype) {
            changes.add(
                {fmt::format("decoded from {} to {}", array->dtypeName(), nameOf(tensor.dtype))}, label);
        }
        if (std::holds_alternative<SparseData>(array->data)) {
            changes.add({"sparse in the input, written dense"}, label);
        }
        if (!storages.insert(tensor.storage).second && target != Target::PyTorch) {
            changes.add({"tied in the input, written as a copy, since this format cannot share"}, label);
        }
    }
    std::ranges::copy(objections.sentences(), std::back_inserter(plan.problems));
    for (const auto& change : changes.sentences()) {
        plan.warnings.push_back(change.text + ".");
    }
    if (!collisions.empty()) {
        plan.problems.push_back({listed(collisions, 1), Remedy::Rename});
    }
}

/// Decoded weights are float32, whatever the rest of the model is.
void warnOfMixedTypes(Plan& plan)
{
    const auto isDecoded = [&](const OutputTensor& each) {
        return plan.survey->checkpoint->array(each.source).encoding != nullptr;
    };
    const auto narrow = std::ranges::find_if(plan.tensors, [](const OutputTensor& each) {
        return each.dtype == DType::BFloat16 || each.dtype == DType::Float16;
    });
    if (!plan.options.dtype && narrow != plan.tensors.end() && std::ranges::any_of(plan.tensors, isDecoded)) {
        plan.warnings.push_back(
            fmt::format("The output mixes float32 with {0}; casting to {0} gives a model of one type.",
                nameOf(narrow->dtype)));
    }
}

/// Only safetensors has a place for metadata, and only its own kind is sure to mean the same there.
Datum::Map carryMetadata(Plan& plan)
{
    const auto& checkpoint = *plan.survey->checkpoint;
    const bool carries =
        checkpoint.format->loader == PythonLoader::Safetensors && plan.options.target == Target::Safetensors;
    Datum::Map metadata{{"format", "pt"}};
    // What describes the codes would be false of the weights that were decoded from them.
    std::unordered_set<std::string_view> decoded;
    for (const auto& tensor : checkpoint.tensors) {
        if (tensor.array->encoding && tensor.array->encoding->isQuantized) {
            decoded.insert(tensor.key());
        }
    }
    bool losesSome = false;
    for (const auto& [key, value] : checkpoint.metadata) {
        if (key == "format" || isTerm(Term::ContentHash, key) || decoded.contains(key)
            || (!decoded.empty() && isTerm(Term::QuantizationMetadata, key))) {
            continue;
        }
        if (carries && value.get<std::string>() != nullptr) {
            metadata.emplace_back(key, value);
        } else {
            losesSome = losesSome || checkpoint.format->hasMetadata;
        }
    }
    if (losesSome) {
        plan.leftBehind.push_back({"metadata"});
    }
    return metadata;
}

void layOutFiles(Plan& plan, const Datum::Map& metadata)
{
    const auto limit = plan.options.maxShardBytes;
    std::uint64_t filled = 0;
    for (std::size_t i = 0; i < plan.tensors.size(); ++i) {
        const auto sizeBytes = plan.tensors[i].sizeBytes();
        if (i == 0 || (limit > 0 && filled > 0 && filled + sizeBytes > limit)) {
            plan.files.push_back({i});
            filled = 0;
        }
        ++plan.files.back().count;
        filled += sizeBytes;
    }
    for (auto& file : plan.files) {
        const auto tensors = plan.tensorsOf(file);
        switch (plan.options.target) {
        case Target::Safetensors: file.layout = layOutSafetensors(tensors, metadata); break;
        case Target::PyTorch: file.layout = layOutTorch(tensors, plan.moduleVersions); break;
        case Target::MindSpore: file.layout = layOutMindSpore(tensors); break;
        case Target::Npz: file.layout = layOutNpz(tensors); break;
        case Target::Npy: file.layout = layOutNpy(tensors.front()); break;
        }
    }
}

} // namespace

std::uint64_t Plan::sizeBytes() const
{
    std::uint64_t total = 0;
    for (const auto& file : files) {
        total += file.layout.sizeBytes;
    }
    return total;
}

std::size_t Plan::guessCount() const
{
    return static_cast<std::size_t>(std::ranges::count(tensors, true, &OutputTensor::isGuess));
}

Plan planConversion(SurveyPtr survey, ConvertOptions options, const std::vector<TensorId>& corrupt)
{
    if (options.dtype && hasFloatCodes(*survey)) {
        survey = inView(survey, View::Decoded);
    }
    Plan plan{std::move(survey), std::move(options)};
    plan.warnings = plan.survey->warnings;
    try {
        chooseTensors(plan, corrupt);
    } catch (const Error& error) {
        plan.problems.push_back({error.what(), error.remedy()});
    }
    reviewTensors(plan);
    if (const auto& view = *plan.survey->checkpoint; view.decoding.isPartial && plan.problems.empty()
        && std::ranges::none_of(view.tensors,
            [](const Tensor& each) { return each.array->encoding && each.array->absence() != nullptr; })) {
        plan.problems.push_back(
            {"its weights are quantized in a way that is not decoded, so it converts only as stored"});
    }
    if (plan.options.maxShardBytes > 0 && plan.options.target != Target::Safetensors) {
        plan.problems.push_back({"only safetensors is written in shards"});
    }
    // Where the index itself is cut short, nothing tells which tensors are missing. A lost rank is the
    // cause of whatever else is wrong, so this comes first.
    if (const auto& damage = plan.survey->checkpoint->damage; !damage.empty() && !plan.options.skipsDamaged) {
        std::string_view cause = damage.front().message;
        cause.remove_suffix(cause.ends_with('.') ? 1 : 0);
        plan.problems.insert(plan.problems.begin(),
            {fmt::format("it is truncated, incomplete or damaged ({})", cause), Remedy::SkipDamaged});
    }
    try {
        if (plan.options.makesFolder && plan.problems.empty()) {
            addCompanions(plan);
        }
    } catch (const Error& error) {
        plan.problems.push_back({error.what()});
    }
    warnOfMixedTypes(plan);
    const auto metadata = carryMetadata(plan);
    if (plan.problems.empty()) {
        layOutFiles(plan, metadata);
    }
    return plan;
}

Plan planTensor(SurveyPtr survey, TensorId id)
{
    Plan plan{std::move(survey), {Target::Npy}};
    const auto& checkpoint = *plan.survey->checkpoint;
    plan.sourcePath = checkpoint.tensors[id].path;
    auto& tensor = plan.tensors.emplace_back(outputOf(checkpoint, id, "tensor"));
    if (!canHold(Target::Npy, tensor.dtype)) {
        const auto wider = isComplex(tensor.dtype) ? DType::Complex64 : DType::Float32;
        plan.warnings.push_back(fmt::format(
            "NumPy has no {}, so the same values are saved as {}.", nameOf(tensor.dtype), nameOf(wider)));
        tensor.dtype = wider;
    }
    reviewTensors(plan);
    if (plan.problems.empty()) {
        layOutFiles(plan, {});
    }
    return plan;
}

std::string weightsPathOf(const Plan& plan, const std::string& path)
{
    return plan.options.makesFolder ? joinPath(path, weightsNameFor(plan)) : path;
}

std::vector<std::string> outputPathsOf(const Plan& plan, const std::string& path)
{
    const auto weights = weightsPathOf(plan, path);
    std::vector<std::string> paths;
    if (plan.files.size() <= 1) {
        paths.push_back(weights);
    } else {
        const auto stem =
            weights.ends_with(".safetensors") ? beforeLast(weights, '.') : std::string_view(weights);
        for (std::size_t i = 1; i <= plan.files.size(); ++i) {
            paths.push_back(fmt::format("{}-{:05}-of-{:05}.safetensors", stem, i, plan.files.size()));
        }
        paths.push_back(fmt::format("{}.safetensors.index.json", stem));
    }
    for (const auto& companion : plan.companions) {
        paths.push_back(joinPath(path, companion.name));
    }
    return paths;
}

std::string shardIndexOf(const Plan& plan, const std::vector<std::string>& paths)
{
    std::uint64_t totalBytes = 0;
    Datum::Map weightMap;
    for (std::size_t i = 0; i < plan.files.size(); ++i) {
        for (const auto& tensor : plan.tensorsOf(plan.files[i])) {
            totalBytes += tensor.sizeBytes();
            weightMap.emplace_back(tensor.name, fileNameOf(paths[i]));
        }
    }
    const Datum::Map metadata{{"total_size", totalBytes}};
    return toJson(Datum::Map{{"metadata", metadata}, {"weight_map", std::move(weightMap)}}, 2) + "\n";
}

} // namespace ckptview
