"""Loads and stores."""

import random
import weakref

import numpy as np
import openpmd as io
import pandas
import pytest

TYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u8", "f4", "f8", "g", "c8", "c16", ">f8", ">i2"]


@pytest.mark.parametrize("name", ["run.bp5", "run.h5"])
@pytest.mark.parametrize("dtype", TYPES)
def test_every_type_and_byte_order(stored, dtype, name):
    values = np.arange(6).reshape(2, 3).astype(dtype)
    loaded = np.asarray(stored([2, 3], ([0, 0], values), name=name))
    np.testing.assert_array_equal(loaded, values.astype(values.dtype.newbyteorder("=")), strict=True)


def test_any_strides_go_in_and_come_out(stored):
    cube = np.arange(120.0).reshape(4, 5, 6)
    packed = np.zeros((4, 6), "i1,f8")["f1"]
    packed[:] = cube[:, 0]
    for values in cube[::-1, 2], cube[:, 1].copy("F"), np.broadcast_to(cube[0, 0], (4, 6)), packed:
        component = stored([4, 6], ([0, 0], values))
        for buffer in np.zeros((6, 4)).T, np.zeros((8, 6))[::-2], np.zeros((4, 6), ">f4"), np.zeros(24):
            component.load_chunk(buffer, [0, 0], [4, 6])
            np.testing.assert_array_equal(buffer.reshape(4, 6), values)


def test_an_array_can_change_once_it_is_stored(path):
    with io.Series(path, io.Access.create) as series:
        values = np.zeros(3)
        for index in range(3):
            values[:] = index
            series.iterations[index].meshes["rho"].reset_dataset(io.Dataset(float, [3])).store_chunk(values)
    assert [it.meshes["rho"][0] for it in io.Series(path).read_iterations()] == [0, 1, 2]


def test_indexing_agrees_with_numpy(stored):
    values = np.ma.masked_array(np.arange(7 * 8 * 9).reshape(7, 8, 9))
    values[2:5, :, 4:] = np.ma.masked
    boxes = [([0, 0, 0], values[:2]), ([2, 0, 0], values[2:5, :, :4]), ([5, 0, 0], values[5:])]
    component, choose = stored([7, 8, 9], *boxes), random.Random(1).choice
    ends = [None, *range(-10, 11)]
    for _ in range(500):
        items = [slice(choose(ends), choose(ends), choose([None, 2, 3, -1, -4])) for _ in range(3)]
        items[choose([0, 1, 2])] = choose([..., choose(range(-7, 7)), np.int32(1)])
        items.insert(choose([0, 1, 2, 3]), None)
        index = tuple(items[: choose([1, 2, 3, 4])])
        expected, loaded = values[index], component.load(index, masked=True)
        np.testing.assert_array_equal(loaded.filled(-1), expected.filled(-1), str(index), strict=True)
        if np.ma.is_masked(expected):
            with pytest.raises(io.UnwrittenCellsError):
                component[index]
        else:
            np.testing.assert_array_equal(component[index], expected.data, strict=True)
    assert component[1, -1, 2] == values[1, -1, 2]


@pytest.mark.parametrize("index", [2, -3, 2**70, (0, 0), [0, 1], True, 0.5, (..., ...)])
def test_a_bad_index_is_refused(stored, index):
    with pytest.raises(IndexError):
        stored([2], ([0], np.ones(2)))[index]


def test_holes(stored):
    floats, integers = stored([3], ([1], [1.5]), name="f.bp5"), stored([3], ([1], [2]), name="i.h5")
    np.testing.assert_array_equal(floats.load_chunk(), [np.nan, 1.5, np.nan])
    assert integers.load_chunk(fill=-1).tolist() == [-1, 2, -1]
    assert floats.load(masked=True).tolist() == [None, 1.5, None]
    np.testing.assert_array_equal(integers.load(dtype="f4"), np.float32([np.nan, 2, np.nan]), strict=True)
    buffer = np.full(3, 7)
    integers.load_chunk(buffer, [0], [3])
    assert buffer.tolist() == [7, 2, 7]
    with pytest.raises(ValueError, match="never written.*fill="):
        integers.load_chunk()
    with pytest.raises(ValueError, match="does not fit"):
        integers.load(fill=0.5)


def test_assigning_broadcasts_and_reverses(tmp_path):
    with io.Series(tmp_path / "run.bp5", io.Access.create) as series:
        rho = series.iterations[0].meshes["rho"].reset_dataset(io.Dataset("f4", [2, 3]))
        rho[...] = 1
        rho[1, ::-1] = [4, 5, 6]
        rho[:, 1] = np.float32([[8, 0], [9, 0]])[:, 0]
    assert rho[:].tolist() == [[1, 8, 1], [6, 9, 4]]


def test_a_refused_call_changes_nothing(path):
    with io.Series(path, io.Access.create) as series:
        rho = series.iterations[0].meshes["rho"].reset_dataset(io.Dataset(float, [2]))
        rho[:] = [1, 2]
        for error, arguments in [
            (TypeError, [np.zeros(2, "f4")]),
            (TypeError, [np.array(["a", "b"])]),
            (IndexError, [np.zeros(2), [1]]),
            (IndexError, [np.zeros(2), [2**64 - 1]]),
            (ValueError, [np.zeros(2), [-2]]),
            (ValueError, [np.zeros(1), [0], [2]]),
            (ValueError, [np.zeros((1, 2))]),
            (ValueError, [np.ma.masked_array([0.0, 0.0], [True, False])]),
        ]:
            with pytest.raises(error):
                rho.store_chunk(*arguments)
    assert rho[:].tolist() == [1, 2]
    for buffer in np.broadcast_to(0.0, 2), np.lib.stride_tricks.as_strided(np.zeros(1), [2], [0]):
        with pytest.raises(ValueError, match="read-only"):
            rho.load_chunk(buffer, [0], [2])


