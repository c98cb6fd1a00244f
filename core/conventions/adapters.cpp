#include "core/conventions/adapters.h"

#include "core/conventions/terms.h"
#include "core/conventions/words.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace ckptview {

namespace {

struct AdapterPartName {
    std::string_view segment;
    AdapterPart part;
    std::string_view method = {};
};

constexpr auto kAdapterPartNames = std::to_array<AdapterPartName>({
    {"lora_A", AdapterPart::Down},
    {"lora_B", AdapterPart::Up},
    {"lora_down", AdapterPart::Down},
    {"lora_up", AdapterPart::Up},
    {"lora_embedding_A", AdapterPart::EmbeddingDown},
    {"lora_embedding_B", AdapterPart::EmbeddingUp},
    {"lora_magnitude_vector", AdapterPart::Magnitudes},
    {"lora_E", AdapterPart::Foreign, "AdaLoRA"},
    {"lora_mid", AdapterPart::Foreign, "Tucker LoCon"},
    {"dora_scale", AdapterPart::Foreign, "LyCORIS DoRA"},
    {"hada_w1_a", AdapterPart::Foreign, "LoHa"},
    {"lokr_w1", AdapterPart::Foreign, "LoKr"},
    {"lokr_w1_a", AdapterPart::Foreign, "LoKr"},
    {"oft_blocks", AdapterPart::Foreign, "OFT"},
    {"ia3_l", AdapterPart::Foreign, "IA3"},
    {"lora_a", AdapterPart::Foreign, "MLX or torchtune LoRA"},
});

using Respelling = std::pair<std::string_view, std::string_view>;

constexpr auto kKohyaNetworks = std::to_array<Respelling>(
    {{"lora_unet_", "unet."}, {"lora_transformer_", "transformer."}, {"lora_te_", "text_encoder."},
        {"lora_te1_", "text_encoder."}, {"lora_te2_", "text_encoder_2."}, {"lora_te3_", "text_encoder_3."}});

/// Diffusers' spellings from before it used peft.
constexpr auto kOldDiffusersKeys = std::to_array<Respelling>(
    {{".lora.down.", ".lora_down."}, {".lora.up.", ".lora_up."}, {".lora_linear_layer.down.", ".lora_down."},
        {".lora_linear_layer.up.", ".lora_up."}, {".processor.to_out_lora.", ".processor.to_out.0_lora."},
        {"_lora.down.", ".lora_down."}, {"_lora.up.", ".lora_up."}, {".processor.to_", ".to_"}});

constexpr auto kPeftKinds = std::to_array<Respelling>(
    {{"LORA", "LoRA"}, {"ADALORA", "AdaLoRA"}, {"LOHA", "LoHa"}, {"LOKR", "LoKr"}, {"VERA", "VeRA"},
        {"PROMPT_TUNING", "prompt tuning"}, {"PREFIX_TUNING", "prefix tuning"}, {"P_TUNING", "P-tuning"}});

/// The ends of the layers that kohya's networks adapt, the longer first.
constexpr auto kKohyaLayerEnds = std::to_array<std::string_view>({"to_out_0", "ff_net_0_proj", "ff_net_2",
    "add_q_proj", "add_k_proj", "add_v_proj", "to_add_out", "to_q", "to_k", "to_v", "q_proj", "k_proj",
    "v_proj", "o_proj", "out_proj", "gate_proj", "up_proj", "down_proj", "proj_in", "proj_out", "proj_mlp",
    "time_emb_proj", "conv_shortcut", "conv_in", "conv_out", "skip_connection"});

bool isSetOption(const Datum& value)
{
    const auto* list = value.get<Datum::List>();
    const auto* map = value.get<Datum::Map>();
    return !value.isBlank() && value != Datum(false) && (list == nullptr || !list->empty())
        && (map == nullptr || !map->empty());
}

void nameLayer(AdapterKey& key, std::string_view layer)
{
    for (auto outer = layer; outer.ends_with(".base_layer"); outer = beforeLast(outer, '.')) {
        ++key.depth;
    }
    key.layer = beforeLast(withoutWrappers(std::string(layer) + ".weight"), '.');
    for (const auto& [prefix, network] : kKohyaNetworks) {
        if (layer.starts_with(prefix)) {
            key.layer = std::string(network).append(layer.substr(prefix.size()));
            key.isKohya = key.scalesByOne = true;
        }
    }
}

} // namespace

