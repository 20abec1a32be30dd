"""Times composites beside a NumPy construction over openPMD-api, and checks that their sums agree."""

import math
import subprocess
import tempfile
import time
from collections.abc import Callable

import numpy as np
import openpmd_api as io
from numpy.typing import NDArray

Array = NDArray[np.float64]


def repeat(values: Array) -> Array:
    return values.repeat(2, axis=0).repeat(2, axis=1).repeat(2, axis=2)


def broadcast(values: Array) -> Array:
    """Doubles each axis, with one pass over the result."""
    z, y, x = values.shape
    rows = values.repeat(2, axis=2)
    return np.broadcast_to(rows[:, None, :, None, :], (z, 2, y, 2, 2 * x)).reshape(2 * z, 2 * y, 2 * x)


def interpolate(values: Array) -> Array:
    """Doubles each axis of cell-centred values."""
    for axis in (2, 1, 0):
        fine = np.empty([side * (2 if other == axis else 1) for other, side in enumerate(values.shape)])
        source, target = values.swapaxes(0, axis), fine.swapaxes(0, axis)
        step = 0.25 * (source[1:] - source[:-1])
        target[0], target[-1] = source[0], source[-1]
        np.add(source[:-1], step, out=target[1:-1:2])
        np.subtract(source[1:], step, out=target[2::2])
        values = fine
    return values


def composite(path: str, refine: Callable[[Array], Array]) -> Array:
    series = io.Series(path, io.Access.read_only)
    meshes = series.iterations[0].meshes
    whole: Array = meshes["rho"].load_chunk()
    series.flush()
    for name in ("rho_lvl1", "rho_lvl2"):
        chunks = meshes[name].available_chunks()
        boxes = [meshes[name].load_chunk(chunk.offset, chunk.extent) for chunk in chunks]
        series.flush()
        whole = refine(whole)
        for chunk, values in zip(chunks, boxes, strict=True):
            whole[tuple(map(slice, chunk.offset, np.add(chunk.offset, chunk.extent)))] = values
    series.close()
    return whole


def measure(path: str, refine: Callable[[Array], Array]) -> tuple[float, float]:
    start = time.perf_counter()
    values = composite(path, refine)
    return time.perf_counter() - start, float(values.sum())


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        command = ["cargo", "bench", "--quiet", "--no-default-features", "--bench", "composite", "--", folder]
        for line in subprocess.run(
            command, stdout=subprocess.PIPE, text=True, check=True
        ).stdout.splitlines():
            name, ours, total = line.split()
            report = f"{name:14}{1e3 * float(ours):7.1f} ms"
            for refine in {"repeated": [repeat, broadcast], "interpolated": [interpolate]}.get(name, []):
                theirs, expected = min(measure(f"{folder}/dense.bp5", refine) for _ in range(5))
                if not math.isclose(float(total), expected, rel_tol=1e-10):
                    raise SystemExit(f"{name}: the sums differ, {total} and {expected}")
                report += f"   NumPy's {refine.__name__} {1e3 * theirs:7.1f} ms   {theirs / float(ours):.1f}x"
            print(report)


if __name__ == "__main__":
    main()
