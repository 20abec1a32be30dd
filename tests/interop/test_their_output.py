"""We read what openPMD-api and ADIOS2 write, and each side continues the other's series."""

import json
from pathlib import Path

import adios2
import numpy as np
import openpmd_api as opmd
import oracle
import pytest
from numpy.testing import assert_array_equal

DATA = Path(__file__).parent.parent / "data"
ENCODINGS = {"fileBased": "file_based", "groupBased": "group_based", "variableBased": "variable_based"}


def field(index):
    return 100.0 * index + np.arange(24).reshape(4, 6)


def write(path, encoding, access, indices, flush_target="disk", parameters=None, joined=True):
    """E/x row by row and joined particles block by block, with a flush after each."""
    options = {
        "iteration_encoding": ENCODINGS[encoding],
        "adios2": {"engine": {"parameters": parameters or {}}},
    }
    flush = json.dumps({"adios2": {"engine": {"preferred_flush_target": flush_target}}})
    series = opmd.Series(path, getattr(opmd.Access, access), json.dumps(options))
    for index in indices:
        iteration = series.snapshots()[index]
        iteration.time = float(index)
        mesh = iteration.meshes["E"]
        mesh.axis_labels, mesh.grid_spacing, mesh.grid_global_offset = ["y", "x"], [1.0, 1.0], [0.0, 0.0]
        # Its default is a float32, and ADIOS2 cannot change the type that our steps gave it.
        mesh.set_attribute("timeOffset", np.float64(0))
        mesh["x"].reset_dataset(opmd.Dataset(np.dtype(float), [4, 6]))
        ids = iteration.particles["ions"]["id"]
        ids.reset_dataset(opmd.Dataset(np.dtype("uint64"), [opmd.Dataset.JOINED_DIMENSION if joined else 10]))
        for row in range(4):
            mesh["x"].store_chunk(field(index)[row : row + 1].copy(), [row, 0], [1, 6])
            offset = [] if joined else [row * (row + 1) // 2]
            ids.store_chunk(np.full(row + 1, 10 * index + row, np.uint64), offset, [row + 1])
            series.flush(flush)
        iteration.close()
    series.close()


def assert_written(nodes, indices):
    for index in indices:
        assert nodes[f"/data/{index}"]["attributes"]["time"] == index
        assert_array_equal(nodes[f"/data/{index}/meshes/E/x"]["values"], field(index))
        ids = np.repeat(10 * index + np.arange(4), [1, 2, 3, 4])
        assert_array_equal(nodes[f"/data/{index}/particles/ions/id"]["values"], ids)


@pytest.mark.parametrize("parameters", [{}, {"StatsLevel": "1"}], ids=str)
def test_flushes_within_a_step_and_joined_arrays(ours, isolated, series, encoding, parameters):
    isolated(write, series, encoding, "create_linear", [1, 5, 20], "disk", parameters)
    assert_written(ours.read(series), [1, 5, 20])


def write_old_attributes(path):
    """openPMD-api crashes with this parameter, so ADIOS2 is called directly."""
    adios = adios2.Adios()
    io = adios.declare_io("old")
    io.set_parameter("UseOneTimeAttributes", "false")
    with adios2.Stream(io, path, "w") as stream:
        for _ in stream.steps(2):
            index = stream.current_step()
            stream.write_attribute("/openPMD", "1.1.0")
            stream.write_attribute("/meshesPath", "meshes/")
            stream.write_attribute(f"/data/{index}/time", np.array([index + 0.5, 7.0]))
            stream.write(f"/data/{index}/meshes/rho", field(index), [4, 6], [0, 0], [4, 6])


def test_the_old_encoding_of_attributes(ours, isolated, tmp_path):
    isolated(write_old_attributes, str(tmp_path / "run.bp5"))
    nodes = ours.read(tmp_path / "run.bp5")
    for index in range(2):
        assert nodes[f"/data/{index}"]["attributes"]["time"] == [index + 0.5, 7.0]
        assert_array_equal(nodes[f"/data/{index}/meshes/rho"]["values"], field(index))


def test_an_iteration_over_several_steps(ours, isolated, series, encoding):
    isolated(write, series, encoding, "create_linear", [1, 5], "new_step")
    assert_written(ours.read(series), [1, 5])


def test_their_appended_files(ours, isolated, series, encoding):
    isolated(write, series, encoding, "create_linear", [1, 2])
    isolated(write, series, encoding, "append_linear", [3])
    assert_written(ours.read(series), [1, 2, 3])


@pytest.mark.parametrize("first", [0, 1], ids=["we begin", "they begin"])
def test_the_two_sides_take_turns(ours, isolated, digest, series, encoding, first):
    # ADIOS2 crashes on a name that has min/max in one step, as ours do, and lacks them in a later one.
    ranges = {"StatsLevel": "1" if first == 0 else "0"}
    for index in range(first, first + 4):
        if index % 2:
            access = "create_linear" if index == first else "append_linear"
            # Not joined: openPMD-api cannot load its own joined arrays from a group-based series.
            isolated(write, series, encoding, access, [index], "disk", ranges, False)
        else:
            ours.write(series, encoding, "sample", index)
    nodes, expected = ours.read(series), digest(series)
    assert_written(nodes, [1, 3])
    for index in range(first, first + 4):
        path = f"/data/{index}/meshes/E/x"
        assert_array_equal(nodes[path]["values"], field(index))
        assert expected[path]["sha256"] == oracle.sha256(field(index))
        assert (f"/data/{index}/meshes/rho_lvl1" in nodes) == (index % 2 == 0)
        assert (f"/data/{index}/meshes/rho_lvl1" in expected) == (index % 2 == 0)


@pytest.mark.parametrize("expected", sorted(DATA.glob("*/expected.json")), ids=lambda path: path.parent.name)
def test_recorded_series(ours, expected):
    ours.assert_sees(expected.parent, json.loads(expected.read_text()))
