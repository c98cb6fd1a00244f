"""Values reach the file unchanged, whatever their dtype and layout."""

import json

import numpy
import pytest
from conftest import make_kit
from safetensors import deserialize

DTYPES = "bool uint8 int8 int16 int32 int64 float16 float32 float64 complex64".split()


def passed_through(kit, trace, value, **switches):
    model = kit.layer(lambda self, x: None)
    with trace.of(model, **switches):
        model(value)


@pytest.mark.parametrize("dtype", DTYPES)
def test_dtypes_are_kept(kit, trace, dtype):
    array = numpy.array([[0, 1, 2], [3, 100, 7]]).astype(dtype)
    passed_through(kit, trace, kit.from_numpy(array), show=True)
    numpy.testing.assert_array_equal(trace.file.get_tensor("model:input"), array, strict=True)


@pytest.mark.parametrize(
    "array",
    [
        numpy.float32(2.5),
        numpy.zeros((0, 3), "float32"),
        numpy.arange(6).reshape(2, 3).T,
        numpy.arange(3, dtype=">i4"),
        numpy.array([2**63 - 1]),
    ],
    ids=["scalar", "empty", "transposed", "big-endian", "beyond float64"],
)
def test_layouts_are_stored_row_major(trace, array):
    passed_through(make_kit("stand-in module"), trace, array, show=True)
    assert trace["model:input"] == array.tolist()
    assert trace.file.get_tensor("model:input").shape == array.shape


def test_complex128_gains_an_axis_of_real_and_imaginary_parts(kit, trace):
    passed_through(kit, trace, kit.from_numpy(numpy.array([0.1 + 2j, 3j])))
    assert trace["model:input"] == [[0.1, 2], [0, 3]]


def test_tensors_are_listed_in_order_and_aligned_to_their_elements(trace):
    arrays = [numpy.ones(3, dtype) for dtype in DTYPES]
    passed_through(make_kit("stand-in module"), trace, arrays)
    data = trace.path.read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:start])
    assert list(header) == ["__metadata__", *trace.names]
    for index, array in enumerate(arrays):
        assert (start + header[f"model:input[{index}]"]["data_offsets"][0]) % array.itemsize == 0


@pytest.mark.parametrize("kit", ["torch", "mindspore"], indirect=True)
def test_bfloat16_keeps_its_bits(kit, trace):
    framework = pytest.importorskip(kit.name)
    make = framework.tensor if kit.name == "torch" else framework.Tensor
    passed_through(kit, trace, make([1.0, -2.5], dtype=framework.bfloat16), show=True)
    [(_, stored)] = deserialize(trace.path.read_bytes())
    assert (stored["dtype"], stored["shape"], bytes(stored["data"]).hex()) == ("BF16", [2], "803f20c0")


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda torch: torch.arange(6).reshape(2, 3).T[1:], [[1, 4], [2, 5]]),
        (lambda torch: torch.arange(6)[4:], [4, 5]),
        (lambda torch: torch.tensor(7).expand(2), [7, 7]),
        (lambda torch: torch.tensor(7.0, requires_grad=True) * 2, 14),
        (lambda torch: torch.zeros(0, 2), []),
        (lambda torch: torch.eye(2).to_sparse(), [[1, 0], [0, 1]]),
        (lambda torch: torch.tensor([1 + 2j]).conj(), [1 - 2j]),
    ],
    ids=["strided", "offset", "expanded", "in a graph", "empty", "sparse", "conjugate"],
)
def test_torch_views_are_stored_as_they_read(trace, make, expected):
    passed_through(make_kit("torch"), trace, make(pytest.importorskip("torch")), show=True)
    assert trace["model:input"] == expected


def test_a_dtype_that_safetensors_lacks_is_widened(trace):
    torch = pytest.importorskip("torch", minversion="2.2")
    passed_through(make_kit("torch"), trace, torch.tensor([1.5]).to(torch.float8_e4m3fnuz), show=True)
    assert trace["model:input"] == [1.5]