def test_a_span_outlives_its_series(tmp_path):
    with io.Series(tmp_path / "run.bp5", io.Access.create) as series:
        rho = series.iterations[0].meshes["rho"].reset_dataset(io.Dataset(int, [2]))
        buffer = rho.store_chunk().current_buffer()
        buffer[1] = 5
    assert (rho[:].tolist(), buffer.tolist()) == ([0, 5], [0, 5])


def test_chunks_have_ranges_and_merge(plasma):
    chunks = io.Series(plasma).iterations[10].meshes["E"]["x"].available_chunks()
    assert (len(chunks), chunks[0].min, chunks[0].max) == (4, 10, 18)
    chunks.merge_chunks()
    assert [(chunk.offset, chunk.extent) for chunk in chunks] == [([0, 0], [4, 6])]


def test_a_generator_may_reuse_its_buffer(tmp_path):
    def tiles(buffer):
        for start in 0, 2, 4:
            buffer[:] = start
            yield [start], buffer

    with io.Series(tmp_path / "run.bp5", io.Access.create) as series:
        rho = series.iterations[0].meshes["rho"].reset_dataset(io.Dataset(float, [6]))
        rho.store_chunks(tiles(np.empty(2)))
    assert rho[:].tolist() == [0, 0, 2, 2, 4, 4]


def test_assigning_never_casts_with_a_loss(stored, tmp_path):
    floats = stored([2], ([0], [1.5, 2.5]))
    with io.Series(tmp_path / "ids.bp5", io.Access.create) as series:
        ids = series.iterations[0].meshes["ids"].reset_dataset(io.Dataset(np.int32, [2]))
        for typed in floats, pandas.Series(np.uint64([1, 2**32])):
            with pytest.raises(TypeError):
                ids[:] = typed
        for untyped in 1.5, [1, 2.5], [np.array(2**32), np.array(1)], np.float32(0.5):
            with pytest.raises((ValueError, OverflowError)):
                ids[:] = untyped
        for fitting in 7, np.int64(7), range(2), pandas.Series(np.int32([1, 2])), [3.0, 4]:
            ids[:] = fitting
    assert ids[:].tolist() == [3, 4]


def test_a_span_ends_with_the_next_flush(tmp_path):
    with io.Series(tmp_path / "run.bp5", io.Access.create) as series:
        rho = series.iterations[0].meshes["rho"].reset_dataset(io.Dataset(float, [2]))
        for start, end in enumerate([series.flush, series.close]):
            span = rho.store_chunk([start], [1])
            kept = [span.current_buffer(), span.current_buffer()]
            span.current_buffer()[:] = 5
            end()
            for array in kept:
                assert array.tolist() == [5]
                with pytest.raises(ValueError, match="read-only"):
                    array[0] = 6
            with pytest.raises(io.ErrorWrongAPIUsage, match="flush"):
                span.current_buffer()
    assert rho[:].tolist() == [5, 5]


def test_the_arrays_of_a_span_are_freed(tmp_path):
    with io.Series(tmp_path / "run.bp5", io.Access.create) as series:
        span = series.iterations[0].meshes["rho"].reset_dataset(io.Dataset(float, [2])).store_chunk([0], [2])
        first, last = weakref.ref(span.current_buffer()), weakref.ref(span.current_buffer())
        assert first() is None
        series.flush()
        assert last() is None


def test_the_type_can_be_reset_until_there_are_values(tmp_path):
    with io.Series(tmp_path / "run.bp5", io.Access.create) as series:
        rho = series.iterations[0].meshes["rho"].reset_dataset(io.Dataset(float, [2]))
        rho.reset_datatype(np.dtype("i2"))[:] = 3
        with pytest.raises(TypeError):
            rho.reset_datatype(float)
    assert (rho[:].dtype, rho[:].tolist()) == ("i2", [3, 3])


def test_a_large_result_shows_nothing_of_an_earlier_one(tmp_path):
    values = np.arange(1 << 20, dtype="f8")
    with io.Series(tmp_path / "run.bp5", io.Access.create) as series:
        meshes = series.iterations[0].meshes
        meshes["full"].reset_dataset(io.Dataset("f8", values.shape)).store_chunk(values)
        meshes["sparse"].reset_dataset(io.Dataset("f8", values.shape)).store_chunk(values[:5])
    meshes = io.Series(tmp_path / "run.bp5").iterations[0].meshes
    kept = meshes["full"][:][1:]
    for fill in 0.0, None:
        assert np.array_equal(meshes["full"].load_chunk(), values)
        expected = np.where(values < 5, values, np.nan if fill is None else fill)
        assert np.array_equal(meshes["sparse"].load_chunk(fill=fill), expected, equal_nan=True)
    assert np.array_equal(kept, values[1:])
