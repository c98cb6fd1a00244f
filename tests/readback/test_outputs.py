"""The real libraries read what ckptview-cli writes. CKPTVIEW_CLI names the program."""

import json
import os
import subprocess
from pathlib import Path

import numpy
import onnx.numpy_helper
import pytest
import safetensors
import safetensors.numpy
import torch
from torch import nn

CLI = Path(os.environ["CKPTVIEW_CLI"]).resolve()
FIXTURES = Path(__file__).resolve().parents[1] / "fixtures/files"
DTYPES = "bool uint8 int8 int16 int32 int64 float16 float32 float64".split()


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)


def cli(*arguments):
    return subprocess.run([CLI, *arguments], check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def typed(tensors):
    tensors = {name: torch.as_tensor(each) for name, each in tensors.items()}
    return {name: (each.dtype, each.shape, each.tolist()) for name, each in tensors.items()}


@pytest.fixture
def state():
    """What every conversion of source.pt must hold."""
    tensors = {f"{name}.weight": (torch.rand(2, 3) * 100).to(getattr(torch, name)) for name in DTYPES}
    tensors |= nn.BatchNorm1d(2).state_dict(prefix="norm.")
    tensors["transposed.weight"] = torch.randn(3, 5).T
    tensors["empty.bias"] = torch.zeros(0, 2)
    tensors["权重.weight"] = torch.randn(2)
    tensors["tied.weight"] = tensors["float32.weight"]
    wrapped = {f"module.{name}": each for name, each in tensors.items()}
    torch.save({"epoch": 3, "state_dict": wrapped}, "source.pt")
    return tensors


@pytest.mark.parametrize(
    ("name", "load"),
    [("out.pt", torch.load), ("out.safetensors", safetensors.numpy.load_file), ("out.npz", numpy.load)],
)
def test_a_conversion_keeps_every_value(state, name, load):
    cli("convert", "source.pt", name)
    assert typed(load(name)) == typed(state)


def test_tied_weights_stay_tied(state):
    cli("convert", "source.pt", "out.pt")
    loaded = torch.load("out.pt")
    assert loaded["tied.weight"].data_ptr() == loaded["float32.weight"].data_ptr()


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64"])
def test_a_cast_rounds_as_torch_does(state, dtype):
    cli("convert", "source.pt", "out.pt", "--dtype", dtype)
    cast = {name: t.to(getattr(torch, dtype)) if t.is_floating_point() else t for name, t in state.items()}
    assert typed(torch.load("out.pt")) == typed(cast)


def test_safetensors_reads_bfloat16(state):
    cli("convert", "source.pt", "out.safetensors", "--dtype", "bfloat16")
    stored = dict(safetensors.deserialize(Path("out.safetensors").read_bytes()))["float32.weight"]
    bits = state["float32.weight"].bfloat16().view(torch.int16).numpy().tobytes()
    assert (stored["dtype"], bytes(stored["data"])) == ("BF16", bits)


def test_the_index_leads_to_every_tensor_of_the_shards(state):
    cli("convert", "source.pt", "model.safetensors", "--max-shard-size", "100")
    places = json.loads(Path("model.safetensors.index.json").read_text())["weight_map"]
    assert len(set(places.values())) > 2
    loaded = {name: safetensors.numpy.load_file(shard)[name] for name, shard in places.items()}
    assert typed(loaded) == typed(state)


@pytest.mark.parametrize("name", ["transposed.weight", "bool.weight", "norm.num_batches_tracked"])
def test_numpy_reads_a_saved_tensor(state, name):
    cli("save-tensor", "source.pt", name, "out.npy")
    assert typed({name: numpy.load("out.npy")}) == typed({name: state[name]})


def test_modules_keep_their_versions():
    class Versioned(nn.Linear):
        _version = 3

    model = nn.Sequential(Versioned(2, 2), nn.BatchNorm1d(2))
    torch.save({"state_dict": nn.DataParallel(model).state_dict()}, "source.pt")
    cli("convert", "source.pt", "out.pt")
    assert torch.load("out.pt")._metadata == model.state_dict()._metadata


@pytest.mark.parametrize("options", [[], ["--external-data"]])
def test_onnx_accepts_a_built_model(options):
    layer = nn.Linear(400, 3)
    torch.save(layer.state_dict(), "source.pt")
    node = {
        "op_type": "Gemm",
        "inputs": ["x", "weight", "bias"],
        "outputs": ["y"],
        "attributes": {"transB": 1},
    }
    graph = {
        "version": 1,
        "opset": 13,
        "inputs": [{"name": "x", "dtype": "float32", "shape": ["batch", 400]}],
        "outputs": [{"name": "y", "dtype": "float32", "shape": ["batch", 3]}],
        "initializers": [{"name": name, "from": name} for name in ("weight", "bias")],
        "nodes": [node],
    }
    Path("graph.json").write_text(json.dumps(graph))
    cli("onnx-build", "graph.json", "out.onnx", "--weights", "source.pt", *options)

    model = onnx.load("out.onnx")
    onnx.checker.check_model(model, full_check=True)
    weights = {each.name: onnx.numpy_helper.to_array(each).copy() for each in model.graph.initializer}
    assert typed(weights) == typed(layer.state_dict())
    assert model.graph.node[0].attribute[0] == onnx.helper.make_attribute("transB", 1)


def test_onnx_finds_the_same_graph_after_a_round_trip():
    original = str(FIXTURES / "onnx/cnn.onnx")
    Path("graph.json").write_text(cli("onnx-graph", original))
    cli("onnx-build", "graph.json", "out.onnx", "--weights", original)

    def contents(graph):
        nodes = [(n.op_type, n.input, n.output, sorted(map(str, n.attribute))) for n in graph.node]
        return nodes, typed({t.name: onnx.numpy_helper.to_array(t).copy() for t in graph.initializer})

    assert contents(onnx.load("out.onnx").graph) == contents(onnx.load(original).graph)
