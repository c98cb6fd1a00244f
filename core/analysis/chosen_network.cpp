#include "core/analysis/chosen_network.h"

#include "core/analysis/optimizers.h"
#include "core/analysis/trees.h"
#include "core/conventions/terms.h"
#include "core/conventions/words.h"
#include "core/formats/tensorflow/object_graph.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_set>
#include <utility>
#include <vector>

namespace ckptview {
namespace {

/// What a tensor of `network` is called within the module at `path`, if it is a part of that.
std::optional<std::string> nameInModule(
    const Checkpoint& checkpoint, const Network& network, std::size_t index, const std::string& path)
{
    for (auto place : placesOf(checkpoint.array(network.tensors[index]))) {
        place.remove_prefix(place.starts_with('/') ? 1 : 0);
        if (place.starts_with(path + "/")) {
            return treeName(place.substr(path.size() + 1));
        }
    }
    if (path.size() <= network.path.size() || !isWithin(path, network.path)) {
        return std::nullopt;
    }
    const auto prefix = treeName(path.substr(network.path.empty() ? 0 : network.path.size() + 1) + "/");
    const auto& name = network.names[index];
    return !prefix.empty() && name.starts_with(prefix) ? std::optional(name.substr(prefix.size()))
                                                       : std::nullopt;
}

/// The counter that lies nearest to the network at `path`, on the way to it.
std::optional<Counter> counterBeside(const Checkpoint& checkpoint, std::string_view path, Term term)
{
    std::optional<Counter> counter;
    auto value = checkpoint.root();
    std::string parent;
    for (const auto part : split(path, '/')) {
        value = value.meaning()[part];
        parent = childPath(parent, part);
        for (const auto& key : entriesOf(term)) {
            const auto member = value.meaning()[key.name];
            if (auto number = member ? settingOf(member.meaning()) : Datum(); number.number()) {
                counter = Counter{std::move(number), childPath(parent, key.name)};
                break;
            }
        }
    }
    return counter;
}

} // namespace

Network asPartOfTrees(Network byKey, Survey& survey)
{
    const auto& checkpoint = *survey.checkpoint;
    const std::unordered_set<TensorId> keyed(byKey.tensors.begin(), byKey.tensors.end());
    const auto networksBelow = std::ranges::count_if(survey.networks, [&](const Network& each) {
        return std::ranges::any_of(each.tensors, [&](TensorId id) { return keyed.contains(id); });
    });
    Network part{.path = byKey.path, .isUnion = true};
    std::unordered_set<TensorId> taken;
    std::unordered_set<std::string> names;
    const auto add = [&](TensorId id, std::string name) {
        if (!taken.insert(id).second) {
            return;
        }
        if (!names.insert(name).second) {
            name = checkpoint.tensors[id].path;
            std::ranges::replace(name, '/', '.');
        }
        part.tensors.push_back(id);
        part.names.push_back(std::move(name));
        part.elements += checkpoint.array(id).elements;
    };
    bool restsOnKeys = false;
    for (const auto& network : survey.networks) {
        const bool isBelow = isWithin(network.path, part.path);
        const auto prefix = isBelow && networksBelow > 1
            ? childPath(
                  std::string_view(network.path).substr(part.path.empty() ? 0 : part.path.size() + 1), "")
            : "";
        for (std::size_t i = 0; i < network.tensors.size(); ++i) {
            const auto id = network.tensors[i];
            if (auto name = nameInModule(checkpoint, network, i, part.path)) {
                add(id, std::move(*name));
            } else if (keyed.contains(id)) {
                auto dotted = prefix;
                std::ranges::replace(dotted, '/', '.');
                add(id, dotted + network.names[i]);
                restsOnKeys = restsOnKeys || !isBelow;
            }
        }
    }
    for (std::size_t i = 0; i < byKey.tensors.size(); ++i) {
        add(byKey.tensors[i], std::move(byKey.names[i]));
    }
    if (restsOnKeys && std::ranges::any_of(checkpoint.tensors, [](const Tensor& tensor) {
            return tensor.parentPath().ends_with("/_trainable_variables");
        })) {
        survey.warnings.push_back(
            fmt::format("Only the tensors whose keys lie below {} are taken. TensorFlow keys "
                        "trained weights by their optimizer, so some may be missing.",
                part.path));
    }
    return part;
}

void preferModelsOwnState(Survey& survey)
{
    auto& training = survey.training;
    const auto& path = survey.model().path;
    const auto isOfAnother = [&](const std::string& key) {
        const auto branch = beforeLast(key, '/');
        return !survey.model().isEma && !isWithin(path, branch) && !isWithin(branch, path)
            && std::ranges::any_of(
                survey.networks, [&](const Network& each) { return isWithin(each.path, branch); });
    };
    for (const auto& [counter, term] :
        {std::pair(&training.step, Term::StepKey), std::pair(&training.epoch, Term::EpochKey)}) {
        if (auto own =
                isOfAnother(counter->path) ? counterBeside(*survey.checkpoint, path, term) : std::nullopt) {
            *counter = std::move(*own);
        }
    }
    if (!isTree(*survey.checkpoint) || training.optimizers.size() < 2) {
        return;
    }
    const auto trainsModel = [&](const Optimizer& optimizer) {
        const auto branch = beforeLast(optimizer.path, '/');
        return !isOfAnother(optimizer.path)
            && ((!branch.empty() && isWithin(path, branch))
                || std::ranges::any_of(optimizer.groups, [&](const ParamGroup& group) {
                       return std::ranges::any_of(group.slots, [&](const Slot& slot) {
                           return slot.parameter != kNoTensor
                               && survey.facts[slot.parameter].modelIndex != kNoTensor;
                       });
                   }));
    };
    const auto own = std::ranges::find_if(training.optimizers, trainsModel);
    if (own == training.optimizers.end()) {
        return;
    }
    const bool isAnothersCount = isOfAnother(training.step.path)
        || std::ranges::any_of(training.optimizers, [&](const Optimizer& each) {
               return !each.path.empty() && isWithin(training.step.path, each.path) && !trainsModel(each);
           });
    if (isAnothersCount && !own->step.isBlank()) {
        training.step = {own->step, childPath(own->path, "step")};
    }
    // The rate that is shown is the first one's.
    std::rotate(training.optimizers.begin(), own, own + 1);
}

} // namespace ckptview
