#include "core/conventions/frameworks.h"

namespace ckptview {

/// The habits of hand-written training scripts, and of libraries that add only a name or two.
Conventions commonConventions()
{
    return {{
        {Term::ModelKey,
            "state_dict model model_state_dict model_state net network network_weights module params weights "
            "policy.pth"},
        {Term::ModelWord, "model models statedict weights student generator policy"},
        {Term::OptimizerWord, "optimizer optimizers optim"},
        {Term::WeightName, "weight weights bias biases kernel w embedding"},
        {Term::Buffer,
            "mask pe tril freqs_cis anchors anchor_grid cluster_size ema_cluster_size embed_avg pixel_mean "
            "pixel_std _float_tensor _u _v num_updates"},
        // The noise schedule of latent diffusion and its heirs.
        {Term::Buffer,
            "alphas_cumprod_prev posterior_variance posterior_log_variance_clipped posterior_mean_coef1 "
            "posterior_mean_coef2"},
        // thop and its kin leave these in every module that they profiled.
        {Term::Buffer, "total_ops total_params"},
        {Term::AverageWord, "ema swa shadow emamodel modelema"},
        {Term::AverageCounter, "decay num_updates updates step steps initted optimization_step"},
        {Term::RandomWord, "rng random"},
        {Term::ConfigurationWord,
            "config configs configuration cfg args arguments kwargs param params parameters hparams "
            "hyperparameters hyperparams opts options settings flags callback callbacks"},
        {Term::LogKey, "history"},
        {Term::SideFile, "optimizer=optimizer scheduler=state scaler=state criterion=state"},
        {Term::EpochKey, "epoch current_epoch cur_epoch epoch_num epoch_idx start_epoch last_epoch"},
        {Term::StepKey,
            "global_step global_steps step step_num cur_step iteration iter iter_num num_updates train_step "
            "num_timesteps steps"},
        // kohya's scripts, in the metadata.
        {Term::EpochKey, "ss_epoch"},
        {Term::StepKey, "ss_steps"},
        {Term::BaseModelKey, "ss_sd_model_name ss_base_model_version modelspec.architecture"},
        {Term::ContentHash, "sshs_model_hash sshs_legacy_hash modelspec.hash_sha256"},
        {Term::GroupBookkeeping,
            "name names group_name param_group layer_id layer_name lr_mult wd_mult decay_mult lr_multiplier "
            "is_last_layer initial_momentum fix_lr"},
        {Term::LowerIsBetter,
            "error err mse mae rmse mape wer cer eer ppl perplexity fid kid lpips nll bpc bpb bpd"},
        {Term::HigherIsBetter,
            "score auc auroc map ap iou miou dice bleu rouge rougel meteor cider recall precision psnr ssim "
            "reward return fitness ndcg mrr success pearson spearman spearmanr correlation match"},
        {Term::AccuracyWord, "acc accuracy top"},
        {Term::ValidationWord, "val valid validation eval evaluation dev test valloss valacc"},
        {Term::NotALoss,
            "best min minimum lowest scale scaler scaling weight weights coef coeff coefficient lambda "
            "factor patience threshold"},
        {Term::NotAMetric,
            "seed batch_size epochs num_epochs max_epochs total_epochs total_steps warmup_steps "
            "weight_decay num_classes world_size version checkpoint_version"},
        {Term::NotASetting,
            "output_dir out_dir outdir output output_path save_dir save_path log_dir logdir logging_dir "
            "checkpoint_dir ckpt_dir run_dir work_dir dirpath default_root_dir run_name run_id exp_name "
            "experiment experiment_name job_name name project resume resume_from_checkpoint start_epoch "
            "timestamp date time hostname rank local_rank gpu"},
    }};
}

} // namespace ckptview
