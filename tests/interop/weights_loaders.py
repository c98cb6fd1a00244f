"""Runs what `loader` prints in each framework. Caffe2 needs CKPTVIEW_CAFFE2_PYTHON, with PyTorch 1.10."""

import gzip
import json
import os
import pickle
import zipfile
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from harness import CLI, expect, run
from weights_onnx import cnn_graph
from weights_support import (
    FIXTURES,
    Cnn,
    as_lists,
    cli_json,
    evaluate_in,
    is_near,
    loading_code,
    run_here,
    used_cnn,
)

ONES = torch.ones(1, 1, 8, 8)
# A name that would be code if it were not quoted.
AWKWARD = 'it\'s "a"\nraise SystemExit(1) \\ {x} 模型.pt'
MINDSPORE_CNN = """
import mindspore as ms
import numpy as np

class build_model(ms.nn.Cell):
    def __init__(self):
        super().__init__()
        self.conv = ms.nn.Conv2d(1, 4, 3, has_bias=True)
        self.norm = ms.nn.BatchNorm2d(4)
        self.fc = ms.nn.Dense(64, 3)

    def construct(self, x):
        return self.fc(ms.nn.MaxPool2d(2, 2)(ms.ops.relu(self.norm(self.conv(x)))).reshape(-1, 64))

ones = ms.Tensor(np.ones((1, 1, 8, 8), np.float32))
"""
MINDSPORE_STEP = """
def step(model, optimizer):
    optimizer(ms.grad(lambda x: model(x).square().mean(), None, optimizer.parameters)(ones))
    return model.fc.weight.asnumpy().tolist()
"""


def build_onnx(model):
    torch.save(model.state_dict(), "weights.pt")
    Path("graph.json").write_text(json.dumps(cnn_graph()))
    return run_here("weights.pt", "onnxruntime")["session"]


def check_loading_every_format_into_pytorch():
    model = used_cnn()
    state = model.state_dict()
    arrays = {name: each.numpy() for name, each in state.items()}
    torch.save(state, AWKWARD)
    torch.save(state, "legacy.pt", _use_new_zipfile_serialization=False)
    torch.save({"model": torch.nn.DataParallel(model)}, "module.pt")
    torch.save({"model": {name: layer.state_dict() for name, layer in model.named_children()}}, "nested.pt")
    torch.export.save(torch.export.export(model, (ONES,)), "program.pt2")
    safetensors.torch.save_file(state, "one.safetensors")
    np.savez("arrays.npz", **arrays)
    Path("arrays.pkl").write_bytes(pickle.dumps(arrays))
    Path("legacy.pt.gz").write_bytes(gzip.compress(Path("legacy.pt").read_bytes()))
    with zipfile.ZipFile("agent.zip", "w") as archive:
        archive.write("legacy.pt", "policy.pth")
    run(CLI, "convert", "legacy.pt", "native.ckpt", "--names", "mindspore")
    for file in sorted(os.listdir()):
        loaded = run_here(file, build_model=lambda: Cnn().eval())["model"]
        expect(f"PyTorch loads {file!r}", torch.equal(loaded(ONES), model(ONES)), True)


class Anything(torch.nn.Module):
    def load_state_dict(self, state):
        self.loaded = state


def check_loading_fixtures_into_pytorch():
    for name in (
        "folders/safetensors_shards",
        "folders/pytorch_shards",
        "folders/hub_cache",
        "gguf/layers.gguf",
    ):
        rows = cli_json("tensors", FIXTURES / name)["tensors"]
        loaded = run_here(FIXTURES / name, build_model=Anything)["model"].loaded
        shapes = {key: list(each.shape) for key, each in loaded.items()}
        expect(f"PyTorch loads {name}", shapes, {row["name"]: row["shape"] for row in rows})
    script = FIXTURES / "old_torch/scripted.pt"
    names = {row["name"] for row in cli_json("tensors", script)["tensors"]}
    expect("PyTorch loads TorchScript's weights", set(run_here(script)["state"]), names)
    np.save("array.npy", np.arange(3.0))
    expect("PyTorch loads an .npy", list(as_lists(run_here("array.npy")["state"]).values()), [[0, 1, 2]])