std::optional<AdapterKey> adapterKeyOf(std::string_view name)
{
    std::string spelling(name);
    for (const auto& [old, current] : kOldDiffusersKeys) {
        if (const auto at = spelling.find(old); at != std::string::npos && contains(name, "lora")) {
            spelling.replace(at, old.size(), current);
        }
    }
    const auto segments = split(spelling, '.');
    AdapterKey key;
    if (segments.size() > 1 && segments.back() == "alpha") {
        key.part = AdapterPart::Alpha;
        nameLayer(key, beforeLast(spelling, '.'));
        return key;
    }
    // After the part come at most an adapter's name and "weight".
    for (auto at = segments.size() - std::min<std::size_t>(segments.size(), 3); at < segments.size(); ++at) {
        const auto* known = std::ranges::find(kAdapterPartNames, segments[at], &AdapterPartName::segment);
        if (at == 0 || known == kAdapterPartNames.end()) {
            continue;
        }
        key.part =
            segments.back() == "bias" && known->part == AdapterPart::Up ? AdapterPart::Bias : known->part;
        key.method = known->method;
        if (at + 1 < segments.size() && !isOneOf(segments[at + 1], {"weight", "bias"})) {
            key.adapterName = segments[at + 1];
        }
        key.scalesByOne = key.adapterName.empty() && segments.back() == "weight"
            && (isOneOf(segments[at], {"lora_down", "lora_up"})
                || isTerm(Term::PipelineNetwork, segments.front()));
        nameLayer(key, std::string_view(spelling.data(), segments[at].data() - 1));
        return key;
    }
    return std::nullopt;
}

std::vector<std::vector<std::string>> unstackedLayersOf(std::string_view parameter)
{
    using Layers = std::vector<std::string>;
    return parameter == "down_proj" ? std::vector{Layers{"down_proj"}, Layers{"w2"}}
                                    : std::vector{Layers{"gate_proj", "up_proj"}, Layers{"w1", "w3"}};
}

std::string plainNameOf(std::string_view name)
{
    constexpr std::string_view kCopy = ".modules_to_save.";
    auto plain = withoutWrappers(name);
    if (const auto at = plain.find(kCopy); at != std::string::npos) {
        // The adapter's name follows, unless peft has saved it.
        const auto end = plain.find('.', at + kCopy.size());
        plain.erase(at, end == std::string::npos ? kCopy.size() - 1 : end - at);
    }
    return contains(plain, ".original_module.") ? "" : plain;
}

std::string shortLayerName(std::string_view layer, bool isKohya)
{
    for (const auto end : kKohyaLayerEnds) {
        if (isKohya && layer.ends_with(end)) {
            return std::string(end);
        }
    }
    // A number alone, as in "to_out.0", says nothing.
    const char separator = isKohya ? '_' : '.';
    auto name = lastPart(layer, separator);
    if (parseUnsigned(name) && name.size() < layer.size()) {
        name = layer.substr(
            layer.size() - name.size() - 1 - lastPart(beforeLast(layer, separator), separator).size());
    }
    return std::string(name);
}

bool mayBeOfAdapter(std::string_view name)
{
    return contains(name, "lora") || contains(name, "lokr_") || contains(name, "hada_")
        || contains(name, "ia3_");
}

std::string looseSpellingOf(std::string_view name)
{
    auto spelling = "_" + std::string(name);
    std::ranges::replace_if(spelling, [](char each) { return each == '.' || each == '/'; }, '_');
    for (const std::string_view container : {"_diffusion_model_", "_text_model_", "_model_"}) {
        for (auto at = spelling.find(container); at != std::string::npos; at = spelling.find(container)) {
            spelling.erase(at, container.size() - 1);
        }
    }
    // transformers renames Mixtral's on loading.
    constexpr std::string_view kSaved = "block_sparse_moe";
    const auto at = spelling.find(kSaved);
    return at == std::string::npos ? spelling : spelling.replace(at, kSaved.size(), "mlp");
}

std::string adapterKindOf(std::string_view peftType)
{
    const auto* known = std::ranges::find(kPeftKinds, peftType, &Respelling::first);
    return known != kPeftKinds.end() ? std::string(known->second) : printable(peftType);
}

std::string uncomputedOptionOf(const Datum::Map& config)
{
    if (const auto* start = memberOf(config, "init_lora_weights").get<std::string>();
        start != nullptr && !isOneOf(lowered(*start), {"gaussian", "eva", "orthogonal", "mica", "nora"})) {
        return fmt::format(
            "it was started with \"{}\", which changes the base's own weights; peft can save it as "
            "a plain LoRA",
            printable(*start));
    }
    for (const auto& [key, value] : config) {
        // peft names each new variant in one of these two ways.
        const bool isVariant = (key.starts_with("use_") || key.ends_with("_config"))
            && !isOneOf(key, {"use_rslora", "use_dora", "eva_config", "runtime_config"});
        if (isSetOption(value)
            && (isVariant
                || isOneOf(
                    key, {"alora_invocation_tokens", "layer_replication", "trainable_token_indices"}))) {
            return fmt::format("its option {} is not computed", printable(key));
        }
    }
    const auto* parameters = memberOf(config, "target_parameters").get<Datum::List>();
    for (const auto& parameter : parameters != nullptr ? *parameters : Datum::List()) {
        const auto name = parameter.text();
        if (const auto own = lastPart(name, '.');
            own != "weight" && std::ranges::count(kStackedParameters, own) == 0) {
            return fmt::format("{} among its target_parameters is not computed", printable(name));
        }
    }
    return {};
}

} // namespace ckptview
