#include "core/convert/selection.h"

#include "core/analysis/averages.h"
#include "core/analysis/optimizers.h"
#include "core/convert/optimizer_average.h"
#include "core/io/error.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <map>
#include <unordered_map>
#include <unordered_set>

namespace ckptview {
namespace {

/// For each tensor of a network, its average or kNoTensor.
using Averages = std::vector<TensorId>;

std::string withoutDots(std::string name)
{
    std::erase(name, '.');
    return name;
}

Averages averagesByName(const Checkpoint& checkpoint, const Network& network, const Network& average)
{
    std::unordered_map<std::string_view, TensorId> idOf;
    for (std::size_t i = 0; i < average.tensors.size(); ++i) {
        idOf.emplace(average.names[i], average.tensors[i]);
    }
    Averages averages(network.tensors.size(), kNoTensor);
    for (std::size_t i = 0; i < averages.size(); ++i) {
        const auto& name = network.names[i];
        // As a plain copy, torch's AveragedModel, ema-pytorch and latent diffusion's LitEma spell it.
        for (const auto& spelling : {name, "module." + name, "ema_model." + name, withoutDots(name),
                 withoutDots(name.substr(name.find('.') + 1))}) {
            const auto found = idOf.find(spelling);
            if (found != idOf.end()
                && checkpoint.array(found->second).shape == checkpoint.array(network.tensors[i]).shape) {
                averages[i] = found->second;
                idOf.erase(found);
                break;
            }
        }
    }
    return averages;
}

/// torch-ema and diffusers keep a bare list, in the order of the parameters. Empty unless all shapes agree.
Averages averagesByPosition(const Survey& survey, const Network& network, const Network& average)
{
    const auto& checkpoint = *survey.checkpoint;
    Averages averages(network.tensors.size(), kNoTensor);
    std::unordered_map<TensorId, TensorId> averageOf;
    for (std::size_t i = 0; i < averages.size(); ++i) {
        const auto id = network.tensors[i];
        if (survey.facts[id].part != Role::Parameter) {
            continue;
        }
        const auto storage = std::min(id, checkpoint.tensors[id].tiedTo);
        if (const auto next = averageOf.size(); !averageOf.contains(storage)) {
            if (next == average.tensors.size() || average.names[next] != std::to_string(next)
                || checkpoint.array(average.tensors[next]).shape != checkpoint.array(id).shape) {
                return {};
            }
            averageOf[storage] = average.tensors[next];
        }
        averages[i] = averageOf[storage];
    }
    return averageOf.size() == average.tensors.size() ? averages : Averages();
}

/// The same list beside a sorted file, whose order is not that of the parameters. Empty unless each
/// shape occurs once.
Averages averagesByShape(const Survey& survey, const Network& network, const Network& average)
{
    const auto& checkpoint = *survey.checkpoint;
    std::map<Shape, TensorId> unpaired;
    for (std::size_t i = 0; i < average.tensors.size(); ++i) {
        if (average.names[i] != std::to_string(i)
            || !unpaired.emplace(checkpoint.array(average.tensors[i]).shape, average.tensors[i]).second) {
            return {};
        }
    }
    Averages averages(network.tensors.size(), kNoTensor);
    for (std::size_t i = 0; i < averages.size(); ++i) {
        if (survey.facts[network.tensors[i]].part == Role::Parameter) {
            const auto found = unpaired.extract(checkpoint.array(network.tensors[i]).shape);
            if (!found) {
                return {};
            }
            averages[i] = found.mapped();
        }
    }
    return unpaired.empty() ? averages : Averages();
}

/// The branch of `path` that leaves the way to `kept`; "" for a tensor that stands on that way.
std::string_view branchOf(const Tensor& tensor, const std::string& kept)
{
    const std::string_view path = tensor.path;
    for (auto end = path.find('/'); end < tensor.keyStart; end = path.find('/', end + 1)) {
        if (!(kept + "/").starts_with(path.substr(0, end + 1))) {
            return path.substr(0, end);
        }
    }
    return {};
}

} // namespace

void Selection::warnOfUnaveraged(const std::vector<std::string>& plainNames)
{
    if (!plainNames.empty()) {
        warnings.push_back(fmt::format("Taken as trained, for want of an average: {} ({}).",
            counted(plainNames.size(), "tensor"), listed(plainNames)));
    }
}

Selection selectNetwork(const Network& network)
{
    return {network.path, network.prefix, network.tensors, network.names};
}

Selection selectEverything(const Checkpoint& checkpoint)
{
    Selection selection;
    for (TensorId id{}; id < checkpoint.tensorCount(); ++id) {
        const auto& tensor = checkpoint.tensors[id];
        auto name = tensor.path;
        std::replace(name.begin(), name.begin() + tensor.keyStart, '/', '.');
        selection.tensors.push_back(id);
        selection.names.push_back(std::move(name));
    }
    return selection;
}

Selection selectAverage(const Survey& survey, const Network& network)
{
    const auto& checkpoint = *survey.checkpoint;
    const auto isAverage = [&](const Network& each) {
        return each.isEma && !holdsOnlyCounters(checkpoint, each.tensors);
    };
    if (isAverage(network)) {
        auto selection = selectNetwork(network);
        warnOfBias(survey, network, selection);
        return selection;
    }
    const Network* unpaired = nullptr;
    for (const auto& average : survey.networks) {
        if (!isAverage(average)) {
            continue;
        }
        auto selection = selectNetwork(network);
        selection.path = average.path;
        auto averages = checkpoint.keepsOrder ? averagesByPosition(survey, network, average)
                                              : averagesByShape(survey, network, average);
        selection.isGuess = !averages.empty();
        if (averages.empty()) {
            averages = averagesByName(checkpoint, network, average);
        }
        std::uint64_t pairedElements = 0;
        std::vector<std::string> plain;
        for (std::size_t i = 0; i < averages.size(); ++i) {
            if (averages[i] == kNoTensor) {
                plain.push_back(network.names[i]);
            } else {
                selection.tensors[i] = averages[i];
                pairedElements += checkpoint.array(averages[i]).elements;
            }
        }
        // A few names in common do not make it this network's average. Nor must all pair, since
        // ema-pytorch keeps the trained weights in the same dict.
        if (pairedElements * 3 > average.elements) {
            selection.warnOfUnaveraged(plain);
            if (average.path.ends_with("ema_")) {
                selection.warnings.emplace_back(
                    "mmcv swaps its copies at the end of each epoch, so in a file saved then, the keys that "
                    "start with ema_ hold the trained weights and the model holds the average.");
            }
            warnOfBias(survey, average, selection);
            return selection;
        }
        if (unpaired == nullptr || average.elements > unpaired->elements) {
            unpaired = &average;
        }
    }
    if (unpaired == nullptr) {
        if (auto selection = selectOptimizerAverage(survey, network)) {
            return std::move(*selection);
        }
        throw Error(std::ranges::any_of(survey.networks, &Network::isEma)
                ? "it holds no EMA weights: only the average's counters remain"
                : "it holds no EMA weights");
    }
    auto selection = selectNetwork(*unpaired);
    selection.warnings.push_back(fmt::format(
        "The average at {} does not pair with the model, so it keeps its own names.", unpaired->path));
    warnOfBias(survey, *unpaired, selection);
    return selection;
}

ModuleVersions moduleVersionsOf(const Checkpoint& checkpoint, const Network& network)
{
    const bool isBare = !checkpoint.parts.empty() && checkpoint.parts.front().key.empty();
    auto dict = isBare ? checkpoint.values[checkpoint.parts.front().root] : checkpoint.root();
    for (std::string_view path = network.path; dict && !path.empty();) {
        const auto members = dict.members();
        const auto member = std::ranges::find_if(
            members, [&](const Member& each) { return !each.key.empty() && isWithin(path, each.key); });
        if (member == members.end()) {
            return {};
        }
        dict = member->value;
        path.remove_prefix(std::min(path.size(), member->key.size() + 1));
    }
    ModuleVersions versions;
    for (const auto& [module, entry] : dict.part(State)["_metadata"].members()) {
        const auto dotted = module.empty() ? module : module + ".";
        if (const auto version = entry["version"].integer();
            version && *version >= 0 && dotted.starts_with(network.prefix)) {
            versions.emplace_back(
                validUtf8(beforeLast(std::string_view(dotted).substr(network.prefix.size()), '.')), *version);
        }
    }
    return versions;
}

bool isBatch(const Survey& survey)
{
    return !survey.options.model && survey.trace.empty() && survey.training.optimizers.empty()
        && survey.training.otherTensors.empty() && !survey.model().isWeights
        && survey.model().tensors.size() < survey.checkpoint->tensors.size();
}

std::vector<LeftBehind> leftBeside(const Survey& survey, const Selection& selection)
{
    const auto& checkpoint = *survey.checkpoint;
    std::vector<bool> isSelected(checkpoint.tensors.size());
    for (const auto id : selection.tensors) {
        isSelected[id] = true;
    }
    std::vector<LeftBehind> left;
    std::unordered_map<std::string, std::size_t> positionOf;
    std::unordered_set<std::string_view> branches;
    for (TensorId id{}; id < checkpoint.tensorCount(); ++id) {
        const auto& tensor = checkpoint.tensors[id];
        const auto branch = branchOf(tensor, selection.path);
        branches.insert(branch);
        if (isSelected[id]) {
            continue;
        }
        // A flat file has no branches, so its roles stand in for them.
        const auto role = survey.facts[id].role;
        const auto what = !branch.empty() ? std::string(branch)
            : role == Role::Other         ? tensor.path
                                          : fmt::format("{} tensors", nameOf(role));
        const auto [found, isNew] = positionOf.try_emplace(what, left.size());
        auto& entry = isNew ? left.emplace_back(LeftBehind{what}) : left[found->second];
        ++entry.tensors;
        entry.sizeBytes += survey.facts[id].isRepeat ? 0 : tensor.array->sizeBytes;
    }

    std::string parent;
    for (auto value = checkpoint.root(); value;) {
        Value next;
        std::string nextPath;
        for (const auto& [key, member] : value.meaning().members()) {
            auto path = childPath(parent, validUtf8(key));
            if (!path.empty() && (selection.path + "/").starts_with(path + "/")) {
                next = member;
                nextPath = std::move(path);
            } else if (member.meaning().array() == nullptr
                && !branches.contains(path)
                // Keras writes "vars" even for a model that has none of its own.
                && (checkpoint.format->framework != Framework::Keras || !member.is(Kind::Dict)
                    || member.size() > 0)) {
                left.push_back({std::move(path)});
            }
        }
        value = next;
        parent = std::move(nextPath);
    }
    if (checkpoint.graphId != kNoValue) {
        left.push_back({"the graph"});
    }
    return left;
}

} // namespace ckptview
