#include "core/formats/shard_index.h"
#include "core/io/error.h"
#include "core/io/text.h"
#include "core/layouts/folder_layout.h"
#include "core/layouts/part_names.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <span>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

namespace ckptview {

namespace {

/// A whole file, or an index with its shards.
struct WeightsSet {
    WeightsName name;
    /// Empty for shards without an index.
    std::string lead;
    std::vector<std::string> files;

    /// Lower is taken first, as by from_pretrained: Diffusers looks for an index before a whole
    /// file, and transformers after it.
    auto preference() const
    {
        return std::tuple(name.stem == "pytorch_model_fsdp",
            isOneOf(name.stem, {"adapter_model", "pytorch_lora_weights"}), !name.variant.empty(),
            lead.empty(), name.variant != "fp16", !name.isSafetensors,
            (name.isIndex || name.isShard) != (name.stem == "diffusion_pytorch_model"));
    }
};

/// mlx-lm writes an index even for a single file.
bool indexNamesOnly(const Listing& folder, const std::string& index, const std::string& file)
{
    try {
        const auto shards = shardsNamedBy(*folder.location().child(index).open());
        return !shards.empty() && std::ranges::all_of(shards, [&](const std::string& shard) {
            return shard == lastPart(file, '/');
        });
    } catch (const Error& error) {
        if (error.isOutage()) {
            throw;
        }
        return false;
    }
}

std::vector<WeightsSet> weightsSetsIn(const Listing& folder, const std::string& inner)
{
    std::map<std::pair<std::string, bool>, WeightsSet> byName;
    for (const auto& entry : folder.entries()) {
        const auto name = weightsNameOf(entry.name);
        if (!name || entry.isFolder()) {
            continue;
        }
        auto& set = byName[{unshardedName(entry.name), name->isIndex || name->isShard}];
        set.name = *name;
        set.files.push_back(childPath(inner, entry.name));
        if (!name->isShard) {
            set.lead = set.files.back();
        }
    }
    std::vector<WeightsSet> sets;
    sets.reserve(byName.size());
    for (auto& each : byName) {
        sets.push_back(std::move(each.second));
    }
    std::ranges::stable_sort(sets, {}, &WeightsSet::preference);
    return sets;
}

} // namespace

bool addUsualWeights(
    FolderLayout& layout, const Listing& folder, const std::string& inner, const std::string& key)
{
    const auto* holder = folder.folder(inner);
    const auto sets = holder == nullptr ? std::vector<WeightsSet>() : weightsSetsIn(*holder, inner);
    if (sets.empty()) {
        return false;
    }
    const auto& taken = sets.front();
    if (taken.lead.empty()) {
        layout.missing.push_back(
            fmt::format("it holds shards ({}), but not their index; fetch the index too, or open one shard",
                listed(taken.files, 1)));
        return true;
    }
    layout.parts.push_back({taken.lead, PartRole::Weights, key});
    for (const auto& other : std::span(sets).subspan(1)) {
        auto note = fmt::format("Another set of weights; the library loads {}.", taken.lead);
        if (other.name.variant != taken.name.variant) {
            note = fmt::format("The {} variant, which is loaded only when asked for.", other.name.variant);
        } else if (other.name.isIndex && other.files.size() == 1
            && indexNamesOnly(folder, other.lead, taken.lead)) {
            note = fmt::format("An index of {} alone.", taken.lead);
        } else if (other.name.stem == "pytorch_model_fsdp") {
            note = fmt::format("FSDP's own copy of the weights in {}.", taken.lead);
            layout.omissions.push_back({Omission::Type::UnreadFile,
                fmt::format("{} was not read: it is FSDP's own copy of the weights.", other.files.front())});
        } else {
            layout.omissions.push_back({Omission::Type::StaleFiles,
                fmt::format("The folder holds two sets of weights. The library loads {}, as was done here, "
                            "and passes over {}.",
                    taken.lead, other.lead.empty() ? listed(other.files, 1) : other.lead)});
        }
        for (const auto& file : other.files) {
            layout.ignore(file, note);
        }
    }
    return true;
}

} // namespace ckptview
