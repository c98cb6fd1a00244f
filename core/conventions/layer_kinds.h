#pragma once

#include <cstdint>
#include <string_view>

namespace ckptview {

/// What a layer does, as far as its name and the rank of its weight tell.
enum class LayerKind : std::uint8_t {
    Mlp,
    Embedding,
    Attention,
    Norm,
    Expert,
    Convolution,
    Head,
    Router,
    Other
};

constexpr std::size_t kLayerKindCount = 9;

/// In the plural: "Embeddings".
std::string_view titleOf(LayerKind kind);
/// `module` is a tensor's name less its last part, and `rank` the highest among the module's tensors.
LayerKind layerKindOf(std::string_view module, std::size_t rank, bool isInBlock);

/// Whether a tensor's name is that of a language model's table of tokens.
bool namesTokenTable(std::string_view name);
/// The same in PyTorch's spelling alone: the weight that the head may be tied to.
bool isTokenEmbedding(std::string_view name);

/// Whether this class of transformers generates tokens.
bool isGenerativeClass(std::string_view className);

inline constexpr std::string_view kUsualHead = "lm_head.weight";
/// The weight that gives this family's logits. Where it is tied, no file has its name.
std::string_view headOfFamily(std::string_view family);
/// Whether a part of a name, followed by a number, holds the blocks of one stage.
bool namesInnerBlocks(std::string_view part);
/// Whether this family's config means something else by its depth, width or vocabulary than the usual.
bool countsItsOwnWay(std::string_view family);
/// Whether models of this family leave that tensor out of that block.
bool isOmittedByDesign(std::string_view family, std::uint64_t block, std::string_view kind);

} // namespace ckptview
