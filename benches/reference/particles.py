#!/usr/bin/env python3
"""Time selections and histograms beside NumPy over openPMD-api, as docs/particles.md describes.

usage: particles.py WORKLOADS_PROGRAM
"""

import json
import math
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import openpmd_api as api
from numpy.typing import NDArray
from run import warm_memory

RUNS = 3
BINS = 256
Load = Callable[[str], NDArray[np.float64]]


def sift(load: Load) -> float:
    rows = np.flatnonzero(load("momentum/x") > 0.99)
    return sum(float(load(f"position/{axis}")[rows].sum()) for axis in "xyz")


def histogram_1d(load: Load) -> float:
    return float(np.histogram(load("momentum/x"), BINS, weights=load("weighting"))[0][0])


def histogram_2d(load: Load) -> float:
    sums, _, _ = np.histogram2d(load("position/x"), load("momentum/x"), BINS, weights=load("weighting"))
    return float(sums[0, 0])


def load_column(series: api.Series, path: str) -> NDArray[np.float64]:
    component = series.iterations[0].particles["electrons"]
    for name in path.split("/"):
        component = component[name]
    values: NDArray[np.float64] = component.load_chunk()
    series.flush()
    return values


def theirs(work: Callable[[Load], float], path: str) -> tuple[float, float]:
    warm_memory(1 << 30)
    start = time.perf_counter()
    series = api.Series(path, api.Access.read_only)
    checksum = work(partial(load_column, series))
    series.close()
    return time.perf_counter() - start, checksum


def ours(workload: str, path: str) -> tuple[float, float]:
    warm_memory(1 << 30)
    done = subprocess.run([sys.argv[1], workload, path], input="", capture_output=True, text=True, check=True)
    result = json.loads(done.stdout.splitlines()[-1])
    return result["seconds"], result["checksum"]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/s.bp5"
        ours("write-particles", path)
        for name, work, tolerance in [
            ("sift-particles", sift, 1e-12),
            ("histogram-1d", histogram_1d, 1e-12),
            ("histogram-2d", histogram_2d, 0),
        ]:
            reference, expected = min(theirs(work, path) for _ in range(RUNS))
            seconds, found = min(ours(name, path) for _ in range(RUNS))
            if not math.isclose(found, expected, rel_tol=tolerance):
                sys.exit(f"{name}: checksum {found}, expected {expected}")
            print(f"{name:16}{reference:8.4f} s{seconds:8.4f} s{reference / seconds:7.1f}x")


if __name__ == "__main__":
    main()
