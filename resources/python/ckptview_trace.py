"""Record what each layer of a PyTorch, MindTorch or MindSpore model receives and returns.

    with ckptview_trace.trace(model, "torch.safetensors"):
        model(batch)

Trace the port in the same way, and `ckptview-cli diff torch.safetensors port.safetensors` names the
first layer at which the two diverge. This module needs nothing but the model's own framework.
"""

from __future__ import annotations

import contextlib
import ctypes
import dataclasses
import functools
import importlib
import json
import os
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from typing import IO, Any

__all__ = ["FORMAT_VERSION", "Record", "to_mindspore", "trace"]

FORMAT_VERSION = "1"

# Each dtype's name in a safetensors header, and the bytes of an element.
_DTYPES = {
    "bool": ("BOOL", 1),
    "uint8": ("U8", 1),
    "uint16": ("U16", 2),
    "uint32": ("U32", 4),
    "uint64": ("U64", 8),
    "int8": ("I8", 1),
    "int16": ("I16", 2),
    "int32": ("I32", 4),
    "int64": ("I64", 8),
    "float8_e4m3fn": ("F8_E4M3", 1),
    "float8_e5m2": ("F8_E5M2", 1),
    "bfloat16": ("BF16", 2),
    "float16": ("F16", 2),
    "float32": ("F32", 4),
    "float64": ("F64", 8),
    "complex64": ("C64", 8),
}

# These run copies or a compiled form of the layers; the attribute holds the plain model.
_WRAPPERS = {"DataParallel": "module", "DistributedDataParallel": "module", "OptimizedModule": "_orig_mod"}


@dataclasses.dataclass(frozen=True)
class Record:
    """One tensor of a trace."""

    name: str
    layer: str
    layer_class: str
    kind: str
    call: int
    python_type: str
    dtype: str
    shape: tuple[int, ...]


@contextlib.contextmanager
def trace(
    model: Any,
    path: str | os.PathLike[str] | None = None,
    *,
    types: bool = False,
    weights: bool = False,
    show: bool = False,
) -> Iterator[list[Record]]:
    """Record every call of `model` and its layers inside the `with` block.

    path:    the safetensors file to write when the block ends without an exception.
    types:   also store and show each tensor's Python type.
    weights: also record parameters and buffers, just before their layer's first call.
    show:    print each tensor's shape, dtype, min, max and mean as it is recorded.

    Yields the list of records, which is complete once the block ends. The model is left as it was.
    """
    framework = _framework_of(model)
    target = None if path is None else os.path.abspath(path)
    with contextlib.ExitStack() as cleanup:
        # Activations can exceed memory, so they wait on disk until the header is known.
        spool = cleanup.enter_context(tempfile.TemporaryFile(dir=os.path.dirname(target))) if target else None
        recorder = _Recorder(model, spool, types=types, weights=weights, show=show)
        with contextlib.ExitStack() as hooks:
            if _is_cell(model):
                hooks.enter_context(_without_jit())
            for name, layer in recorder.layers.items():
                hooks.enter_context(_hooked(layer, functools.partial(recorder.run, name)))
            yield recorder.records
        recorder.finish()
        if target:
            recorder.write(target, framework)


def to_mindspore(batch: Any, *, native: bool | None = None) -> Any:
    """Copy the torch tensors and NumPy arrays in `batch`, keeping its nesting and dtypes.

    They become MindTorch tensors if MindTorch has been imported, and `mindspore.Tensor`s otherwise;
    `native` overrides that. Anything else, such as a file name, is passed through.
    """
    if native is None:
        native = "mindtorch" not in sys.modules
    convert = functools.partial(to_mindspore, native=native)
    if isinstance(batch, Mapping):
        items = {key: convert(value) for key, value in batch.items()}
        with contextlib.suppress(TypeError):  # A defaultdict cannot be built from its items.
            return type(batch)(items)  # type: ignore[call-arg]
        return items
    if isinstance(batch, (list, tuple)):
        values = [convert(value) for value in batch]
        return type(batch)(*values) if hasattr(batch, "_fields") else type(batch)(values)
    if _is_dataclass_instance(batch):
        fields = [field.name for field in dataclasses.fields(batch) if field.init]
        return dataclasses.replace(batch, **{name: convert(getattr(batch, name)) for name in fields})

    is_bfloat16 = False
    if _is_torch_tensor(batch):
        plain = _plain_torch_tensor(batch)
        is_bfloat16 = _dtype_name(plain) == "bfloat16"  # NumPy lacks it; float32 holds it exactly.
        batch = (plain.float() if is_bfloat16 else plain).numpy()
    if not _is_numeric_array(batch):
        return batch
    mindspore = importlib.import_module("mindspore")
    tensor = mindspore.Tensor(batch.copy(), mindspore.bfloat16 if is_bfloat16 else None)
    return tensor if native else importlib.import_module("mindtorch.torch").cast_to_adapter_tensor(tensor)


