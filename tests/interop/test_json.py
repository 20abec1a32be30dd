"""JSON and TOML, between this library and openPMD-api."""

import json
from pathlib import Path

import numpy as np
import openpmd_api as io
import pytest
from conftest import run

FIELD = np.array([[0.5, 1.5, 2.5], [-3.0, 4.0, 1e300]])


@pytest.fixture(params=["json", "toml"])
def extension(request):
    return request.param


def write_theirs(path, options):
    series = io.Series(path, io.Access.create, options)
    iteration = series.iterations[3]
    iteration.set_attribute("note", 'µ "quoted"')
    for name, values in [("real", FIELD), ("complex", FIELD * 1j), ("big", np.array([[2**64 - 1]], "u8"))]:
        component = iteration.meshes["E"][name]
        component.reset_dataset(io.Dataset(values.dtype, [3, 3]))
        component.store_chunk(values, [1, 0])
    series.close()


def load(path, index, mesh, component, offset, extent, access):
    """A box of a component, and the iterations that openPMD-api finds."""
    series = io.Series(path, getattr(io.Access, access))
    found = []
    for iteration in series.read_iterations():
        found.append(iteration.iteration_index)
        if iteration.iteration_index == index:
            values = iteration.meshes[mesh][component].load_chunk(offset, extent)
        iteration.close()
    return values, found


def fill_a_hole(path):
    series = io.Series(path, io.Access.read_write)
    series.iterations[1].meshes["E"]["z"].store_chunk(FIELD, [1, 2])
    series.close()


def attribute(path, name):
    return io.Series(path, io.Access.read_only).iterations[1].get_attribute(name)


@pytest.mark.parametrize("access", ["read_only", "read_linear"])
@pytest.mark.parametrize(("stem", "encoding"), [("run", "groupBased"), ("run_%T", "fileBased")])
def test_they_read_every_iteration_of_ours(ours, isolated, tmp_path, extension, stem, encoding, access):
    path = str(tmp_path / f"{stem}.{extension}")
    ours.write(path, encoding, "sample", 1, 2)
    ours.write(path, encoding, "sample", 3)
    values, found = isolated(load, path, 2, "E", "x", [0, 0], [4, 6], access)
    assert found == [1, 2, 3]
    assert values.tolist() == (200 + np.arange(24.0).reshape(4, 6)).tolist()


@pytest.mark.parametrize("mode", ["long", "short"])
def test_we_read_and_continue_theirs(ours, isolated, tmp_path, extension, mode):
    path = str(tmp_path / f"run.{extension}")
    isolated(write_theirs, path, json.dumps({extension: {"attribute": {"mode": mode}}}))
    ours.write(path, "groupBased", "sample", 4)
    nodes = ours.read(path)
    assert nodes["/data/3"]["attributes"]["note"] == 'µ "quoted"'
    assert nodes["/data/3/meshes/E/real"]["values"][1:].tolist() == FIELD.tolist()
    assert nodes["/data/3/meshes/E/complex"]["values"][1:].tolist() == (FIELD * 1j).tolist()
    assert nodes["/data/3/meshes/E/big"]["values"][1, 0] == 2**64 - 1
    # Their TOML has zeros for holes.
    extent = [2, 3] if extension == "json" else [3, 3]
    assert [chunk["extent"] for chunk in nodes["/data/3/meshes/E/complex"]["chunks"]] == [extent]
    values, found = isolated(load, path, 3, "E", "real", [1, 0], [2, 3], "read_only")
    assert (values.tolist(), found) == (FIELD.tolist(), [3, 4])


def test_we_see_what_they_write_into_a_hole(ours, isolated, tmp_path, extension):
    path = str(tmp_path / f"run.{extension}")
    ours.write(path, "groupBased", "sample", 1)
    isolated(fill_a_hole, path)
    nodes = ours.read(path)
    filled = nodes["/data/1/meshes/E/z"]
    assert [(chunk["offset"], chunk["extent"]) for chunk in filled["chunks"]] == [([1, 2], [2, 3])]
    assert filled["values"][1:3, 2:5].tolist() == FIELD.tolist()
    assert len(nodes["/data/1/meshes/E/x"]["chunks"]) == 2


def test_they_open_our_json_with_an_infinite_attribute(ours, examples, isolated, tmp_path):
    source, path = tmp_path / "run.toml", str(tmp_path / "run.json")
    ours.write(str(source), "groupBased", "sample", 1)
    source.write_text(
        source.read_text().replace("[data.1.attributes]\n", "[data.1.attributes]\nlimit = inf\n")
    )
    run(examples["openpmd"], "convert", source, path)
    assert isolated(attribute, path, "limit") == "inf"
    run(examples["openpmd"], "diff", source, path)
    assert "__openpmd_exact" in json.loads(Path(path).read_text())["data"]["1"]["attributes"]["limit"]
