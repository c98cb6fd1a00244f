"""Writes the order in which each family lists its parameters to resources/orders.

Needs torch and transformers; run it with version 4 and with version 5, which have a table each. A family is
kept only if the table gives back the order of every one of its models that was tried.
"""

import json
from pathlib import Path

import torch
import transformers
from transformers.models.auto import modeling_auto

FAMILIES = """
albert bart bert bloom clip cohere convnext deberta-v2 deit dinov2 distilbert electra falcon gemma gemma2
gemma3_text gpt2 gpt_bigcode gpt_neo gpt_neox gptj granite hubert llama mamba marian mbart mistral mixtral
modernbert mpnet mt5 olmo olmo2 opt phi phi3 qwen2 qwen2_moe qwen3 qwen3_moe resnet roberta siglip
smollm3 stablelm starcoder2 swin t5 vit wav2vec2 whisper xlm-roberta
""".split()  # noqa: SIM905
HEADS = """
CAUSAL_LM MASKED_LM SEQ_TO_SEQ_CAUSAL_LM SEQUENCE_CLASSIFICATION TOKEN_CLASSIFICATION QUESTION_ANSWERING
IMAGE_CLASSIFICATION SPEECH_SEQ_2_SEQ CTC
""".split()  # noqa: SIM905
LAYER_COUNTS = ("num_hidden_layers", "encoder_layers", "decoder_layers", "num_decoder_layers")

IS_FOUR = transformers.__version__.startswith("4.")

Order = dict[str, list[str]]


def saved_names(model: torch.nn.Module) -> list[str]:
    """Version 5 saves some weights under the names of version 4. Empty if it also splits or joins any."""
    weights = dict(model.named_parameters(remove_duplicate=False))
    saved = [
        list(transformers.core_model_loading.revert_weight_conversion(model, {name: weight}))
        for name, weight in weights.items()
    ]
    return [names[0] for names in saved] if all(len(names) == 1 for names in saved) else []


def models_of(family: str) -> list[torch.nn.Module]:
    tables = [getattr(modeling_auto, f"MODEL_FOR_{head}_MAPPING_NAMES") for head in HEADS]
    models = []
    for table in [*tables, modeling_auto.MODEL_MAPPING_NAMES]:
        if family not in table:
            continue
        config = transformers.AutoConfig.for_model(family)
        for key in LAYER_COUNTS:
            if isinstance(getattr(config, key, None), int) and family != "swin":
                setattr(config, key, 2)
        name = table[family]
        with torch.device("meta"):
            models.append(getattr(transformers, name if isinstance(name, str) else name[0])(config))
    return models


def add_names(order: Order, names: list[str]) -> None:
    """Puts each new child right after the sibling that came before it."""
    latest: dict[str, str] = {}
    for name in names:
        parent, segments = "", name.split(".")
        for depth, segment in enumerate(segments):
            if segment.isdigit():
                continue
            siblings, module = order.setdefault(parent, []), ".".join(segments[:depth])
            if segment not in siblings:
                siblings.insert(siblings.index(latest[module]) + 1 if module in latest else 0, segment)
            latest[module], parent = segment, segment


def place_of(order: Order, name: str) -> list[int]:
    parent, place = "", []
    for segment in name.split("."):
        place.append(int(segment) if segment.isdigit() else order[parent].index(segment))
        parent = parent if segment.isdigit() else segment
    return place


def order_of(lists: list[list[str]]) -> Order | None:
    order: Order = {}
    for names in lists:
        add_names(order, names)
    if any(sorted(names, key=lambda name: place_of(order, name)) != names for names in lists):
        return None
    return {parent: names for parent, names in order.items() if names not in (["weight"], ["weight", "bias"])}


def main() -> None:
    rows = []
    for family in FAMILIES:
        models = models_of(family)
        own = [[name for name, _ in model.named_parameters(remove_duplicate=False)] for model in models]
        saved = own if IS_FOUR else [saved_names(model) for model in models]
        for title, lists in ({family: own} | ({f"{family} as saved": saved} if saved != own else {})).items():
            if order := order_of(lists):
                table = {key: " ".join(names) for key, names in order.items()}
                rows.append(f'"{title}": {json.dumps(table)}')
            else:
                print(f"{title} has no single order, and is left out")
    source = f"transformers {transformers.__version__} (Apache-2.0), by scripts/make_module_orders.py"
    path = Path(__file__).resolve().parents[1] / f"resources/orders/transformers{'4' if IS_FOUR else ''}.json"
    path.write_text(f'{{"source": "{source}", "families": {{\n' + ",\n".join(rows) + "\n}}\n")


if __name__ == "__main__":
    main()
