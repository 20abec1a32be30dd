"""Our HDF5 files in other programs, after other programs have changed them, and theirs in ours."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
import yt
from numpy.testing import assert_array_equal
from openpmd_viewer import OpenPMDTimeSeries
from test_our_output import load_all, ramp

RHO = "/data/1/meshes/rho_lvl1"


@pytest.fixture
def sample(ours, tmp_path):
    path = tmp_path / "run.h5"
    ours.write(path, "groupBased", "sample", 1, 2)
    return path


def written(node):
    cells = np.zeros(node["shape"], bool)
    for chunk in node["chunks"]:
        cells[tuple(slice(o, o + n) for o, n in zip(chunk["offset"], chunk["extent"], strict=True))] = True
    return cells


def assert_agrees_with_h5py(ours, path, name):
    node = ours.read(path)[name]
    with h5py.File(path) as file:
        values = file[name][...]
    assert_array_equal(written(node), ~np.isnan(values))
    assert_array_equal(node["values"], np.nan_to_num(values))
    return node


@pytest.mark.parametrize("access", ["read_only", "read_linear"])
@pytest.mark.parametrize(("name", "kind"), [("run_%T.h5", "fileBased"), ("run.h5", "groupBased")])
def test_openpmd_api_reads_our_files_with_nan_in_the_holes(ours, isolated, tmp_path, name, kind, access):
    path = str(tmp_path / name)
    ours.write(path, kind, "sample", 0, 1)
    ours.write(path, kind, "sample", 14)
    found = isolated(load_all, path, access)
    assert list(found) == [0, 1, 14]
    for index, content in found.items():
        values = ramp((4, 6), 100 * index)
        assert_array_equal(content["E/x"], values, strict=True)
        assert_array_equal(content["rho_lvl1"], np.pad(values, [(2, 2), (3, 3)], constant_values=np.nan))
        assert np.isnan(content["E/z"]).all()
        assert_array_equal(content["id"], 100 * index + np.arange(2 * (index % 3)))


def test_the_standards_validator_and_the_viewer_accept_our_files(ours, tmp_path):
    ours.write(tmp_path / "run_%T.h5", "fileBased", "orders", 0)
    command = [Path(sys.executable).with_name("openPMD_check_h5"), "-i", tmp_path / "run_0.h5"]
    report = subprocess.run(command, capture_output=True, text=True).stdout
    assert "Result: 0 Errors" in report, report
    values, _ = OpenPMDTimeSeries(str(tmp_path), backend="h5py").get_field("c", iteration=0)
    x, y, z = np.indices((4, 3, 5))
    assert_array_equal(values, 10000 * x + 100 * y + z)


def test_yt_reads_our_fields(ours, tmp_path):
    ours.write(tmp_path / "run_%T.h5", "fileBased", "orders", 0)
    grid = yt.load(tmp_path / "run_0.h5").index.grids[0]
    x, y, z = np.indices((4, 3, 5))
    assert_array_equal(grid["openPMD", "c"].d, 10000 * x + 100 * y + z)


def test_a_copied_file_keeps_its_ranges(ours, sample, tmp_path):
    copy = shutil.copyfile(sample, tmp_path / "copy.h5")
    [chunk] = assert_agrees_with_h5py(ours, copy, RHO)["chunks"]
    assert (chunk["min"], chunk["max"]) == (100, 123)


def write_into_holes(file):
    file[RHO][0, :5] = 0
    file["/data/1/meshes/E/z"][1, 2] = 0


def overwrite(file):
    file[RHO][3, 4] = 1e9


def grow(file):
    file[RHO].resize((400, 30))
    file[RHO][390:, 20:] = 5


def shrink(file):
    file[RHO].resize((4, 5))


def replace(file):
    del file[RHO]
    file[RHO] = np.ones((3, 3))


def copy_another(file):
    del file[RHO]
    file.copy("/data/2/meshes/rho_lvl1", RHO)
    file[RHO][7, 11] = 3


@pytest.mark.parametrize("change", [write_into_holes, overwrite, grow, shrink, replace, copy_another])
def test_changes_by_h5py_are_seen_even_after_we_append(ours, sample, change):
    with h5py.File(sample, "r+") as file:
        change(file)
    for index in [3, 4]:
        for name in [RHO, "/data/1/meshes/E/z"]:
            assert all("max" not in chunk for chunk in assert_agrees_with_h5py(ours, sample, name)["chunks"])
        ours.write(sample, "groupBased", "sample", index)
    assert ours.read(sample)["/data/4/meshes/rho_lvl1"]["chunks"][0]["max"] == 423


def test_holes_survive_a_copy_into_another_file(ours, sample, tmp_path):
    with h5py.File(sample) as source, h5py.File(tmp_path / "other.h5", "w") as target:
        target.attrs.update(source.attrs)
        source.copy("data", target)
    assert written(assert_agrees_with_h5py(ours, tmp_path / "other.h5", RHO)).sum() == 24


# The newest file format that HDF5 1.10 reads.
@pytest.mark.parametrize("libver", ["earliest", ("v110", "v110")])
def test_foreign_types_and_layouts(ours, examples, tmp_path, libver):
    path, values = tmp_path / "foreign.h5", ramp((5, 7), 1)
    with h5py.File(path, "w", libver=libver, userblock_size=512) as file:
        file.attrs.update(openPMD="1.1.0", basePath="/data/%T/", meshesPath="meshes/")
        file.attrs.update(latin=np.bytes_(b"caf\xe9"), flag=True, big=np.array([1, 2], ">i4"))
        meshes = file.create_group("data/007/meshes")
        for dtype in [">f8", "f2", "g", "c8"]:
            meshes[np.dtype(dtype).name] = values.astype(dtype)
        meshes.create_dataset("edges", data=values, chunks=(2, 3), maxshape=(5, None))
        meshes.create_dataset("deflated", data=values, chunks=(2, 3), compression="gzip")
        meshes.create_dataset("sparse", (5, 7), "f8", chunks=(2, 3), fillvalue=2.5)[4, 6] = 1
    nodes = ours.read(path)
    assert [nodes["/"]["attributes"][name] for name in ["latin", "flag", "big"]] == [
        "caf\ufffd",
        True,
        [1, 2],
    ]
    for name in ["float64", "float16", "float128", "complex64", "edges", "deflated"]:
        assert_array_equal(nodes[f"/data/7/meshes/{name}"]["values"], values)
    assert np.argwhere(written(nodes["/data/7/meshes/sparse"])).tolist() == [[4, 6]]
    dump = [examples["openpmd"], "dump", path, "meshes/sparse", "--output", tmp_path / "sparse.npy"]
    subprocess.run(dump, check=True)
    assert np.load(tmp_path / "sparse.npy").sum() == 34 * 2.5 + 1
    ours.write(path, "groupBased", "sample", 1)
    assert_agrees_with_h5py(ours, path, RHO)


@pytest.mark.parametrize(
    ("base", "particles", "species"),
    [
        ("/", ".", "/"),
        ("/", ".", "/electron"),
        ("/", "particles", "/particles"),
        ("/screen/%T/", "./", "/screen/0"),
    ],
)
def test_beamphysics_files_are_read_and_converted(examples, tmp_path, base, particles, species):
    def openpmd(*arguments):
        done = subprocess.run([examples["openpmd"], *arguments], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    with h5py.File(tmp_path / "beam.h5", "w") as file:
        file.attrs.update(openPMD="2.0.0", openPMDextension="BeamPhysics;SpeciesType")
        file.attrs.update(basePath=base, particlesPath=particles)
        group = file.require_group(species)
        group.attrs.update(speciesType="electron", numParticles=3)
        group["position/x"] = [1.0, 2.0, 3.0]
        group.create_group("weight").attrs.update(value=0.5, shape=[1])
    openpmd("convert", "beam.h5", "copy.bp5")
    openpmd("diff", "beam.h5", "copy.bp5")
    for name in ["beam.h5", "copy.bp5"]:
        assert [each["index"] for each in json.loads(openpmd("ls", name, "--json"))["iterations"]] == [0]
        openpmd("dump", name, "particles/electron/position/x", "--output", f"{name}.npy")
        assert_array_equal(np.load(tmp_path / f"{name}.npy"), [1, 2, 3])


def test_h5py_reads_what_ranks_wrote_themselves(ours, tmp_path):
    path = tmp_path / "run.h5"
    ours.write_together(path, "groupBased", 0, 1, 2)
    with h5py.File(path) as file:
        for index in [1, 2]:
            field, ids = file[f"data/{index}/meshes/E/boxes"], file[f"data/{index}/particles/electrons/id"]
            assert (field.chunks, ids.chunks) == ((100, 100), None)
            assert_array_equal(field, np.hstack([ramp((100, 100), index + n) for n in range(3)]))
            assert_array_equal(ids, index + np.arange(30_000))
