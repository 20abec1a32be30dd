"""Writers on both sides are killed, and after `openpmd repair` openPMD-api reads what they had closed."""

import json
import multiprocessing
import os
import random
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import openpmd_api as opmd
import pytest
from conftest import TIMEOUT_SECONDS, run
from test_their_output import ENCODINGS, field, write

KILLS = int(os.environ.get("OPENPMD_KILLS", "1"))
KINDS = [
    (extension, encoding)
    for extension in ["bp5", "bp4", "json"]
    for encoding in ENCODINGS
    if (extension, encoding) != ("json", "variableBased")
]


def series_in(folder, extension, encoding):
    return str(folder / f"{'run_%06T' if encoding == 'fileBased' else 'run'}.{extension}")


def write_until_killed(path, encoding, closed, stop):
    """Kills itself in iteration `stop`, after a flush."""
    options = {"iteration_encoding": ENCODINGS[encoding]}
    series = opmd.Series(path, opmd.Access.create_linear, json.dumps(options))
    for index in range(1, 100_000):
        iteration = series.snapshots()[index]
        iteration.meshes["E"].set_attribute("timeOffset", np.float64(0))
        component = iteration.meshes["E"]["x"]
        component.reset_dataset(opmd.Dataset(np.dtype(float), [4, 6]))
        component.store_chunk(field(index))
        if index == stop:
            series.flush('adios2.engine.preferred_flush_target = "disk"')
            os.kill(os.getpid(), signal.SIGKILL)
        iteration.close()
        closed.value = index


def kill_theirs(path, encoding, stop=None, delay=0.0):
    """Gives the number of iterations that were closed."""
    context = multiprocessing.get_context("spawn")
    closed = context.Value("i", 0, lock=False)
    writer = context.Process(target=write_until_killed, args=(path, encoding, closed, stop))
    writer.start()
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while writer.is_alive() and (stop or closed.value < 2) and time.monotonic() < deadline:
        time.sleep(0.002)
    time.sleep(delay)
    writer.kill()
    writer.join()
    assert writer.exitcode == -signal.SIGKILL and closed.value >= 2
    return closed.value


def find_iterations(path, encoding):
    """Those that openPMD-api finds with each kind of access. It checks their values."""
    # With random access, ADIOS2 gives each BP4 step the last one's attributes.
    is_linear_only = path.endswith("bp4") and encoding == "variableBased"
    found = []
    for access in [opmd.Access.read_linear] + [opmd.Access.read_only] * (not is_linear_only):
        series, indices = opmd.Series(path, access), []
        for index, iteration in series.snapshots().items():
            values = iteration.meshes["E"]["x"].load_chunk()
            iteration.close()
            np.testing.assert_array_equal(values, field(index))
            indices.append(index)
        series.close()
        found.append(sorted(indices))
    assert found[0] == found[-1]
    return found[0]


@pytest.fixture
def repair(examples):
    def repair(path):
        """Gives what it printed. Afterwards nothing is amiss, unless nothing is left."""
        command = [examples["openpmd"], "repair", path]
        done = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS)
        assert done.returncode == (" lost " in done.stdout), done.stdout + done.stderr
        if "%" in path or Path(path).exists():
            run(examples["openpmd"], "verify", path)
        return done.stdout

    return repair


@pytest.mark.parametrize(("extension", "encoding"), KINDS)
def test_openpmd_api_killed(repair, isolated, tmp_path, extension, encoding):
    """Once within an iteration, and then at random moments."""
    delays = random.Random(6)
    for attempt in range(KILLS + 1):
        path = series_in(tmp_path / str(attempt), extension, encoding)
        closed = kill_theirs(path, encoding, None if attempt else 3, delays.uniform(0, 0.03))
        report = repair(path)
        # It empties a JSON file to write it anew, so there a kill can cost all that the file held.
        if (extension, encoding) == ("json", "groupBased") and "before-repair" in report:
            assert "set it aside" in report or isolated(find_iterations, path, encoding)
        else:
            found = isolated(find_iterations, path, encoding)
            assert found in (list(range(1, closed + 1)), list(range(1, closed + 2))), report


@pytest.mark.parametrize(("extension", "encoding"), KINDS)
def test_ours_killed(ours, repair, isolated, tmp_path, extension, encoding):
    delays = random.Random(6)
    for attempt in range(KILLS):
        path = series_in(tmp_path / str(attempt), extension, encoding)
        command = [ours.driver, "live", path, encoding]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as writer:
            print(*range(1, 1000), sep="\n", file=writer.stdin, flush=True)
            assert writer.stdout.readline() == "closed\n"
            time.sleep(delays.uniform(0, 0.03))
            writer.kill()
            closed = 1 + len(writer.stdout.readlines())
        assert " lost " not in repair(path)
        assert isolated(find_iterations, path, encoding) in (
            list(range(1, closed + 1)),
            list(range(1, closed + 2)),
        )


@pytest.mark.parametrize("first", ["ours", "theirs"])
def test_adios2_appended_after_a_tail(ours, repair, isolated, tmp_path, first):
    path, ranges = str(tmp_path / "run.bp5"), {"StatsLevel": "1"}
    if first == "ours":
        ours.write(path, "groupBased", "sample", 1, 2)
    else:
        isolated(write, path, "groupBased", "create_linear", [1, 2], "disk", ranges, False)
    with Path(path, "md.0").open("ab") as metadata:
        metadata.write(bytes(range(200)))
    isolated(write, path, "groupBased", "append_linear", [3], "disk", ranges, False)
    assert "write a new md.idx" in repair(path)
    assert "needs no repair" in repair(path)
    assert isolated(find_iterations, path, "groupBased") == [1, 2, 3]


def test_torn_records(repair, isolated, tmp_path):
    path = str(tmp_path / "run.bp5")
    closed = kill_theirs(path, "groupBased", 3)
    for name, torn in [("mmd.0", slice(0, 40)), ("md.0", slice(0, 100)), ("md.idx", slice(64, 90))]:
        whole = Path(path, name).read_bytes()
        Path(path, name).write_bytes(whole + whole[torn])
    assert " lost " not in repair(path)
    isolated(write, path, "groupBased", "append_linear", [7], "disk", None, False)
    assert isolated(find_iterations, path, "groupBased") == [*range(1, closed + 1), 7]
