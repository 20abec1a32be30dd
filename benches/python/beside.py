"""Times workloads.py on `openpmd` and on `openpmd_api`, which both have to be installed.

The reference runs on its defaults and tuned, and its better time counts. Reads use a file that it wrote, and
it reads back what we write.
"""

import argparse
import json
import math
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

OURS, THEIRS = "openpmd", "openpmd_api"
LAZY = {"defer_iteration_parsing": True}
READ_BACK = {"write-mesh": "read-mesh", "write-particles": "read-particles", "write-many": "scan-many"}
INPUT = {read: write for write, read in READ_BACK.items()} | {
    "read-slices": "write-mesh",
    "read-masked": "write-sparse",
    "open-last": "write-many",
    "small-calls": "write-many",
}
BULK = ["write-mesh", "write-particles", "read-mesh", "read-slices", "read-particles"]
CASES = [
    *((workload, series, 2) for series in ("s.bp5", "s.h5") for workload in BULK),
    ("read-masked", "s.bp5", 2),
    *(("write-many", series, 2) for series in ("s_%T.bp5", "s.bp5", "s_%T.h5")),
    *(("scan-many", series, 5) for series in ("s_%T.bp5", "s.bp5", "s_%T.h5")),
    ("open-last", "s.bp5", 5),
    *(("small-calls", series, 1) for series in ("s_%T.bp5", "s_%T.h5")),
]


def tuned(workload: str, series: str) -> dict[str, Any]:
    if workload in ("scan-many", "open-last"):
        return LAZY
    if series.endswith("h5"):
        return {"hdf5": {"dataset": {"chunks": "none"}}} if workload in READ_BACK else {}
    writing = {"MinDeferredSize": "1", "Profile": "Off"}
    parameters = writing if workload in READ_BACK else {"Threads": str(os.cpu_count())}
    return {"adios2": {"engine": {"parameters": parameters}}}


def run(module: str, workload: str, path: Path, options: dict[str, Any], scale: float) -> dict[str, float]:
    if workload.startswith("write"):
        shutil.rmtree(path.parent, ignore_errors=True)
    arguments = [module, workload, str(path), json.dumps(options), str(scale)]
    command = [sys.executable, str(Path(__file__).with_name("workloads.py")), *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{module} {workload}: {done.stderr}")
    result: dict[str, float] = json.loads(done.stdout.splitlines()[-1])
    return result


def measure(workload: str, series: str, folder: Path, runs: int, scale: float) -> dict[str, list[float]]:
    """The best seconds of the reference and of ours, for the workload or for each of its calls."""
    theirs = ours = folder / "theirs" / series
    if workload in READ_BACK:
        ours = folder / "ours" / series
    else:
        run(THEIRS, INPUT[workload], theirs, {}, 0 if workload == "small-calls" else scale)
    sides = [(THEIRS, theirs, {}), (THEIRS, theirs, tuned(workload, series)), (OURS, ours, {})]
    rounds = [[run(m, workload, path, options, scale) for m, path, options in sides] for _ in range(runs)]
    expected, _, found = rounds[0]
    if workload in READ_BACK:
        expected, found = (run(THEIRS, READ_BACK[workload], path, LAZY, scale) for path in (theirs, ours))
    if not math.isclose(expected.get("checksum", 0), found.get("checksum", 0), rel_tol=1e-9):
        sys.exit(f"{workload} on {series}: checksum {found['checksum']}, expected {expected['checksum']}")
    return {
        key: [min(each[side][key] for each in rounds for side in some) for some in ((0, 1), (2,))]
        for key in rounds[0][0]
        if key != "checksum"
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="?", default="", help="regular expression for case names")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1)
    args, short = parser.parse_args(), []
    print(f"{'case':58}{'theirs s':>11}{'ours s':>11}{'ratio':>8}{'target':>8}")
    for workload, series, target in CASES:
        case = f"{workload}:{'files.' * ('%T' in series)}{series.split('.')[1]}"
        if not re.search(args.cases, case):
            continue
        with tempfile.TemporaryDirectory() as folder:
            times = measure(workload, series, Path(folder), args.runs, args.scale)
        for key, (theirs, ours) in times.items():
            name = case if key == "seconds" else f"{series.split('.')[1]}: {key}"
            print(f"{name:58}{theirs:11.3g}{ours:11.3g}{theirs / ours:8.2f}{target:8}", flush=True)
            short += [name] * (theirs / ours < target)
    print("short of the target:", ", ".join(short) or "none")
    return 1 if short else 0


if __name__ == "__main__":
    sys.exit(main())
