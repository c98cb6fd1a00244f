"""How bench.py runs, times and reports a command. Its arguments name the folders of data and programs."""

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
# Unbuffered, Python would spend a listing's time in system calls.
ENVIRONMENT |= {"PYTHONUNBUFFERED": "", "JAX_PLATFORMS": "cpu", "TF_CPP_MIN_LOG_LEVEL": "3"}
# Without the bytecode that the warm-up leaves, it would compile its libraries in every timed run.
ENVIRONMENT |= {"PYTHONDONTWRITEBYTECODE": ""}
ENVIRONMENT |= {"DS_ACCELERATOR": "cpu", "TORCHDYNAMO_DISABLE": "1", "GLOO_SOCKET_IFNAME": "lo"}
ROUNDS = 7
# A job that takes longer than this is timed only once.
SLOW_SECONDS = 5
verdicts = []


class NotRunError(Exception):
    """A row lacks something that it needs."""


def require_program(name):
    if not shutil.which(name):
        raise NotRunError(f"{name} is not installed")


def require_modules(*names, interpreter=sys.executable):
    test = "import importlib.util, sys; sys.exit(not importlib.util.find_spec(sys.argv[1]))"
    for name in names:
        if subprocess.run([interpreter, "-c", test, name]).returncode != 0:
            raise NotRunError(f"{name} is not installed")


def evict(path):
    """Takes the file out of the page cache, which needs no privilege."""
    require_program("fincore")
    with path.open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    if int(subprocess.check_output(["fincore", "--noheadings", "--output=PAGES", path])) > 0:
        raise NotRunError(f"{path.name} stays in the page cache")


@dataclass
class Job:
    """One or more processes, run one after another."""

    commands: list
    status: int = 0
    cold_files: tuple = ()
    times: list = field(default_factory=list)
    outputs: list = field(default_factory=list)
    peak_mb: float = 0

    def run(self, wrapper=(), keep_output=False):
        shutil.rmtree(SCRATCH, ignore_errors=True)
        SCRATCH.mkdir(mode=0o700, parents=True)
        for path in self.cold_files:
            evict(path)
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


def data(name, writer=(sys.executable, HERE / "make_data.py")):
    path = DATA / name
    if not path.exists():
        print(f"Writing {path}", file=sys.stderr)
        shutil.rmtree(SCRATCH, ignore_errors=True)
        SCRATCH.mkdir(parents=True)
        subprocess.run([*writer, SCRATCH / name], env=os.environ | ENVIRONMENT, stdout=sys.stderr, check=True)
        (SCRATCH / name).rename(path)
        os.sync()
    return path


def cli(*arguments, status=0):
    return Job([[BIN / "ckptview-cli", *arguments]], status)


def window(program, *arguments):
    if not (BIN / program).exists():
        raise NotRunError(f"{program} is not built")
    return Job([[BIN / program, *arguments]])


def python(*arguments):
    return Job([[sys.executable, HERE / "with_python.py", *arguments]])


def dd(*paths):
    return Job([["dd", f"if={path}", "of=/dev/null", "bs=256K"] for path in paths])


def reads_of(path, job):
    """The size of each read that the job makes of that file, or of the files in that folder."""
    require_program("strace")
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
