"""Times the joining of a ZeRO-3 checkpoint beside DeepSpeed's own script: zero_join.py DATA_DIR BIN_DIR

Needs torch, safetensors and GNU time, and deepspeed where this Python can import it. The first call trains a
model of 101 M parameters for a step in four processes, which leaves 1.2 GB in DATA_DIR. Prints rows for the
table of bench.py, and fails if the two outputs differ.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RANKS, LAYERS, WIDTH, ROUNDS = 4, 96, 1024, 3
ON_CPU = {"DS_ACCELERATOR": "cpu", "TORCHDYNAMO_DISABLE": "1", "GLOO_SOCKET_IFNAME": "lo"}


def train(folder):
    import deepspeed
    import torch

    sys.modules["deepspeed.comm.torch"].build_shm_op = lambda: None  # It would compile an extension.
    deepspeed.init_distributed("gloo")
    net = torch.nn.Sequential(*(torch.nn.Linear(WIDTH, WIDTH) for _ in range(LAYERS)))
    config = {
        "train_micro_batch_size_per_gpu": 1,
        "zero_optimization": {"stage": 3, "reduce_bucket_size": 2 * WIDTH * WIDTH},
    }
    engine, *_ = deepspeed.initialize(model=net, optimizer=torch.optim.AdamW(net.parameters()), config=config)
    engine.backward(engine(torch.randn(1, WIDTH)).square().mean())
    engine.step()
    engine.save_checkpoint(folder)


def measure(command, output):
    """Seconds and megabytes of the whole process."""
    shutil.rmtree(output, ignore_errors=True)
    output.mkdir()
    os.sync()
    with tempfile.NamedTemporaryFile("r") as report:
        start = time.perf_counter()
        timed = ["time", "--format=%M", f"--output={report.name}", *command]
        subprocess.run(timed, env=os.environ | ON_CPU, check=True, capture_output=True)
        return time.perf_counter() - start, int(report.read()) * 1024 / 1e6


def main(data, programs):
    step, cli = data / "zero3", programs / "ckptview-cli"
    if not (step / "latest").exists():
        launcher = [sys.executable, "-m", "torch.distributed.run", "--master-addr", "127.0.0.1"]
        command = [*launcher, "--nproc-per-node", str(RANKS), __file__, step]
        subprocess.run(command, env=os.environ | ON_CPU, check=True, stdout=sys.stderr)
    with tempfile.TemporaryDirectory(dir=data) as scratch:
        ours, theirs = Path(scratch, "ours"), Path(scratch, "theirs")
        jobs = {
            ours: [cli, "convert", step, ours / "model.safetensors"],
            theirs: [sys.executable, step / "zero_to_fp32.py", step, theirs, "--safe_serialization"],
        }
        # They take turns, and the first round only warms the cache.
        rounds = [[measure(command, output) for output, command in jobs.items()] for _ in range(ROUNDS + 1)]
        subprocess.run([cli, "diff", ours, theirs], check=True, stdout=subprocess.DEVNULL)
    seconds = [statistics.median(each[side][0] for each in rounds[1:]) for side in (0, 1)]
    peaks = [max(each[side][1] for each in rounds) for side in (0, 1)]
    texts = [f"{time_taken:.2f} s, {peak:,.0f} MB" for time_taken, peak in zip(seconds, peaks, strict=True)]
    print(
        f"| `convert`, {RANKS} ZeRO-3 ranks of 101 M parameters | {texts[0]} | "
        f"`zero_to_fp32.py`: {texts[1]} | "
        f"{seconds[1] / seconds[0]:.1f} × faster in 1/{peaks[1] / peaks[0]:.0f} of the memory | | |"
    )


if __name__ == "__main__":
    if "RANK" in os.environ:
        train(sys.argv[1])
    else:
        main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve())