# Tensors. They are told by their methods, so that no framework is imported for the sake of another.


def _is_torch_tensor(value: Any) -> bool:
    return hasattr(type(value), "data_ptr") and hasattr(type(value), "detach") and not _is_mindspore(value)


def _is_mindspore(value: Any) -> bool:
    return hasattr(type(value), "asnumpy")


def _is_numeric_array(value: Any) -> bool:
    is_array = hasattr(type(value), "__array_interface__") and hasattr(type(value), "dtype")
    return is_array and value.dtype.kind in "biufc"


def _is_dataclass_instance(value: Any) -> bool:
    return dataclasses.is_dataclass(type(value))


def _dtype_name(tensor: Any) -> str:
    return str(tensor.dtype).rpartition(".")[2].lower()


def _type_name(tensor: Any) -> str:
    # A MindSpore parameter has a class made on the fly, which claims to come from `abc`.
    kind = next(base for base in type(tensor).__mro__ if base.__module__ != "abc")
    return f"{kind.__module__}.{kind.__qualname__}"


def _tensors_in(value: Any, suffix: str = "", outer: tuple[int, ...] = ()) -> Iterator[tuple[str, Any]]:
    """Each tensor inside `value`, with the way to it: `[0][logits]`."""
    if id(value) in outer:
        return
    children: Any = ()
    if _is_torch_tensor(value) and getattr(value, "is_nested", False):
        children = enumerate(value.unbind())
    elif _is_torch_tensor(value) or _is_mindspore(value) or _is_numeric_array(value):
        yield suffix, value
    elif isinstance(value, Mapping):
        children = value.items()
    elif isinstance(value, (list, tuple)):
        children = enumerate(value)
    elif _is_dataclass_instance(value):
        children = ((field.name, getattr(value, field.name, None)) for field in dataclasses.fields(value))
    for key, child in children:
        yield from _tensors_in(child, f"{suffix}[{key}]", (*outer, id(value)))


@dataclasses.dataclass
class _Copy:
    dtype: str
    shape: tuple[int, ...]
    data: bytes
    as_float64: Callable[[], Any]

    def figures(self) -> str:
        if not self.data:
            return "empty"
        values = self.as_float64()
        low, high, mean = float(values.min()), float(values.max()), float(values.mean())
        return f"min {low:<12.6g} max {high:<12.6g} mean {mean:<12.6g}"


def _plain_torch_tensor(tensor: Any) -> Any:
    tensor = tensor.detach()
    if tensor.is_quantized:
        tensor = tensor.dequantize()
    if str(tensor.layout) != "torch.strided":
        tensor = tensor.to_dense()
    return tensor.cpu().resolve_conj().resolve_neg().contiguous()


def _copy_torch(tensor: Any) -> _Copy | None:
    if tensor.is_meta or type(tensor).__name__.startswith("Uninitialized"):
        return None
    tensor = _plain_torch_tensor(tensor)
    if _dtype_name(tensor) == "complex128":  # safetensors lacks it, so it gains an axis of two parts.
        tensor = tensor.unsqueeze(-1).view(tensor.real.dtype)
    elif _dtype_name(tensor) not in _DTYPES:
        tensor = tensor.cfloat() if tensor.is_complex() else tensor.float()
    size = tensor.numel() * tensor.element_size()
    if size and not tensor.data_ptr():
        raise TypeError(f"the values of a {type(tensor).__name__} cannot be read")
    # Reading the memory works for every dtype, and where NumPy is not installed.
    data = bytes((ctypes.c_char * size).from_address(tensor.data_ptr())) if size else b""
    return _Copy(
        _dtype_name(tensor),
        tuple(tensor.shape),
        data,
        lambda: (tensor.abs() if tensor.is_complex() else tensor).double(),
    )


def _copy_array(array: Any) -> _Copy | None:
    if not _is_numeric_array(array):
        return None
    if array.dtype.name not in _DTYPES and array.dtype.kind == "c":
        array = array[..., None].astype("complex128", order="C").view("float64")
    elif array.dtype.name not in _DTYPES:
        array = array.astype("float64")
    return _Copy(
        array.dtype.name,
        tuple(array.shape),
        array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes(),
        lambda: (abs(array) if array.dtype.kind == "c" else array).astype("float64"),
    )


def _copy(tensor: Any) -> _Copy | None:
    """The tensor's values as they are now, or None if it holds no numbers."""
    if _is_torch_tensor(tensor):
        return _copy_torch(tensor)
    if not _is_mindspore(tensor):
        return _copy_array(tensor)
    if _dtype_name(tensor) != "bfloat16":
        return _copy_array(tensor.asnumpy())
    wide = tensor.float().asnumpy()
    upper_halves = (wide.view("uint32") >> 16).astype("<u2")
    return _Copy("bfloat16", tuple(wide.shape), upper_halves.tobytes(), lambda: wide.astype("float64"))


