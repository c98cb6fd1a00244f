"""The same work as a user would do it in Python: with_python.py WORK FILE..."""

import os
import sys
import time


def load(path):
    import torch
    from safetensors.torch import load_file

    return load_file(path) if path.endswith(".safetensors") else torch.load(path, mmap=True)


def list_tensors(path):
    if path.endswith(".safetensors"):
        from safetensors import safe_open

        with safe_open(path, "numpy") as file:
            for name in file.keys():  # noqa: SIM118
                tensor = file.get_slice(name)
                print(name, tensor.get_dtype(), tensor.get_shape())
    else:
        for name, tensor in load(path).items():
            print(name, tensor.dtype, tensor.shape)


def statistics(path):
    for name, tensor in load(path).items():
        x = tensor.double()
        figures = x.min(), x.max(), x.mean(), x.std(correction=0), x.norm()
        counts = (tensor == 0).sum(), tensor.isnan().sum(), tensor.isinf().sum()
        print(name, *(each.item() for each in figures + counts))


def diff(path_a, path_b):
    later = load(path_b)
    for name, tensor in load(path_a).items():
        a, b = tensor.double().flatten(), later[name].double().flatten()
        gap, norm = b - a, a.norm()
        print(name, gap.abs().max().item(), (gap.norm() / norm).item(), (a @ b / norm / b.norm()).item())


def dequantize(path):
    """Prints the seconds of bitsandbytes' own dequantization, a layer at a time, with no statistics."""
    from bitsandbytes.functional import QuantState, dequantize_4bit

    tensors = load(path)
    start = time.perf_counter()
    for name in [name for name in tensors if name.endswith(".weight")]:
        parts = {key: part for key, part in tensors.items() if key.startswith(name + ".")}
        dequantize_4bit(tensors[name], QuantState.from_dict(parts, "cpu"))
    print(time.perf_counter() - start)


def read_index(folder):
    """Prints the seconds of the call alone, and leaves without taking the index apart, which is slow."""
    from torch.distributed.checkpoint import FileSystemReader

    start = time.perf_counter()
    index = FileSystemReader(folder).read_metadata()
    print(time.perf_counter() - start, flush=True)
    os._exit(0 if index.storage_data else 1)


def read_curves(*folders: str) -> None:
    """Prints the seconds for each run, without those of the import."""
    from tensorboard.backend.event_processing.event_accumulator import SCALARS, EventAccumulator

    start = time.perf_counter()
    for folder in folders:
        # By default it keeps only a sample of the points.
        points = EventAccumulator(folder, size_guidance={SCALARS: 0}).Reload().Scalars("train/loss")
        if len(points) != points[-1].step:
            sys.exit(f"TensorBoard read {len(points)} of {points[-1].step} steps in {folder}.")
    print((time.perf_counter() - start) / len(folders))


if __name__ == "__main__":
    works = {
        "list": list_tensors,
        "statistics": statistics,
        "diff": diff,
        "dequantize": dequantize,
        "index": read_index,
        "curves": read_curves,
    }
    works[sys.argv[1]](*sys.argv[2:])
