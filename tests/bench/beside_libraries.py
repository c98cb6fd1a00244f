"""The rows beside libraries other than torch. Each fails if the library's result differs from ours."""

import json
import math
import os
import sys
from pathlib import Path

from measuring import HERE, SCRATCH, Job, cli, data, require_modules, row, side_by_side

INTERPRETER = os.environ.get("CKPTVIEW_FRAMEWORKS_PYTHON", sys.executable)
SCRIPT = INTERPRETER, HERE / "frameworks.py"
# The library's module, the input, and what the table calls it.
FRAMEWORKS = {
    "hdf5": ("h5py", "model.weights.h5", "that h5py wrote, contiguous"),
    "hdf5-chunked": ("h5py", "chunked.weights.h5", "that h5py wrote, in the chunks that it chooses"),
    "tensorflow": ("tensorflow", "tensorflow", "that TensorFlow wrote"),
    "orbax": ("orbax", "orbax", "that Orbax wrote, with zstd"),
}


def framework_data(name: str) -> Path:
    module, file, _ = FRAMEWORKS[name]
    require_modules(module, interpreter=INTERPRETER)
    return data(file, (*SCRIPT, "write", module))


def bench_framework(name: str) -> None:
    module, _, what = FRAMEWORKS[name]
    path = framework_data(name)
    for words, task, goal in ((["info"], "info", 20), (["tensors", "--stats"], "statistics", 5)):
        jobs = cli(*words, path, "--json"), Job([[*SCRIPT, task, module, path]])
        ours, theirs = side_by_side(*jobs, keep_output=True)
        found, expected = (json.loads(job.outputs[0]) for job in jobs)
        if task == "info":
            assert found["files"][0]["model"]["parameters"] == expected
        else:
            assert math.isclose(
                sum(each["stats"]["std"] for each in found["tensors"]), expected, rel_tol=1e-4
            )
        ratio, work = theirs.seconds / ours.seconds, f"`{' '.join(words)}`, 1 GB {what}"
        row(work, ours, f"the library: {theirs}", f"{ratio:.1f} × faster", f"≥ {goal} ×", ratio >= goal)


def bench_zero() -> None:
    require_modules("deepspeed")
    launcher = sys.executable, "-m", "torch.distributed.run", "--master-addr", "127.0.0.1"
    step = data("zero3", (*launcher, "--nproc-per-node", "4", HERE / "make_zero.py"))
    outputs = SCRATCH / "ours.safetensors", SCRATCH / "theirs"
    ours, theirs = side_by_side(
        cli("convert", step, outputs[0]),
        Job([[sys.executable, step / "zero_to_fp32.py", step, outputs[1], "--safe_serialization"]]),
    )
    Job(ours.commands + theirs.commands + cli("diff", *outputs).commands).run()
    faster, smaller = theirs.seconds / ours.seconds, theirs.peak_mb / ours.peak_mb
    row(
        "`convert`, 4 ZeRO-3 ranks of 101 M parameters",
        ours,
        f"`zero_to_fp32.py`: {theirs}",
        f"{faster:.1f} × faster in 1/{smaller:.0f} of the memory",
    )
