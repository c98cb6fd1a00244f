"""Checks the HDF5 and Keras readers against h5py and Keras, on files too large to be fixtures.

    hdf5.py CLI [WORD...]

Runs where h5py, tensorflow, Keras 3 and tf_keras are installed.
With WORDs, only the checks whose names hold one of them run.
"""

import contextlib
import json
import random
import sys
import tempfile

import h5py
import keras
import numpy as np
import tf_keras
from harness import CLI, expect, run

VALUES = np.random.default_rng(0)


def converted(file, *options):
    run(CLI, "convert", file, "out.npz", "--force", *options)
    return dict(np.load("out.npz"))


def expect_as_h5py(what):
    ours, wrong = converted("file.h5", "--all"), []

    def compare(path, item):
        if isinstance(item, h5py.Dataset) and not np.array_equal(ours[path.replace("/", ".")], item[()]):
            wrong.append(path)

    with h5py.File("file.h5") as file:
        file.visititems(compare)
    expect(what, wrong, [])


def add_random_dataset(file, name, dice):
    rank = dice.randint(1, 4)
    shape = tuple(dice.randint(1, [3000, 60, 14, 7][rank - 1]) for _ in range(rank))
    largest = tuple(dice.choice([size, size, size + 9, None]) for size in shape)
    dtype = dice.choice(["f2", "f4", ">f4", "f8", "i1", ">i2", "u4", "i8", "c8", ">c16", "?"])
    dataset = file.create_dataset(
        name,
        shape,
        dtype,
        chunks=tuple(dice.randint(1, min(most or 70, dice.choice([2, 5, 70]))) for most in largest),
        maxshape=largest,
        compression=dice.choice([None, "gzip"]),
        shuffle=dice.random() < 0.5,
        fletcher32=dice.random() < 0.3,
        fillvalue=dice.choice([None, np.array(1, dtype)]),
    )
    written = tuple(slice(dice.choice([0, dice.randrange(size)]), size) for size in shape)
    dataset[written] = (VALUES.random(shape) * 100).astype(dtype)[written]
    if dice.random() < 0.2:
        dataset.resize([dice.randint(1, most or 20) for most in largest])
    for index in range(dice.choice([0, 3, 30])):
        dataset.attrs[f"a{index}"] = dice.choice([1, "t" * 900, np.arange(dice.randint(1, 1500))])


def check_random_files():
    for seed in range(12):
        dice = random.Random(seed)
        libver = ["earliest", ("v108", "v108"), "latest"][seed % 3]
        with h5py.File("file.h5", "w", libver=libver, track_order=dice.random() < 0.3) as file:
            for index in range(25):
                add_random_dataset(file, f"g{index % 3}/d{index}", dice)
        expect_as_h5py(f"random file {seed}")


def check_deep_indexes():
    for libver in "earliest", "latest":
        with h5py.File("file.h5", "w", libver=libver) as file:
            for index in range(2500):
                file[f"many/{'n' * (index % 500)}{index}"] = np.float32([index])
            long = file.create_dataset("long", (300_000,), "i1", chunks=(1,), maxshape=(None,))
            for start in 5, 9000, 140_000, 299_000:
                long[start : start + 900] = 3
            square = VALUES.integers(99, size=(110, 110))
            file.create_dataset("square", data=square, chunks=(1, 1), maxshape=(None, None))
        expect_as_h5py(f"thousands of members and chunks, {libver}")


def check_large_chunks():
    values = VALUES.integers(50, size=(1500, 2100)).astype("f4")
    with h5py.File("file.h5", "w") as file:
        for chunks in (1500, 2100), (1500, 7), (1400, 1100):
            for filters in {}, {"compression": 1}, {"compression": 1, "shuffle": True, "fletcher32": True}:
                file.create_dataset(f"d{len(file)}", data=values, chunks=chunks, **filters)
    expect_as_h5py("chunks and bands that are larger than a window")


def check_applications():
    for library in keras, tf_keras:
        for name in "MobileNetV3Small", "EfficientNetB0", "DenseNet121":
            model = getattr(library.applications, name)(weights=None)
            next(layer for layer in model.layers if layer.trainable_weights).trainable = False
            count = sum(int(np.prod(weight.shape)) for weight in model.trainable_weights)
            sums = sorted(weight.numpy().sum(dtype="f8") for weight in model.weights)
            for file in "model.keras", "model.h5":
                model.save(file)
                what = f"{library.__name__}'s {name} as {file}"
                info = json.loads(run(CLI, "info", file, "--json"))["files"][0]
                expect(f"parameters of {what}", info["model"]["parameters"], count)
                ours = sorted(array.sum(dtype="f8") for array in converted(file).values())
                expect(f"weights of {what}", ours, sums)


def check_resuming():
    inputs, targets = VALUES.random((8, 4)), VALUES.random((8, 2))
    for library, file in (keras, "model.keras"), (tf_keras, "model.h5"):
        layers = library.layers
        model = library.Sequential([library.Input((4,)), layers.BatchNormalization(), layers.Dense(2)])
        model.compile("adam", "mse")
        model.train_on_batch(inputs, targets)
        model.save(file)
        loaded = {}
        exec(run(CLI, "loader", file), loaded)
        for each in model, loaded["model"]:
            each.train_on_batch(inputs, targets)
        is_same = all(map(np.array_equal, model.get_weights(), loaded["model"].get_weights()))
        expect(f"resuming from {file} takes the same next step", is_same, True)


if __name__ == "__main__":
    for title, check in dict(globals()).items():
        if title.startswith("check_") and any(word in title for word in sys.argv[2:] or [""]):
            with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
                check()
