"""ADIOS2 decodes our compressed blocks to the same bits as we do, and we decode its blocks."""

import json
from pathlib import Path

import numpy as np
import openpmd_api as io
import pytest
from conftest import HERE, run

ACCURACY = 1e-4
SHUFFLES = ["BLOSC_NOSHUFFLE", "BLOSC_SHUFFLE", "BLOSC_BITSHUFFLE"]
BLOSC = [
    {"compressor": compressor, "clevel": "1", "doshuffle": shuffle}
    for compressor in ["blosclz", "lz4", "zlib", "zstd"]
    for shuffle in SHUFFLES
]
ZFP = [{"accuracy": str(ACCURACY)}, {"precision": "20"}, {"rate": "10.5"}]


def smooth(*shape):
    return np.prod([np.cos(0.02 * (axis + 1) * i) for axis, i in enumerate(np.indices(shape))], axis=0)


def fields():
    """Unequal sides in every rank, and one block that is cut into tiles."""
    shapes = [(1003,), (37, 1, 90), (30, 21, 17), (5, 6, 7, 9), (3, 4, 5, 6, 7), (90, 70, 65)]
    return {
        **{f"real{number}": smooth(*shape) for number, shape in enumerate(shapes)},
        **{f"complex{number}": np.exp(1j * smooth(*shape)) for number, shape in enumerate(shapes[:3])},
        "single": smooth(45, 33).astype("f4"),
        "single_complex": np.exp(1j * smooth(45, 33)).astype("c8"),
    }


def awkward():
    return {
        "tiny": np.array([0.1, 0.2]),
        "zeros": np.zeros((300, 301)),
        "not_finite": np.where(smooth(20, 30) > 0.9, np.nan, smooth(20, 30)),
        "noise": np.random.default_rng(1).integers(0, 256, 5001, "u1"),
        "far_repeats": np.tile(np.random.default_rng(2).integers(0, 256, 9000, "u1"), 5),
        "counts": np.arange(70001, dtype="i8") // 3,
    }


def options(operator, parameters):
    return json.dumps({"adios2": {"dataset": {"operators": [{"type": operator, "parameters": parameters}]}}})


def write(path, arrays, text):
    series = io.Series(str(path), io.Access.create, text)
    for name, values in arrays.items():
        mesh = series.iterations[0].meshes[name]
        mesh.axis_labels = list("abcde"[: values.ndim])
        mesh.grid_spacing = mesh.grid_global_offset = mesh.position = [1.0] * values.ndim
        mesh.reset_dataset(io.Dataset(values.dtype, values.shape))
        # openPMD-api compares dtypes by identity, which is lost on the way to this process.
        mesh.store_chunk(values.view(values.dtype.name))
    series.close()


def read(path):
    series = io.Series(str(path), io.Access.read_only)
    arrays = {name: mesh.load_chunk() for name, mesh in series.iterations[0].meshes.items()}
    series.close()
    return arrays


def data_size(path):
    return sum(file.stat().st_size for file in path.parent.glob("*.bp5/data.*"))


@pytest.fixture(scope="module")
def command(examples):
    return examples["openpmd"]


@pytest.fixture
def new_series(tmp_path):
    def make(name):
        (tmp_path / name).mkdir()
        return tmp_path / name / "run_%T.bp5"

    return make


@pytest.fixture
def decoded_alike(command, isolated, new_series):
    """The arrays of a series, which both libraries must agree on bit for bit."""

    def decode(path):
        plain = new_series("decoded")
        run(command, "convert", path, plain)
        theirs, ours = isolated(read, path), isolated(read, plain)
        assert theirs.keys() == ours.keys()
        for name, values in ours.items():
            assert values.tobytes() == theirs[name].tobytes(), name
        return ours

    return decode


@pytest.fixture
def write_ours(command, isolated, new_series):
    def convert(arrays, text):
        plain, path = new_series("plain"), new_series("ours")
        isolated(write, plain, arrays, "{}")
        run(command, "convert", plain, path, "--options", text)
        return path

    return convert


