#pragma once

#include "core/model/value.h"

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace ckptview {

/// What peft, Diffusers and kohya call the parts and the options of an adapter.

enum class AdapterPart : std::uint8_t {
    Down,
    Up,
    EmbeddingDown,
    EmbeddingUp,
    Bias,
    Magnitudes,
    Alpha,
    Foreign
};

struct AdapterKey {
    AdapterPart part = AdapterPart::Foreign;
    /// Without wrappers. kohya's "lora_te2_x" is "text_encoder_2.x".
    std::string layer;
    /// The name that peft puts into the keys of a live model, such as "default".
    std::string adapterName;
    /// How many other wrappers of the same module stand around its own.
    std::size_t depth = 0;
    /// For a Foreign part, the method that has it.
    std::string_view method;
    /// Its format takes a missing alpha to be the rank.
    bool scalesByOne = false;
    bool isKohya = false;
};

/// The parameters in which transformers stacks a layer's experts, in the order of peft's wrappers from the
/// outside in.
inline constexpr std::array<std::string_view, 2> kStackedParameters{"down_proj", "gate_up_proj"};

/// The ways in which files spell the layers of one expert whose rows, one after another, are its share of
/// such a parameter.
std::vector<std::vector<std::string>> unstackedLayersOf(std::string_view parameter);

/// Nothing for the name of an ordinary tensor.
std::optional<AdapterKey> adapterKeyOf(std::string_view name);

/// The plain model's name for a tensor that an adapter holds whole; "" for the frozen original of one.
std::string plainNameOf(std::string_view name);

/// "to_q" for a layer of kohya's, whose underscores hide where its own name starts.
std::string shortLayerName(std::string_view layer, bool isKohya);

/// A cheap test that every part of an adapter passes, and few other tensors do.
bool mayBeOfAdapter(std::string_view name);

/// A name as kohya would spell it, less the containers that classes and versions put in different places.
std::string looseSpellingOf(std::string_view name);

/// For people: "IA3" for peft's `peft_type`.
std::string adapterKindOf(std::string_view peftType);

/// The first option of a LoRA's config under which the weight is not W + c B A, as a clause; else "".
std::string uncomputedOptionOf(const Datum::Map& config);

} // namespace ckptview