# Layers. A MindTorch module is a MindSpore cell too, and may hold native cells.


def _is_module(layer: Any) -> bool:
    return hasattr(type(layer), "named_children")


def _is_cell(layer: Any) -> bool:
    return hasattr(type(layer), "name_cells")


def _framework_of(model: Any) -> str:
    """The framework's name and version. Refuses a model whose layers would not be seen to run."""
    kind = type(model).__name__
    if not _is_module(model) and not _is_cell(model):
        raise TypeError(f"expected a torch.nn.Module or a mindspore.nn.Cell, not a {kind}")
    if kind in _WRAPPERS:
        raise TypeError(f"cannot trace through {kind}: trace and call model.{_WRAPPERS[kind]} instead")
    name = "torch"
    if _is_cell(model):
        name = "mindtorch" if _is_module(model) else "mindspore"
        mindspore = sys.modules.get("mindspore")
        if mindspore and mindspore.get_context("mode") == mindspore.GRAPH_MODE:
            raise RuntimeError(
                "cannot trace in graph mode: call mindspore.set_context(mode=mindspore.PYNATIVE_MODE)"
            )
    return f"{name} {getattr(sys.modules.get(name), '__version__', '')}".strip()


def _layers_of(model: Any) -> dict[str, Any]:
    """Every layer by its dotted path; one that is shared goes by its first."""
    layers: dict[str, Any] = {}
    seen: set[int] = set()

    def visit(path: str, layer: Any) -> None:
        kind = type(layer)
        # MindSpore builds its recurrent layers from private cells, which torch's do not have.
        is_private = kind.__module__.startswith("mindspore.") and kind.__name__.startswith("_")
        if id(layer) in seen or (path and is_private):
            return
        seen.add(id(layer))
        layers[path] = layer
        for name, child in layer.name_cells().items() if _is_cell(layer) else layer.named_children():
            visit(f"{path}.{name}" if path else name, child)

    visit("", model)
    return layers


def _weights_of(layer: Any) -> Iterator[tuple[str, str, Any]]:
    """The kind, name and tensor of each of the layer's own parameters and buffers."""
    buffers = dict(layer.named_buffers(recurse=False)) if hasattr(type(layer), "named_buffers") else {}
    if _is_cell(layer):
        parameters = dict(layer.parameters_and_names(expand=False))
    else:
        parameters = dict(layer.named_parameters(recurse=False))
    # This counter of training steps has no counterpart in MindSpore, so a true port would seem to differ.
    buffers.pop("num_batches_tracked", None)
    # MindTorch lists running statistics as both, and MindSpore as parameters.
    for name, tensor in {**parameters, **buffers}.items():
        is_buffer = name in buffers or name in ("moving_mean", "moving_variance")
        yield "buffer" if is_buffer else "parameter", name, tensor


@contextlib.contextmanager
def _without_jit() -> Iterator[None]:
    """Make functions under `mindspore.jit` run as Python, since a compiled graph calls no hook."""
    before = os.environ.get("MS_JIT")
    os.environ["MS_JIT"] = "0"
    try:
        yield
    finally:
        if before is None:
            del os.environ["MS_JIT"]
        else:
            os.environ["MS_JIT"] = before


@contextlib.contextmanager
def _hooked(layer: Any, run: Callable[..., Any]) -> Iterator[None]:
    """Send the layer's calls through `run(method, args, kwargs)`.

    This shadows the method on the instance. The frameworks' own hooks would not do: MindTorch's and
    older torch's miss keyword arguments, and all miss a direct call of `forward`.
    """
    name = "forward" if _is_module(layer) else "construct"
    method = getattr(layer, name, None)
    if method is None:  # A container in a TorchScript module.
        yield
        return

    @functools.wraps(method)
    def hook(*args: Any, **kwargs: Any) -> Any:
        return run(method, args, kwargs)

    attributes = vars(layer)
    with contextlib.ExitStack() as undo:
        if attributes.get("activation_relu_or_gelu") and not _is_cell(layer):
            # While this is set, torch runs an encoder layer as one fused call that skips its children.
            undo.callback(setattr, layer, "activation_relu_or_gelu", layer.activation_relu_or_gelu)
            layer.activation_relu_or_gelu = 0
        if name in attributes:
            undo.callback(attributes.__setitem__, name, attributes[name])
        else:
            undo.callback(attributes.pop, name, None)
        attributes[name] = hook
        yield


