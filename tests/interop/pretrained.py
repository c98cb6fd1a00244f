"""Checks merging, dequantizing and loading code against peft, bitsandbytes and transformers.

    pretrained.py CLI [WORD...]

With WORDs, only the checks whose names hold one of them run. Two models come from the Hugging Face Hub.
"""

import contextlib
import json
import os
import sys
import tempfile
import warnings
from pathlib import Path

import peft
import torch
import torch.distributed.checkpoint
import transformers
from harness import CLI, expect, run
from huggingface_hub import snapshot_download
from transformers import AutoModelForCausalLM, AutoTokenizer, BitsAndBytesConfig
from weights_support import cli_json, run_here

TEXT = "A checkpoint holds the weights of a model, and often the state of its optimizer."
TOKENS = torch.tensor([[1, 5, 2, 7, 3, 9]])
TINY = {"hidden_size": 64, "intermediate_size": 64, "num_attention_heads": 2, "num_key_value_heads": 1}
TINY |= {"num_hidden_layers": 2, "vocab_size": 32, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
NF4 = {"load_in_4bit": True, "bnb_4bit_quant_type": "nf4", "bnb_4bit_use_double_quant": True}


def download(name):
    return snapshot_download(
        name, allow_patterns=["*.json", "merges.txt", "model.safetensors"], ignore_patterns="*/*"
    )


def load(folder, **options):
    model, report = AutoModelForCausalLM.from_pretrained(folder, output_loading_info=True, **options)
    assert not report["missing_keys"] and not report["mismatched_keys"], report
    return model


def logits(model, tokens=TOKENS):
    with torch.no_grad():
        return model.eval()(input_ids=tokens).logits.float()


def expect_logits(what, ours, theirs, unchanged=None):
    """`unchanged` are the logits before the adapter or the quantizer, to show that the check can fail."""
    gap = (ours - theirs).abs().max().item()
    moved = None if unchanged is None else (unchanged - theirs).abs().max().item()
    figures = f"largest gap {gap:.1e}" + ("" if moved is None else f", against {moved:.1e} without")
    expect(
        f"{what} ({figures})", gap < 2e-5 * theirs.abs().max() and (moved is None or moved > 1000 * gap), True
    )


def trained(base, tokens, folder, **options):
    """A few real steps, saved into `folder`."""
    torch.manual_seed(0)
    model = peft.get_peft_model(base, peft.LoraConfig(**{"r": 8, "lora_alpha": 12} | options))
    optimizer = torch.optim.AdamW([each for each in model.parameters() if each.requires_grad], lr=1e-3)
    for _ in range(3):
        model(input_ids=tokens).logits.logsumexp(-1).mean().backward()
        optimizer.step()
        optimizer.zero_grad()
    model.save_pretrained(folder)
    return model


def converted(source, *options):
    run(CLI, "convert", source, "out/", "--force", *options)
    return load("out")


def verdict(base, merged, adapter, status):
    return json.loads(run(CLI, "diff", base, merged, "--adapter-a", adapter, "--json", status=status))[
        "verdict"
    ]


def check_merging():
    smol, gpt2 = download("HuggingFaceTB/SmolLM2-135M-Instruct"), download("openai-community/gpt2")
    for what, source, options in (
        ("SmolLM2 with a LoRA", smol, {"target_modules": "all-linear"}),
        ("SmolLM2 with a DoRA", smol, {"target_modules": ["q_proj", "down_proj"], "use_dora": True}),
        ("GPT-2 with an rsLoRA", gpt2, {"target_modules": ["c_attn", "c_proj"], "use_rslora": True}),
    ):
        tokens = AutoTokenizer.from_pretrained(source)(TEXT, return_tensors="pt").input_ids
        base = load(source, dtype=torch.float32)
        before = logits(base, tokens)
        model = trained(base, tokens, "adapter", **options)
        ours = converted(source, "--adapter", "adapter")
        expect_logits(
            f"{what}, merged, gives peft's logits", logits(ours, tokens), logits(model, tokens), before
        )
        expect(
            "its tokenizer came along",
            AutoTokenizer.from_pretrained("out")(TEXT).input_ids,
            tokens[0].tolist(),
        )
        # The hub's GPT-2 has buffers that transformers no longer saves.
        status = int(source == gpt2)
        for dtype in (torch.float32, torch.bfloat16):
            peft.PeftModel.from_pretrained(
                load(source, dtype=dtype), "adapter"
            ).merge_and_unload().save_pretrained("m")
            expect(
                f"peft's merge in {dtype} is recognised",
                verdict(source, "m", "adapter", status)[:9],
                "B is the ",
            )
        load(source).save_pretrained("m")
        expect("the base alone is not", verdict(source, "m", "adapter", status=1)[:9], "B is not ")


def check_dequantizing():
    source = download("HuggingFaceTB/SmolLM2-135M-Instruct")
    tokens = AutoTokenizer.from_pretrained(source)(TEXT, return_tensors="pt").input_ids
    before = logits(load(source, dtype=torch.float32), tokens)

    def quantized(options):
        settings = BitsAndBytesConfig(**options, bnb_4bit_compute_dtype=torch.float32)
        return load(source, quantization_config=settings, dtype=torch.float32, device_map="cpu")

    for what, options in (("int8", {"load_in_8bit": True}), ("FP4", {"load_in_4bit": True}), ("NF4", NF4)):
        model = quantized(options)
        model.save_pretrained(what)
        ours, theirs = logits(converted(what), tokens), logits(model.dequantize(torch.float32), tokens)
        expect_logits(f"SmolLM2 in {what}, decoded, gives bitsandbytes' logits", ours, theirs, before)

    trained(quantized(NF4), tokens, "adapter", target_modules="all-linear")
    ours = logits(converted("NF4", "--adapter", "adapter"), tokens)
    model = peft.PeftModel.from_pretrained(quantized(NF4).dequantize(torch.float32), "adapter")
    expect_logits("a QLoRA, merged, gives peft's logits", ours, logits(model, tokens), theirs)


def save_tiny(kind, folder="base", **options):
    torch.manual_seed(0)
    AutoModelForCausalLM.from_config(kind(**TINY | options)).save_pretrained(folder)
    return load(os.path.abspath(folder))


def check_tied_heads():
    for what, options in (
        ("the embedding", {"target_modules": ["embed_tokens"]}),
        ("the head", {"target_modules": ["lm_head"]}),
        ("both, kept tied", {"target_modules": ["embed_tokens"], "ensure_weight_tying": True}),
        ("a saved embedding", {"modules_to_save": ["embed_tokens"]}),
        ("a saved head", {"modules_to_save": ["lm_head"]}),
        ("saved and kept tied", {"modules_to_save": ["embed_tokens"], "ensure_weight_tying": True}),
    ):
        model = trained(
            save_tiny(transformers.LlamaConfig, tie_word_embeddings=True), TOKENS, "adapter", **options
        )
        ours = converted("base", "--adapter", "adapter")
        expect_logits(f"a tied model with an adapter on {what} converts", logits(ours), logits(model))


def check_added_tokens():
    for target in ("q_proj", "embed_tokens"):
        base = save_tiny(transformers.LlamaConfig, tie_word_embeddings=True)
        base.resize_token_embeddings(40, mean_resizing=False)
        model = trained(base, TOKENS, "adapter", target_modules=[target])
        ours = converted("base", "--adapter", "adapter")
        expect_logits(
            f"a tied model with added tokens and a LoRA on {target} converts", logits(ours), logits(model)
        )
        expect("its head is tied only if it can be", ours.config.tie_word_embeddings, target == "q_proj")


def check_families():
    experts = {"num_experts_per_tok": 2, "moe_intermediate_size": 32}
    for kind, options in (
        (transformers.Qwen3MoeConfig, {"num_experts": 4, **experts}),
        (transformers.MixtralConfig, {"num_local_experts": 4}),
        (transformers.Gemma2Config, {"head_dim": 16}),
        (transformers.Phi3Config, {}),
        (transformers.GPTNeoXConfig, {}),
        (transformers.OPTConfig, {"ffn_dim": 48, "word_embed_proj_dim": 64}),
    ):
        model = trained(save_tiny(kind, **options), TOKENS, "adapter", target_modules="all-linear")
        ours, before = logits(converted("base", "--adapter", "adapter")), logits(load("base"))
        expect_logits(f"a {kind.model_type} with a LoRA on every layer converts", ours, logits(model), before)


def check_loading_adapters():
    for what, options in (("a LoRA", {}), ("a DoRA", {"use_dora": True, "task_type": "CAUSAL_LM"})):
        model = trained(save_tiny(transformers.LlamaConfig), TOKENS, "adapter", **options)
        for path in ("adapter", "adapter/adapter_model.safetensors"):
            expect_logits(
                f"the code for {what} at {path} loads it", logits(run_here(path)["model"]), logits(model)
            )

    base = save_tiny(transformers.LlamaConfig)
    base.resize_token_embeddings(40, mean_resizing=False)
    model = trained(base, TOKENS, "adapter", modules_to_save=["embed_tokens", "lm_head"])
    expect_logits("the code for added tokens loads them", logits(run_here("adapter")["model"]), logits(model))
    expect_logits("and they merge", logits(converted("base", "--adapter", "adapter")), logits(model))

    base = transformers.AutoModelForSequenceClassification.from_pretrained(
        os.path.abspath("base"), num_labels=3
    )
    model = trained(base, TOKENS, "adapter", task_type="SEQ_CLS")
    expect_logits("the code for a classifier loads it", logits(run_here("adapter")["model"]), logits(model))


def check_resuming_an_adapter():
    model = peft.get_peft_model(save_tiny(transformers.LlamaConfig), peft.LoraConfig(task_type="CAUSAL_LM"))
    settings = transformers.TrainingArguments(
        "run", max_steps=2, use_cpu=True, report_to="none", disable_tqdm=True
    )
    trainer = transformers.Trainer(
        model, settings, train_dataset=[{"input_ids": TOKENS[0], "labels": TOKENS[0]}] * 8
    )
    trainer.train()
    constant = torch.optim.lr_scheduler.LambdaLR
    resumed = run_here("run/checkpoint-2", build_scheduler=lambda optimizer: constant(optimizer, lambda _: 1))

    def moments(network, optimizer):
        return {
            name: optimizer.state[p]["exp_avg"].tolist()
            for name, p in network.named_parameters()
            if p.requires_grad
        }

    same = moments(resumed["model"], resumed["optimizer"]) == moments(model, trainer.optimizer)
    expect("a Trainer's LoRA resumes with each parameter's own moments", same, True)


def check_loading_experts():
    for kind, options in (
        (transformers.MixtralConfig, {"num_local_experts": 4}),
        (
            transformers.Qwen3MoeConfig,
            {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 24},
        ),
    ):
        model = save_tiny(kind, **options)
        expect_logits(
            f"the code for a {kind.model_type} loads it", logits(run_here("base")["model"]), logits(model)
        )
        torch.distributed.checkpoint.save(model.state_dict(), checkpoint_id=kind.model_type, no_dist=True)
        model.config.save_pretrained(kind.model_type)
        expect_logits(
            "and from a distributed checkpoint", logits(run_here(kind.model_type)["model"]), logits(model)
        )


def check_loading_quantized():
    save_tiny(transformers.LlamaConfig)
    model = load("base", quantization_config=BitsAndBytesConfig(**NF4), device_map="cpu")
    model.save_pretrained("nf4")
    expect_logits("the code for NF4 loads it", logits(run_here("nf4")["model"]), logits(load("nf4")))
    os.rename("nf4/model.safetensors", "lone.safetensors")
    expect(
        "a lone file is still NF4", len(cli_json("info", "lone.safetensors")["files"][0]["quantization"]), 1
    )
    plain = run_here("lone.safetensors", build_model=lambda: load("base"))["model"]
    expect_logits(
        "and its code loads it into the plain model", logits(plain), logits(model.dequantize(torch.float32))
    )


def main():
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    # The loading code calls ckptview-cli by name.
    os.environ["PATH"] = f"{Path(CLI).parent}{os.pathsep}{os.environ['PATH']}"
    for name, check in list(globals().items()):
        if name.startswith("check_") and any(word in name for word in sys.argv[2:] or [""]):
            with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
                check()


if __name__ == "__main__":
    main()
