#include "core/formats/folder_reader.h"

#include "core/formats/json.h"
#include "core/formats/registry.h"
#include "core/io/error.h"
#include "core/io/text.h"
#include "core/io/file_source.h"

#include <fmt/format.h>

#include <array>
#include <map>

namespace ckptview {
namespace {

/// The files that make up one checkpoint, each with the key that it gets in the joined whole.
struct FolderLayout {
    struct Part {
        std::string key;
        std::string file;
    };
    std::vector<Part> weights;
    std::vector<Part> state;
};

/// In order of preference, where a folder has the same weights in several forms.
constexpr auto kWeightsNames = std::to_array<std::string_view>({
    ".metadata",
    "model.safetensors.index.json",
    "model.safetensors",
    "pytorch_model.bin.index.json",
    "pytorch_model.bin",
    "adapter_model.safetensors",
    "adapter_model.bin",
    "diffusion_pytorch_model.safetensors.index.json",
    "diffusion_pytorch_model.safetensors",
    "diffusion_pytorch_model.bin",
    "pretrained_model/model.safetensors",
    "pytorch_model_fsdp.bin",
});

std::string stemOf(std::string_view name)
{
    name = lastPart(name, '/');
    return std::string(name.substr(0, name.find('.')));
}

/// "optimizer_1" as "optimizer": Accelerate numbers its second model, optimizer and scheduler.
std::string_view withoutSerial(std::string_view stem)
{
    return parseUnsigned(lastPart(stem, '_')) ? beforeLast(stem, '_') : stem;
}

bool hasCheckpointExtension(std::string_view name)
{
    return contains(name, ".")
        && (isOneOf(lowered(lastPart(name, '.')),
                {"pt", "pth", "ckpt", "safetensors", "gguf", "onnx", "npz", "pt2"})
            || name.ends_with(".pth.tar"));
}

bool isStateFile(std::string_view name)
{
    const auto stem = stemOf(name);
    if (name.ends_with(".json")) {
        return isOneOf(stem,
            {"trainer_state", "config", "adapter_config", "train_config", "training_step", "scheduler_state",
                "optimizer_param_groups"});
    }
    return (hasCheckpointExtension(name) || name.ends_with(".bin") || name.ends_with(".pkl"))
        && isOneOf(withoutSerial(stem),
            {"optimizer", "scheduler", "scaler", "training_args", "rng_state", "random_states",
                "optimizer_state", "sampler", "custom_checkpoint"});
}

/// "model-00002-of-00003.safetensors" as 2.
std::optional<std::uint64_t> shardNumber(std::string_view name)
{
    const auto at = name.rfind("-of-");
    return at == std::string_view::npos ? std::nullopt : parseUnsigned(lastPart(name.substr(0, at), '-'));
}

/// A split GGUF model has no index: the first of its files that is there stands for it.
bool leadsSplitGguf(const std::string& path)
{
    const auto name = fileNameOf(path);
    const auto modelOf = [](std::string_view part) {
        return beforeLast(part.substr(0, part.rfind("-of-")), '-');
    };
    return name.ends_with(".gguf")
        && std::ranges::none_of(listFolder(folderOf(path)), [&](const std::string& other) {
               return other.ends_with(".gguf") && shardNumber(other) && shardNumber(other) < shardNumber(name)
                   && modelOf(other) == modelOf(name);
           });
}

bool looksLikeCheckpoint(const std::string& path)
{
    const auto name = fileNameOf(path);
    if (!isFile(path) || name.starts_with('.') || isStateFile(name) || name.ends_with(".distcp")
        || (shardNumber(name) && !leadsSplitGguf(path))
        || isOneOf(
            lastPart(name, '.'), {"tmp", "part", "partial", "incomplete", "lock", "log", "txt", "csv"})) {
        return false;
    }
    try {
        return hasCheckpointExtension(name) || isCheckpoint(*FileSource::open(path));
    } catch (const Error&) {
        return false;
    }
}

std::vector<std::string> checkpointFilesIn(const std::string& folder)
{
    auto names = listFolder(folder);
    std::erase_if(
        names, [&](const std::string& name) { return !looksLikeCheckpoint(joinPath(folder, name)); });
    return names;
}

std::optional<std::string> usualWeightsIn(const std::string& folder)
{
    for (const auto name : kWeightsNames) {
        if (isFile(joinPath(folder, name))) {
            return std::string(name);
        }
    }
    return std::nullopt;
}

FolderLayout layoutOfFolder(const std::string& folder)
{
    FolderLayout layout;
    const auto names = listFolder(folder);
    if (const auto usual = usualWeightsIn(folder)) {
        layout.weights.push_back({"model", *usual});
        // Numbered weights are further networks only beside Accelerate's files; elsewhere they are a run.
        for (const auto& name : names) {
            const auto stem = stemOf(name);
            if (stem != stemOf(*usual) && withoutSerial(stem) == stemOf(*usual)
                && isFile(joinPath(folder, "random_states_0.pkl"))) {
                layout.weights.push_back({stem, name});
            }
        }
    } else if (isFile(joinPath(folder, "model_index.json"))) {
        for (const auto& name : names) {
            if (const auto inner = usualWeightsIn(joinPath(folder, name))) {
                layout.weights.push_back({name, name + "/" + *inner});
            }
        }
    } else if (const auto files = checkpointFilesIn(folder); files.size() == 1) {
        layout.weights.push_back({"model", files.front()});
    }

    for (const std::string inner : {"", "training_state/", "pretrained_model/"}) {
        if (!isFolder(joinPath(folder, inner))) {
            continue;
        }
        for (const auto& name : inner.empty() ? names : listFolder(joinPath(folder, inner))) {
            if (isStateFile(name)) {
                layout.state.push_back({stemOf(name), inner + name});
            }
        }
    }
    // A configuration alone does not make a training checkpoint, and the weights keep their bare paths.
    if (std::ranges::all_of(layout.state,
            [](const auto& part) { return part.key.ends_with("config") || part.key == "training_args"; })) {
        layout.state.clear();
    }
    return layout;
}

/// LeRobot flattens its optimizer to keys such as "state/0/exp_avg", with the groups in a JSON file.
ValueId joinFlatOptimizer(Values& values, Value flat, ValueId groups)
{
    const auto state = values.addDict();
    std::map<std::string, ValueId, std::less<>> slots;
    for (const auto& [key, tensor] : flat.members()) {
        const auto slot = std::string(lastPart(beforeLast(key, '/'), '/'));
        if (!slots.contains(slot)) {
            values.put(state, slot, slots[slot] = values.addDict());
        }
        values.put(slots[slot], std::string(lastPart(key, '/')), tensor.id());
    }
    const auto optimizer = values.addDict();
    values.put(optimizer, "state", state);
    values.put(optimizer, "param_groups", groups);
    return optimizer;
}

Parsed readFolderPart(const std::string& folder, const std::string& file, Checkpoint& checkpoint)
{
    Part any;
    const auto input = openNeighbour(checkpoint, {nullptr, locationOf(joinPath(folder, "any")), 0, &any}, file);
    const auto& bytes = input.bytes;
    if (!file.ends_with(".json") || !isStateFile(file)) {
        return readPart(input, checkpoint, file);
    }
    try {
        return {parseJson(bytes->whole(), checkpoint.values)};
    } catch (const FormatError& error) {
        throw FormatError(file + ": " + error.what());
    }
}

[[noreturn]] void refuseFolder(const std::string& folder)
{
    if (const auto members = checkpointsIn(folder); members.size() > 1) {
        throw FormatError(
            fmt::format("this folder holds {} ({})", counted(members.size(), "checkpoint"), listed(members)), Remedy::OpenAsRun);
    }
    if (std::ranges::any_of(listFolder(folder),
            [](const std::string& name) { return shardNumber(name) || name.ends_with(".distcp"); })) {
        throw FormatError(
            "this folder holds shards, but not their index; fetch the index too, or open one shard");
    }
    throw FormatError("this folder holds no checkpoint");
}

} // namespace

Parsed readFolder(const std::string& folder, Checkpoint& checkpoint)
{
    const auto layout = layoutOfFolder(folder);
    if (layout.weights.empty()) {
        // Such as a run with one checkpoint so far, or the Hugging Face cache's "snapshots".
        const auto members = checkpointsIn(folder);
        if (members.size() == 1 && isFolder(joinPath(folder, members.front()))) {
            return readFolder(joinPath(folder, members.front()), checkpoint);
        }
        if (const auto snapshots = joinPath(folder, "snapshots");
            members.empty() && isFolder(snapshots) && !isSymbolicLink(snapshots)) {
            return readFolder(snapshots, checkpoint);
        }
        refuseFolder(folder);
    }
    if (layout.weights.size() == 1 && layout.state.empty()) {
        return readFolderPart(folder, layout.weights.front().file, checkpoint);
    }

    auto& values = checkpoint.values;
    Parsed whole{values.addDict()};
    for (const auto& [key, file] : layout.weights) {
        const auto part = readFolderPart(folder, file, checkpoint);
        values.put(whole.root, key, part.root);
        if (whole.format == nullptr) {
            whole.format = part.format;
        }
    }
    // The order that matters is the weights'; a sorted file of random states says nothing of it.
    const bool keepsOrder = checkpoint.keepsOrder;
    const auto state = values.addDict();
    for (const auto& [key, file] : layout.state) {
        try {
            values.put(state, key, readFolderPart(folder, file, checkpoint).root);
        } catch (const FormatError& error) {
            checkpoint.damage.push_back(
                {Damage::Type::Unreadable, fmt::format("Left out: {}.", error.what())});
        }
    }
    checkpoint.keepsOrder = keepsOrder;
    const auto flat = values[state]["optimizer_state"];
    const auto groups = values[state]["optimizer_param_groups"];
    for (const auto& [key, value] : values[state].members()) {
        if (!flat || !groups || !key.starts_with("optimizer_")) {
            values.put(whole.root, key, value.id());
        } else if (key == "optimizer_state") {
            values.put(whole.root, "optimizer", joinFlatOptimizer(values, flat, groups.id()));
        }
    }
    return whole;
}

std::vector<std::string> checkpointsIn(const std::string& folder)
{
    const auto own = layoutOfFolder(folder);
    const bool hasUsualWeights = usualWeightsIn(folder).has_value();
    std::vector<std::string> members;
    for (const auto& name : listFolder(folder)) {
        const auto path = joinPath(folder, name);
        const bool isOwn = std::ranges::any_of(own.weights, [&](const auto& part) {
            return part.file.starts_with(name + "/")
                || (hasUsualWeights && stemOf(part.file) == stemOf(name));
        });
        // A link to a sibling, such as "last", would show one checkpoint twice.
        const bool isAlias =
            isSymbolicLink(path) && std::ranges::any_of(listFolder(folder), [&](const std::string& other) {
                return !isSymbolicLink(joinPath(folder, other)) && isSameFile(path, joinPath(folder, other));
            });
        if (isOwn || isAlias || name.starts_with('.')) {
            continue;
        }
        try {
            if (isFolder(path) ? !layoutOfFolder(path).weights.empty() : looksLikeCheckpoint(path)) {
                members.push_back(name);
            }
        } catch (const Error&) {
            // Ignored: a sub-folder that we may not list is not ours.
        }
    }
    // A model's repository keeps exports beside its weights; only numbered names there are steps of a run.
    if (hasUsualWeights) {
        std::erase_if(members, [](const std::string& name) {
            return stemOf(name).find_first_of("0123456789") == std::string::npos;
        });
    }
    return members;
}

bool isRunFolder(const std::string& path)
{
    try {
        return isFolder(path) && checkpointsIn(path).size() > 1;
    } catch (const Error&) {
        return false;
    }
}

} // namespace ckptview
