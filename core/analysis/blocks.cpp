#include "core/analysis/blocks.h"

#include "core/conventions/layer_kinds.h"
#include "core/io/text.h"

namespace ckptview {

namespace {

/// The digits of "3", "layer3" or "encoder_layer_3"; nothing of "conv3".
std::string_view blockDigitsOf(std::string_view part)
{
    const auto digitsAt = part.find_last_not_of("0123456789") + 1;
    // Flax numbers the unnamed modules of each class: "Encoder1DBlock_3", "Attention_0".
    if (digitsAt > 1 && part[digitsAt - 1] == '_' && part.front() >= 'A' && part.front() <= 'Z') {
        return part.substr(digitsAt);
    }
    auto stem = part.substr(0, digitsAt);
    stem.remove_suffix(stem.ends_with('_') ? 1 : 0);
    stem.remove_suffix(stem.ends_with('s') ? 1 : 0);
    return digitsAt == 0 || stem.ends_with("layer") || stem.ends_with("block") || stem.ends_with("stage")
        ? part.substr(digitsAt)
        : std::string_view();
}

} // namespace

std::optional<BlockPlace> blockPlaceOf(std::string_view name)
{
    const auto parts = split(name, '.');
    BlockPlace place;
    for (std::size_t index = 0; index + 2 < parts.size(); ++index) {
        const auto part = parts[index];
        const auto digits = blockDigitsOf(part);
        // Such a class's number inside a block tells two of its layers apart, and starts no further block.
        if (!place.number.empty() && !digits.empty() && part.front() >= 'A' && part.front() <= 'Z') {
            break;
        }
        if (!place.number.empty() && digits.empty()
            && !(namesInnerBlocks(part) && index + 3 < parts.size() && parseUnsigned(parts[index + 1]))) {
            break;
        }
        place.stack.append(index == 0 ? "" : ".").append(part.substr(0, part.size() - digits.size()));
        if (!digits.empty()) {
            place.stack += '*';
            place.number.append(place.number.empty() ? "" : ".").append(digits);
            place.block = name.substr(0, static_cast<std::size_t>(part.data() - name.data()) + part.size());
        }
    }
    if (place.number.empty()) {
        return std::nullopt;
    }
    place.kind = name.substr(place.block.size() + 1);
    return place;
}

std::string withoutExpertNumber(std::string_view kind)
{
    std::string result(kind);
    constexpr std::string_view kHolder = "experts.";
    if (const auto at = kind.find(kHolder); at != std::string_view::npos) {
        const auto expert =
            kind.substr(at + kHolder.size(), kind.find('.', at + kHolder.size()) - at - kHolder.size());
        if (expert.size() < kind.size() - at - kHolder.size() && parseUnsigned(lastPart(expert, '_'))) {
            result.replace(at + kHolder.size(), expert.size(), "*");
        }
    }
    return result;
}

} // namespace ckptview
