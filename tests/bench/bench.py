"""Runs the benchmarks and prints one Markdown table: bench.py DATA_DIR BIN_DIR [BENCHMARK...]

The exit status is 1 if a goal is missed.
"""

import functools
import importlib.util
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).resolve().parent
DATA, BIN = Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve()
SCRATCH = DATA / "scratch"
# Settings and caches go to a folder that is emptied before every command, so nothing is remembered.
ENVIRONMENT = {"QT_QPA_PLATFORM": "offscreen", **{f"XDG_{x}_HOME": str(SCRATCH) for x in ("CACHE", "CONFIG")}}
ROUNDS = 7
# A job that takes longer than this is timed only once.
SLOW_SECONDS = 5
verdicts = []


@dataclass
class Job:
    """One or more processes, run one after another."""

    commands: list
    status: int = 0
    times: list = field(default_factory=list)
    outputs: list = field(default_factory=list)
    peak_mb: float = 0

    def run(self, wrapper=(), keep_output=False):
        shutil.rmtree(SCRATCH, ignore_errors=True)
        SCRATCH.mkdir(mode=0o700, parents=True)
        start = time.perf_counter()
        for command in self.commands:
            done = subprocess.run(
                [*wrapper, *map(str, command)],
                stdout=subprocess.PIPE if keep_output else subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                env=os.environ | ENVIRONMENT,
            )
            if done.returncode != self.status:
                sys.exit(f"{command} ended with {done.returncode}:\n{done.stderr.decode()}")
            self.outputs.append(done.stdout)
        return time.perf_counter() - start

    def warm_up(self, keep_output):
        # A child of this process would inherit its peak memory; one of GNU time does not.
        with tempfile.NamedTemporaryFile("r") as report:
            self.run(("time", "--format=%M", f"--output={report.name}"), keep_output)
            self.peak_mb = int(report.read().split()[-1]) * 1024 / 1e6
        self.outputs.clear()

    @property
    def seconds(self):
        return statistics.median(self.times)

    def __str__(self):
        return f"{seconds_text(self.seconds)}, {self.peak_mb:,.0f} MB"


def side_by_side(*jobs, keep_output=False):
    """The jobs take turns, so that a busy moment hits them alike."""
    for job in jobs:
        job.warm_up(keep_output)
    for _ in range(ROUNDS):
        for job in jobs:
            if not job.times or job.times[0] < SLOW_SECONDS:
                job.times.append(job.run(keep_output=keep_output))
    return jobs


def data(name):
    path = DATA / name
    if not path.exists():
        print(f"Writing {path}", file=sys.stderr)
        shutil.rmtree(SCRATCH, ignore_errors=True)
        SCRATCH.mkdir(parents=True)
        subprocess.run([sys.executable, HERE / "make_data.py", SCRATCH / name], check=True)
        (SCRATCH / name).rename(path)
        os.sync()
    return path


def cli(*arguments, status=0):
    return Job([[BIN / "ckptview-cli", *arguments]], status)


def python(*arguments):
    return Job([[sys.executable, HERE / "with_python.py", *arguments]])


def dd(*paths):
    return Job([["dd", f"if={path}", "of=/dev/null", "bs=256K"] for path in paths])


def reads_of(path, job):
    """The size of each read that the job makes of that file, or of the files in that folder."""
    files = [f"--trace-path={file}" for file in (path.iterdir() if path.is_dir() else [path])]
    calls = "read,readv,pread64,preadv,preadv2"
    with tempfile.TemporaryDirectory() as folder:
        # A log for each thread, so that no call's line is split by another's.
        job.run(("strace", "-ff", f"--trace={calls}", *files, f"--output={folder}/log"))
        text = "".join(log.read_text() for log in Path(folder).iterdir())
    sizes = [int(size) for size in re.findall(r"= (\d+)$", text, re.MULTILINE)]
    if not sizes:
        sys.exit(f"strace saw no read of {path}.")
    return sizes


