#include "core/analysis/archive_steps.h"

#include "core/analysis/optimizers.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

namespace ckptview {

void dropCountersOfOtherMembers(Survey& survey)
{
    const auto& checkpoint = *survey.checkpoint;
    if (!isOneOf(checkpoint.format->name, {"tar", "zip"})) {
        return;
    }
    const auto members = checkpoint.root().members();
    std::vector<std::string> dropped;
    for (const auto& [counter, name] :
        {std::pair(&survey.training.epoch, "epoch"), std::pair(&survey.training.step, "step")}) {
        const auto member = std::ranges::find_if(
            members, [&path = counter->path](const Member& each) { return isWithin(path, each.key); });
        // With one checkpoint the keys are its own, and not the names of files.
        if (counter->value.isBlank() || member == members.end()
            || (!contains(member->key, ".") && !member->key.ends_with("_METADATA"))) {
            continue;
        }
        const auto isInMember = [&](TensorId id) {
            return isWithin(checkpoint.tensors[id].path, member->key);
        };
        // A member without weights is the training state of those beside it.
        const bool hasWeights = std::ranges::any_of(survey.networks, [&](const Network& network) {
            return network.isWeights && std::ranges::any_of(network.tensors, isInMember);
        });
        if (hasWeights && !std::ranges::all_of(survey.model().tensors, isInMember)) {
            dropped.push_back(
                fmt::format("{} {} is only that of {}", name, counter->value.text(), member->key));
            *counter = {};
        }
    }
    if (!dropped.empty()) {
        survey.warnings.push_back(fmt::format(
            "Not shown, since the archive holds several checkpoints: {}.", joined(dropped, "; ")));
    }
}

} // namespace ckptview
