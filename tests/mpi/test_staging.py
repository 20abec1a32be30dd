"""Staging between real MPI processes."""

import json
import os
import subprocess
from pathlib import Path

import pytest

# Everything stays in shared memory and on the loopback interface.
LOCAL_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_mpi_yield_when_idle": "1",
}


def launcher(example):
    build = ["cargo", "build", "--features=mpi,hdf5", f"--example={example}", "--message-format=json"]
    built = subprocess.run(build, cwd=Path(__file__).parent, stdout=subprocess.PIPE, text=True, check=True)
    (program,) = filter(None, (json.loads(line).get("executable") for line in built.stdout.splitlines()))

    def run(ranks, argument, folder):
        command = ["mpirun", "--timeout", "120", "--oversubscribe", "-n", str(ranks), program, str(argument)]
        return subprocess.run(command, cwd=folder, env=os.environ | LOCAL_MPI, capture_output=True, text=True)

    return run


@pytest.fixture(scope="module")
def in_situ():
    return launcher("in_situ")


@pytest.mark.parametrize(("writers", "readers"), [(1, 1), (1, 2), (2, 1), (5, 3)])
def test_the_analysis_is_the_same_on_any_ranks(in_situ, tmp_path, writers, readers):
    done = in_situ(writers + readers, writers, tmp_path)
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines() == [
        f"iteration {step}: 300000 electrons, mean momentum {step * 1.602176634e-26:.4e} kg m/s, "
        "mean field -1.0e5 V/m"
        for step in range(10, 60, 10)
    ]
    assert list(tmp_path.iterdir()) == []


def test_a_job_without_readers_fails(in_situ, tmp_path):
    done = in_situ(2, 2, tmp_path)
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
def test_trouble_ends_cleanly(tmp_path, scenario, lines):
    done = launcher("staging-driver")(4, scenario, tmp_path)
    assert done.returncode == 0, done.stderr
    for seen, expected in zip(sorted(done.stdout.splitlines()), sorted(2 * lines), strict=True):
        assert seen.startswith(expected)
