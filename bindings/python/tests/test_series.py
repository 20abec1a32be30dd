"""Opening and finishing a series, its objects, and its errors."""

import importlib.metadata
import pickle
import re
import sys
from pathlib import Path

import h5py
import numpy as np
import openpmd as io
import pytest


def write(series, index, value=1.0):
    iteration = series.iterations[index]
    iteration.meshes["rho"].reset_dataset(io.Dataset(float, [1]))[:] = value
    return iteration


def contents(path):
    return {index: it.meshes["rho"][0] for index, it in io.Series(path).iterations.items()}


def test_dropping_finishes_the_series_while_handles_live(path):
    series = io.Series(path, io.Access.create)
    iteration = write(series, 1)
    del series
    assert iteration.closed and contents(path) == {1: 1}


def test_an_exception_leaves_its_iteration_unpublished(path):
    with pytest.raises(ZeroDivisionError), io.Series(path, io.Access.create) as series:
        write(series, 1).close()
        with pytest.raises(ZeroDivisionError), write(series, 2):
            raise ZeroDivisionError
        write(series, 2, 5).close()
        write(series, 3)
        raise ZeroDivisionError
    assert contents(path) == {1: 1, 2: 5}


def test_create_replaces_its_own_iterations_and_resume_the_later_ones(tmp_path):
    path = tmp_path / "run_%T.h5"
    for index, value in (1, 1), (2, 2), (3, 3), (1, 4):
        write(io.Series(path, io.Access.create), index, value)
    assert contents(path) == {1: 4, 2: 2, 3: 3}
    write(io.Series(path, io.Access.append, resume_from=2), 2, 5)
    assert contents(path) == {1: 4, 2: 5}


def test_read_write_adds_and_never_changes(path):
    write(io.Series(path, io.Access.create), 1)
    with io.Series(path, io.Access.read_write) as series:
        old = series.iterations[1].meshes["rho"]
        with pytest.raises(io.ErrorWrongAPIUsage, match="cannot be changed"):
            old[:] = 0
        write(series, 2, old[0] + 1)
    assert contents(path) == {1: 1, 2: 2}


@pytest.mark.parametrize("access", [io.Access.read_only, io.Access.read_write])
def test_a_file_that_is_left_out_gives_a_warning(tmp_path, access):
    write(io.Series(tmp_path / "run_%T.json", io.Access.create), 1)
    (tmp_path / "run_2.json").touch()
    with pytest.warns(UserWarning, match="skipped .*run_2"):
        assert list(io.Series(tmp_path / "run_%T.json", access).iterations) == [1]


def test_late_attributes_open_in_the_reference(path, run):
    with io.Series(path, io.Access.create) as series:
        write(series, 1).close()
        series.author = "late"
    script = f"from openpmd_api import *; s = Series('{path}', Access.read_only); print(s.author, len(s))"
    assert run(sys.executable, "-c", script) == "late 1\n"


def test_attributes_keep_their_types(path):
    values = {"a": 300, "b": 1.5, "c": "é", "d": ["x", "yz"], "e": [1.5, 2], "f": True, "g": 1j, "h": 2**63}
    with io.Series(path, io.Access.create) as series:
        iteration = write(series, 1)
        for name, value in values.items():
            assert not iteration.set_attribute(name, value)
        iteration.set_attribute("i", np.float32([1, 2]))
        iteration.set_attribute("j", 3, np.uint16)
        assert iteration.set_attribute("b", 1.5)
    iteration = io.Series(path).iterations[np.int64(1)]
    assert {name: iteration.get_attribute(name) for name in values} == values
    assert [iteration.attribute_dtypes[name] for name in "aij"] == ["i8", "f4", "u2"]


def test_strings_of_several_axes_are_flattened(tmp_path):
    with io.Series(tmp_path / "run.bp5", io.Access.create) as series:
        for value in [["a", "b"], ["c", "d"]], np.array([[["a", "b", "c", "d"]]]):
            series.set_attribute("names", value)
            assert series.get_attribute("names") == list("abcd")


def test_options_come_from_a_path(tmp_path):
    options = tmp_path / "options.json"
    options.write_text('{"iteration_encoding": "variable_based"}')
    for arguments, keywords in ([options], {}), ([], {"options": options}):
        with io.Series(tmp_path / "run.bp5", io.Access.create, *arguments, **keywords) as series:
            assert series.iteration_encoding == io.Iteration_Encoding.variable_based
            with pytest.raises(NotImplementedError, match="renamed"):
                series.set_name("other")


def test_pickles_follow_a_series_being_written(path):
    write(io.Series(path, io.Access.create), 2, -1)
    with io.Series(path, io.Access.create) as series:
        for index in 1, 2, 3:
            iteration = write(series, index, index)
            iteration.close()
            assert pickle.loads(pickle.dumps(iteration.meshes["rho"]))[0] == index


