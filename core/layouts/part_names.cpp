#include "core/layouts/part_names.h"

#include "core/conventions/terms.h"
#include "core/conventions/words.h"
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

/// A split GGUF model has no index: the first of its files that is there stands for it.
bool leadsSplitGguf(const Listing& folder, const Entry& entry)
{
    const auto& entries = folder.entries();
    const auto position = static_cast<std::size_t>(&entry - entries.data());
    return entry.name.ends_with(".gguf")
        && (position == 0 || !shardNumber(entries[position - 1].name)
            || unshardedName(entries[position - 1].name) != unshardedName(entry.name));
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

bool hasCheckpointExtension(std::string_view name)
{
    return isOneOf(extensionOf(name),
               {"pt", "pth", "ckpt", "safetensors", "gguf", "onnx", "npz", "pt2", "pdparams"})
        || name.ends_with(".pth.tar");
}

bool isNamedLikeWeights(std::string_view name)
{
    return hasCheckpointExtension(name)
        || isOneOf(extensionOf(name),
            {"bin", "pkl", "npy", "distcp", "h5", "keras", "msgpack", "ot", "pb", "tflite", "onnx_data",
                "nemo", "joblib", "pdopt", "mlmodel"});
}

bool looksLikeCheckpoint(const Listing& folder, const Entry& entry)
{
    const auto& name = entry.name;
    if (!entry.isFile() || name.starts_with('.') || sideFileRole(name) || isLogName(name)
        || (shardNumber(name) && !leadsSplitGguf(folder, entry))) {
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
        && folder.isRecognised(name);
}

} // namespace ckptview
