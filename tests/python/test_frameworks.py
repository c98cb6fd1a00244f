"""The frameworks' own layers and tensors."""

import collections
import os

import ckptview_trace
import numpy
import pytest
from conftest import make_kit

real_kits = pytest.mark.parametrize("kit", ["torch", "mindtorch", "mindspore"], indirect=True)


@real_kits
def test_a_recurrent_layer_has_the_same_names_everywhere(kit, trace):
    model = kit.layer(lambda self, x: self.rnn(x)[0], rnn=kit.nn.LSTM(2, 3))
    with trace.of(model):
        model(kit.from_numpy(numpy.ones((4, 1, 2), "float32")))
    assert trace.names[1:-1] == ["rnn:input", "rnn:output[0]", "rnn:output[1][0]", "rnn:output[1][1]"]


@real_kits
def test_running_statistics_are_buffers_recorded_before_they_move(kit, trace):
    model = kit.nn.BatchNorm1d(2)
    if kit.name == "mindspore":
        model.set_train()
    with trace.of(model, weights=True):
        model(kit.from_numpy(numpy.array([[1, 2], [3, 4]], "float32")))
    mean = "moving_mean" if kit.name == "mindspore" else "running_mean"
    assert [trace[name] for name in trace.names if mean in name] == [[0, 0]]
    assert trace.records[trace.names.index(mean)]["kind"] == "buffer"
    assert "num_batches_tracked" not in trace.names
    assert getattr(model, mean).sum() > 0


def test_torch_does_not_fuse_an_encoder_layer_while_it_is_traced(trace):
    torch = pytest.importorskip("torch")
    model = torch.nn.TransformerEncoderLayer(4, 2, 8, batch_first=True).eval()
    with torch.no_grad(), trace.of(model):
        model(torch.ones(1, 3, 4))
    assert "linear1:output" in trace.names
    assert model.activation_relu_or_gelu == 1


def test_tracing_leaves_gradients_flowing(trace):
    torch = pytest.importorskip("torch")
    model = torch.nn.Linear(2, 1)
    with trace.of(model):
        model(torch.tensor([3.0, 4.0])).backward()
    assert model.weight.grad.tolist() == [[3, 4]]


def test_a_parallel_wrapper_is_refused_with_the_remedy():
    torch = pytest.importorskip("torch")
    model = torch.nn.DataParallel(torch.nn.ReLU())
    with pytest.raises(TypeError, match="model.module"), ckptview_trace.trace(model):
        pass


def test_graph_mode_is_refused_with_the_remedy():
    mindspore = pytest.importorskip("mindspore")
    mindspore.set_context(mode=mindspore.GRAPH_MODE)
    try:
        with pytest.raises(RuntimeError, match="PYNATIVE_MODE"), ckptview_trace.trace(mindspore.nn.ReLU()):
            pass
    finally:
        mindspore.set_context(mode=mindspore.PYNATIVE_MODE)


def test_a_jitted_method_is_traced_and_compiles_afterwards(trace):
    kit, mindspore = make_kit("mindspore"), pytest.importorskip("mindspore")

    class Compiled(mindspore.nn.Cell):
        @mindspore.jit
        def construct(self, x):
            return self.relu(x)

    model = Compiled()
    model.relu = mindspore.nn.ReLU()
    with trace.of(model):
        model(kit.tensor(-1, 2))
    assert trace["relu:output"] == [0, 2]
    assert "MS_JIT" not in os.environ
    assert model(kit.tensor(3, -4)).asnumpy().tolist() == [3, 0]


def test_types_show_a_native_tensor_leaking_into_adapted_code(trace):
    kit, native = make_kit("mindtorch"), make_kit("mindspore")
    model = kit.layer(lambda self, x: self.leak(x), leak=native.nn.ReLU())
    with trace.of(model, types=True):
        model(kit.tensor(1))
    assert [record["type"].split(".")[0] for record in trace.records[1:3]] == ["mindtorch", "mindspore"]


def test_to_mindspore_keeps_nesting_and_passes_other_values_through():
    sample = collections.namedtuple("Sample", "name size")
    batch = collections.OrderedDict(files=["a.png", sample("b", 3)], pair=(None, 1.5))
    converted = ckptview_trace.to_mindspore(batch)
    assert converted == batch
    assert (type(converted), type(converted["files"][1])) == (collections.OrderedDict, sample)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64", "float16", "float32", "float64"])
def test_to_mindspore_copies_an_array_with_its_dtype(dtype):
    mindspore = pytest.importorskip("mindspore")
    array = numpy.arange(6).astype(dtype).reshape(2, 3).T
    expected = array.copy()
    tensor = ckptview_trace.to_mindspore(array, native=True)
    array[...] = 0
    assert type(tensor) is mindspore.Tensor
    numpy.testing.assert_array_equal(tensor.asnumpy(), expected, strict=True)


@pytest.mark.parametrize("kit", ["mindtorch", "mindspore"], indirect=True)
def test_to_mindspore_converts_what_a_data_loader_yields(kit):
    torch = pytest.importorskip("torch")
    samples = [
        {"x": torch.tensor([n + 0.5]).bfloat16(), "label": 2**40 + n, "file": f"{n}.png"} for n in (0, 1)
    ]
    batch = next(iter(torch.utils.data.DataLoader(samples, batch_size=2)))
    converted = ckptview_trace.to_mindspore(batch, native=True if kit.name == "mindspore" else None)
    assert type(converted["x"]) is type(kit.tensor(1))
    assert "bfloat16" in str(converted["x"].dtype).lower()
    assert converted["x"].float().asnumpy().tolist() == [[0.5], [1.5]]
    assert converted["label"].asnumpy().tolist() == [2**40, 2**40 + 1]
    assert converted["file"] == ["0.png", "1.png"]
