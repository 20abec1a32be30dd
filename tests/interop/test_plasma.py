"""The plasma example does real physics, and openPMD-api reads its output."""

import contextlib
import os
import select
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from conftest import run
from test_our_output import load_all

MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--timeout", "300", "-n"]


def simulate(examples, folder, *arguments):
    return subprocess.run(
        [examples["plasma"], *arguments], cwd=folder, capture_output=True, text=True, timeout=300
    )


def test_the_example_runs_twice_and_openpmd_api_reads_it(examples, isolated, tmp_path):
    first, second = simulate(examples, tmp_path), simulate(examples, tmp_path)
    assert (first.returncode, second.returncode, first.stdout) == (0, 0, second.stdout), second.stderr
    series = "diags/plasma_%06T.bp5"
    named = simulate(examples, tmp_path, series)
    assert named.returncode == 2 and "already exists" in named.stderr

    found = isolated(load_all, str(tmp_path / series), "read_only")
    assert list(found) == list(range(0, 121, 20))
    field, kinetic = [], []
    for content in found.values():
        assert np.array_equal(np.sort(content["id"]), np.arange(32 * 64 * 18))
        assert abs(content["rho"].mean()) < 1e-12
        assert content["rho_lvl1"][:, 32:96].any() and not content["rho_lvl1"][:, :32].any()
        field.append(np.mean(content["E/x"] ** 2 + content["E/y"] ** 2))
        kinetic.append(np.mean(content["momentum/x"] ** 2 + content["momentum/y"] ** 2))
    assert max(field) > 1000 * field[0]
    assert np.add(field, kinetic) == pytest.approx(1, abs=0.03)


def test_any_number_of_ranks_gives_the_same_values(examples, tmp_path):
    run(*MPIRUN, "1", examples["plasma"], tmp_path / "one_%T.bp5")
    run(*MPIRUN, "3", examples["plasma"], tmp_path / "three_%T.h5")
    difference = subprocess.run(
        [examples["openpmd"], "diff", tmp_path / "one_%T.bp5", tmp_path / "three_%T.h5"],
        capture_output=True,
        text=True,
    )
    lines = [line for line in difference.stdout.splitlines() if line.startswith(("/", "iteration"))]
    assert len(lines) == 7 and all("particlePatches/writer" in line for line in lines), difference.stdout


def children_of(parent):
    for status in Path("/proc").glob("[0-9]*/status"):
        with contextlib.suppress(OSError):
            if f"\nPPid:\t{parent}\n".encode() in status.read_bytes():
                yield int(status.parent.name)


def kill_when_there_is(path, command, folder):
    """Sends SIGKILL to a program and to the ranks that it has started."""
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as job:
        while not path.exists():
            assert job.poll() is None
            time.sleep(0.002)
        handles = [os.pidfd_open(process) for process in [*children_of(job.pid), job.pid]]
        for handle in handles:
            with contextlib.suppress(ProcessLookupError):
                signal.pidfd_send_signal(handle, signal.SIGKILL)
        for handle in handles:
            assert select.select([handle], [], [], 60)[0]
            os.close(handle)
    assert job.returncode != 0


@pytest.mark.parametrize("launcher", [[], [*MPIRUN, "2"]], ids=["serial", "mpi"])
@pytest.mark.parametrize("extension", ["bp5", "h5"])
def test_killed_and_restarted_it_ends_as_if_it_had_not_been(
    examples, isolated, tmp_path, extension, launcher
):
    series, checkpoints = f"diags/%T.{extension}", f"saved/%T.{extension}"
    command = [*launcher, examples["plasma"], series, checkpoints]
    calm, killed = tmp_path / "calm", tmp_path / "killed"

    def finish(folder, *arguments):
        done = subprocess.run([*command, *arguments], cwd=folder, capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stderr
        return done

    calm.mkdir()
    killed.mkdir()
    expected = finish(calm)
    # First with diagnostics beyond the checkpoint, then about when a checkpoint is being written.
    kill_when_there_is(killed / f"diags/40.{extension}", command, killed)
    kill_when_there_is(killed / f"diags/60.{extension}", [*command, "--restart"], killed)
    found = finish(killed, "--restart")
    assert "restarting from step" in found.stderr and "warning" not in found.stderr
    assert found.stdout.splitlines()[1:] == expected.stdout.splitlines()[1:]

    for name in series, checkpoints:
        ours = subprocess.run(
            [examples["openpmd"], "diff", calm / name, killed / name], capture_output=True, text=True
        )
        lines = [line for line in ours.stdout.splitlines() if line.startswith(("/", "iteration"))]
        assert ours.returncode < 2 and all('"date"' in line or '"run"' in line for line in lines), ours.stdout
    bits = [
        isolated(load_bits, str(folder / name)) for folder in (calm, killed) for name in (series, checkpoints)
    ]
    assert bits[:2] == bits[2:] and [list(each) for each in bits[:2]] == [list(range(0, 121, 20)), [90, 120]]


def load_bits(series):
    """The values that openPMD-api reads, as bytes."""
    found = load_all(series, "read_only")
    return {
        index: {name: np.asarray(values).tobytes() for name, values in each.items()}
        for index, each in found.items()
    }
