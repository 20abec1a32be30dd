"""Times meshes of many kinds through Rust, C++ and Python, beside openPMD-api and h5py.

Run it from the project's root, with a Python that has `openpmd`, `openpmd_api` and `h5py`. PREFIX is that of
`make install`.

Each program takes ACTION SERIES OPTIONS_JSON TYPE LAYOUT COUNT, the shape, and the sides of a box. It builds
its input, prints `ready`, waits for standard input to close, and prints its seconds and a checksum. ACTION
is `write` or `read`, of COUNT meshes, or `probe`, of COUNT cubes of eight cells.
"""

import argparse
import json
import math
import os
import re
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "reference"))
import run as reference  # noqa: E402

Program = list[str]
# For HDF5 the others take half a millisecond each.
PROBES = {".bp5": 1_000_000, ".h5": 20_000}
OURS = ("Rust", "C++", "Python")


@dataclass(frozen=True)
class Mesh:
    name: str
    actions: tuple[str, ...] = ("write", "read")
    dtype: str = "f8"
    layout: str = "packed"
    count: int = 4
    shape: tuple[int, ...] = (256, 256, 256)
    sides: tuple[int, ...] = (64, 64, 64)
    is_cold: bool = False
    has_one_core: bool = False


MESHES = [
    Mesh("f32", dtype="f4", count=6),
    Mesh("boxes of 8³", count=2, sides=(8, 8, 8)),
    Mesh("one box", count=1, shape=(384, 512, 512), sides=(384, 512, 512)),
    Mesh("odd sizes", shape=(250, 331, 197), sides=(37, 41, 53)),
    Mesh("Fortran order", ("write",), layout="fortran"),
    Mesh("ghost cells", ("write",), layout="ghosts"),
    Mesh("tiny reads", ("probe",), count=1),
    Mesh("cold cache", ("read",), is_cold=True),
    Mesh("one core", has_one_core=True),
    Mesh("ten times the size", count=6, shape=(2560, 256, 256)),
]


def perform(program: Program, action: str, mesh: Mesh, path: Path, options: object) -> dict[str, float]:
    if action == "write":
        shutil.rmtree(path.parent, ignore_errors=True)
        path.parent.mkdir()
    elif mesh.is_cold:
        evict(path.parent)
    numbers = [PROBES[path.suffix] if action == "probe" else mesh.count, *mesh.shape, *mesh.sides]
    command = [*program, action, str(path), json.dumps(options), mesh.dtype, mesh.layout, *map(str, numbers)]
    one_core = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))] * mesh.has_one_core
    memory = min(2 * int(mesh.dtype[1]) * mesh.count * math.prod(mesh.shape), 8 << 30) >> 20 << 20
    return reference.timed([*one_core, *command], memory)


def evict(folder: Path) -> None:
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb") as file:
            os.fsync(file)
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def measure(mesh: Mesh, action: str, path: Path, programs: dict[str, Program], runs: int) -> dict[str, float]:
    """The best seconds of each program. The others run on their defaults and tuned."""
    tuned = reference.Case("write-mesh" if action == "write" else "read-mesh", path.name, 0).tuned()
    if action != "write":
        perform(programs["openPMD-api"], "write", mesh, path, {})
    seconds, checksums = {}, {}
    for name, program in programs.items():
        if name == "h5py" and path.suffix != ".h5":
            continue
        settings = [{}, tuned] if tuned and name not in OURS else [{}]
        results = [perform(program, action, mesh, path, each) for each in settings for _ in range(runs)]
        seconds[name] = min(result["seconds"] for result in results)
        if action != "write":
            checksums[name] = results[0]["checksum"]
        elif name in (*OURS, "openPMD-api"):
            checksums[name] = perform(programs["openPMD-api"], "read", mesh, path, {})["checksum"]
    if len(set(checksums.values())) != 1:
        sys.exit(f"{action} {mesh.name}: the checksums differ: {checksums}")
    return seconds


def build(prefix: Path, folder: Path) -> dict[str, Program]:
    reference.build_peer()
    for name, root in ("theirs", reference.PEERS), ("ours", prefix):
        reference.compile_against(root, HERE / "boxes.cpp", folder / name)
    python = [sys.executable, str(HERE / "boxes.py")]
    return {
        "openPMD-api": [str(folder / "theirs")],
        "Rust": [str(reference.build_project(hdf5=True, bench="boxes"))],
        "C++": [str(folder / "ours")],
        "openpmd_api": [*python, "openpmd_api"],
        "Python": [*python, "openpmd"],
        "h5py": [*python, "h5py"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", metavar="PREFIX", type=Path)
    parser.add_argument("cases", nargs="?", default="", help="regular expression for `mesh, action, format`")
    parser.add_argument("--runs", type=int, default=2)
    args = parser.parse_args()
    print(
        "| Case | openPMD-api, s | Rust | C++ | openpmd_api, s | Python | Beside h5py |\n|---"
        + "|--:" * 6
        + "|"
    )
    with tempfile.TemporaryDirectory() as scratch:
        programs = build(args.prefix.resolve(), Path(scratch))
        cases = [(m, action, kind) for m in MESHES for action in m.actions for kind in ("bp5", "h5")]
        for mesh, action, kind in cases:
            name = f"{mesh.name}, {action}, {kind}"
            if not re.search(args.cases, name):
                continue
            took = measure(mesh, action, Path(scratch, "series", f"s.{kind}"), programs, args.runs)
            native, python = took["openPMD-api"], took["openpmd_api"]
            cells = [f"{native:.3g}", *(f"{native / took[ours]:.1f}" for ours in ("Rust", "C++"))]
            cells += [f"{python:.3g}", f"{python / took['Python']:.1f}"]
            cells.append(f"{took['h5py'] / took['Python']:.1f}" if "h5py" in took else "")
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
