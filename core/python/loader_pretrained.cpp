#include "core/python/loader_pretrained.h"

#include "core/analysis/adapter_merge.h"
#include "core/conventions/layer_kinds.h"
#include "core/conventions/terms.h"
#include "core/convert/model_folder.h"
#include "core/io/text.h"
#include "core/layouts/part_names.h"
#include "core/python/loader_torch_files.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace ckptview::loader {

namespace {

/// The folder from which the library would load these very weights; else "".
std::string ownFolderOf(const Survey& survey)
{
    const auto& checkpoint = *survey.checkpoint;
    if (checkpoint.parts.empty() || !isLoadableAsItIs(checkpoint) || runsCodeOnLoading(checkpoint)
        || mergedAdapterOf(checkpoint)) {
        return {};
    }
    const auto& weights = checkpoint.parts.front();
    const auto name = weightsNameOf(fileNameOf(weights.name));
    const bool isUsual =
        name && name->variant.empty() && weights.key == survey.model().path && survey.model().prefix.empty();
    return isUsual && weights.location ? weights.location.parent().path : "";
}

/// transformers saves each expert's weights apart, and holds them stacked.
bool hasExperts(const Survey& survey)
{
    return std::ranges::any_of(
        survey.model().names, [](std::string_view name) { return contains(name, ".experts."); });
}

bool isClassifier(std::string_view name)
{
    return isOneOf(lastPart(beforeLast(name, '.'), '.'), {"score", "classifier"})
        || name == "classifier.out_proj.weight";
}

std::optional<std::uint64_t> rowsOfWhole(const Adapter& adapter, bool (*isWanted)(std::string_view))
{
    for (const auto& [name, id] : adapter.whole) {
        const auto& shape = adapter.checkpoint->array(id).shape;
        if (shape.size() == 2 && isWanted(name)) {
            return shape.front();
        }
    }
    return std::nullopt;
}

void addPeftModel(PythonScript& script, const Survey& survey, const Adapter& adapter, Value config,
    const std::string& folder)
{
    const auto mapping = config["auto_mapping"];
    const auto name = meaningOf(Term::TaskClass, config["task_type"].text())
                          .value_or(mapping["parent_library"].text().starts_with("transformers.")
                                  ? std::string_view(mapping["base_model_class"].text())
                                  : "");
    script.require("from peft import PeftModel");
    script.paragraph();
    if (adapter.base.empty() || !isClassName(name)) {
        script.line("base = build_base_model()  # The model that it was trained on, without the adapter.");
    } else {
        const auto labels =
            contains(name, "Classification") ? rowsOfWhole(adapter, isClassifier) : std::nullopt;
        const auto& revision = config["revision"].text();
        script.require("import transformers");
        script.line("base = transformers.{}.from_pretrained({}{}{})", name, pythonString(adapter.base),
            revision.empty() ? "" : ", revision=" + pythonString(revision),
            labels ? fmt::format(", num_labels={}, ignore_mismatched_sizes=True", *labels) : "");
        if (const auto tokens = rowsOfWhole(adapter, isTokenEmbedding)) {
            script.line(
                "base.resize_token_embeddings({}, mean_resizing=False)  # The adapter has its own.", *tokens);
        }
    }
    script.line("model = PeftModel.from_pretrained(base, {}{})", pathLiteral(folder),
        survey.training.optimizers.empty() ? "" : ", is_trainable=True");
}

} // namespace

bool needsDecoding(const Survey& survey)
{
    return mergedAdapterOf(*survey.checkpoint)
        || (survey.checkpoint->decoding.stored && !survey.quantization.empty());
}

bool addPretrainedModel(PythonScript& script, const Survey& survey)
{
    const auto folder = ownFolderOf(survey);
    if (const auto adapter = adapterOf(survey)) {
        const auto config = configOf(survey, survey.model().path, "adapter_config");
        if (folder.empty() || !config["peft_type"]) {
            return false;
        }
        addPeftModel(script, survey, *adapter, config, folder);
        return true;
    }
    const auto config = configOf(survey, survey.model().path);
    const auto settings = config["quantization_config"];
    const auto& architecture = config["architectures"].at(0).text();
    const bool isQuantized = settings.is(Kind::Dict) || needsDecoding(survey);
    if (!config["model_type"] || !isClassName(architecture) || (!isQuantized && !hasExperts(survey))) {
        return false;
    }
    const auto call = fmt::format("model = transformers.{}.from_pretrained(",
        !config["auto_map"]                              ? architecture
            : config["auto_map"]["AutoModelForCausalLM"] ? "AutoModelForCausalLM"
                                                         : "AutoModel");
    const auto& method = settings["quant_method"].text();
    script.require("import transformers");
    script.paragraph();
    if (config["auto_map"]) {
        script.line(
            "# It comes with code of its own, which needs trust_remote_code=True: read that code first.");
    }
    // The other schemes' libraries need a GPU, or are not for PyTorch.
    if (!folder.empty()
        && (!isQuantized || isOneOf(method, {"bitsandbytes", "compressed-tensors"})
            || survey.decoded->decoding.isPartial)) {
        if (isQuantized) {
            script.line(
                "# It stays quantized, which needs accelerate and the library of {}.", pythonString(method));
        }
        script.line("{}{}{})", call, pathLiteral(folder), isQuantized ? R"(, device_map="auto")" : "");
        return true;
    }
    if (!folder.empty() && !method.empty()) {
        script.line(
            "# With the library of {}, from_pretrained(source) keeps it quantized.", pythonString(method));
    }
    addConversion(script, survey, "", {}, call + "converted)");
    return true;
}

bool addPipelineAdapter(PythonScript& script, const Survey& survey)
{
    const auto adapter = adapterOf(survey);
    const auto& checkpoint = *survey.checkpoint;
    const auto isOfPipeline = [](const AdapterLayer& layer) {
        return isTerm(Term::PipelineNetwork, split(layer.name, '.').front());
    };
    if (!adapter || adapter->holdsBase || checkpoint.config("adapter_config")
        || std::ranges::none_of(adapter->layers, isOfPipeline)
        || checkpoint.format->loader != PythonLoader::Safetensors || !isLoadableAsItIs(checkpoint)
        || survey.model().names.front().starts_with("base_model.")) {
        return false;
    }
    const auto file = checkpoint.files().front()->path();
    script.line("pipeline = build_pipeline()  # The Diffusers pipeline that it was trained on.");
    script.line("pipeline.load_lora_weights({}, weight_name={})", pathLiteral(folderOf(file)),
        pythonString(fileNameOf(file)));
    return true;
}

} // namespace ckptview::loader
