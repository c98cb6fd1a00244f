#include "core/layouts/part_names.h"

#include "core/conventions/terms.h"
#include "core/conventions/words.h"
#include "core/formats/tensorflow/bundle_reader.h"
#include "core/io/text.h"
#include "core/logs/log.h"

#include <fmt/format.h>

#include <algorithm>

namespace ckptview {

namespace {

std::string extensionOf(std::string_view name)
{
    return contains(name, ".") ? lowered(lastPart(name, '.')) : "";
}

std::optional<PartRole> roleOfStem(Term term, std::string_view stem)
{
    const auto rank = rankOf(term, stem);
    for (const auto role : {PartRole::Optimizer, PartRole::State, PartRole::Config}) {
        if (rank && entriesOf(term)[*rank].meaning == nameOf(role)) {
            return role;
        }
    }
    return std::nullopt;
}

const Entry* entryBefore(const Listing& folder, const Entry& entry)
{
    return &entry == folder.entries().data() ? nullptr : &entry - 1;
}

/// A split GGUF model has no index: the first of its files that is there stands for it.
bool leadsSplitGguf(const Listing& folder, const Entry& entry)
{
    const auto* before = entryBefore(folder, entry);
    return entry.name.ends_with(".gguf")
        && (before == nullptr || !shardNumber(before->name)
            || unshardedName(before->name) != unshardedName(entry.name));
}

bool guestLooksLikeCheckpoint(const Listing& folder, const Entry& entry)
{
    const auto& name = entry.name;
    const bool speaksOfWeights = hasWord(name,
        {"checkpoint", "ckpt", "cp", "epoch", "step", "weights", "model", "params", "best", "last", "final",
            "pt", "pth", "safetensors", "gguf", "onnx", "npz", "pkl", "joblib", "nemo"});
    const bool hasItsPlace =
        !folder.holdsNamedWeights() || (speaksOfWeights && hasSerial(name) && !isPortedWeightsName(name));
    // TensorFlow's index follows its data files. Where it is missing, the first of those stands for it.
    const auto* before = entryBefore(folder, entry);
    const auto prefixBefore = before == nullptr ? std::nullopt : prefixOfDataFile(before->name);
    if (const auto prefix = prefixOfDataFile(name)) {
        return hasItsPlace && prefix != prefixBefore && !folder.hasFile(std::string(*prefix) + ".index");
    }
    // Keras 3 lists "model_00000.weights.h5" and the rest in "model.weights.json".
    const auto kerasStem = std::string_view(name).substr(0, name.rfind(".weights."));
    if (shardNumber(name)
        || (name.ends_with(".weights.h5") && parseUnsigned(lastPart(kerasStem, '_'))
            && lastPart(kerasStem, '_').size() == 5
            && folder.hasFile(std::string(beforeLast(kerasStem, '_')) + ".weights.json"))) {
        return false;
    }
    if (hasCheckpointExtension(name) || name.ends_with(".index.json")
        || (name.ends_with(".index") && prefixBefore == beforeLast(name, '.'))) {
        return hasItsPlace;
    }
    const auto* format = folder.formatOf(name);
    if (format == nullptr) {
        return false;
    }
    // People give torch.save any name.
    if (format->framework == Framework::PyTorch || isOneOf(format->name, {"zip", "pickle"})) {
        return true;
    }
    // Keras writes these names first, so they tell its HDF5 from a dataset without walking the tree.
    const auto namesKeras = [&](std::string_view mark) {
        return contains(folder.headOf(name, 16 << 10), mark);
    };
    constexpr std::array<std::string_view, 3> kKerasMarks{"keras_version", "layer_names", {"\0vars\0", 6}};
    return hasItsPlace
        && (format->framework != Framework::Any || speaksOfWeights
            || std::ranges::any_of(kKerasMarks, namesKeras));
}

} // namespace

std::string stemOf(std::string_view path)
{
    const auto name = lastPart(path, '/');
    return std::string(name.substr(0, name.find('.')));
}

std::string_view withoutSerial(std::string_view stem)
{
    return parseUnsigned(lastPart(stem, '_')) ? beforeLast(stem, '_') : stem;
}

std::optional<PartRole> sideFileRole(std::string_view name)
{
    const auto stem = stemOf(name);
    if (name.ends_with(".json")) {
        if (name.size() != stem.size() + 5) {
            return std::nullopt;
        }
        return roleOfStem(Term::SideJson, stem);
    }
    if (!hasCheckpointExtension(name) && !isOneOf(extensionOf(name), {"bin", "pkl"})) {
        return std::nullopt;
    }
    // LeRobot names these after their step, as in "policy_preprocessor_step_3_normalizer_processor".
    if (stem.starts_with("policy_preprocessor_") || stem.starts_with("policy_postprocessor_")) {
        return PartRole::State;
    }
    return roleOfStem(Term::SideFile, withoutSerial(stem));
}

std::string unshardedName(std::string_view name)
{
    if (shardNumber(name)) {
        const auto at = name.rfind("-of-");
        return std::string(beforeLast(name.substr(0, at), '-'))
            .append(name.substr(std::min(name.size(), name.find_first_not_of("0123456789", at + 4))));
    }
    const auto at = name.rfind(".index.");
    if (at == std::string_view::npos || !name.ends_with(".json")) {
        return std::string(name);
    }
    // A variant's index is "model.safetensors.index.fp16.json".
    const auto whole = name.substr(0, at);
    const auto variant = beforeLast(name.substr(at + 6), '.');
    return fmt::format("{}{}.{}", beforeLast(whole, '.'), variant, lastPart(whole, '.'));
}

std::optional<WeightsName> weightsNameOf(std::string_view name)
{
    const auto whole = unshardedName(name);
    const auto pieces = split(whole, '.');
    if (pieces.size() < 2 || pieces.size() > 3 || !isOneOf(pieces.back(), {"safetensors", "bin"})
        || !isTerm(Term::WeightsStem, pieces.front())) {
        return std::nullopt;
    }
    // "model.1000.bin" is a step of a run, and "model.bin" is none of theirs.
    const auto variant = pieces.size() == 3 ? pieces[1] : std::string_view();
    if ((!variant.empty() && !hasWord(variant, {"fp", "bf", "ema", "nonema", "float", "half"}))
        || (pieces.front() == "model" && pieces.back() == "bin")) {
        return std::nullopt;
    }
    return WeightsName{std::string(pieces.front()), std::string(variant), pieces.back() == "safetensors",
        name.ends_with(".json"), shardNumber(name).has_value()};
}

bool isPortedWeightsName(std::string_view name)
{
    return isOneOf(
        unshardedName(name), {"tf_model.h5", "flax_model.msgpack", "diffusion_flax_model.msgpack"});
}

bool isGuestName(std::string_view name)
{
    return (isOneOf(extensionOf(name),
                {"h5", "hdf5", "keras", "msgpack", "index", "nemo", "tar", "tgz", "zst", "xz", "bz2", "lz4"})
               && !name.ends_with(".pth.tar"))
        || name.ends_with(".weights.json") || prefixOfDataFile(name) || isPortedWeightsName(name);
}

bool isOrbaxMark(std::string_view name)
{
    return isOneOf(name, {"_METADATA", "_CHECKPOINT_METADATA"});
}

bool hasSerial(std::string_view name)
{
    const bool hasExtension = hasCheckpointExtension(name) || isGuestName(name);
    return contains(withoutNumbers(hasExtension ? beforeLast(name, '.') : name), "#");
}

bool hasCheckpointExtension(std::string_view name)
{
    return isOneOf(extensionOf(name),
               {"pt", "pth", "ckpt", "safetensors", "gguf", "onnx", "npz", "pt2", "pdparams", "keras",
                   "nemo"})
        || name.ends_with(".pth.tar") || name.ends_with(".weights.h5");
}

bool isNamedLikeWeights(std::string_view name)
{
    return hasCheckpointExtension(name)
        || isOneOf(extensionOf(name),
            {"bin", "pkl", "npy", "distcp", "h5", "hdf5", "msgpack", "ot", "pb", "tflite", "onnx_data",
                "joblib", "pdopt", "mlmodel"})
        || prefixOfDataFile(name);
}

bool looksLikeCheckpoint(const Listing& folder, const Entry& entry)
{
    const auto& name = entry.name;
    if (!entry.isFile() || name.starts_with('.') || sideFileRole(name) || isLogName(name)) {
        return false;
    }
    if (isGuestName(name)) {
        return guestLooksLikeCheckpoint(folder, entry);
    }
    // A zarr array's chunks may be compressed files of any name.
    if ((shardNumber(name) && !leadsSplitGguf(folder, entry)) || folder.hasFile(".zarray")) {
        return false;
    }
    if (hasCheckpointExtension(name) || name.ends_with(".index.json")) {
        return true;
    }
    // Looking into each of a dataset's files would cost a round trip apiece.
    return !isOneOf(extensionOf(name),
               {"distcp", "tmp", "part", "partial", "incomplete", "lock", "txt", "md", "py", "sh", "json",
                   "yaml", "yml", "toml", "ini", "cfg", "html", "pdf", "png", "jpg", "jpeg", "gif", "svg",
                   "webp", "mp4", "wav", "flac", "mp3", "parquet", "arrow", "jinja", "ipynb", "out", "err",
                   "wandb"})
        && folder.formatOf(name) != nullptr;
}

} // namespace ckptview
