"""Staging between real MPI processes."""

import subprocess

import pytest


def mpirun(program, ranks, argument, folder):
    options = ["--allow-run-as-root", "--oversubscribe", "--timeout", "120"]
    command = ["mpirun", *options, "-n", str(ranks), program, str(argument)]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize(("writers", "readers"), [(1, 1), (1, 2), (2, 1), (5, 3)])
def test_the_analysis_is_the_same_on_any_ranks(examples, tmp_path, writers, readers):
    done = mpirun(examples["in_situ"], writers + readers, writers, tmp_path)
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines() == [
        f"iteration {step}: 300000 electrons, mean momentum {step * 1.602176634e-26:.4e} kg m/s, "
        "mean field -1.0e5 V/m"
        for step in range(10, 60, 10)
    ]
    assert list(tmp_path.iterdir()) == []


def test_a_job_without_readers_fails(examples, tmp_path):
    done = mpirun(examples["in_situ"], 2, 2, tmp_path)
    assert done.returncode != 0
    assert "needs writers and readers" in done.stderr


@pytest.mark.parametrize(
    ("scenario", "lines"),
    [
        ("late", ["0 200000 Dropped(2) Dropped(3)", "dropped [2, 3]"]),
        ("leave", ["left", "staging: all readers have left"]),
        ("funneled", ["rank 0: staging: MPI has to be initialised with Threading::Multiple"] * 2),
    ],
)
def test_trouble_ends_cleanly(examples, tmp_path, scenario, lines):
    done = mpirun(examples["staging-driver"], 4, scenario, tmp_path)
    assert done.returncode == 0, done.stderr
    for seen, expected in zip(sorted(done.stdout.splitlines()), sorted(2 * lines), strict=True):
        assert seen.startswith(expected)
