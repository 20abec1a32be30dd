"""A mesh of any type, shape and boxes, from Python. It takes a module, then the arguments of sweep.py."""

import importlib
import itertools
import json
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

MODULE, ACTION, PATH, OPTIONS, DTYPE, LAYOUT = sys.argv[1:7]
COUNT, *NUMBERS = map(int, sys.argv[7:])
SHAPE, SIDES = NUMBERS[:3], NUMBERS[3:]
PROBE = 2
io = importlib.import_module(MODULE)

Boxes = list[tuple[list[int], Any]]


def make_boxes() -> Iterator[tuple[list[int], Any]]:
    ghosts = 2 * (LAYOUT == "ghosts")
    for corner in itertools.product(*map(range, [0] * 3, SHAPE, SIDES)):
        ends = np.minimum(np.add(corner, SIDES), SHAPE) + 2 * ghosts
        z, y, x = (np.arange(start, end, dtype=DTYPE) for start, end in zip(corner, ends, strict=True))
        values = np.add(7 * z[:, None, None] + 3 * y[:, None], x, order="F" if LAYOUT == "fortran" else "C")
        yield list(corner), values[(slice(ghosts, -ghosts or None),) * 3]


def slices(corner: list[int], extent: list[int]) -> tuple[slice, ...]:
    return tuple(slice(start, start + side) for start, side in zip(corner, extent, strict=True))


def write(boxes: Boxes) -> float:
    if MODULE == "h5py":
        with io.File(PATH, "w") as file:
            for number in range(COUNT):
                dataset = file.create_dataset(f"data/0/meshes/m{number}", SHAPE, DTYPE, chunks=chunks())
                for corner, values in boxes:
                    dataset[slices(corner, values.shape)] = values
        return 0
    series = io.Series(PATH, io.Access.create, OPTIONS)
    iteration = series.write_iterations()[0]
    # openPMD-api takes no strides.
    pack = np.ascontiguousarray if MODULE == "openpmd_api" else np.asarray
    for number in range(COUNT):
        component = iteration.meshes[f"m{number}"]
        component.reset_dataset(io.Dataset(np.dtype(DTYPE), SHAPE))
        for corner, values in boxes:
            component.store_chunk(pack(values), corner, values.shape)
        series.flush()
    series.close()
    return 0


def chunks() -> tuple[int, ...] | None:
    return None if "none" in OPTIONS else tuple(SIDES)


def opened() -> tuple[Any, Callable[[], None]]:
    """The meshes, and what completes a load."""
    if MODULE == "h5py":
        return io.File(PATH)["data/0/meshes"], lambda: None
    series = io.Series(PATH, io.Access.read_only, OPTIONS)
    return series.iterations[0].open().meshes, series.flush


def read() -> float:
    (meshes, flush), checksum = opened(), 0.0
    for number in range(COUNT):
        values = meshes[f"m{number}"][:, :, :]
        flush()
        checksum += values.reshape(-1)[::512].sum(dtype="f8")
    return float(checksum)


def probe(keys: list[tuple[slice, ...]]) -> float:
    (meshes, flush), checksum = opened(), 0.0
    component = meshes["m0"]
    for key in keys:
        values = component[key]
        flush()
        checksum += values.item(-1)
    return checksum


def prepare() -> Callable[[], float]:
    if ACTION == "write":
        boxes = list(make_boxes())
        return lambda: write(boxes)
    if ACTION == "read":
        return read
    corners = np.outer(range(COUNT), [7919, 104729, 1299709]) % 1000003 % np.subtract(SHAPE, PROBE)
    keys = [slices(corner, [PROBE] * 3) for corner in corners.tolist()]
    return lambda: probe(keys)


work = prepare()
print("ready", flush=True)
sys.stdin.read()
start = time.perf_counter()
checksum = work()
print(json.dumps({"seconds": time.perf_counter() - start, "checksum": checksum}))
