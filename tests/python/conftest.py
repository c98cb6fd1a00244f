"""The `kit` fixture runs a test once with NumPy stand-ins, and once for each framework that is installed."""

import contextlib
import importlib.util
import json
from dataclasses import dataclass
from typing import Any

import ckptview_trace
import numpy
import pytest
from safetensors import safe_open


class StandInModule:
    """As much of torch.nn.Module as tracing touches."""

    def __call__(self, *args, **kwargs):
        return self.forward(*args, **kwargs)

    def named_children(self):
        return [(name, each) for name, each in vars(self).items() if isinstance(each, StandInModule)]

    def named_parameters(self, recurse):
        return [(name, each) for name, each in vars(self).items() if isinstance(each, numpy.ndarray)]


class StandInCell:
    """As much of mindspore.nn.Cell as tracing touches."""

    def __call__(self, *args, **kwargs):
        return self.construct(*args, **kwargs)

    def name_cells(self):
        return {name: each for name, each in vars(self).items() if isinstance(each, StandInCell)}

    def parameters_and_names(self, expand):
        return [(name, each) for name, each in vars(self).items() if isinstance(each, numpy.ndarray)]


@dataclass
class Kit:
    name: str
    base: type
    method: str
    from_numpy: Any
    as_parameter: Any
    nn: Any = None

    def tensor(self, *values):
        return self.from_numpy(numpy.array(values, "float32"))

    def parameter(self, *values):
        return self.as_parameter(self.tensor(*values))

    def layer(self, forward, /, **members):
        layer = type("Layer", (self.base,), {self.method: forward})()
        for name, member in members.items():
            setattr(layer, name, member)
        return layer

    def doubler(self):
        return self.layer(lambda self, x: x * 2)


def make_kit(name):
    if name == "stand-in module":
        return Kit("torch", StandInModule, "forward", numpy.array, numpy.array)
    if name == "stand-in cell":
        return Kit("mindspore", StandInCell, "construct", numpy.array, numpy.array)
    if importlib.util.find_spec(name) is None:
        pytest.skip(f"{name} is not installed")
    if name == "mindspore":
        import mindspore

        return Kit(name, mindspore.nn.Cell, "construct", mindspore.Tensor, mindspore.Parameter, mindspore.nn)
    if name == "mindtorch":
        importlib.import_module("mindtorch_shim")
    torch = pytest.importorskip("mindtorch.torch" if name == "mindtorch" else name, exc_type=ImportError)
    return Kit(name, torch.nn.Module, "forward", torch.tensor, torch.nn.Parameter, torch.nn)


@pytest.fixture(params=["stand-in module", "stand-in cell", "torch", "mindtorch", "mindspore"])
def kit(request):
    return make_kit(request.param)


class Trace:
    """A trace as the real safetensors reads it."""

    def __init__(self, path):
        self.path = path

    @contextlib.contextmanager
    def of(self, model, **switches):
        with ckptview_trace.trace(model, self.path, **switches):
            yield
        self.file = safe_open(self.path, "numpy")
        self.records = json.loads(self.file.metadata()["records"])
        self.names = [record["name"] for record in self.records]
        assert sorted(self.names) == sorted(self.file.keys())

    def __getitem__(self, name):
        return self.file.get_tensor(name).tolist()


@pytest.fixture
def trace(tmp_path):
    return Trace(tmp_path / "trace.safetensors")
