"""Prints the ratio and speed of each BP codec on a series, beside the openpmd-api wheel with its threads on.

Both write the floating-point components of the last iteration from memory, in the chunks that they have,
and then read them whole. Run it with the Python of `make test`.
"""

import argparse
import json
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import openpmd_api as io

THREADS = str(len(os.sched_getaffinity(0)))
Parameters = dict[str, str]


def blosc(compressor: str, shuffle: str) -> tuple[str, Parameters]:
    return "blosc", {"compressor": compressor, "clevel": "1", "doshuffle": shuffle, "nthreads": THREADS}


CODECS: dict[str, tuple[str, Parameters]] = {
    "none": ("", {}),
    "Blosc lz4": blosc("lz4", "BLOSC_SHUFFLE"),
    "Blosc zstd, bit shuffle": blosc("zstd", "BLOSC_BITSHUFFLE"),
    "Blosc zstd": blosc("zstd", "BLOSC_SHUFFLE"),
    "Blosc blosclz": blosc("blosclz", "BLOSC_SHUFFLE"),
    "Blosc zlib": blosc("zlib", "BLOSC_SHUFFLE"),
    "bzip2": ("bzip2", {"blockSize100k": "9"}),
    "ZFP precision 20": ("zfp", {"precision": "20"}),
    "ZFP rate 8": ("zfp", {"rate": "8"}),
}


@dataclass
class Array:
    shape: list[int]
    chunks: list[tuple[list[int], Any]]


@dataclass
class Result:
    stored: int
    writing: float
    reading: float

    def cells(self, raw: int) -> list[str]:
        return [
            f"{raw / self.stored:.2f}",
            f"{raw / self.writing / 1e6:.0f}",
            f"{raw / self.reading / 1e6:.0f}",
        ]


def components(iteration: Any) -> Iterator[tuple[str, Any]]:
    records = [(f"meshes/{name}", mesh) for name, mesh in iteration.meshes.items()]
    for kind, species in iteration.particles.items():
        records += [(f"particles/{kind}/{name}", record) for name, record in species.items()]
    for path, record in records:
        for name, component in record.items():
            yield (path if record.scalar else f"{path}/{name}"), component


def load(path: str, pattern: str) -> list[Array]:
    series = io.Series(path, io.Access.read_only)
    arrays = []
    for name, component in components(series.iterations[max(series.iterations)]):
        if re.search(pattern, name) and not component.constant and component.dtype in ("f4", "f8"):
            boxes = [box for box in component.available_chunks() if all(box.extent)]
            chunks = [(box.offset, component.load_chunk(box.offset, box.extent)) for box in boxes]
            arrays.append(Array(component.shape, chunks))
    series.close()
    return [array for array in arrays if array.chunks]


def save(arrays: list[Array], folder: Path) -> None:
    listing = []
    for number, array in enumerate(arrays):
        (folder / str(number)).write_bytes(b"".join(values.tobytes() for _, values in array.chunks))
        boxes = [(offset, values.shape) for offset, values in array.chunks]
        listing.append({"is_double": array.chunks[0][1].dtype == "f8", "shape": array.shape, "chunks": boxes})
    (folder / "arrays.json").write_text(json.dumps(listing))


def ours(program: str, folder: str, options: str, path: str) -> list[float]:
    return [float(word) for word in subprocess.check_output([program, folder, path, options]).split()]


def theirs(arrays: list[Array], options: str, path: str) -> list[float]:
    start = time.perf_counter()
    series = io.Series(path, io.Access.create, options)
    for number, array in enumerate(arrays):
        mesh = series.iterations[0].meshes[f"a{number}"]
        mesh.reset_dataset(io.Dataset(array.chunks[0][1].dtype, array.shape))
        for offset, values in array.chunks:
            mesh.store_chunk(values, offset, values.shape)
    series.close()
    written = time.perf_counter()
    threads = {"adios2": {"engine": {"parameters": {"Threads": THREADS}}}}
    series = io.Series(path, io.Access.read_only, json.dumps(threads))
    for number in range(len(arrays)):
        values = series.iterations[0].meshes[f"a{number}"].load_chunk()
        series.flush()
    series.close()
    return [written - start, time.perf_counter() - written]


def measure(run: Callable[[str], list[float]], runs: int) -> Result:
    """The best times. The size includes the metadata."""
    seconds = []
    for _ in range(runs):
        with tempfile.TemporaryDirectory() as folder:
            seconds.append(run(f"{folder}/run_%T.bp5"))
            stored = sum(file.stat().st_size for file in Path(folder).glob("*/*"))
    return Result(stored, *np.min(seconds, axis=0))


def build() -> str:
    command = ["cargo", "bench", "--no-run", "--bench", "codecs", "--message-format=json"]
    messages = map(json.loads, subprocess.check_output(command, cwd=Path(__file__).parent).splitlines())
    return next(
        str(each["executable"]) for each in messages if each.get("target", {}).get("kind") == ["bench"]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("series")
    parser.add_argument("--records", default="", help="regular expression for paths such as meshes/E/x")
    parser.add_argument("--codecs", default="", help="regular expression for the names of codecs")
    parser.add_argument("--accuracy", help="add ZFP with this absolute accuracy")
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    codecs = dict(CODECS)
    if arguments.accuracy:
        codecs[f"ZFP accuracy {arguments.accuracy}"] = "zfp", {"accuracy": arguments.accuracy}
    arrays = load(arguments.series, arguments.records)
    if not arrays:
        parser.error("no floating-point component matches")
    program, raw = build(), sum(values.nbytes for array in arrays for _, values in array.chunks)

    print(f"{raw / 1e6:.1f} MB in {len(arrays)} components, {THREADS} threads; speeds in MB/s of values\n")
    print("| Codec | Ratio | Write | Read | openPMD-api: ratio | write | read | Speed-up: write | read |")
    print("|---" * 9 + "|")
    with tempfile.TemporaryDirectory() as folder:
        save(arrays, Path(folder))
        for name, (operator, parameters) in codecs.items():
            if not re.search(arguments.codecs, name):
                continue
            operators = [{"type": operator, "parameters": parameters}] if operator else []
            options = json.dumps({"adios2": {"dataset": {"operators": operators}}})
            our = measure(partial(ours, program, folder, options), arguments.runs)
            # The wheel lacks bzip2.
            beside = [""] * 5
            if operator != "bzip2":
                their = measure(partial(theirs, arrays, options), arguments.runs)
                speed_ups = their.writing / our.writing, their.reading / our.reading
                beside = their.cells(raw) + [f"{speed_up:.1f}" for speed_up in speed_ups]
            print("| " + " | ".join([name, *our.cells(raw), *beside]) + " |", flush=True)


if __name__ == "__main__":
    main()