class Touching:
    def __reduce__(self):
        return open, ("unpickled", "w")


def check_loading_runs_no_code_of_the_file():
    model = used_cnn()
    torch.save({"model": model.state_dict(), "extra": Touching()}, "calls.pt")
    loaded = run_here("calls.pt", build_model=Cnn)["model"].eval()
    expect(
        "a pickle's call is not made",
        (os.listdir(), is_near(loaded(ONES), model(ONES))),
        (["calls.pt"], True),
    )


def check_loading_into_mindspore():
    model = used_cnn()
    torch.save(model.state_dict(), AWKWARD)
    code = MINDSPORE_CNN + loading_code(AWKWARD, "mindspore")
    logits = evaluate_in("mindspore", code, "model(ones).asnumpy().tolist()")
    expect("MindSpore runs PyTorch's weights", is_near(logits, model(ONES)), True)

    first = """
model = build_model()
optimizer = ms.nn.Adam(model.trainable_params(), 0.02)
step(model, optimizer)
ms.save_checkpoint({**model.parameters_dict(), **optimizer.parameters_dict()}, "run.ckpt", crc_check=True)
"""
    prelude = MINDSPORE_CNN + MINDSPORE_STEP
    expected = evaluate_in("mindspore", prelude + first, "step(model, optimizer)")
    resumed = evaluate_in(
        "mindspore", prelude + loading_code("run.ckpt", "mindspore"), "step(model, optimizer)"
    )
    expect("resuming in MindSpore takes the same next step", resumed, expected)


def check_loading_onnx_into_pytorch_and_onnxruntime():
    model = used_cnn()
    session = build_onnx(model)
    expect(
        "ONNX Runtime runs PyTorch's weights",
        is_near(session.run(None, {"v0": ONES.numpy()})[0], model(ONES)),
        True,
    )
    expect(
        "ONNX Runtime runs ONNX",
        is_near(run_here("model.onnx", "onnxruntime")["outputs"][0], model(ONES)),
        True,
    )
    expect("PyTorch imports ONNX", is_near(run_here("model.onnx")["outputs"], model(ONES)), True)


def check_loading_into_tensorflow():
    model = used_cnn()
    build_onnx(model)
    before = Path("model.onnx").read_bytes()
    outputs = evaluate_in("tensorflow", loading_code("model.onnx", "tensorflow"), "outputs.numpy().tolist()")
    expect("TensorFlow imports ONNX", is_near(outputs, model(ONES)), True)
    expect("its converter leaves the file as it was", Path("model.onnx").read_bytes() == before, True)
    expression = "{name: each.numpy().tolist() for name, each in variables.items()}"
    variables = evaluate_in("tensorflow", loading_code("weights.pt", "tensorflow"), expression)
    expect("TensorFlow loads PyTorch's weights", variables, as_lists(model.state_dict()))


def check_loading_into_caffe2():
    if "CKPTVIEW_CAFFE2_PYTHON" not in os.environ:
        print("--  Caffe2 is not checked: CKPTVIEW_CAFFE2_PYTHON is not set")
        return
    model = used_cnn()
    build_onnx(model)
    outputs = evaluate_in("caffe2", loading_code("model.onnx", "caffe2"), "outputs[0].tolist()")
    expect("Caffe2 imports ONNX", is_near(outputs, model(ONES)), True)
    bias = evaluate_in(
        "caffe2", loading_code("weights.pt", "caffe2"), "workspace.FetchBlob('fc.bias').tolist()"
    )
    expect("Caffe2 loads PyTorch's weights", bias, model.fc.bias.tolist())
