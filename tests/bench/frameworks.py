"""Times `info` and statistics on 1 GB beside h5py, TensorFlow and Orbax.

    frameworks.py DATA_DIR BIN_DIR [h5py|TensorFlow|Orbax...]

Needs h5py, tensorflow, orbax-checkpoint and GNU time. The first call leaves 3 GB in DATA_DIR. Prints rows for
the table of bench.py. The exit status is 1 if a goal is missed; it fails too if the statistics differ.
"""

import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROUNDS = 3
GOALS = {"info": 20, "statistics": 5}
KINDS = {"h5py": "model.weights.h5", "TensorFlow": "tensorflow", "Orbax": "orbax"}
ENVIRONMENT = os.environ | {"JAX_PLATFORMS": "cpu", "TF_CPP_MIN_LOG_LEVEL": "3"}


def write(kind, path):
    """A transformer's shapes: an embedding, and 18 blocks."""
    import numpy as np

    block = {"query": (1024, 3072), "out": (1024, 1024), "up": (1024, 4096), "down": (4096, 1024)}
    block |= {f"{name}_bias": shape[1:] for name, shape in block.items()}
    shapes = {"embedding": (24000, 1024)} | {f"b{i}_{name}": block[name] for i in range(18) for name in block}
    random = np.random.default_rng(0)
    arrays = {name: random.standard_normal(shape, np.float32) / 50 for name, shape in shapes.items()}
    if kind == "h5py":
        import h5py

        with h5py.File(path, "w") as file:
            for name, array in arrays.items():
                file[f"layers/{name}/vars/0"] = array
    elif kind == "TensorFlow":
        import tensorflow as tf

        tf.train.Checkpoint(**{name: tf.Variable(arrays.pop(name)) for name in shapes}).write(f"{path}/ckpt")
    else:
        import orbax.checkpoint as ocp

        ocp.PyTreeCheckpointer().save(path, {"params": arrays})


def tensors_in(kind, path, with_values):
    """Shapes, or arrays."""
    if kind == "h5py":
        import h5py

        with h5py.File(path) as file:
            found = []
            file.visititems(lambda _, item: found.append(item) if isinstance(item, h5py.Dataset) else None)
            yield from (item[...] if with_values else item.shape for item in found)
    elif kind == "TensorFlow":
        import tensorflow as tf

        reader = tf.train.load_checkpoint(f"{path}/ckpt")
        for key, shape in reader.get_variable_to_shape_map().items():
            if shape:
                yield reader.get_tensor(key) if with_values else shape
    else:
        import orbax.checkpoint as ocp

        checkpointer = ocp.PyTreeCheckpointer()
        tree = checkpointer.restore(path) if with_values else checkpointer.metadata(path).item_metadata
        yield from (leaf if with_values else leaf.shape for leaf in tree["params"].values())


def with_library(kind, path, task):
    if task == "info":
        print(sum(map(math.prod, tensors_in(kind, path, False))))
        return
    import numpy as np

    rows = [
        [
            a.std(),
            a.min(),
            a.max(),
            a.mean(),
            np.linalg.norm(a),
            a.size - np.count_nonzero(a),
            np.isfinite(a).sum(),
        ]
        for a in tensors_in(kind, path, True)
    ]
    print(sum(float(row[0]) for row in rows))


def measure(command):
    """Seconds and megabytes of the whole process, and its output."""
    with tempfile.NamedTemporaryFile("r") as report:
        start = time.perf_counter()
        timed = ["time", "--format=%M", f"--output={report.name}", *command]
        done = subprocess.run(timed, env=ENVIRONMENT, check=True, capture_output=True)
        return time.perf_counter() - start, int(report.read()) * 1024 / 1e6, json.loads(done.stdout)


def compare(cli, kind, path, task):
    ours = [cli, *(["info"] if task == "info" else ["tensors", "--stats"]), path, "--json"]
    theirs = [sys.executable, __file__, "--", kind, path, task]
    # They take turns, and the first round only warms the cache.
    rounds = [[measure(ours), measure(theirs)] for _ in range(ROUNDS + 1)]
    found, expected = (side[2] for side in rounds[0])
    if task == "info":
        assert found["files"][0]["model"]["parameters"] == expected
    else:
        assert math.isclose(sum(row["stats"]["std"] for row in found["tensors"]), expected, rel_tol=1e-4)
    seconds = [statistics.median(each[side][0] for each in rounds[1:]) for side in (0, 1)]
    peaks = [max(each[side][1] for each in rounds) for side in (0, 1)]
    texts = [f"{time_taken:.3g} s, {peak:,.0f} MB" for time_taken, peak in zip(seconds, peaks, strict=True)]
    factor = seconds[1] / seconds[0]
    verdict = "met" if factor >= GOALS[task] else "**missed**"
    print(
        f"| {'`info`' if task == 'info' else 'Statistics'}, 1 GB that {kind} wrote | {texts[0]} | "
        f"{kind}: {texts[1]} | {factor:.1f} × faster | {GOALS[task]} × | {verdict} |",
        flush=True,
    )
    return factor >= GOALS[task]


def main(data, programs, kinds):
    data.mkdir(parents=True, exist_ok=True)
    verdicts = []
    for kind in kinds or KINDS:
        path = data / KINDS[kind]
        if not path.exists():
            with tempfile.TemporaryDirectory(dir=data) as scratch:
                command = [sys.executable, __file__, "--", kind, Path(scratch, path.name), "write"]
                subprocess.run(command, env=ENVIRONMENT, check=True)
                Path(scratch, path.name).rename(path)
            os.sync()
        verdicts += [compare(programs / "ckptview-cli", kind, path, task) for task in GOALS]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    if sys.argv[1] != "--":
        sys.exit(main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve(), sys.argv[3:]))
    elif sys.argv[4] == "write":
        write(*sys.argv[2:4])
    else:
        with_library(*sys.argv[2:])
