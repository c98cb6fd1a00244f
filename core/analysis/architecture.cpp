#include "core/analysis/architecture.h"

#include "core/conventions/layer_kinds.h"
#include "core/conventions/words.h"
#include "core/io/text.h"

#include <algorithm>
#include <cmath>
#include <string_view>

namespace ckptview {

namespace {

using ConfigFigure = Architecture::Figure;

/// Small enough that the products below cannot overflow.
ConfigFigure plausibleFigure(std::optional<double> number)
{
    return number && *number >= 1 && *number <= 1e9 && *number == std::floor(*number)
        ? ConfigFigure(static_cast<std::uint64_t>(*number))
        : std::nullopt;
}

ConfigFigure figureIn(Value config, std::initializer_list<std::string_view> keys)
{
    for (const auto key : keys) {
        if (const auto figure = plausibleFigure(config[key].number())) {
            return figure;
        }
    }
    return std::nullopt;
}

/// A key and a value for each head of each layer, at 2 bytes.
ConfigFigure cacheBytes(
    ConfigFigure layers, ConfigFigure heads, ConfigFigure keyWidth, ConfigFigure valueWidth)
{
    if (!layers || !heads || !keyWidth || !valueWidth) {
        return std::nullopt;
    }
    const double bytes =
        2.0 * static_cast<double>(*layers * *heads) * static_cast<double>(*keyWidth + *valueWidth);
    return bytes <= 1e9 ? ConfigFigure(static_cast<std::uint64_t>(bytes)) : std::nullopt;
}

ConfigFigure widthOfHead(ConfigFigure hidden, ConfigFigure heads)
{
    return hidden && heads && *hidden % *heads == 0 ? ConfigFigure(*hidden / *heads) : std::nullopt;
}

/// Hybrid models mix attention with layers that keep a state of fixed size.
ConfigFigure cachingLayers(Value config, ConfigFigure layers)
{
    for (const auto* key : {"kv_lora_rank", "attn_layer_period", "hybrid_override_pattern",
             "attn_layer_indices", "layers_block_type", "block_types", "num_kv_shared_layers"}) {
        if (!config[key].is(Kind::None) && config[key].integer() != 0) {
            return std::nullopt;
        }
    }
    const auto types = config["layer_types"].list();
    const auto caches = [](Value type) {
        return hasWord(type.text(), {"attention"}) && !hasWord(type.text(), {"linear"});
    };
    return types.empty() ? layers
                         : plausibleFigure(static_cast<double>(std::ranges::count_if(types, caches)));
}

Architecture architectureOfConfig(Value whole)
{
    Architecture result{whole["model_type"].text(), whole["architectures"].at(0).text()};
    auto config = whole;
    for (const auto* key : {"text_config", "llm_config", "language_config"}) {
        if (whole[key].is(Kind::Dict) && !result.isOfTextPart) {
            config = whole[key];
            result.isOfTextPart = true;
        }
    }
    result.layers = figureIn(config,
        {"encoder_layers", "num_encoder_layers", "num_hidden_layers", "n_layer", "num_layers", "n_layers"});
    result.decoderLayers = figureIn(config, {"num_decoder_layers", "decoder_layers"});
    if (!result.decoderLayers && config["is_encoder_decoder"].isTrue()) {
        result.decoderLayers = result.layers;
    }
    result.hidden = figureIn(config, {"hidden_size", "n_embd", "d_model", "dim", "n_embed"});
    result.feedForward = figureIn(
        config, {"intermediate_size", "n_inner", "d_ff", "ffn_dim", "encoder_ffn_dim", "hidden_dim"});
    result.heads = figureIn(
        config, {"num_attention_heads", "n_head", "num_heads", "n_heads", "encoder_attention_heads"});
    const auto groups = config["multi_query"].isTrue() && !config["new_decoder_architecture"].isTrue()
        ? ConfigFigure(1)
        : figureIn(config, {"num_key_value_heads", "num_kv_heads", "n_head_kv", "multi_query_group_num"});
    result.kvHeads = groups ? groups : result.heads;
    result.vocabulary = figureIn(config, {"vocab_size"});
    result.context = figureIn(
        config, {"max_position_embeddings", "n_positions", "n_ctx", "max_seq_len", "max_target_positions"});
    result.imageSize = figureIn(config, {"image_size"});
    result.patchSize = figureIn(config, {"patch_size"});
    if (result.className.ends_with("Classification")) {
        result.classes = plausibleFigure(static_cast<double>(whole["id2label"].size()));
    }
    result.experts = figureIn(config, {"num_local_experts", "num_experts", "n_routed_experts"});
    result.chosenExperts = figureIn(config, {"num_experts_per_tok", "experts_per_token"});
    for (const auto each : {config, whole}) {
        if (const auto tie = each["tie_word_embeddings"]; tie.is(Kind::Bool)) {
            result.isHeadTied = tie.isTrue() || result.isHeadTied == true;
        }
    }

    if (groups || config["n_embd"] || config["is_decoder"].isTrue() || isGenerativeClass(result.className)) {
        const auto decoderHeads = figureIn(config, {"decoder_attention_heads"});
        auto width = figureIn(config, {"head_dim", "d_kv", "kv_channels"});
        width = width ? width : widthOfHead(result.hidden, decoderHeads ? decoderHeads : result.heads);
        result.kvCacheBytesPerToken =
            cacheBytes(cachingLayers(config, result.decoderLayers ? result.decoderLayers : result.layers),
                decoderHeads && !groups ? decoderHeads : result.kvHeads, width, width);
    }
    return result;
}

Architecture architectureOfGguf(const Survey& survey, const std::string& family)
{
    const auto& checkpoint = *survey.checkpoint;
    const auto entry = [&](const char* key) -> const Datum& {
        return checkpoint.metadataValue(family + "." + key);
    };
    const auto figure = [&](const char* key, ConfigFigure otherwise = {}) {
        return entry(key).isBlank() ? otherwise : plausibleFigure(entry(key).number());
    };
    Architecture result{.family = family,
        .layers = figure("block_count"),
        .decoderLayers = figure("decoder_block_count"),
        .hidden = figure("embedding_length"),
        .feedForward = figure("feed_forward_length"),
        .heads = figure("attention.head_count"),
        .vocabulary = figure("vocab_size"),
        .context = figure("context_length"),
        .experts = figure("expert_count"),
        .chosenExperts = figure("expert_used_count")};
    result.kvHeads = figure("attention.head_count_kv", result.heads);
    // The metadata's copy of a long list is cut short.
    const auto tokens = checkpoint.root()["metadata"]["tokenizer.ggml.tokens"];
    if (!result.vocabulary) {
        const auto* list = checkpoint.metadataValue("tokenizer.ggml.tokens").get<Datum::List>();
        result.vocabulary = plausibleFigure(static_cast<double>(tokens ? tokens.size()
                : list != nullptr                                      ? list->size()
                                                                       : 0));
    }
    if (entry("attention.causal") != Datum(false) && !figure("attention.kv_lora_rank")
        && !figure("ssm.state_size")) {
        const auto width = figure("attention.key_length", widthOfHead(result.hidden, result.heads));
        result.kvCacheBytesPerToken =
            cacheBytes(result.layers, result.kvHeads, width, figure("attention.value_length", width));
    }
    return result;
}

ConfigFigure activeParametersOf(const Survey& survey, std::uint64_t experts, std::uint64_t chosen)
{
    const auto& model = survey.model();
    std::uint64_t routed = 0;
    for (std::size_t index = 0; index < model.tensors.size(); ++index) {
        const auto& facts = survey.facts[model.tensors[index]];
        const auto& name = model.names[index];
        if (facts.role == Role::Parameter && !facts.isRepeat && contains(name, "exp")
            && hasWord(name, {"experts", "exps"}) && !hasWord(name, {"shared"})) {
            routed += survey.checkpoint->array(model.tensors[index]).elements;
        }
    }
    return routed == 0 || routed % experts != 0 || chosen > experts || !survey.whyCountsMislead.empty()
        ? std::nullopt
        : ConfigFigure(survey.totals.parameters - routed / experts * (experts - chosen));
}

} // namespace

std::optional<Architecture> architectureOf(const Survey& survey)
{
    const auto& checkpoint = *survey.checkpoint;
    std::optional<Architecture> result;
    if (const auto* family = checkpoint.metadataValue("general.architecture").get<std::string>()) {
        result = architectureOfGguf(survey, *family);
    } else if (const auto config = checkpoint.config(); !config["model_type"].text().empty()) {
        result = architectureOfConfig(config);
    }
    if (result && result->experts && result->chosenExperts) {
        result->activeParameters = activeParametersOf(survey, *result->experts, *result->chosenExperts);
    }
    return result;
}

} // namespace ckptview
