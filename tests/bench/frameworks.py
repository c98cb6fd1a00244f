"""Writes or reads 1 GB as a user would: frameworks.py write|info|statistics h5py|tensorflow|orbax PATH"""

import math
import sys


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
                chunks = True if path.endswith("chunked.weights.h5") else None
                file.create_dataset(f"layers/{name}/vars/0", data=array, chunks=chunks)
    elif kind == "tensorflow":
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
    elif kind == "tensorflow":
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


def with_library(task, kind, path):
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


if __name__ == "__main__":
    if sys.argv[1] == "write":
        write(*sys.argv[2:])
    else:
        with_library(*sys.argv[1:])
