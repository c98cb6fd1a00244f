#include "core/conventions/frameworks.h"

namespace ckptview {

/// transformers, peft, Accelerate, Diffusers and LeRobot.
Conventions huggingFaceConventions()
{
    return {
        {
            {Term::AdapterWrapper, "base_model.model base_layer"},
            {Term::Buffer,
                "position_ids token_type_ids inv_freq original_inv_freq masked_bias cos_cached sin_cached"},
            {Term::Buffer, "final_logits_bias e_score_correction_bias expert_bias attn_mask_probs"},
            {Term::WeightsStem,
                "model pytorch_model adapter_model diffusion_pytorch_model pytorch_lora_weights "
                "pytorch_model_fsdp"},
            {Term::SideJson,
                "config=config adapter_config=config generation_config=config train_config=config "
                "model_index=config scheduler_config=config preprocessor_config=config "
                "processor_config=config quantize_config=config modules=config "
                "policy_preprocessor=config policy_postprocessor=config optimizer_param_groups=optimizer "
                "trainer_state=state training_step=state scheduler_state=state"},
            {Term::SideFile,
                "optimizer_state=optimizer training_args=config rng_state=state random_states=state "
                "sampler=state custom_checkpoint=state dl_state_dict=state"},
            {Term::TokenizerFile,
                "tokenizer.json tokenizer_config.json tokenizer.model special_tokens_map.json "
                "added_tokens.json vocab.json vocab.txt merges.txt spiece.model spm.model "
                "sentencepiece.bpe.model source.spm target.spm bpe.codes normalizer.json tekken.json "
                "tiktoken.model chat_template.jinja chat_template.json"},
            {Term::TaskClass,
                "CAUSAL_LM=AutoModelForCausalLM SEQ_2_SEQ_LM=AutoModelForSeq2SeqLM "
                "SEQ_CLS=AutoModelForSequenceClassification TOKEN_CLS=AutoModelForTokenClassification "
                "QUESTION_ANS=AutoModelForQuestionAnswering FEATURE_EXTRACTION=AutoModel"},
            {Term::PipelineNetwork, "unet transformer diffusion_model text_encoder text_encoder_2"},
            {Term::AdapterModule, "lora_A lora_B lora_embedding_A lora_embedding_B lora_magnitude_vector"},
            {Term::NotAMetric,
                "max_steps eval_steps logging_steps save_steps num_train_epochs train_batch_size"},
            {Term::StatisticsWord, "processor preprocessor postprocessor"},
            {Term::LogKey, "log_history stateful_callbacks"},
            {Term::SecondMoment, "exp_avg_sq_row exp_avg_sq_col"},
            {Term::RowFactor, "exp_avg_sq_row"},
            {Term::ColumnFactor, "exp_avg_sq_col"},
            {Term::NotASetting,
                "total_flos best_metric best_global_step best_model_checkpoint num_input_tokens_seen "
                "hub_model_id hub_token distributed_state __cached__setup_devices"},
        },
        {
            {"Adafactor", "relative_step",
                "eps eps_scale clip_threshold decay_rate beta1 scale_parameter relative_step warmup_init "
                "min_dim_size_to_factor caution",
                "step RMS exp_avg exp_avg_sq exp_avg_sq_row exp_avg_sq_col"},
            {"AdamW (transformers)", "correct_bias", "betas eps correct_bias", "step exp_avg exp_avg_sq"},
        },
    };
}

} // namespace ckptview
