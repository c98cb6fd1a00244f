"""Writes one of the benchmarks' inputs, which its name selects: make_data.py PATH"""

import io
import json
import pickle
import sys
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch.distributed.checkpoint import filesystem, metadata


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


def write_shards(folder, count):
    folder.mkdir()
    files = {f"layers.{i}.weight": f"model-{i + 1:05}-of-{count:05}.safetensors" for i in range(count)}
    for name, file in files.items():
        save_file({name: torch.randn(64, 64)}, folder / file)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": files}))


def in_bfloat16(state):
    return {name: tensor.bfloat16() for name, tensor in state.items()}


def write_trained(path, count, width, optimizers_of):
    """`count` matrices after one step of the optimizers that `optimizers_of` makes for them."""
    model = torch.nn.Sequential(*(torch.nn.Linear(width, width, bias=False) for _ in range(count)))
    for weight in model.parameters():
        weight.grad = torch.randn_like(weight)
    optimizers = optimizers_of(list(model.parameters()))
    for optimizer in optimizers:
        optimizer.step()
    states = [optimizer.state_dict() for optimizer in optimizers]
    torch.save({"model": model.state_dict(), "optimizers": states, "step": 1}, path)


def one_optimizer(weights):
    return [torch.optim.AdamW(weights)]


def optimizer_each(weights):
    return [torch.optim.AdamW([weight]) for weight in weights]


def group_each(weights):
    return [torch.optim.AdamW([{"params": [weight]} for weight in weights])]


def llama_70b_names():
    layers = ["q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj", "norm1", "norm2"]
    inner = [f"layers.{block}.{layer}" for block in range(80) for layer in layers]
    return [f"{module}.weight" for module in ["embed_tokens", *inner, "norm", "lm_head"]]


def write_ranks(folder, ranks):
    """What a job of that many ranks would save of Llama 70B and Adam, had each rank one row of 8 values.

    No machine here can start such a job, so the index is put together from torch's own classes.
    """
    keys = [("model", name) for name in llama_70b_names()]
    keys += [("optim", "state", name, moment) for _, name in keys for moment in ("exp_avg", "exp_avg_sq")]
    index = metadata.Metadata({}, planner_data={".".join(key): key for key in keys}, storage_data={})
    for name in index.planner_data:
        properties = metadata.TensorProperties(torch.float32)
        index.state_dict_metadata[name] = metadata.TensorStorageMetadata(
            properties, torch.Size([ranks, 8]), []
        )
    folder.mkdir()
    for rank in range(ranks):
        row = io.BytesIO()
        torch.save(torch.rand(1, 8), row)
        file_name = f"__{rank}_0.distcp"
        with (folder / file_name).open("wb") as file:
            for name, tensor in index.state_dict_metadata.items():
                chunk = metadata.ChunkStorageMetadata(torch.Size([rank, 0]), torch.Size([1, 8]))
                place = filesystem._StorageInfo(file_name, file.tell(), file.write(row.getvalue()))
                index.storage_data[metadata.MetadataIndex(name, chunk.offsets, len(tensor.chunks))] = place
                tensor.chunks.append(chunk)
    (folder / ".metadata").write_bytes(pickle.dumps(index))


def write_trained_run(folder: Path, count: int, width: int) -> None:
    """A checkpoint after each step of AdamW."""
    folder.mkdir()
    model = torch.nn.Sequential(*(torch.nn.Linear(width, width) for _ in range(4)))
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)
    for step in range(1, count + 1):
        for weight in model.parameters():
            weight.grad = torch.randn_like(weight)
        optimizer.step()
        state = {"model": model.state_dict(), "optimizer": optimizer.state_dict()}
        torch.save(state | {"step": step, "loss": 1 / step}, folder / f"step_{step}.pth")


def byte_rows(numbers: np.ndarray, dtype: str) -> np.ndarray:
    return numbers.astype(dtype).view(np.uint8).reshape(len(numbers), -1)


def with_checksums(rows: np.ndarray) -> np.ndarray:
    """Each row of bytes, followed by its masked CRC-32C."""
    table = np.arange(256, dtype=np.uint32)
    for _ in range(8):
        table = (table >> 1) ^ (table & 1) * 0x82F63B78
    crc = np.full(len(rows), 0xFFFFFFFF, np.uint32)
    for column in rows.T:
        crc = (crc >> 8) ^ table[crc.astype(np.uint8) ^ column]
    return np.hstack([rows, byte_rows((~crc >> 15 | ~crc << 17) + 0xA282EAD8, "<u4")])


def loss_events(steps: np.ndarray, losses: np.ndarray) -> bytes:
    """What `add_scalar("train/loss", ...)` writes, for steps whose varints are of one length.

    SummaryWriter itself is too slow for ten million.
    """

    def each(text: bytes) -> np.ndarray:
        return np.tile(np.frombuffer(text, np.uint8), (len(steps), 1))

    varints = (steps[:, None] >> np.arange(0, int(steps[0]).bit_length(), 7) & 0x7F).astype(np.uint8)
    varints[:, :-1] |= 0x80
    times = [each(b"\x09"), byte_rows(1.7e9 + steps, "<f8"), each(b"\x10"), varints]
    events = np.hstack([*times, each(b"\x2a\x13\x0a\x11\x0a\x0atrain/loss\x15"), byte_rows(losses, "<f4")])
    lengths = each(events.shape[1].to_bytes(8, "little"))
    return np.hstack([with_checksums(lengths), with_checksums(events)]).tobytes()