def test_errors_are_ordinary_ones(plasma, tmp_path):
    series = io.Series(plasma.parent)
    with pytest.raises(FileNotFoundError):
        io.Series(tmp_path / "missing.bp5")
    for kind in KeyError, IndexError:
        with pytest.raises(kind, match='no \\w+ "B"; it has: E'):
            series.iterations[10].meshes["B"]
        with pytest.raises(kind, match="10, 20"):
            series.iterations[11]
    with pytest.raises(ValueError, match="backend"):
        io.Series(plasma, options={"backnd": "hdf5"})
    with pytest.raises(ValueError, match="reading only"):
        series.author = "me"
    with pytest.raises(AttributeError):
        series.iterations[10].tiem = 1
    assert not hasattr(series, "author")


def test_damage_is_reported(plasma):
    data = next((plasma.parent / "plasma_10.bp5").glob("data.*"))
    data.write_bytes(data.read_bytes().replace(np.float64(11).tobytes(), np.float64(99).tobytes()))
    (plasma.parent / "plasma_30.bp5").mkdir()
    with pytest.warns(UserWarning, match="plasma_30"):
        series = io.Series(plasma)
    with pytest.raises(OSError, match="damaged"):
        series.iterations[10].meshes["E"]["x"][:]
    assert series.iterations[10].verify() and not series.iterations[20].verify()


def test_objects_pickle_and_describe_themselves(plasma):
    series = io.Series(plasma)
    iteration = series.iterations[20]
    species = iteration.particles["electrons"]
    scalar, patches = species["id"][io.Record_Component.SCALAR], species.particle_patches
    for each in series, series.iterations, iteration, iteration.meshes["E"], species["id"], scalar, patches:
        copy = pickle.loads(pickle.dumps(each))
        assert (type(copy), repr(copy)) == (type(each), repr(each))
    assert repr(iteration) == "<openpmd.Iteration 20: t = 2 s; E, electrons>"
    assert repr(scalar) == "<openpmd.Record_Component particles/electrons/id of iteration 20: uint64 [30]>"
    series.close()
    assert not series and repr(series).endswith("closed>") and scalar[3] == 3


def test_a_name_without_values_can_be_deleted(tmp_path):
    with io.Series(tmp_path / "run.bp5", io.Access.create) as series:
        meshes = write(series, 1).meshes
        meshes["E"]["x"].reset_dataset(io.Dataset(float, [1]))
        del meshes["E"]["x"], meshes["E"]
        with pytest.raises(NotImplementedError):
            del meshes["rho"]
    assert list(io.Series(tmp_path).iterations[1].meshes) == ["rho"]


def test_an_object_without_values_serves_as_a_template(tmp_path):
    with io.Series(tmp_path / "run.bp5", io.Access.create) as series:
        template = series.iterations[0].meshes["E"]
        template.grid_spacing = [3, 4]
        template["x"].reset_dataset(io.Dataset(float, [1, 1])).make_constant(5)
        meshes = write(series, 1).meshes
        meshes["B"] = template
        del series.iterations[0]
        with pytest.raises(NotImplementedError):
            meshes["copy"] = meshes["rho"]
    ((index, iteration),) = io.Series(tmp_path).iterations.items()
    assert (index, iteration.meshes["B"].grid_spacing, iteration.meshes["B"]["x"][0, 0]) == (1, [3, 4], 5)


def test_follow_gives_each_closed_iteration(tmp_path):
    with io.Series(tmp_path / "run.bp5", io.Access.create) as series:
        write(series, 1).close()
        arrivals = io.follow(tmp_path / "run.bp5", 0.01)
        assert next(arrivals).meshes["rho"][0] == 1
        write(series, 2)
        with pytest.raises(TimeoutError):
            next(arrivals)
    assert [iteration.iteration_index for iteration in arrivals] == [2]


def test_h5py_works_in_the_same_process(stored, tmp_path):
    component = stored([2], ([0], [1.0, 2.0]), name="run.h5")
    with h5py.File(tmp_path / "run.h5") as file:
        assert file["data/0/meshes/rho"][:].tolist() == component[:].tolist() == [1, 2]


def test_ranks_of_mpi4py_append_rows(run, path):
    script = """
import sys, openpmd as io
from mpi4py import MPI
with io.Series(sys.argv[1], io.Access.create, MPI.COMM_WORLD, "{}") as series:
    series.iterations[0].particles["e"].append({"position/x": [float(MPI.COMM_WORLD.rank)] * 2})
"""
    run("mpirun", "--oversubscribe", "-n", 2, sys.executable, "-c", script, path)
    assert io.Series(path).iterations[0].particles["e"]["position"]["x"][:].tolist() == [0, 0, 1, 1]


def test_the_command_is_installed(run, plasma):
    command = Path(sys.executable).with_name("openpmd")
    assert "electrons" in run(command, "ls", plasma)
    run(command, "ls", plasma.with_name("missing.bp5"), status=2)


def test_the_description_has_no_link_that_needs_the_repository():
    description = importlib.metadata.metadata("openpmd").json["description"]
    links = re.findall(r"\]\((.*?)\)", description)
    assert links and all(link.startswith("https://") for link in links)
