#include "core/formats/lone_share.h"

#include "core/io/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <string_view>

namespace ckptview {

namespace {

/// What the part is a share of; "" if it is whole.
std::string_view wholeOfPart(const Checkpoint& checkpoint, const Part& part)
{
    const auto content = checkpoint.values[part.root];
    if (!memberOf(part.metadata, "DCP_SHARDING_INFO").isBlank()
        && lastPart(part.name, '/').starts_with("shard-")) {
        return "torch's sharded safetensors";
    }
    if (!part.format->hasStorages) {
        return {};
    }
    if (content["ds_version"]
        && (content["param_shapes"].isSequence() || content["optimizer_state_dict"]["partition_count"])) {
        return "a DeepSpeed ZeRO checkpoint";
    }
    if (content["args"]["tensor_model_parallel_size"].integer() > 1
        || content["args"]["pipeline_model_parallel_size"].integer() > 1) {
        return part.location.parent().name().starts_with("mp_rank_") ? "a Megatron checkpoint" : "";
    }
    return std::ranges::any_of(part.imports,
               [](const Import& each) { return isOneOf(each.name, {"DTensor", "ShardedTensor"}); })
        ? "tensors that are spread over several files"
        : "";
}

} // namespace

void noteLoneShare(Checkpoint& checkpoint)
{
    if (checkpoint.parts.empty() || !isOneOf(checkpoint.layout, {"", "file"})) {
        return;
    }
    const auto& part = checkpoint.parts.front();
    const auto whole = part.format == nullptr || !part.location ? "" : wholeOfPart(checkpoint, part);
    if (whole.empty()) {
        return;
    }
    auto folder = part.location.parent();
    if (folder.name().starts_with("mp_rank_")) {
        folder = folder.parent();
    }
    checkpoint.omissions.push_back({Omission::Type::Unjoined,
        fmt::format(
            "{} is one rank's share of {}. For the whole, open the folder that has every rank's file{}.",
            lastPart(part.name, '/'), whole, checkpoint.layout.empty() ? ": " + folder.path : "")});
}

} // namespace ckptview
