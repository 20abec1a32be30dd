"""The workloads of benches/workloads and some small calls, in openPMD-api's Python interface.

Usage: workloads.py MODULE WORKLOAD SERIES OPTIONS_JSON SCALE. It prints its times and a checksum as JSON.
"""

import importlib
import itertools
import json
import mmap
import sys
import time
import timeit
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

MODULE, WORKLOAD, PATH, OPTIONS, SCALE = sys.argv[1:]
io = importlib.import_module(MODULE)
scale = float(SCALE)

BOX = 64
F64 = np.dtype("f8")
FIELDS = list(itertools.product("EB", "xyz"))
VECTORS = list(itertools.product(["position", "momentum"], "xyz"))
random = np.random.default_rng(0)

# Each workload prepares its input, and gives the work to time, which gives a checksum.
Work = Callable[[], float]


def consume(values: Any) -> float:
    """One value from every 4 KiB."""
    return float(np.nansum(values.reshape(-1)[::512]))


def write_boxes(keep_every: int) -> Work:
    shape = [BOX * max(1, round(4 * scale)), 4 * BOX, 4 * BOX]
    corners = list(itertools.product(*(range(0, side, BOX) for side in shape)))[::keep_every]
    boxes = [[random.random((BOX,) * 3) for _ in corners] for _ in FIELDS]

    def work() -> float:
        series = io.Series(PATH, io.Access.create, OPTIONS)
        iteration = series.write_iterations()[0]
        for (field, axis), values in zip(FIELDS, boxes, strict=True):
            component = iteration.meshes[field][axis]
            component.reset_dataset(io.Dataset(F64, shape))
            for corner, box in zip(corners, values, strict=True):
                component.store_chunk(box, corner, box.shape)
        iteration.close()
        series.close()
        return 0

    return work


def each_field(load: Callable[[Any], Iterator[Any]]) -> Work:
    def work() -> float:
        series, checksum = io.Series(PATH, io.Access.read_only, OPTIONS), 0.0
        iteration = series.iterations[0].open()
        for field, axis in FIELDS:
            for values in load(iteration.meshes[field][axis]):
                series.flush()
                checksum += consume(values)
        series.close()
        return checksum

    return work


def whole(component: Any) -> Iterator[Any]:
    yield component.load_chunk()


