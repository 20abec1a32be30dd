"""These tests run on the installed wheel. openPMD-api runs in other processes, with a time limit."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpmd as io
import pytest

HERE = Path(__file__).parent

# MPI stays on shared memory and loopback.
os.environ.update(
    OMPI_ALLOW_RUN_AS_ROOT="1",
    OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1",
    OMPI_MCA_pml="ob1",
    OMPI_MCA_btl="self,vader",
    OMPI_MCA_oob_tcp_if_include="lo",
    OMPI_MCA_mpi_yield_when_idle="1",
)


@pytest.fixture(scope="session")
def run():
    def run(*command, status=0):
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=120)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="session")
def run_on(run):
    """Runs a script that imports `openpmd_api`, with `module` in its place."""
    return lambda module, *arguments: run(sys.executable, HERE / "run_on.py", module, *arguments)


@pytest.fixture(params=["run_%T.bp5", "run.bp5", "run_%T.h5", "run.h5", "run.json"])
def path(request, tmp_path):
    return tmp_path / request.param


@pytest.fixture
def stored(tmp_path):
    """Stores boxes of one component, given as offset and array, and gives it for reading."""

    def store(shape, *boxes, name="run.bp5"):
        with io.Series(tmp_path / name, io.Access.create) as series:
            mesh = series.iterations[0].meshes["rho"]
            mesh.reset_dataset(io.Dataset(np.asarray(boxes[0][1]).dtype, shape))
            mesh.store_chunks(boxes)
        return io.Series(tmp_path / name).iterations[0].meshes["rho"]

    return store


@pytest.fixture
def plasma(tmp_path):
    """Two iterations of a staggered field in four boxes, and of 30 electrons in three tiles."""
    path = tmp_path / "plasma_%T.bp5"
    with io.Series(path, io.Access.create) as series:
        for index in (10, 20):
            with series.iterations[index] as iteration:
                iteration.time = index / 10
                mesh = iteration.meshes["E"]
                mesh.axis_labels, mesh.grid_spacing, mesh.grid_global_offset = ["z", "x"], [2, 1], [10, 0]
                mesh.grid_unit_SI = 0.5
                values = np.arange(24.0).reshape(4, 6) + index
                for axis, position in ("x", [0, 0.5]), ("z", [0, 0]):
                    component = mesh[axis].reset_dataset(io.Dataset(float, [4, 6]))
                    component.position, component.unit_SI = position, 2
                    for z, x in np.ndindex(2, 2):
                        box = np.s_[2 * z : 2 * z + 2, 3 * x : 3 * x + 3]
                        component[box] = values[box]
                electrons = iteration.particles["electrons"]
                for ids in np.arange(30, dtype="u8").reshape(3, 10):
                    electrons.append({"position/x": ids * 0.5, "id": ids, "weighting": np.full(10, 3.0)})
                electrons["position"]["x"].unit_SI = 4
                electrons.constant("charge", -1.5)
    return path
