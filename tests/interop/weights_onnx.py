"""The ONNX reader and `onnx-build` against onnx and ONNX Runtime."""

import json
import math
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch
from harness import CLI, expect, run
from huggingface_hub import hf_hub_download
from weights_support import FIXTURES, cli_json, is_near, used_cnn


def outputs_of(path, inputs):
    return onnxruntime.InferenceSession(str(path), providers=["CPUExecutionProvider"]).run(None, inputs)


def rebuilt(path, *options):
    Path("graph.json").write_text(run(CLI, "onnx-graph", path))
    run(CLI, "onnx-build", "graph.json", "rebuilt.onnx", "--weights", path, "--force", *options)
    onnx.checker.check_model("rebuilt.onnx", full_check=True)
    return "rebuilt.onnx"


def expect_same_outputs(what, path, inputs, *options):
    pairs = zip(outputs_of(rebuilt(path, *options), inputs), outputs_of(path, inputs), strict=True)
    expect(f"{what} gives the same outputs once rebuilt", all(np.array_equal(*pair) for pair in pairs), True)


def cnn_graph():
    """That of weights_support.Cnn, with its nodes backwards."""
    statistics = ["norm.weight", "norm.bias", "norm.running_mean", "norm.running_var"]
    layers = [
        ("Conv", ["conv.weight", "conv.bias"], {"kernel_shape": [3, 3], "pads": [1, 1, 1, 1]}),
        ("BatchNormalization", statistics, {"epsilon": 1e-5}),
        ("Relu", [], {}),
        ("MaxPool", [], {"kernel_shape": [2, 2], "strides": [2, 2]}),
        ("Flatten", [], {}),
        ("Gemm", ["fc.weight", "fc.bias"], {"transB": 1, "alpha": 1}),
    ]
    nodes = [
        {"op_type": op, "inputs": [f"v{i}", *weights], "outputs": [f"v{i + 1}"], "attributes": attributes}
        for i, (op, weights, attributes) in enumerate(layers)
    ]
    return {
        "version": 1,
        "opset": 17,
        "inputs": [{"name": "v0", "dtype": "float32", "shape": ["batch", 1, 8, 8]}],
        "outputs": [{"name": "v6", "dtype": "float32", "shape": ["batch", 3]}],
        "initializers": [{"name": name, "from": name} for _, weights, _ in layers for name in weights],
        "nodes": nodes[::-1],
    }


def check_onnx_built_cnn_matches_torch():
    model, x = used_cnn(), torch.randn(5, 1, 8, 8)
    torch.save({"model": torch.nn.DataParallel(model).state_dict()}, "weights.pt")
    Path("graph.json").write_text(json.dumps(cnn_graph()))
    run(CLI, "onnx-build", "graph.json", "cnn.onnx", "--weights", "weights.pt")
    onnx.checker.check_model("cnn.onnx", full_check=True)
    expect("a built CNN matches torch", is_near(outputs_of("cnn.onnx", {"v0": x.numpy()})[0], model(x)), True)


def check_onnx_exports_survive_the_round_trip():
    x = torch.randn(2, 1, 8, 8)
    torch.onnx.export(used_cnn(), (x,), "cnn.onnx", input_names=["x"], verbose=False)
    expect_same_outputs("an exported CNN", "cnn.onnx", {"x": x.numpy()})
    x = torch.randn(5, 2, 16)
    layer = torch.nn.TransformerEncoderLayer(16, 2, 32).eval()
    torch.onnx.export(layer, (x,), "layer.onnx", input_names=["x"], verbose=False)
    expect_same_outputs("an exported transformer", "layer.onnx", {"x": x.numpy()}, "--external-data")

    branches = onnx.load(FIXTURES / "onnx/branches.onnx")
    branches.graph.node.pop()  # No runtime has this vendor's operator.
    branches.graph.output[0].CopyFrom(onnx.helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, [2]))
    onnx.save(branches, "branches.onnx")
    for flag in (True, False):
        inputs = {"x": np.ones(2, np.float32), "flag": np.array(flag)}
        expect_same_outputs(f"a model with a function and its {flag} branch", "branches.onnx", inputs)


def has_statistics_of(row, array):
    numbers = array.astype(np.float64)
    expected = {"min": numbers.min(), "max": numbers.max(), "mean": numbers.mean(), "std": numbers.std()}
    return (row["dtype"], row["shape"]) == (array.dtype.name, list(array.shape)) and all(
        math.isclose(row["stats"][key], value, rel_tol=1e-9, abs_tol=1e-12) for key, value in expected.items()
    )


def check_onnx_minilm():
    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    arrays = {each.name: onnx.numpy_helper.to_array(each) for each in onnx.load(path).graph.initializer}
    rows = {row["path"]: row for row in cli_json("tensors", path, "--stats")["tensors"]}
    wrong = [name for name, array in arrays.items() if not has_statistics_of(rows[name], array)]
    expect(f"the statistics of MiniLM's {len(arrays)} initializers agree with onnx", wrong, [])

    tokens = np.array([[101, 7592, 2088, 102]])
    inputs = {"input_ids": tokens, "attention_mask": tokens * 0 + 1, "token_type_ids": tokens * 0}
    expect_same_outputs("MiniLM", path, inputs)
    copies = {
        each.name: onnx.numpy_helper.to_array(each) for each in onnx.load("rebuilt.onnx").graph.initializer
    }
    wrong = [name for name, array in arrays.items() if copies[name].tobytes() != array.tobytes()]
    expect("every value of MiniLM's initializers agrees with onnx", wrong, [])
