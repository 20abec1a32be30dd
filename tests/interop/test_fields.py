"""Composites against a plain NumPy construction, and coordinates against openPMD-viewer."""

from pathlib import Path

import numpy as np
import openpmd_api as io
import pytest
from conftest import run
from openpmd_viewer import OpenPMDTimeSeries

REFINED = Path(__file__).parent / "recorded" / "refined"


@pytest.fixture
def dump(examples, tmp_path):
    def load(series, path, *options):
        output = tmp_path / "dump.npy"
        run(examples["openpmd"], "dump", series, f"meshes/{path}", *options, "-o", output, "--overwrite")
        return np.load(output)

    return load


def read_levels(series, name, component):
    """For each level, its shape and its boxes with their values."""
    series = io.Series(str(series), io.Access.read_only)
    meshes = series.iterations[max(series.iterations)].meshes
    levels = []
    for mesh in sorted(other for other in meshes if other.split("_lvl")[0] == name):
        stored = meshes[mesh][component or io.Mesh_Record_Component.SCALAR]
        boxes = [
            tuple(
                slice(start, start + length) for start, length in zip(chunk.offset, chunk.extent, strict=True)
            )
            for chunk in stored.available_chunks()
        ]
        levels.append((stored.shape, [(box, stored[box]) for box in boxes]))
    series.flush()
    return levels


def repeat(values, axis, ratio):
    return np.repeat(values, ratio, axis)


def interpolate(values, axis, ratio):
    coarse, fine = np.arange(values.shape[axis]) + 0.5, (np.arange(values.shape[axis] * ratio) + 0.5) / ratio
    return np.apply_along_axis(lambda line: np.interp(fine, coarse, line), axis, values)


def composites(levels, refine):
    whole = np.full(levels[0][0], np.nan)
    for shape, boxes in levels:
        for axis, side in enumerate(shape):
            whole = refine(whole, axis, side // whole.shape[axis])
        for box, values in boxes:
            whole[box] = values
        yield whole.copy()


@pytest.mark.parametrize("path", ["E/y", "rho"])
def test_composites_of_warpx_are_those_of_numpy(dump, isolated, path):
    name, _, component = path.partition("/")
    levels = isolated(read_levels, REFINED / "three_levels.bp5", name, component)
    assert [shape for shape, _ in levels] == [[32, 16], [64, 32], [256, 64]]
    given = [
        f"--box={level}=" + ",".join(f"{side.start}:{side.stop}" for side in box)
        for level in (1, 2)
        for box, _ in levels[level][1]
    ]
    for level, expected in enumerate(composites(levels, repeat)):
        assert np.array_equal(dump(REFINED / "three_levels.bp5", path, f"--composite={level}"), expected)
        assert np.array_equal(
            dump(REFINED / "three_levels.h5", path, f"--composite={level}", *given), expected
        )
    *_, expected = composites(levels, interpolate)
    found = dump(REFINED / "three_levels.bp5", path, "--composite=finest", "--interpolate")
    np.testing.assert_allclose(found, expected, atol=1e-14 * abs(expected).max())


def write_random(file, shape, attributes, position):
    series = io.Series(str(file), io.Access.create)
    mesh = series.iterations[0].meshes["E"]
    for name, value in attributes.items():
        mesh.set_attribute(name, value)
    values = np.random.default_rng(0).normal(size=shape)
    mesh["z"].reset_dataset(io.Dataset(values.dtype, shape))
    mesh["z"].position, mesh["z"].unit_SI = position, 3.0
    mesh["z"].store_chunk(values)
    series.close()


def view(folder, **choices):
    """The viewer's values, and the coordinates along each of their axes."""
    values, info = OpenPMDTimeSeries(str(folder)).get_field("E", "z", iteration=0, **choices)
    return values, {label: getattr(info, label) for _, label in sorted(info.axes.items())}


@pytest.mark.parametrize("order", ["C", "F"])
def test_axes_and_positions_are_those_of_the_viewer(dump, isolated, tmp_path, order):
    grid = {
        "axisLabels": ["y", "z", "x"],
        "gridSpacing": [1.0, 2.0, 3.0],
        "gridGlobalOffset": [5.0, -7.0, 0.5],
    }
    folder = tmp_path / "diags"
    isolated(
        write_random,
        folder / "run_%T.h5",
        [4, 5, 6],
        grid | {"dataOrder": order, "gridUnitSI": 1e-6},
        [0.5, 0, 0],
    )
    values, coordinates = isolated(view, folder)
    labels = list(coordinates)
    expected = values.transpose([labels.index(label) for label in "xyz"])
    assert np.array_equal(dump(folder, "E/z", "--si", "--axes=x,y,z"), expected)
    for axis, (label, places) in enumerate(coordinates.items()):
        assert np.array_equal(dump(folder, "E/z", "--si", f"--at={label}={places[2]}"), values.take(2, axis))
        # The range holds a value only if the two agree on its coordinate.
        found = dump(folder, "E/z", "--si", f"--within={label}={places[1]}:{places[1]}")
        assert np.array_equal(found, values.take([1], axis))


def view_at_angle(folder):
    return view(folder, m="all", theta=0.7)


@pytest.mark.parametrize("labels", [["r", "z"], ["z", "r"]])
def test_sums_of_modes_are_those_of_the_viewer(dump, isolated, tmp_path, labels):
    grid = {"axisLabels": labels, "gridSpacing": [1.0, 2.0], "gridGlobalOffset": [0.0, 0.0]}
    geometry = {"geometry": "thetaMode", "geometryParameters": "m=3;imag=+"}
    isolated(write_random, tmp_path / "diags/run_%T.h5", [5, 4, 6], grid | geometry, [0.5, 0.5])
    values, _ = isolated(view_at_angle, tmp_path / "diags")
    near, far = (dump(tmp_path / "diags", "E/z", "--si", f"--angle={angle}") for angle in (0.7, 0.7 + np.pi))
    radius = labels.index("r")
    np.testing.assert_allclose(np.concatenate([np.flip(far, radius), near], radius), values, atol=1e-13)


def test_the_example_integrates_over_all_levels(examples, isolated):
    *_, whole = composites(isolated(read_levels, REFINED / "three_levels.bp5", "E", "y"), repeat)
    lines = run(examples["refined"], REFINED / "three_levels.bp5", "E/y").stdout.splitlines()
    assert float(lines[3].split(": ")[1]) == pytest.approx(np.mean(whole**2) * 32e-6 * 12e-6, rel=1e-12)
    assert len(lines) == 4 + 16
