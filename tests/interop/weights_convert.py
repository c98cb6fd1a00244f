"""Each framework loads what `convert` writes."""

import shutil
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
import torchvision
import transformers
from harness import CLI, expect, run
from huggingface_hub import hf_hub_download
from weights_support import as_lists, evaluate_in, typed, used_cnn

PLAIN = [
    torch.float64,
    torch.float32,
    torch.float16,
    torch.int64,
    torch.int32,
    torch.int8,
    torch.uint8,
    torch.bool,
]


def saved_state(*dtypes):
    """Saves source.pt as a trainer would, and gives the tensors that its conversions must hold."""
    state = dict(used_cnn().state_dict())
    state |= {
        f"as_{str(dtype)[6:]}.weight": (torch.rand(2, 3) * 100).to(dtype) for dtype in (*PLAIN, *dtypes)
    }
    state["transposed.weight"] = torch.randn(3, 5).T
    state["tied.weight"] = state["fc.weight"]
    torch.save(
        {"epoch": 3, "state_dict": {f"module.{name}": each for name, each in state.items()}}, "source.pt"
    )
    return state


def check_torch_and_safetensors_load_conversions():
    state = saved_state(torch.bfloat16, torch.float8_e4m3fn)
    run(CLI, "convert", "source.pt", "out.pt")
    loaded = torch.load("out.pt", weights_only=True)
    expect("torch loads equal values", typed(loaded), typed(state))
    expect("tied weights stay tied", loaded["tied.weight"].data_ptr(), loaded["fc.weight"].data_ptr())
    run(CLI, "convert", "source.pt", "out.safetensors")
    expect(
        "safetensors loads equal values", typed(safetensors.torch.load_file("out.safetensors")), typed(state)
    )

    run(CLI, "convert", "source.pt", "cast.pt", "--dtype", "bfloat16")
    cast = {name: each.bfloat16() if each.is_floating_point() else each for name, each in state.items()}
    expect("a cast rounds as torch does", typed(torch.load("cast.pt", weights_only=True)), typed(cast))


def check_mnasnet_loads_a_conversion():
    """It refuses a state dict that has lost the versions of its modules."""
    model, fresh = (torchvision.models.mnasnet0_5().eval() for _ in range(2))
    torch.save({"state_dict": torch.nn.DataParallel(model).state_dict()}, "source.pt")
    run(CLI, "convert", "source.pt", "out.pt")
    fresh.load_state_dict(torch.load("out.pt", weights_only=True))
    pairs = zip(fresh.state_dict().values(), model.state_dict().values(), strict=True)
    expect("torchvision's MNASNet loads equal values", all(torch.equal(*pair) for pair in pairs), True)


def check_numpy_loads_a_conversion():
    state = saved_state()
    run(CLI, "convert", "source.pt", "out.npz")
    loaded = {name: torch.from_numpy(array) for name, array in np.load("out.npz").items()}
    expect("NumPy loads equal values", typed(loaded), typed(state))


def check_mindspore_loads_a_conversion():
    state = saved_state(torch.bfloat16)
    run(CLI, "convert", "source.pt", "out.ckpt")
    code = "import mindspore as ms\nloaded = ms.load_checkpoint('out.ckpt')"
    values = "(each.float() if each.dtype == ms.bfloat16 else each).asnumpy().tolist()"
    loaded = evaluate_in("mindspore", code, f"{{name: {values} for name, each in loaded.items()}}")
    expect("MindSpore loads equal values", loaded, as_lists(state))


def check_gpt2_gives_equal_logits():
    config, weights = (
        hf_hub_download("openai-community/gpt2", name) for name in ("config.json", "model.safetensors")
    )
    tokens = torch.tensor([[464, 2068, 7586, 21831]])
    transformers.logging.disable_progress_bar()

    def logits(folder):
        return transformers.GPT2LMHeadModel.from_pretrained(folder)(tokens).logits

    expected = logits(Path(weights).parent)
    for name in ("pytorch_model.bin", "model.safetensors"):
        folder = Path(name.partition(".")[2])
        folder.mkdir()
        shutil.copy(config, folder)
        run(
            CLI,
            "convert",
            weights,
            folder / name,
            "--to",
            "pytorch" if name.endswith("bin") else "safetensors",
        )
        expect(f"transformers runs gpt2 from our {name}", torch.equal(logits(folder), expected), True)
        weights = folder / name
