"""openPMD-api, ADIOS2 and openPMD-viewer read what we write. driver.rs has the scenarios."""

import adios2
import numpy as np
import openpmd_api as opmd
import pytest
from numpy.testing import assert_array_equal
from openpmd_viewer import OpenPMDTimeSeries

ACCESS = pytest.mark.parametrize("access", ["read_only", "read_linear"])


def ramp(shape, start):
    return start + np.arange(np.prod(shape), dtype=float).reshape(shape)


def load(component):
    values = np.zeros(component.shape, component.dtype)
    if values.size:
        component.load_chunk(values, [0] * values.ndim, list(values.shape))
        component.series_flush()
    return values


def load_all(path, access, options="{}"):
    """For each iteration, its attributes and components by name."""
    series, found = opmd.Series(path, getattr(opmd.Access, access), options), {}
    for index, iteration in series.snapshots().items():
        iteration.open()
        found[index] = content = {name: iteration.get_attribute(name) for name in iteration.attributes}
        for records in [iteration.meshes, *(species for _, species in iteration.particles.items())]:
            for name, record in records.items():
                for axis, component in record.items():
                    content[name if record.scalar else f"{name}/{axis}"] = load(component)
        iteration.close()
    series.close()
    return found


@ACCESS
def test_openpmd_api_reads_every_feature(ours, isolated, series, encoding, access):
    ours.write(series, encoding, "sample", 0, 1, 2)
    ours.write(series, encoding, "sample", 3, 14)
    found = isolated(load_all, series, access)
    assert list(found) == [0, 1, 2, 3, 14]
    for index, content in found.items():
        values = ramp((4, 6), 100 * index)
        assert (content["time"], content["no_text"]) == (index, "")
        assert content["is_odd"] is (index % 2 == 1)
        assert ("odd" in content) == (index % 2 == 1)
        assert_array_equal(content["E/x"], values, strict=True)
        assert_array_equal(content["rho_lvl1"], np.pad(values, [(2, 2), (3, 3)]))
        assert_array_equal(content["B/x"], np.full((4, 6), index, np.float32), strict=True)
        assert_array_equal(content["E/z"], np.zeros((4, 6)), strict=True)
        ids = 100 * index + np.arange(2 * (index % 3), dtype=np.uint64)
        assert_array_equal(content["id"], ids, strict=True)
        assert_array_equal(content["position/x"], ids / 2, strict=True)
        assert_array_equal(content["charge"], np.full(len(ids), -1.0), strict=True)


def test_both_sides_see_the_same_boxes_patches_and_attributes(ours, digest, series, encoding):
    ours.write(series, encoding, "sample", 0, 1, 2, 3)
    expected = digest(series)
    assert expected["/data/2/particles/electrons/particlePatches/numParticles"]["shape"] == [2]
    ours.assert_sees(series, expected)


def large_rho(index):
    rho = np.zeros((1000, 1000))
    if index % 2 == 0:
        rho[:2, :2] = ramp((2, 2), index)
    else:
        for number in range(8):
            rho[100 * number :][:300] = ramp((300, 1000), index + number)
    return rho


@ACCESS
def test_overlapping_boxes_in_several_subfiles(ours, isolated, tmp_path, series, encoding, access):
    ours.write(series, encoding, "large", 1, 2, 3)
    assert list(tmp_path.glob("*/data.1"))
    found = isolated(load_all, series, access)
    assert list(found) == [1, 2, 3]
    for index, content in found.items():
        assert_array_equal(content["rho"], large_rho(index))


@ACCESS
@pytest.mark.parametrize("subfiles", [2, 3])
def test_ranks_write_their_own_bytes(ours, isolated, tmp_path, series, encoding, access, subfiles):
    ours.write_together(series, encoding, subfiles, 1, 2)
    assert {path.name for path in tmp_path.glob("*/data.*")} == {f"data.{n}" for n in range(subfiles)}
    found = isolated(load_all, series, access)
    assert list(found) == [1, 2]
    for index, content in found.items():
        assert_array_equal(content["id"], index + np.arange(30_000, dtype=np.uint64), strict=True)
        assert_array_equal(content["E/boxes"], np.hstack([ramp((100, 100), index + n) for n in range(3)]))
        assert_array_equal(content["E/packed"], content["E/boxes"])
        overlapping = np.hstack([ramp((100, 100), index + n)[:, : 100 if n == 2 else 60] for n in range(3)])
        assert_array_equal(content["B/boxes"], overlapping)
        assert_array_equal(content["B/packed"], overlapping)
        assert np.abs(content["B/lossy"] - overlapping).max() <= 8


def step_through(path, name):
    with adios2.Stream(path, "r") as stream:
        return [(stream.read(name), stream.available_variables()[name]) for _ in stream.steps()]


def test_adios2_reads_values_and_ranges(ours, isolated, tmp_path):
    path = str(tmp_path / "run.bp5")
    ours.write(path, "variableBased", "sample", 1, 2)
    for index, (values, facts) in zip([1, 2], isolated(step_through, path, "/data/meshes/E/x"), strict=True):
        assert_array_equal(values, ramp((4, 6), 100 * index))
        assert (float(facts["Min"]), float(facts["Max"])) == (values.min(), values.max())


def view(folder, name):
    values, info = OpenPMDTimeSeries(folder, backend="openpmd-api").get_field(name, iteration=0)
    return values, list(info.axes.values()), {axis: getattr(info, axis) for axis in "xyz"}


@pytest.mark.parametrize("name", ["c", "f"])
def test_the_viewer_shows_no_order_transposed(ours, isolated, tmp_path, name):
    ours.write(tmp_path / "run_%06T.bp5", "fileBased", "orders", 0)
    values, axes, coordinates = isolated(view, str(tmp_path), name)
    x, y, z = np.indices((4, 3, 5))
    assert_array_equal(values.transpose([axes.index(axis) for axis in "xyz"]), 10000 * x + 100 * y + z)
    assert_array_equal(coordinates["x"], [10, 11, 12, 13])
    assert_array_equal(coordinates["z"], [30, 33, 36, 39, 42])