@pytest.fixture
def write_theirs(isolated, new_series):
    def create(arrays, text):
        path = new_series("theirs")
        isolated(write, path, arrays, text)
        return path

    return create


def assert_same(found, arrays):
    for name, values in arrays.items():
        np.testing.assert_array_equal(found[name], values, name, strict=True)


@pytest.mark.parametrize("parameters", BLOSC, ids=lambda parameters: "-".join(parameters.values()))
@pytest.mark.parametrize("writer", ["write_ours", "write_theirs"])
def test_blosc(request, writer, parameters, decoded_alike):
    arrays = fields() | awkward()
    path = request.getfixturevalue(writer)(arrays, options("blosc", parameters))
    assert data_size(path) < 0.95 * sum(values.nbytes for values in arrays.values())
    assert_same(decoded_alike(path), arrays)


@pytest.mark.parametrize("parameters", ZFP, ids=lambda parameters: next(iter(parameters)))
@pytest.mark.parametrize("writer", ["write_ours", "write_theirs"])
def test_zfp(request, writer, parameters, decoded_alike):
    arrays = fields()
    path = request.getfixturevalue(writer)(arrays, options("zfp", parameters))
    assert data_size(path) < 0.4 * sum(values.nbytes for values in arrays.values())
    for name, values in decoded_alike(path).items():
        error = (values - arrays[name]).view(values.real.dtype)
        assert 0 < abs(error).max() <= (ACCURACY if "accuracy" in parameters else 0.05), name


def test_zfp_mixes_with_exact_blocks(write_ours, decoded_alike):
    exact = {name: values for name, values in awkward().items() if name != "zeros"}
    exact["one_nan"] = smooth(900, 600)
    exact["one_nan"][3, 3] = np.nan
    found = decoded_alike(write_ours(exact, options("zfp", ZFP[0])))
    tiled, expected = found["one_nan"], exact.pop("one_nan")
    assert_same(found, exact)
    np.testing.assert_array_equal(tiled[:100], expected[:100])
    assert 0 < np.nanmax(abs(tiled - expected)) <= ACCURACY


def test_reversible_zfp_is_lossless(write_ours, decoded_alike):
    arrays = fields() | awkward()
    assert_same(decoded_alike(write_ours(arrays, options("zfp", {"reversible": True}))), arrays)


def test_correlated_axes(write_ours, decoded_alike):
    tensor = np.sin(smooth(12, 17, 22)[..., None, None] + 5 * np.arange(6).reshape(3, 2))
    path = write_ours({"tensor": tensor}, options("zfp", ZFP[0] | {"correlated_axes": [0, 1, 2]}))
    assert data_size(path) < tensor.nbytes / 10
    assert abs(decoded_alike(path)["tensor"] - tensor).max() <= ACCURACY


def test_our_axis_order_beats_theirs_on_unequal_sides(write_ours, write_theirs):
    arrays, text = {"field": smooth(24, 40, 72)}, options("zfp", ZFP[0])
    assert 2 * data_size(write_ours(arrays, text)) < data_size(write_theirs(arrays, text))


def test_bzip2_blocks_equal_those_of_adios2(command, isolated, new_series):
    """No wheel has the bzip2 operator, so this uses a series that ADIOS2 2.12.1 from conda-forge wrote."""
    recorded, plain, ours = HERE / "recorded/bzip2_%T.bp5", new_series("plain"), new_series("ours")
    run(command, "convert", recorded, plain)
    assert_same(isolated(read, plain), {"counts": awkward()["counts"]})
    run(command, "convert", plain, ours, "--options", options("bzip2", {"blockSize100k": "1"}))
    theirs = Path(str(recorded).replace("%T", "0"), "data.0").read_bytes()
    block = Path(str(ours).replace("%T", "0"), "data.0").read_bytes()
    assert block.startswith(b"\1\1\0\0")
    assert block.rstrip(b"\0") == theirs.rstrip(b"\0")
