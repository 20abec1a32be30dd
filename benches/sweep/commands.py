"""Times the command beside `openpmd-ls` and `openpmd-pipe`, and Python beside openPMD-api, on any series.

Run it with a Python that has `openpmd` and `openpmd_api`. Each time of a command includes its start.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import ModuleType

import openpmd
import openpmd_api

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "reference"))
from run import warm_memory

# Each is given an empty folder.
Work = Callable[[str], None]


def command(*words: str) -> Work:
    def work(folder: str) -> None:
        subprocess.run(
            [word.replace("OUT/", f"{folder}/") for word in words], check=True, capture_output=True
        )

    return work


def load_all(io: ModuleType, path: str, _folder: str) -> None:
    series = io.Series(path, io.Access.read_only)
    for _, iteration in series.iterations.items():
        for group in [iteration.meshes, *(species for _, species in iteration.particles.items())]:
            for _, record in group.items():
                for _, component in record.items():
                    if not component.constant:
                        values = component.load_chunk()
                        series.flush()
                        del values
    series.close()


def seconds(work: Work) -> float:
    with tempfile.TemporaryDirectory() as folder:
        warm_memory(2 << 30)
        start = time.perf_counter()
        work(folder)
        return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("series")
    parser.add_argument("--command", default="target/release/openpmd")
    parser.add_argument("--runs", type=int, default=3)
    args, tools = parser.parse_args(), Path(sys.executable).parent
    cases: dict[str, tuple[Work, Work]] = {
        "ls": (command(str(tools / "openpmd-ls"), args.series), command(args.command, "ls", args.series)),
        "load all": (partial(load_all, openpmd_api, args.series), partial(load_all, openpmd, args.series)),
    }
    for kind in "bp5", "h5":
        out = f"OUT/s_%T.{kind}"
        pipe = command(str(tools / "openpmd-pipe"), "--infile", args.series, "--outfile", out)
        cases[f"convert to {kind}"] = pipe, command(args.command, "convert", args.series, out)
    for name, sides in cases.items():
        theirs, ours = (min(seconds(work) for _ in range(args.runs)) for work in sides)
        print(f"{name:16}{theirs:8.3f} s{ours:8.3f} s{theirs / ours:7.1f}x", flush=True)


if __name__ == "__main__":
    main()
