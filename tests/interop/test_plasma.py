"""The plasma example does real physics, and openPMD-api reads its output."""

import subprocess

import numpy as np
import pytest
from conftest import run
from test_our_output import load_all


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
    mpirun = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n"]
    run(*mpirun, "1", examples["plasma"], tmp_path / "one_%T.bp5")
    run(*mpirun, "3", examples["plasma"], tmp_path / "three_%T.h5")
    difference = subprocess.run(
        [examples["openpmd"], "diff", tmp_path / "one_%T.bp5", tmp_path / "three_%T.h5"],
        capture_output=True,
        text=True,
    )
    lines = [line for line in difference.stdout.splitlines() if line.startswith(("/", "iteration"))]
    assert len(lines) == 7 and all("particlePatches/writer" in line for line in lines), difference.stdout
