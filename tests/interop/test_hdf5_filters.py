"""h5py with hdf5plugin decodes our chunks to the same bits as we do, and we decode theirs."""

import json
import subprocess

import h5py
import hdf5plugin
import numpy as np
import pytest
from conftest import run
from test_bp_codecs import ACCURACY, awkward, fields, smooth

ZLIB = {"type": "zlib", "aggression": 1}
SHUFFLE, FLETCHER = {"id": "shuffle"}, {"id": "fletcher32"}


def zfp(**parameters):
    return {"type": "zfp", "parameters": parameters}


LOSSLESS = {
    "deflate": [ZLIB],
    "shuffle deflate fletcher32": [SHUFFLE, ZLIB, FLETCHER],
    "fletcher32": [FLETCHER],
    "zstd": [SHUFFLE, {"id": 32015, "cd_values": [3]}],
    "bzip2": [{"id": 307, "cd_values": [1]}],
    "reversible": [zfp(reversible=True)],
    **{
        f"blosc {name}": [
            {"type": "blosc", "parameters": {"compressor": name, "doshuffle": f"BLOSC_{shuffle}"}}
        ]
        for name, shuffle in [
            ("blosclz", "NOSHUFFLE"),
            ("lz4", "SHUFFLE"),
            ("zlib", "SHUFFLE"),
            ("zstd", "BITSHUFFLE"),
        ]
    },
}

THEIRS = {
    "deflate": {"compression": "gzip", "shuffle": True, "fletcher32": True},
    "zstd": hdf5plugin.Zstd(),
    "bzip2": hdf5plugin.BZip2(1),
    "blosc": hdf5plugin.Blosc("lz4", shuffle=hdf5plugin.Blosc.BITSHUFFLE),
    "blosc2": hdf5plugin.Blosc2("zstd"),
    "zfp accuracy": hdf5plugin.Zfp(accuracy=ACCURACY),
    "zfp rate": hdf5plugin.Zfp(rate=5.25),
    "zfp precision": hdf5plugin.Zfp(precision=20),
    "zfp reversible": hdf5plugin.Zfp(reversible=True),
    "scale and offset, which only the library has": {"scaleoffset": 3},
}


def new_file(path):
    file = h5py.File(path, "w")
    texts = {"openPMD": "1.1.0", "basePath": "/data/%T/", "meshesPath": "meshes/"}
    texts |= {"iterationEncoding": "groupBased", "iterationFormat": "/data/%T/"}
    file.attrs.update({name: np.bytes_(text) for name, text in texts.items()})
    file.create_group("data/0/meshes")
    return file


def read(path):
    with h5py.File(path) as file:
        return {name: dataset[...] for name, dataset in file["data/0/meshes"].items()}


def stored(path, name):
    """The bytes of a dataset, its chunks and its element."""
    with h5py.File(path) as file:
        dataset = file["data/0/meshes"][name]
        return dataset.id.get_storage_size(), dataset.chunks, dataset.dtype


@pytest.fixture
def decoded_alike(examples, tmp_path):
    """The arrays of a file, which both libraries must agree on bit for bit."""

    def decode(path):
        run(examples["openpmd"], "convert", path, tmp_path / "decoded.h5", "--overwrite")
        theirs, ours = read(path), read(tmp_path / "decoded.h5")
        assert theirs.keys() == ours.keys()
        for name, values in ours.items():
            assert (values.shape, values.tobytes()) == (theirs[name].shape, theirs[name].tobytes()), name
        return ours

    return decode


@pytest.fixture
def write_ours(examples, tmp_path):
    def convert(arrays, filters, **settings):
        with new_file(tmp_path / "plain.h5") as file:
            file["data/0/meshes"].update(arrays)
        text = json.dumps({"hdf5": {"dataset": {"permanent_filters": filters, **settings}}})
        path = tmp_path / "ours.h5"
        run(examples["openpmd"], "convert", tmp_path / "plain.h5", path, "--overwrite", "--options", text)
        return path

    return convert


@pytest.mark.parametrize("name", LOSSLESS)
def test_they_decode_our_lossless_filters(name, write_ours, decoded_alike):
    arrays = fields() | awkward()
    path = write_ours(arrays, LOSSLESS[name])
    for key, values in decoded_alike(path).items():
        assert values.tobytes() == arrays[key].tobytes(), key
    assert (stored(path, "zeros")[0] < arrays["zeros"].nbytes / 10) == (name != "fletcher32")


@pytest.mark.parametrize("mode", [{"accuracy": ACCURACY}, {"precision": 24}, {"rate": 20.5}], ids=str)
def test_they_decode_our_zfp(mode, write_ours, decoded_alike):
    arrays = fields() | awkward()
    path = write_ours(arrays, [zfp(**mode), FLETCHER])
    for name, values in decoded_alike(path).items():
        tolerance = 0 if name in awkward() else mode.get("accuracy", 0.01)
        for part in (np.real, np.imag):
            np.testing.assert_allclose(part(values), part(arrays[name]), 0, tolerance, err_msg=name)
    for name in ("real2", "real5", "complex2"):
        assert stored(path, name)[0] < arrays[name].nbytes / 2, name


def test_zfp_has_their_axis_order(write_ours, tmp_path):
    values = smooth(8, 20, 36)
    with (
        new_file(tmp_path / "theirs.h5") as file,
        h5py.File(write_ours({"f": values}, [zfp(accuracy=ACCURACY)])) as ours,
    ):
        theirs = file.create_dataset("f", data=values, chunks=values.shape, **THEIRS["zfp accuracy"]).id
        ours = ours["data/0/meshes/f"].id
        assert ours.get_create_plist().get_filter(0)[2] == theirs.get_create_plist().get_filter(0)[2]
        assert ours.read_direct_chunk((0, 0, 0))[1].startswith(theirs.read_direct_chunk((0, 0, 0))[1])