def write_sweep(folder: Path, runs: int, step_count: int) -> None:
    for run in range(runs):
        place = folder / f"seed_{run}"
        (place / "checkpoints").mkdir(parents=True)
        (place / "hparams.yaml").write_text(f"seed: {run}\nlr: 0.001\n")
        with (place / "events.out.tfevents.1700000000.host").open("wb") as file:
            for steps in np.split(np.arange(1, step_count + 1), [2**7 - 1, 2**14 - 1]):
                noise = 1 + torch.rand(len(steps)).numpy() / 10
                file.write(loss_events(steps, noise * (0.5 + 3 * steps**-0.2)))
        state = blocks(1, 16)
        for step in (step_count // 2, step_count):
            torch.save({"model": nudged(state), "step": step}, place / "checkpoints" / f"step_{step}.pth")


def random_words(*shape):
    return torch.randint(-(2**31), 2**31, shape, dtype=torch.int32)


def nf4_parts(rows, columns):
    from bitsandbytes.functional import quantize_4bit

    codes, state = quantize_4bit(torch.randn(rows, columns), quant_type="nf4", compress_statistics=True)
    return {"weight": codes} | {f"weight.{name}": part for name, part in state.as_dict(packed=True).items()}


def fp8_parts(rows, columns):
    codes = torch.randn(rows, columns).mul_(64).to(torch.float8_e4m3fn)
    return {"weight": codes, "weight_scale_inv": torch.rand(rows // 128, columns // 128)}


def awq_parts(rows, columns):
    zeros, scales = random_words(columns // 128, rows // 8), torch.rand(columns // 128, rows).half()
    return {"qweight": random_words(columns, rows // 8), "qzeros": zeros, "scales": scales}


def gptq_parts(rows, columns):
    """In activation order, which is the slower one."""
    groups = torch.randperm(columns, dtype=torch.int32) // 128
    return awq_parts(rows, columns) | {"qweight": random_words(columns // 8, rows), "g_idx": groups}


def nvfp4_parts(rows, columns):
    codes = random_words(rows, columns // 8).view(torch.uint8)
    scales = torch.rand(rows, columns // 16).mul_(448).to(torch.float8_e4m3fn)
    return {"weight_packed": codes, "weight_scale": scales, "weight_global_scale": torch.ones(1)}


def write_quantized(path, parts_of):
    """As many weights as bfloat16.safetensors has. Random codes take as long to decode as any."""
    block = {name.removeprefix("blocks.0."): tensor for name, tensor in blocks(1, 2048).items()}
    for name in [name for name in block if name.endswith(".weight")]:
        parts = parts_of(*block.pop(name).shape)
        block |= {name.removesuffix("weight") + key: part for key, part in parts.items()}
    save_file({f"blocks.{i}.{name}": part.clone() for i in range(10) for name, part in block.items()}, path)


def write_adapter(folder: Path, rank: int) -> None:
    """For every matrix of bfloat16.safetensors."""
    from peft import LoraConfig

    LoraConfig(r=rank, target_modules=["qkv", "out", "up", "down"]).save_pretrained(folder)
    with torch.device("meta"):
        shapes = {name: tensor.shape for name, tensor in blocks(10, 2048).items() if tensor.dim() == 2}
    factors = {}
    for name, (rows, columns) in shapes.items():
        layer = "base_model.model." + name.removesuffix(".weight")
        factors[f"{layer}.lora_A.weight"] = torch.randn(rank, columns).mul_(0.02)
        factors[f"{layer}.lora_B.weight"] = torch.randn(rows, rank).mul_(0.02)
    save_file(factors, folder / "adapter_model.safetensors")


WRITERS = {
    "lora-16": lambda path: write_adapter(path, 16),
    "lora-64": lambda path: write_adapter(path, 64),
    "nf4.safetensors": lambda path: write_quantized(path, nf4_parts),
    "fp8.safetensors": lambda path: write_quantized(path, fp8_parts),
    "awq.safetensors": lambda path: write_quantized(path, awq_parts),
    "gptq.safetensors": lambda path: write_quantized(path, gptq_parts),
    "nvfp4.safetensors": lambda path: write_quantized(path, nvfp4_parts),
    "float32.pth": lambda path: torch.save(blocks(10, 2048), path),
    "float32-later.pth": lambda path: torch.save(nudged(blocks(10, 2048)), path),
    "bfloat16.safetensors": lambda path: save_file(in_bfloat16(blocks(10, 2048)), path),
    "bfloat16-later.safetensors": lambda path: save_file(in_bfloat16(nudged(blocks(10, 2048))), path),
    "shards-600": lambda path: write_shards(path, 600),
    "transposed.pth": lambda path: torch.save({k: v.t() for k, v in blocks(5, 2048).items()}, path),
    "20000.pth": lambda path: torch.save(experts(20_000), path),
    "200000.pth": lambda path: torch.save(experts(200_000), path),
    "200000.safetensors": lambda path: save_file(experts(200_000), path),
    "run-10": lambda path: write_run(path, 10),
    "run-100": lambda path: write_run(path, 100),
    "run-adamw": lambda path: write_trained_run(path, 10, 1024),
    "run-500": lambda path: write_trained_run(path, 500, 16),
    "run-5000": lambda path: write_trained_run(path, 5000, 16),
    "sweep-100": lambda path: write_sweep(path, 100, 100_000),
    "ranks-256": lambda path: write_ranks(path, 256),
    "adamw.pth": lambda path: write_trained(path, 400, 128, one_optimizer),
    "optimizers-400.pth": lambda path: write_trained(path, 400, 2, optimizer_each),
    "optimizers-4000.pth": lambda path: write_trained(path, 4000, 2, optimizer_each),
    "groups-2000.pth": lambda path: write_trained(path, 2000, 2, group_each),
    "groups-20000.pth": lambda path: write_trained(path, 20_000, 2, group_each),
}

if __name__ == "__main__":
    torch.manual_seed(0)
    WRITERS[Path(sys.argv[1]).name](Path(sys.argv[1]))
