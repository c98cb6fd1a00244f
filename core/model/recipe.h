#pragma once

#include "core/io/host.h"
#include "core/model/checkpoint.h"

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace ckptview {

/// How a host opens for itself a checkpoint that we have open, and knows that it got the same.
struct CheckpointRecipe {
    struct Files {
        std::string path;
        /// A digest of the versions of the files.
        std::uint64_t versions = 0;
    };

    Files base;
    bool isDecoded = false;
    std::optional<Files> adapter;
    std::optional<std::string> adaptedNetwork;
    /// A digest of the tensors' paths, types and shapes. Where it agrees, so do their ids.
    std::uint64_t index = 0;
};

/// The host on which all of the checkpoint lies, and which therefore reads its values; else null.
const Host* hostOf(const Checkpoint& checkpoint);
CheckpointRecipe recipeOf(const Checkpoint& checkpoint);
/// Of a checkpoint as stored.
std::uint64_t versionsOf(const Checkpoint& checkpoint);

/// The same on every machine, unlike std::hash. It guards against mistakes, not against forgery.
std::uint64_t digestOf(std::string_view bytes, std::uint64_t earlier = 0);

constexpr TensorId lastOf(TensorId /*any*/)
{
    return kNoTensor;
}

constexpr View lastOf(View /*any*/)
{
    return View::Decoded;
}

CKPTVIEW_WIRE(CheckpointRecipe::Files, path, versions)
CKPTVIEW_WIRE(CheckpointRecipe, base, isDecoded, adapter, adaptedNetwork, index)

void putValue(WireWriter& out, const Datum& datum);
void takeValue(WireReader& in, Datum& datum);

} // namespace ckptview
