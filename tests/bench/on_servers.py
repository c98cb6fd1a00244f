"""The rows for files on a server of our own, on loopback, with 50 ms added to each round trip."""

import importlib
import sys
import tempfile
from pathlib import Path

from beside_libraries import framework_data
from measuring import BIN, DATA, ENVIRONMENT, HERE, Job, cli, data, row, seconds_text, side_by_side

sys.path.append(str(HERE.parent / "remote"))
LATENCY_SECONDS = 0.05


def bench_ssh() -> None:
    with tempfile.TemporaryDirectory() as folder:
        sshd = importlib.import_module("sshd").Sshd(Path(folder) / "ssh", latency=LATENCY_SECONDS)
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


def row_over_http(what: str, path: Path, most_trips: int = 0) -> None:
    server = importlib.import_module("server").Server(DATA)
    server.latency = LATENCY_SECONDS
    seconds = cli("info", f"{server.url}/files/{path.relative_to(DATA)}").run()
    server.shutdown()
    trips, fetched_mb = server.round_trips(), server.sent_bytes / 1e6
    row(
        f"`info`, {what}, over HTTP at 50 ms",
        seconds_text(seconds),
        "",
        f"{trips} round trip{'s' * (trips != 1)}; {fetched_mb:.2f} MB fetched",
        *((f"≤ {most_trips}, ≤ 4 MB", trips <= most_trips and fetched_mb <= 4) if most_trips else ()),
    )


def bench_http() -> None:
    row_over_http("1 GB safetensors", data("bfloat16.safetensors"), 10)
    row_over_http("400 parameters with AdamW", data("adamw.pth"), 30)
    row_over_http("600 shards", data("shards-600") / "model.safetensors.index.json", 100)


def bench_hdf5_over_http() -> None:
    row_over_http("1 GB of HDF5 in 145 tensors", framework_data("hdf5"))
