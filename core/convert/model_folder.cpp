#include "core/convert/model_folder.h"

#include "core/analysis/adapter_merge.h"
#include "core/analysis/trees.h"
#include "core/conventions/layer_kinds.h"
#include "core/conventions/terms.h"
#include "core/formats/json.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <utility>
#include <vector>

namespace ckptview {

namespace {

bool isTokenizerFile(std::string_view name)
{
    return isTerm(Term::TokenizerFile, name) || name.ends_with(".tiktoken");
}

std::string configKeyOf(const Survey& survey, const std::string& networkPath, std::string_view key)
{
    auto own = childPath(networkPath, key);
    return survey.checkpoint->config(own) ? own : std::string(key);
}

bool isLoneAdapter(const Plan& plan)
{
    const auto adapter = adapterOf(*plan.survey);
    return adapter && !adapter->holdsBase && configOf(*plan.survey, plan.sourcePath, "adapter_config");
}

/// The folder of the config, else of the weights. A trainer keeps its config above the folder of its ranks.
Location homeOf(const Checkpoint& checkpoint, const std::string& configKey)
{
    for (const auto& part : checkpoint.parts) {
        if (part.role == PartRole::Config && part.key == configKey && part.location) {
            return part.location.parent();
        }
    }
    if (checkpoint.parts.empty() || !checkpoint.parts.front().location) {
        return {};
    }
    const auto& weights = checkpoint.parts.front();
    const auto above = weights.location.parent().child("..");
    return weights.format != nullptr && weights.format->joinsRanks && above.child("config.json").stat()
        ? above
        : weights.location.parent();
}

/// What the config must say of the converted weights.
struct ConfigChanges {
    std::string_view dtype;
    bool dropsQuantization = false;
    bool unties = false;
    std::optional<std::uint64_t> vocabulary;

    bool drops(std::string_view key) const { return dropsQuantization && isTerm(Term::QuantizationKey, key); }

