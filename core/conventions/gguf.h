#pragma once

#include <array>
#include <string_view>
#include <utility>

namespace ckptview {

/// The values of general.architecture whose conversion changes no value.
struct GgufFamily {
    std::string_view name;
    /// The two halves of each head of q and k are interleaved.
    bool interleavesHeads;
};
inline constexpr auto kGgufFamilies = std::to_array<GgufFamily>({{"llama", true}, {"granite", true},
    {"olmo", true}, {"qwen2", false}, {"qwen3", false}, {"qwen3moe", false}});

/// A GGUF module, and what transformers may call it; "#" is the number of an expert.
inline constexpr auto kGgufModules = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"token_embd", "embed_tokens"},
    {"output_norm", "norm"},
    {"output", "lm_head"},
    {"attn_norm", "input_layernorm"},
    {"attn_q", "self_attn.q_proj"},
    {"attn_k", "self_attn.k_proj"},
    {"attn_v", "self_attn.v_proj"},
    {"attn_output", "self_attn.o_proj"},
    {"attn_q_norm", "self_attn.q_norm"},
    {"attn_k_norm", "self_attn.k_norm"},
    {"ffn_norm", "post_attention_layernorm"},
    {"ffn_gate", "mlp.gate_proj"},
    {"ffn_up", "mlp.up_proj"},
    {"ffn_down", "mlp.down_proj"},
    {"ffn_gate_inp", "mlp.gate"},
    {"ffn_gate_inp", "block_sparse_moe.gate"},
    {"ffn_gate_exps", "mlp.experts.#.gate_proj"},
    {"ffn_up_exps", "mlp.experts.#.up_proj"},
    {"ffn_down_exps", "mlp.experts.#.down_proj"},
    {"ffn_gate_exps", "block_sparse_moe.experts.#.w1"},
    {"ffn_up_exps", "block_sparse_moe.experts.#.w3"},
    {"ffn_down_exps", "block_sparse_moe.experts.#.w2"},
});

} // namespace ckptview
