"""Writes one of the benchmarks' inputs, which its name selects: make_data.py PATH"""

import sys
from pathlib import Path

import torch
from safetensors.torch import save_file


def blocks(count, width):
    """Shaped like a transformer: twelve times width squared in each block."""
    shapes = {"attn.qkv": (3, 1), "attn.out": (1, 1), "mlp.up": (4, 1), "mlp.down": (1, 4)}
    state = {}
    for block in range(count):
        for layer, (rows, columns) in shapes.items():
            state[f"blocks.{block}.{layer}.weight"] = torch.randn(rows * width, columns * width).mul_(0.02)
            state[f"blocks.{block}.{layer}.bias"] = torch.randn(rows * width).mul_(0.02)
    return state


def nudged(state):
    return {name: tensor.add_(torch.rand_like(tensor), alpha=1e-4) for name, tensor in state.items()}


def experts(count):
    return {f"layers.{i // 1000}.experts.{i % 1000}.weight": torch.randn(16, 16) for i in range(count)}


def write_run(folder, count):
    folder.mkdir()
    state = blocks(3, 256)
    for step in range(count):
        torch.save(
            {"model": nudged(state), "step": step, "loss": 1 / (step + 1)}, folder / f"step_{step}.pth"
        )


WRITERS = {
    "float32.pth": lambda path: torch.save(blocks(10, 2048), path),
    "float32-later.pth": lambda path: torch.save(nudged(blocks(10, 2048)), path),
    "bfloat16.safetensors": lambda path: save_file(
        {k: v.bfloat16() for k, v in blocks(10, 2048).items()}, path
    ),
    "transposed.pth": lambda path: torch.save({k: v.t() for k, v in blocks(5, 2048).items()}, path),
    "20000.pth": lambda path: torch.save(experts(20_000), path),
    "200000.pth": lambda path: torch.save(experts(200_000), path),
    "200000.safetensors": lambda path: save_file(experts(200_000), path),
    "run-10": lambda path: write_run(path, 10),
    "run-100": lambda path: write_run(path, 100),
}

if __name__ == "__main__":
    torch.manual_seed(0)
    WRITERS[Path(sys.argv[1]).name](Path(sys.argv[1]))