    /// Blank where the value stays. `isOfText` is for the top level and the language model's.
    Datum valueFor(std::string_view key, bool isOfText) const
    {
        return isOneOf(key, {"dtype", "torch_dtype"})            ? textOrBlank(dtype)
            : isOfText && key == "vocab_size"                    ? Datum(vocabulary)
            : isOfText && key == "tie_word_embeddings" && unties ? Datum(false)
                                                                 : Datum();
    }
};

ConfigChanges changesFor(const Plan& plan)
{
    const auto& survey = *plan.survey;
    ConfigChanges changes{
        .dropsQuantization = survey.checkpoint == survey.decoded, .unties = hasUntiedHead(survey)};
    // The library loads every weight as this type, so it is one that holds all the matrices.
    std::set<DType> dtypes;
    for (const auto& tensor : plan.tensors) {
        if (tensor.shape.size() >= 2 && isFloat(tensor.dtype) && elementBytes(tensor.dtype) >= 2
            && survey.facts[tensor.source].part != Role::Buffer) {
            dtypes.insert(tensor.dtype);
        }
        if (tensor.shape.size() == 2 && isTokenEmbedding(tensor.name)
            && isAdapted(*survey.checkpoint, tensor.source)) {
            changes.vocabulary = tensor.shape.front();
        }
    }
    if (!dtypes.empty() && changes.dropsQuantization) {
        changes.dtype =
            nameOf(dtypes.size() == 1 || dtypes.contains(DType::Float64) ? *dtypes.begin() : DType::Float32);
    }
    return changes;
}

/// As Python writes it, since a config's fields are checked by type: 10000.0 stays a float, and may be
/// Infinity.
std::string pythonFloat(double number)
{
    const auto text = fmt::format("{}", number);
    return std::isnan(number)                           ? "NaN"
        : std::isinf(number)                            ? (number > 0 ? "Infinity" : "-Infinity")
        : text.find_first_of(".e") == std::string::npos ? text + ".0"
                                                        : text;
}

/// `changes` is null below the configs, where a key of the same name means something else.
std::string configText(Value value, const ConfigChanges* changes, bool isOfText, std::size_t depth)
{
    if (value.is(Kind::Float)) {
        return pythonFloat(value.number().value_or(0));
    }
    if (!value.is(Kind::Dict) && !value.isSequence()) {
        return value.is(Kind::BigInt) ? value.text() : toJson(value.toDatum());
    }
    std::vector<std::string> items;
    if (value.isSequence()) {
        std::ranges::transform(value.list(), std::back_inserter(items),
            [&](Value item) { return configText(item, nullptr, false, depth + 1); });
        return "[" + joined(items, ", ") + "]";
    }
    const std::string indentation(2 * depth, ' ');
    const auto add = [&](std::string_view key, const std::string& text) {
        items.push_back(fmt::format("\n{}  {}: {}", indentation, toJson(key), text));
    };
    for (const auto& [key, member] : value.members()) {
        if (changes != nullptr && changes->drops(key)) {
            continue;
        }
        const auto changed = changes != nullptr ? changes->valueFor(key, isOfText) : Datum();
        add(key,
            !changed.isBlank() ? toJson(changed)
                               : configText(member, member["model_type"] ? changes : nullptr,
                                     key == "text_config", depth + 1));
    }
    if (depth == 0 && changes->unties && !value["tie_word_embeddings"]) {
        add("tie_word_embeddings", "false");
    }
    return items.empty() ? "{}" : fmt::format("{{{}\n{}}}", joined(items, ","), indentation);
}

void takeFiles(Plan& plan, const Location& folder, const std::function<bool(std::string_view)>& isWanted)
{
    for (const auto& entry : folder.list()) {
        if (entry.isFile() && isWanted(entry.name)) {
            plan.companions.push_back({entry.name, folder.child(entry.name)});
        }
    }
}

} // namespace

Value configOf(const Survey& survey, const std::string& networkPath, std::string_view key)
{
    return survey.checkpoint->config(configKeyOf(survey, networkPath, key));
}

std::string weightsNameFor(const Plan& plan)
{
    const bool isTorch = plan.options.target == Target::PyTorch;
    return fmt::format("{}.{}",
        isLoneAdapter(plan)                                                 ? "adapter_model"
            : configOf(*plan.survey, plan.sourcePath)["_diffusers_version"] ? "diffusion_pytorch_model"
            : isTorch                                                       ? "pytorch_model"
                                                                            : "model",
        isTorch ? "bin" : "safetensors");
}

void addCompanions(Plan& plan)
{
    const auto& survey = *plan.survey;
    if (plan.options.target != Target::Safetensors && plan.options.target != Target::PyTorch) {
        throw Error("a model's folder holds safetensors or PyTorch's format; name a file for any other");
    }
    if (survey.checkpoint->layout == "diffusers" && !survey.options.model && !plan.options.network) {
        throw Error("a folder holds one model, and this is a pipeline; choose one of its networks");
    }
    if (isTree(*survey.checkpoint)) {
        plan.warnings.emplace_back(
            "The weights keep their own framework's names and axes, so from_pretrained "
            "will not find them in a PyTorch model.");
    }
    const std::string key = isLoneAdapter(plan) ? "adapter_config" : "config";
    const auto home = homeOf(*survey.checkpoint, configKeyOf(survey, plan.sourcePath, key));
    if (!home || !home.child(key + ".json").stat()) {
        plan.warnings.emplace_back(
            "The input has no config.json, so from_pretrained needs one from elsewhere.");
        return;
    }
    Companion config{key + ".json", home.child(key + ".json")};
    bool hasOwnCode = false;
    try {
        const JsonDocument document(config.source.open()->whole());
        const auto changes = key == "config" ? changesFor(plan) : ConfigChanges();
        config.text = configText(document.root(), &changes, true, 0) + "\n";
        hasOwnCode = static_cast<bool>(document.root()["auto_map"]);
    } catch (const Error& error) {
        throw error.at(config.name);
    }

    // Tokens that were added for an adapter are in its own tokenizer.
    auto tokenizer = home;
    if (const auto adapter = mergedAdapterOf(*survey.checkpoint);
        adapter && adapter->config("adapter_config")) {
        const auto own = homeOf(*adapter, "adapter_config");
        tokenizer = own && own.child("tokenizer_config.json").stat() ? own : home;
    }
    takeFiles(plan, tokenizer, isTokenizerFile);
    takeFiles(plan, home, [&](std::string_view name) {
        return name == "generation_config.json" || name.ends_with("processor_config.json")
            || (hasOwnCode && name.ends_with(".py"));
    });
    // Last, since a library takes a folder for a model once it has this.
    plan.companions.push_back(std::move(config));
}

} // namespace ckptview