def middle_planes(component: Any) -> Iterator[Any]:
    for axis, side in enumerate(component.shape):
        yield component[(slice(None),) * axis + (side // 2,)]


def masked(component: Any) -> Iterator[Any]:
    values = np.full(component.shape, np.nan)
    component.load_chunk(values, [0, 0, 0], component.shape)
    yield values


def write_particles() -> Work:
    counts = random.integers(4096, 28672, max(1, int(768 * scale))).tolist()
    tiles = [[*random.random((7, count)), np.arange(count, dtype="u8")] for count in counts]

    def work() -> float:
        series = io.Series(PATH, io.Access.create, OPTIONS)
        iteration = series.write_iterations()[0]
        species = iteration.particles["electrons"]
        columns = [species[record][axis] for record, axis in VECTORS] + [species["weighting"], species["id"]]
        for column, values in zip(columns, tiles[0], strict=True):
            column.reset_dataset(io.Dataset(values.dtype, [sum(counts)]))
        for axis in "xyz":
            species["positionOffset"][axis].reset_dataset(io.Dataset(F64, [sum(counts)])).make_constant(0.0)
        for offset, tile in zip(itertools.accumulate([0, *counts]), tiles, strict=False):
            for column, values in zip(columns, tile, strict=True):
                column.store_chunk(values, [offset], values.shape)
        iteration.close()
        series.close()
        return 0

    return work


def read_particles() -> float:
    series, checksum = io.Series(PATH, io.Access.read_only, OPTIONS), 0.0
    species = series.iterations[0].open().particles["electrons"]
    for record, axis in VECTORS:
        values = species[record][axis].load_chunk()
        series.flush()
        checksum += consume(values)
    series.close()
    return checksum


def write_many() -> Work:
    column = random.random(256)
    plane = column.reshape(16, 16)

    def work() -> float:
        series = io.Series(PATH, io.Access.create_linear, OPTIONS)
        for step in range(max(1, int(500 * scale))):
            iteration = series.write_iterations()[step]
            iteration.time = float(step)
            for field, axis in FIELDS:
                iteration.meshes[field][axis].reset_dataset(io.Dataset(F64, [16, 16])).store_chunk(plane)
            records = ["position", "positionOffset", "momentum"]
            for name, record, axis in itertools.product(["electrons", "ions"], records, "xyz"):
                component = iteration.particles[name][record][axis]
                component.reset_dataset(io.Dataset(F64, [256])).store_chunk(column)
            iteration.close()
        series.close()
        return 0

    return work


def scan(pick: slice) -> float:
    series, checksum = io.Series(PATH, io.Access.read_only, OPTIONS), 0.0
    for index in list(series.iterations)[pick]:
        iteration = series.iterations[index].open()
        values = iteration.meshes["E"]["x"].load_chunk()
        series.flush()
        checksum += iteration.time + values[0, 0]
        iteration.close()
    series.close()
    return float(checksum)


READING_CALLS = [
    "series.iterations[0]",
    "len(series.iterations)",
    "0 in series.iterations",
    "series.openPMD",
    "series.flush()",
    "it.time",
    "it.meshes",
    "it.meshes['E']['x']",
    "'E' in it.meshes",
    "list(it.meshes)",
    "list(mesh.items())",
    "len(mesh)",
    "mesh.scalar",
    "mesh.geometry",
    "mesh.grid_spacing",
    "mesh.axis_labels",
    "mesh.unit_dimension",
    "mesh.attributes",
    "mesh.get_attribute('geometry')",
    "mesh.contains_attribute('geometry')",
    "x.shape",
    "x.dtype",
    "x.constant",
    "x.unit_SI",
    "x.available_chunks()[0].offset",
    "x[3, 4]; series.flush()",
    "x[2:6, 4:8]; series.flush()",
    "x.load_chunk([2, 4], [4, 4]); series.flush()",
    "x.load_chunk(small, [2, 4], [4, 4]); series.flush()",
]
WRITING_CALLS = [
    "io.Dataset(F64, [16, 16])",
    "it.time = 1.0",
    "mesh.grid_spacing = [1.0, 2.0]",
    "mesh.axis_labels = ['z', 'x']",
    "mesh.geometry = io.Geometry.cartesian",
    "mesh.unit_dimension = {io.Unit_Dimension.L: 1}",
    "mesh.set_attribute('a', 1.5)",
    "mesh.set_attribute('b', 'text')",
    "mesh.set_attribute('c', small[0])",
    "x.reset_dataset(dataset)",
    "x.store_chunk(small, [2, 4], [4, 4]); series.flush()",
    "x[2:6, 4:8] = small; series.flush()",
]


def small_calls() -> dict[str, float]:
    """The seconds of one call of each."""
    seconds = {}
    new = PATH.replace("%T", "new_%T")
    for path, access, calls in (PATH, "read_only", READING_CALLS), (new, "create", WRITING_CALLS):
        series = io.Series(path, getattr(io.Access, access), OPTIONS)
        it = series.iterations[0].open()
        mesh, small, dataset = it.meshes["E"], np.ones((4, 4)), io.Dataset(F64, [16, 16])
        x = mesh["x"].reset_dataset(dataset) if access == "create" else mesh["x"]
        names = dict(globals(), series=series, it=it, mesh=mesh, x=x, small=small, dataset=dataset)
        for call in calls:
            seconds[call] = min(timeit.repeat(call, globals=names, number=200, repeat=10)) / 200
        series.close()
    return seconds


WORKLOADS: dict[str, Callable[[], Work]] = {
    "write-mesh": lambda: write_boxes(1),
    "write-sparse": lambda: write_boxes(3),
    "read-mesh": lambda: each_field(whole),
    "read-slices": lambda: each_field(middle_planes),
    "read-masked": lambda: each_field(masked),
    "write-particles": write_particles,
    "read-particles": lambda: read_particles,
    "write-many": write_many,
    "scan-many": lambda: lambda: scan(slice(None)),
    "open-last": lambda: lambda: scan(slice(-1, None)),
}


def timed() -> dict[str, float]:
    work = WORKLOADS[WORKLOAD]()
    # A virtual machine may hand idle pages back to its host; touching them again costs more than the I/O.
    length = int((256 if WORKLOAD.endswith(("-many", "-last")) else 2048) * scale + 1) << 20
    with mmap.mmap(-1, length, flags=mmap.MAP_PRIVATE) as pages:
        pages.madvise(mmap.MADV_HUGEPAGE)
        pages[:: mmap.PAGESIZE] = bytes(length // mmap.PAGESIZE)
    start = time.perf_counter()
    checksum = work()
    return {"seconds": time.perf_counter() - start, "checksum": checksum}


print(json.dumps(small_calls() if WORKLOAD == "small-calls" else timed()))
