"""Runs the benchmarks and prints Markdown tables: bench.py DATA_DIR BIN_DIR [BENCHMARK...]

The exit status is 1 if a goal is missed.
"""

import functools
import importlib.util
import json
import shutil
import statistics
import sys
from pathlib import Path

import beside_libraries
import on_servers
from measuring import (
    SCRATCH,
    Job,
    NotRunError,
    cli,
    data,
    dd,
    python,
    reads_of,
    require_modules,
    row,
    seconds_text,
    side_by_side,
    verdicts,
    window,
)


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


def bench_scaling(what: str, count: int, name: str, command: str = "info", most_mb: int = 0) -> None:
    many, few = side_by_side(*(cli(command, data(name.format(each))) for each in (count, count // 10)))
    slower, larger = many.seconds / few.seconds, many.peak_mb / few.peak_mb
    result = f"{slower:.1f} × the time, {larger:.1f} × the memory"
    goal, holds = "≤ 12 ×", max(slower, larger) <= 12
    if most_mb:
        result += f", {(many.peak_mb - few.peak_mb) * 1e3 / (0.9 * count):.2f} kB each"
        goal, holds = f"{goal}, ≤ {most_mb} MB", holds and many.peak_mb <= most_mb
    row(f"`{command}`, {count:,} {what}", many, f"{count // 10:,} {what}: {few}", result, goal, holds)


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
    ratio, beside = package.seconds / ours.seconds, f"the safetensors package: {package}"
    row("`tensors`, safetensors of 200,000", ours, beside, f"{ratio:.1f} × as fast", "≥ 3 ×", ratio >= 3)


def bench_statistics(name, what, most=None):
    path = data(name)
    jobs = cli("tensors", path, "--stats"), dd(path), python("statistics", path)
    row_against_dd(f"`tensors --stats`, {what}", jobs, most)


def bench_decoding(name: str, what: str) -> None:
    work = f"`tensors --stats --decoded`, 503 M weights in {what}"
    if name == "nf4":
        require_modules("bitsandbytes")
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


def bench_transposed_codes() -> None:
    plain, codes = data("bfloat16.safetensors"), data("gptq.safetensors")
    ours, usual = side_by_side(
        *(cli("diff", plain, other, status=1) for other in (codes, data("bfloat16-later.safetensors")))
    )
    result = f"{ours.seconds / usual.seconds:.1f} × bfloat16"
    row("`diff`, those weights in bfloat16 and in GPTQ", ours, f"both in bfloat16: {usual}", result)
    out = SCRATCH / "out.safetensors"
    (ours,) = side_by_side(cli("convert", codes, out, "--decoded", "--dtype", "bfloat16"))
    row("`convert`, GPTQ to bfloat16", ours)


def bench_adapter() -> None:
    convert = "convert", data("bfloat16.safetensors"), SCRATCH / "out.safetensors", "--dtype", "bfloat16"
    adapters = {rank: data(f"lora-{rank}") for rank in (16, 64)}
    plain, *merges = side_by_side(cli(*convert), *(cli(*convert, "--adapter", a) for a in adapters.values()))
    for rank, ours in zip(adapters, merges, strict=True):
        work = f"`convert`, those weights with a LoRA of rank {rank}"
        row(work, ours, f"without it: {plain}", f"{ours.seconds / plain.seconds:.1f} × the time")


def bench_cold() -> None:
    first, later = data("float32.pth"), data("float32-later.pth")
    for work, ours, paths in (
        ("`tensors --stats`, 2 GB float32 .pth", cli("tensors", first, "--stats"), (first,)),
        ("`diff`, two 2 GB .pth", cli("diff", first, later, status=1), (first, later)),
    ):
        disk = dd(*paths)
        ours.cold_files = disk.cold_files = paths
        side_by_side(ours, disk)
        speed = sum(path.stat().st_size for path in paths) / disk.seconds / 1e6
        beside = f"`dd`: {seconds_text(disk.seconds)}, at {speed:,.0f} MB/s"
        row(f"{work}, cold", ours, beside, f"{ours.seconds / disk.seconds:.2f} × `dd`")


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
    job = window("stall-bench", "--watch", data("run-5000"))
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
        window("ckptview", data("float32.pth"), *options),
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
    (ours,) = side_by_side(window("stall-bench", *arguments), keep_output=True)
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


TABLES = {
    "Figures": {
        "info": bench_info,
        "scaling": lambda: bench_scaling("tensors", 200_000, "{}.pth", most_mb=150),
        "listing": bench_listing,
        "float32": lambda: bench_statistics("float32.pth", "2 GB float32 .pth", 1.5),
        "bfloat16": lambda: bench_statistics("bfloat16.safetensors", "1 GB bfloat16 safetensors", 1.0),
        "small": lambda: bench_statistics("20000.pth", "20,000 tensors of 1 kB"),
        "transposed": lambda: bench_statistics("transposed.pth", "1 GB of transposed views"),
        "diff": bench_diff,
        "run": bench_run,
        "convert": bench_convert,
    },
    "With a cold cache": {"cold": bench_cold},
    "Many ranks, optimizers and reads": {
        "optimizers": lambda: bench_scaling("optimizers", 4000, "optimizers-{}.pth"),
        "groups": lambda: bench_scaling("groups", 20_000, "groups-{}.pth"),
        "ranks": bench_ranks,
        "reads": bench_reads,
        "one-tensor": bench_one_tensor,
    },
    "Runs": {
        "run-bytes": bench_run_bytes,
        "checkpoints": lambda: bench_scaling("checkpoints", 5000, "run-{}", "run"),
        "curves": bench_curves,
        "runs-page": bench_runs_page,
        "watching": bench_watching,
    },
    "The window": {"start": bench_start, "stalls": bench_stalls},
    "Quantized, adapted and sharded weights": {
        "nf4": lambda: bench_decoding("nf4", "NF4 with quantized scales"),
        "fp8": lambda: bench_decoding("fp8", "float8 by block"),
        "gptq": lambda: bench_decoding("gptq", "4-bit GPTQ in activation order"),
        "awq": lambda: bench_decoding("awq", "AWQ"),
        "nvfp4": lambda: bench_decoding("nvfp4", "NVFP4"),
        "transposed-codes": bench_transposed_codes,
        "adapter": bench_adapter,
        "zero": beside_libraries.bench_zero,
    },
    "Files on a server": {
        "ssh": on_servers.bench_ssh,
        "http": on_servers.bench_http,
        "http-hdf5": on_servers.bench_hdf5_over_http,
    },
    "Keras, TensorFlow and JAX": {
        name: functools.partial(beside_libraries.bench_framework, name)
        for name in beside_libraries.FRAMEWORKS
    },
}


def main():
    known = [name for table in TABLES.values() for name in table]
    names = sys.argv[3:] or known
    if unknown := [name for name in names if name not in known]:
        sys.exit(f"There is no benchmark {unknown[0]}; the names are {', '.join(known)}.")
    if not shutil.which("time"):
        sys.exit("Peak memory is measured with GNU time: install the package `time`.")
    for title, table in TABLES.items():
        if wanted := [name for name in table if name in names]:
            print(f"\n### {title}\n\n| Work | ckptview | Beside it | Result | Goal | Verdict |")
            print("|---|---|---|---|---|---|", flush=True)
        for name in wanted:
            try:
                table[name]()
            except NotRunError as error:
                row(f"`{name}`", f"not run: {error}")
    shutil.rmtree(SCRATCH, ignore_errors=True)
    sys.exit(False in verdicts)


if __name__ == "__main__":
    main()