def seconds_text(seconds):
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"


def row(work, ours, beside="", result="", goal="", holds=None):
    verdicts.append(holds)
    verdict = {True: "met", False: "**missed**", None: ""}[holds]
    print(f"| {work} | {ours} | {beside} | {result} | {goal} | {verdict} |", flush=True)


def row_against_dd(work, jobs, most=None):
    ours, disk, torch = side_by_side(*jobs)
    ratio = ours.seconds / disk.seconds
    row(
        work,
        ours,
        f"`dd`: {seconds_text(disk.seconds)}; torch: {torch}",
        f"{ratio:.2f} × `dd`; {torch.seconds / ours.seconds:.0f} × faster than torch",
        *((f"≤ {most} × `dd`, < 100 MB", ratio <= most and ours.peak_mb < 100) if most else ()),
    )


def bench_info():
    ours, torch = side_by_side(cli("info", data("float32.pth")), python("list", data("float32.pth")))
    ratio = torch.seconds / ours.seconds
    holds = ratio >= 50 and ours.peak_mb < 30
    beside = f"`torch.load(mmap=True)`: {torch}"
    row("`info`, 2 GB .pth", ours, beside, f"{ratio:.0f} × faster", "≥ 50 × faster, < 30 MB", holds)


def bench_scaling(what: str, count: int, name: str, command: str = "info") -> None:
    many, few = side_by_side(*(cli(command, data(name.format(each))) for each in (count, count // 10)))
    slower, larger = many.seconds / few.seconds, many.peak_mb / few.peak_mb
    result = f"{slower:.1f} × the time, {larger:.1f} × the memory"
    beside = f"{count // 10:,} {what}: {few}"
    row(f"`{command}`, {count:,} {what}", many, beside, result, "≤ 12 ×", max(slower, larger) <= 12)


def bench_ranks():
    folder = data("ranks-256")
    ours, torch = side_by_side(cli("info", folder), python("index", folder), keep_output=True)
    call_seconds = statistics.median(map(float, torch.outputs))
    ratio = ours.seconds / torch.seconds
    row(
        "`info`, 256 ranks of a 70B model with Adam",
        ours,
        f"torch's `read_metadata`: {torch}; the call alone {seconds_text(call_seconds)}",
        f"{ratio:.2f} × the time; {ours.seconds / call_seconds:.2f} × the call's",
        "≤ 0.25 ×, ≤ 600 MB",
        ratio <= 0.25 and ours.peak_mb <= 600,
    )


def bench_reads():
    path = data("adamw.pth")
    sizes = reads_of(path, cli("info", path))
    ours = f"{len(sizes):,} reads, of {sum(sizes) / 1e6:.1f} MB"
    beside = f"the file: {path.stat().st_size / 1e6:.0f} MB"
    row("`info`, 400 parameters with AdamW", ours, beside, f"{len(sizes):,} reads", "≤ 50", len(sizes) <= 50)


def bench_one_tensor():
    path = data("adamw.pth")
    read_bytes = sum(reads_of(path, cli("save-tensor", path, "200.weight", SCRATCH / "out.npy")))
    share = read_bytes / path.stat().st_size
    row(
        "`save-tensor`, 66 kB of that file",
        f"{read_bytes / 1e6:.2f} MB read",
        f"the file: {path.stat().st_size / 1e6:.0f} MB",
        f"{100 * share:.1f} %",
        "≤ 2 %",
        share <= 0.02,
    )


def bench_listing():
    path = data("200000.safetensors")
    ours, package = side_by_side(cli("tensors", path), python("list", path))
    result = f"{package.seconds / ours.seconds:.1f} × as fast"
    row("`tensors`, safetensors of 200,000", ours, f"the safetensors package: {package}", result)


def bench_statistics(name, what, most=None):
    path = data(name)
    jobs = cli("tensors", path, "--stats"), dd(path), python("statistics", path)
    row_against_dd(f"`tensors --stats`, {what}", jobs, most)


def bench_decoding(name: str, what: str) -> None:
    work = f"`tensors --stats --decoded`, 503 M weights in {what}"
    if name == "nf4" and not importlib.util.find_spec("bitsandbytes"):
        row(work, "not run: bitsandbytes is not installed")
        return
    path = data(f"{name}.safetensors")
    jobs = [
        cli("tensors", path, "--stats", "--decoded"),
        cli("tensors", data("bfloat16.safetensors"), "--stats"),
    ]
    if name == "nf4":
        jobs.append(python("dequantize", path))
    ours, plain, *libraries = side_by_side(*jobs, keep_output=True)
    beside, ratio = f"in bfloat16: {plain}", ours.seconds / plain.seconds
    for library in libraries:
        calls = seconds_text(statistics.median(map(float, library.outputs)))
        beside += f"; bitsandbytes, with no statistics: {library}, its calls alone {calls}"
    row(work, ours, beside, f"{ratio:.2f} × bfloat16", "≤ 2 ×, < 100 MB", ratio <= 2 and ours.peak_mb < 100)


def bench_zero() -> None:
    if importlib.util.find_spec("deepspeed"):
        subprocess.run([sys.executable, HERE / "zero_join.py", DATA, BIN], check=True)
    else:
        row("joining ZeRO ranks", "not run: deepspeed is not installed")


def bench_frameworks() -> None:
    if all(importlib.util.find_spec(name) for name in ("h5py", "tensorflow", "orbax")):
        verdicts.append(subprocess.run([sys.executable, HERE / "frameworks.py", DATA, BIN]).returncode == 0)
    else:
        row("Keras, TensorFlow and Orbax", "not run: h5py, tensorflow or orbax-checkpoint is not installed")


def bench_ssh() -> None:
    sys.path.append(str(HERE.parent / "remote"))
    with tempfile.TemporaryDirectory() as folder:
        sshd = importlib.import_module("sshd").Sshd(Path(folder) / "ssh", latency=0.05)
        ENVIRONMENT.update(sshd.environment(BIN / "ckptview-cli"))
        login = ["ssh", "-F", sshd.folder / "config", "-T", "-oRemoteCommand=none", "node", "true"]
        for work, words, names, status in (
            ("`tensors --stats`, 2 GB .pth", ("tensors", "--stats"), ("float32.pth",), 0),
            ("`diff`, two 2 GB .pth", ("diff",), ("float32.pth", "float32-later.pth"), 1),
            ("`run`, 100 checkpoints of 9 MB", ("run",), ("run-100",), 0),
        ):
            far, near, logging_in = side_by_side(
                cli(*words, *(f"node:{data(name)}" for name in names), status=status),
                cli(*words, *map(data, names), status=status),
                Job([login]),
            )
            sshd.reset()
            far.run()
            ratio, sent_mb = far.seconds / (near.seconds + logging_in.seconds), sshd.sent_bytes / 1e6
            row(
                f"{work}, over ssh at 50 ms",
                far,
                f"logging in: {seconds_text(logging_in.seconds)}; on the host: {seconds_text(near.seconds)}",
                f"{ratio:.2f} × their sum; {sent_mb:.2f} MB sent",
                "≤ 2 ×, ≤ 4 MB",
                ratio <= 2 and sent_mb <= 4,
            )


def bench_diff():
    paths = data("float32.pth"), data("float32-later.pth")
    row_against_dd(
        "`diff`, two 2 GB .pth", (cli("diff", *paths, status=1), dd(*paths), python("diff", *paths)), 2
    )


def bench_run():
    many, few = side_by_side(cli("run", data("run-100")), cli("run", data("run-10")))
    slower, larger = many.seconds / few.seconds, many.peak_mb / few.peak_mb
    row(
        "`run`, 100 checkpoints of 9 MB",
        many,
        f"10 checkpoints: {few}",
        f"{slower:.1f} × the time, {larger:.2f} × the memory",
        "≤ 12 × the time, ≤ 1.25 × the memory",
        slower <= 12 and larger <= 1.25,
    )


def bench_run_bytes() -> None:
    folder = data("run-adamw")
    size, read = (
        sum(file.stat().st_size for file in folder.iterdir()),
        sum(reads_of(folder, cli("run", folder))),
    )
    ours, beside = f"{read / 1e6:.0f} MB read", f"the files: {size / 1e6:.0f} MB"
    row(
        "`run`, 10 checkpoints with AdamW",
        ours,
        beside,
        f"{read / size:.2f} ×",
        "≤ 1.15 ×",
        read <= 1.15 * size,
    )


def bench_watching() -> None:
    job = Job([[BIN / "stall-bench", "--watch", data("run-5000")]])
    job.run(keep_output=True)
    percent = json.loads(job.outputs[0])["percent"]
    ours = f"{percent:.2f} % of a core"
    row("the window watching 5,000 checkpoints", ours, result=ours, goal="≤ 1 %", holds=percent <= 1)


@functools.cache
def tensorboard_seconds() -> float:
    """For the whole sweep, scaled from three of its runs."""
    runs = sorted(data("sweep-100").iterdir())
    job = python("curves", *runs[:3])
    job.run(keep_output=True)
    return float(job.outputs[0]) * len(runs)


def row_against_tensorboard(work: str, ours: str, seconds: float) -> None:
    if not importlib.util.find_spec("tensorboard"):
        row(work, ours, "not run: tensorboard is not installed")
        return
    ratio = seconds / tensorboard_seconds()
    beside = f"`EventAccumulator`: {tensorboard_seconds():.0f} s, scaled from 3 runs"
    row(work, ours, beside, f"{ratio:.3f} × the time", "≤ 0.1 ×", ratio <= 0.1)


def bench_curves() -> None:
    (ours,) = side_by_side(cli("runs", data("sweep-100")))
    row_against_tensorboard("`runs`, 100 runs of 100,000 steps", str(ours), ours.seconds)


def bench_runs_page() -> None:
    ours, stalls = window_figures("--runs", data("sweep-100"))
    seconds = stalls.pop("seconds")
    work = "the Runs page, 100 runs of 100,000 steps"
    row_against_tensorboard(work, f"{seconds_text(seconds)}, {ours.peak_mb:,.0f} MB", seconds)
    row_of_stalls("longest stall of that page", stalls)


def bench_convert():
    path, out = data("float32.pth"), SCRATCH / "out.safetensors"
    # Without --reflink=never, some file systems would copy nothing.
    ours, copy = side_by_side(
        cli("convert", path, out, "--json"), Job([["cp", "--reflink=never", path, out]]), keep_output=True
    )
    write, verify, sync = (
        statistics.median(json.loads(output)["seconds"][phase] for output in ours.outputs)
        for phase in ("write", "verify", "sync")
    )
    row(
        "`convert`, 2 GB .pth to safetensors",
        f"{seconds_text(write)}, {ours.peak_mb:.0f} MB; "
        f"read-back {seconds_text(verify)}, sync {seconds_text(sync)}",
        f"`cp`: {seconds_text(copy.seconds)}",
        f"{write / copy.seconds:.2f} × `cp`",
        "≤ 2 × `cp`, < 100 MB",
        write <= 2 * copy.seconds and ours.peak_mb < 100,
    )


def bench_start():
    options = "--page", "overview", "--screenshot", SCRATCH / "overview.png", "--no-scan"
    ours, torch = side_by_side(
        Job([[BIN / "ckptview", data("float32.pth"), *options]]),
        Job([[sys.executable, "-c", "import torch"]]),
    )
    ratio = ours.seconds / torch.seconds
    beside = f"`import torch`: {torch}"
    row(
        "start to a filled Overview, 2 GB .pth",
        ours,
        beside,
        f"{ratio:.2f} × the time",
        "< 0.5 ×",
        ratio < 0.5,
    )


def window_figures(*arguments: str | Path) -> tuple[Job, dict[str, float]]:
    """The median of each figure that stall-bench prints."""
    (ours,) = side_by_side(Job([[BIN / "stall-bench", *arguments]]), keep_output=True)
    runs = [json.loads(output) for output in ours.outputs]
    return ours, {phase: statistics.median(run[phase] for run in runs) for phase in runs[0]}


def row_of_stalls(work: str, stalls: dict[str, float]) -> None:
    row(
        work,
        ", ".join(f"{phase} {stall:.0f} ms" for phase, stall in stalls.items()),
        result=f"{max(stalls.values()):.0f} ms",
        goal="≤ 100 ms",
        holds=max(stalls.values()) <= 100,
    )


def bench_stalls() -> None:
    row_of_stalls("longest stall of the window, 200,000 tensors", window_figures(data("200000.pth"))[1])


BENCHMARKS = {
    "info": bench_info,
    "scaling": lambda: bench_scaling("tensors", 200_000, "{}.pth"),
    "listing": bench_listing,
    "float32": lambda: bench_statistics("float32.pth", "2 GB float32 .pth", 1.5),
    "bfloat16": lambda: bench_statistics("bfloat16.safetensors", "1 GB bfloat16 safetensors", 2.5),
    "small": lambda: bench_statistics("20000.pth", "20,000 tensors of 1 kB"),
    "transposed": lambda: bench_statistics("transposed.pth", "1 GB of transposed views"),
    "zero": bench_zero,
    "nf4": lambda: bench_decoding("nf4", "NF4 with quantized scales"),
    "fp8": lambda: bench_decoding("fp8", "float8 by block"),
    "gptq": lambda: bench_decoding("gptq", "4-bit GPTQ in activation order"),
    "awq": lambda: bench_decoding("awq", "AWQ"),
    "nvfp4": lambda: bench_decoding("nvfp4", "NVFP4"),
    "diff": bench_diff,
    "run": bench_run,
    "convert": bench_convert,
    "start": bench_start,
    "stalls": bench_stalls,
    "optimizers": lambda: bench_scaling("optimizers", 4000, "optimizers-{}.pth"),
    "groups": lambda: bench_scaling("groups", 20_000, "groups-{}.pth"),
    "ranks": bench_ranks,
    "reads": bench_reads,
    "one-tensor": bench_one_tensor,
    "run-bytes": bench_run_bytes,
    "checkpoints": lambda: bench_scaling("checkpoints", 5000, "run-{}", "run"),
    "curves": bench_curves,
    "runs-page": bench_runs_page,
    "watching": bench_watching,
    "ssh": bench_ssh,
    "frameworks": bench_frameworks,
}
NEEDS = {"start": "ckptview", "stalls": "stall-bench", "runs-page": "stall-bench", "watching": "stall-bench"}


def main():
    names = sys.argv[3:] or list(BENCHMARKS)
    if unknown := [name for name in names if name not in BENCHMARKS]:
        sys.exit(f"There is no benchmark {unknown[0]}; the names are {', '.join(BENCHMARKS)}.")
    if not shutil.which("time"):
        sys.exit("Peak memory is measured with GNU time: install the package `time`.")
    print("| Work | ckptview | Beside it | Result | Goal | Verdict |\n|---|---|---|---|---|---|", flush=True)
    for name in names:
        if name in NEEDS and not (BIN / NEEDS[name]).exists():
            row(name, f"not run: {NEEDS[name]} is not built")
        elif name in ("reads", "one-tensor", "run-bytes") and not shutil.which("strace"):
            row(name, "not run: strace is not installed")
        else:
            BENCHMARKS[name]()
    shutil.rmtree(SCRATCH, ignore_errors=True)
    sys.exit(False in verdicts)


if __name__ == "__main__":
    main()