def test_deflate_is_as_small_as_zlib(write_ours, tmp_path):
    values = smooth(32, 32, 32) + np.random.default_rng(3).normal(0, 1e-3, (32, 32, 32))
    for sample in (values, values.round(2), values.astype("f4").astype("f8")):
        with new_file(tmp_path / "theirs.h5") as file:
            theirs = file.create_dataset("f", data=sample, chunks=sample.shape, compression=1)
            assert stored(write_ours({"f": sample}, [ZLIB]), "f")[0] < 1.1 * theirs.id.get_storage_size()


@pytest.mark.parametrize("name", THEIRS)
def test_we_decode_theirs(name, tmp_path, decoded_alike):
    noise = np.random.default_rng(4).integers(0, 2**63, (40, 50)).view("f8")
    arrays = {"line": smooth(1003), "cube": smooth(30, 21, 17), "single": smooth(45, 33).astype("f4")}
    with new_file(tmp_path / "theirs.h5") as file:
        meshes = file["data/0/meshes"]
        for key, values in (arrays | {"noise": noise}).items():
            chunks = tuple(side // 2 + 2 for side in values.shape)
            meshes.create_dataset(key, data=values, chunks=chunks, **THEIRS[name])
        masked = meshes.create_dataset("masked", data=smooth(16, 24), chunks=(8, 24), **THEIRS[name]).id
        every_filter = 2 ** masked.get_create_plist().get_nfilters() - 1
        masked.write_direct_chunk((8, 0), noise[:8, :24].tobytes(), every_filter)
    assert decoded_alike(tmp_path / "theirs.h5")["masked"][8:].tobytes() == noise[:8, :24].tobytes()


def test_a_lacking_filter_is_named(examples, tmp_path):
    with new_file(tmp_path / "theirs.h5") as file:
        file["data/0/meshes"].create_dataset("f", data=np.zeros(999), compression="lzf")
    command = [examples["openpmd"], "dump", tmp_path / "theirs.h5", "meshes/f"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode == 2 and "32000 (lzf)" in done.stderr


@pytest.mark.parametrize("number", ["<f8", ">f8"])
@pytest.mark.parametrize("storage", [{}, {"chunks": (3, 4), "compression": 1, "shuffle": True}], ids=str)
def test_we_read_array_elements(number, storage, examples, tmp_path):
    values = np.arange(5.0 * 7 * 2 * 3 * 4).reshape(5, 7, 2, 3, 4)
    elements = {"flat": np.dtype((number, (2, 3, 4))), "nested": np.dtype(((number, (3, 4)), (2,)))}
    with new_file(tmp_path / "theirs.h5") as file:
        for name, element in elements.items():
            dataset = file["data/0/meshes"].create_dataset(name, (5, 7), element, **storage).id
            dataset.write(h5py.h5s.ALL, h5py.h5s.ALL, values.astype(number), dataset.get_type())
    for name in elements:
        region, output = "1:5,2:6,1:2,:,1:3", tmp_path / f"{name}.npy"
        run(
            examples["openpmd"],
            "dump",
            tmp_path / "theirs.h5",
            f"meshes/{name}",
            "--region",
            region,
            "--output",
            output,
        )
        assert np.array_equal(np.load(output), values[1:5, 2:6, 1:2, :, 1:3])


@pytest.mark.parametrize(
    "filters",
    [
        [],
        [SHUFFLE, ZLIB],
        LOSSLESS["blosc lz4"],
        [zfp(accuracy=ACCURACY)],
        [zfp(accuracy=ACCURACY, correlated_axes=[0, 1, 2])],
    ],
    ids=str,
)
def test_they_read_our_array_elements(filters, write_ours, decoded_alike):
    values = smooth(21, 18, 13, 2, 3)
    path = write_ours({"f": values}, filters, element_axes=2, chunks=[12, 8, 13] if filters else "auto")
    size, _, element = stored(path, "f")
    assert element.shape == (2, 3) and (size < values.nbytes or "zfp" not in str(filters))
    assert abs(decoded_alike(path)["f"] - values).max() <= ACCURACY * ("zfp" in str(filters))


def test_axes_that_are_not_correlated_get_chunks_of_their_own(write_ours, decoded_alike):
    values = smooth(21, 2, 18, 13, 3)
    path = write_ours({"f": values}, [zfp(accuracy=ACCURACY, correlated_axes=[0, 2, 3])])
    assert stored(path, "f")[1] == (21, 1, 18, 13, 1)
    assert abs(decoded_alike(path)["f"] - values).max() <= ACCURACY


@pytest.mark.parametrize("filters", [[ZLIB], [zfp(accuracy=ACCURACY)]], ids=str)
@pytest.mark.parametrize("element_axes", [0, 1])
def test_they_see_holes_as_nan(filters, element_axes, examples, tmp_path):
    expected = np.full((50, 45, 3), np.nan)
    expected[:20, 10:] = smooth(20, 35, 3)
    with new_file(tmp_path / "sparse.h5") as file:
        sparse = file["data/0/meshes"].create_dataset("f", expected.shape, "f8", chunks=(10, 10, 3))
        sparse[:20, 10:] = expected[:20, 10:]
    dataset = {"permanent_filters": filters, "element_axes": element_axes, "chunks": [16, 16, 3]}
    text = json.dumps({"hdf5": {"dataset": dataset}})
    run(examples["openpmd"], "convert", tmp_path / "sparse.h5", tmp_path / "ours.h5", "--options", text)
    np.testing.assert_allclose(read(tmp_path / "ours.h5")["f"], expected, 0, ACCURACY)
