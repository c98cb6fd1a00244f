#include "core/conventions/layer_kinds.h"

#include "core/conventions/words.h"
#include "core/io/text.h"

#include <algorithm>
#include <array>
#include <string>
#include <utility>

namespace ckptview {

std::string_view titleOf(LayerKind kind)
{
    constexpr std::array<std::string_view, kLayerKindCount> kTitles{
        "MLP", "Embeddings", "Attention", "Norms", "Experts", "Convolutions", "Heads", "Routers", "Other"};
    return kTitles.at(static_cast<std::size_t>(kind));
}

LayerKind layerKindOf(std::string_view module, std::size_t rank, bool isInBlock)
{
    const auto words = wordsIn(module);
    const auto has = [&](std::initializer_list<std::string_view> wanted) {
        return std::ranges::any_of(words, [&](const std::string& word) { return isOneOf(word, wanted); });
    };
    if (rank <= 1
        && has({"norm", "layernorm", "layernorms", "rmsnorm", "batchnorm", "normalization", "ln", "bn", "gn",
            "layrnorm"})) {
        return LayerKind::Norm;
    }
    if (has({"router"}) || module.ends_with("moe.gate") || module.ends_with("mlp.gate")
        || module.ends_with("ffn_gate_inp")) {
        return LayerKind::Router;
    }
    if (has({"experts", "exps"}) && !has({"shared"})) {
        return LayerKind::Expert;
    }
    if (has({"attn", "attention", "attentions", "mha"}) && !has({"ff"})) {
        return LayerKind::Attention;
    }
    if (has({"mlp", "mlpblock", "ffn", "ff", "feed", "feedforward", "moe", "densereludense"})
        || (isInBlock && rank <= 2 && has({"intermediate", "output", "fc", "linear"}))) {
        return LayerKind::Mlp;
    }
    if (!isInBlock
        && (has({"head", "heads", "classifier", "fc", "score", "output", "pooler", "predictions"})
            || module == "embed_out")) {
        return LayerKind::Head;
    }
    if (has({"embed", "embd", "emb", "embedding", "embeddings", "wte", "wpe", "shared", "token"})) {
        return LayerKind::Embedding;
    }
    return rank >= 3 ? LayerKind::Convolution : LayerKind::Other;
}

bool namesTokenTable(std::string_view name)
{
    return isOneOf(lastPart(name, '.'), {"weight", "embedding", "embeddings"})
        && isOneOf(lastPart(beforeLast(name, '.'), '.'),
            {"embed_tokens", "wte", "word_embeddings", "shared", "tok_embeddings", "embed_in"});
}

bool isTokenEmbedding(std::string_view name)
{
    return name.ends_with(".weight") && namesTokenTable(name);
}

bool isGenerativeClass(std::string_view className)
{
    return className.ends_with("ForCausalLM") || className.ends_with("LMHeadModel")
        || className.ends_with("ForConditionalGeneration");
}

std::string_view headOfFamily(std::string_view family)
{
    constexpr auto kHeads = std::to_array<std::pair<std::string_view, std::string_view>>({
        {"cls.predictions.decoder.weight",
            "bert big_bird deberta deberta-v2 ernie fnet layoutlm megatron-bert mobilebert mra "
            "nystromformer roc_bert roformer squeezebert tapas yoso"},
        {"lm_head.decoder.weight",
            "camembert data2vec-text esm longformer mpnet roberta roberta-prelayernorm xlm-roberta "
            "xlm-roberta-xl xmod"},
        {"predictions.decoder.weight", "albert"},
        {"decoder.weight", "modernbert modernbert-decoder"},
        {"generator_lm_head.weight", "convbert electra"},
        {"vocab_projector.weight", "distilbert"},
        {"embed_out.weight", "gpt_neox gpt_neox_japanese"},
        {"proj_out.weight", "whisper moonshine"},
        {"output_projection.weight", "biogpt trocr"},
        {"lm_head.out_proj.weight", "t5gemma t5gemma2"},
        {"output.weight", "git"},
    });
    for (const auto& [head, families] : kHeads) {
        if (std::ranges::count(split(families, ' '), family) > 0) {
            return head;
        }
    }
    return kUsualHead;
}

bool namesInnerBlocks(std::string_view part)
{
    return isOneOf(part, {"blocks", "layers", "resnets", "attentions"});
}

bool isOmittedByDesign(std::string_view family, std::uint64_t block, std::string_view kind)
{
    // In ModernBERT and the models built on it, the embedding's own norm comes just before.
    const bool isModernBert = family.starts_with("modern") || family.starts_with("pe_");
    return block == 0
        && ((isModernBert && kind.starts_with("attn_norm."))
            || (family == "axk1" && kind.starts_with("post_mlp_layernorm."))
            || (family == "zaya" && kind.ends_with("router_states_scale")));
}

bool countsItsOwnWay(std::string_view family)
{
    return family.starts_with("pp_ocr") || family.starts_with("mllama")
        || isOneOf(
            family, {"cohere_asr", "dory", "efficientnet", "hrm_text", "mask2former", "neomme", "oneformer"});
}

} // namespace ckptview