class _Recorder:
    def __init__(
        self, model: Any, spool: IO[bytes] | None, *, types: bool, weights: bool, show: bool
    ) -> None:
        self.layers = _layers_of(model)
        self.records: list[Record] = []
        self._spool = spool
        self._types = types
        self._weights = weights
        self._show = show
        self._calls: dict[str, int] = {}
        # Each record's offset and size in the spool.
        self._spans: dict[str, tuple[int, int]] = {}
        # For each layer that ran, the position of its first record.
        self._starts: dict[str, int] = {}
        self._root_label = "(model)" if "model" in self.layers else "model"

    def run(self, layer: str, method: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        call = self._calls[layer] = self._calls.get(layer, 0) + 1
        label = (layer or self._root_label) + (f"#{call}" if call > 1 else "")
        if call == 1:
            self._starts[layer] = len(self.records)
            self.records += self._record_weights(layer)
        # Flags and absent masks do not count, so `f(x)` and `f(x, None)` both give a bare `:input`.
        arguments = {
            key: value for key, value in [*enumerate(args), *kwargs.items()] if any(_tensors_in(value))
        }
        inputs = next(iter(arguments.values())) if len(arguments) == 1 else arguments
        self.records += self._record(f"{label}:input", layer, "input", call, inputs)
        output = method(*args, **kwargs)
        self.records += self._record(f"{label}:output", layer, "output", call, output)
        return output

    def finish(self) -> None:
        if not self._calls:
            raise RuntimeError("no layer ran: call the model inside the `with` block")
        # A layer that never ran may have lent its weights to its parent, as attention's out_proj does.
        lent: dict[int, list[Record]] = {}
        for layer in self.layers:
            if layer not in self._calls:
                user = layer
                while user and user not in self._starts:
                    user = user.rpartition(".")[0]
                lent.setdefault(self._starts.get(user, len(self.records)), []).extend(
                    self._record_weights(layer)
                )
        for position in sorted(lent, reverse=True):
            self.records[position:position] = lent[position]

    def write(self, path: str, framework: str) -> None:
        assert self._spool is not None
        # Wide elements come first, which aligns every tensor without the gaps that safetensors forbids.
        stored = sorted(self.records, key=lambda record: -_DTYPES[record.dtype][1])
        header = self._header(stored, framework)
        partial = f"{path}.{os.getpid()}.partial"
        try:
            with open(partial, "wb") as file:
                file.write(len(header).to_bytes(8, "little") + header)
                for record in stored:
                    offset, size = self._spans[record.name]
                    self._spool.seek(offset)
                    file.write(self._spool.read(size))
            os.replace(partial, path)
        finally:
            with contextlib.suppress(FileNotFoundError):
                os.remove(partial)

    def _header(self, stored: list[Record], framework: str) -> bytes:
        order = [
            {
                "name": each.name,
                "layer": each.layer,
                "class": each.layer_class,
                "kind": each.kind,
                "call": each.call,
            }
            for each in self.records
        ]
        if self._types:
            for index, record in enumerate(self.records):
                order[index]["type"] = record.python_type
        metadata = {"ckptview_trace": FORMAT_VERSION, "framework": framework, "records": json.dumps(order)}
        # The header lists the tensors in order of execution, wherever their bytes lie.
        header: dict[str, Any] = {"__metadata__": metadata, **{each.name: None for each in self.records}}
        end = 0
        for record in stored:
            start, end = end, end + self._spans[record.name][1]
            header[record.name] = {
                "dtype": _DTYPES[record.dtype][0],
                "shape": record.shape,
                "data_offsets": [start, end],
            }
        text = json.dumps(header, separators=(",", ":")).encode()
        return text + b" " * (-len(text) % 8)

    def _record_weights(self, layer: str) -> list[Record]:
        records = []
        for kind, name, tensor in _weights_of(self.layers[layer]) if self._weights else ():
            records += self._record(f"{layer}.{name}" if layer else name, layer, kind, 1, tensor)
        return records

    def _record(self, stem: str, layer: str, kind: str, call: int, value: Any) -> list[Record]:
        records = []
        for suffix, tensor in _tensors_in(value):
            copy = _copy(tensor)
            if copy is None:
                continue
            name = stem + suffix
            while name in self._spans:  # The keys 1 and "1" are spelt alike.
                name += "'"
            self._spans[name] = (self._spool.tell() if self._spool else 0, len(copy.data))
            if self._spool:
                self._spool.write(copy.data)
            python_type = _type_name(tensor)
            layer_class = type(self.layers[layer]).__name__
            records.append(Record(name, layer, layer_class, kind, call, python_type, copy.dtype, copy.shape))
            if self._show:
                line = f"{name:<40} {str(list(copy.shape)):<20} {copy.dtype:<9} {copy.figures()}"
                print(f"{line}  {python_type}" if self._types else line.rstrip())
        return records
