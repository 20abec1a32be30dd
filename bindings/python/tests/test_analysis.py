"""Fields, particle selection, and the libraries that analysts use."""

import dask.distributed
import numpy as np
import openpmd as io
import pandas
import pytest
import xarray

FIELD = 2 * (np.arange(24.0).reshape(4, 6) + 20)


def test_a_field_has_coordinates(plasma):
    field = io.Series(plasma).iterations[20].field("E/x").in_si()
    assert field.coordinates["z"].tolist() == [5, 6, 7, 8] and field.coordinates["x"][0] == 0.25
    np.testing.assert_array_equal(field.ordered("x", "z"), FIELD.T)
    np.testing.assert_array_equal(field.at("z", 6.1).within("x", 1, 2).load(), FIELD[1, 2:4])
    np.testing.assert_array_equal(field[::-2, 1], FIELD[::-2, 1])
    assert field.part(np.s_[1::2]).coordinates["z"].tolist() == [6, 8]


def test_a_composite_takes_the_finest_cells(tmp_path):
    with io.Series(tmp_path / "run.bp5", io.Access.create) as series:
        coarse, fine = (series.iterations[0].meshes[name] for name in ("rho", "rho_lvl1"))
        coarse.reset_dataset(io.Dataset(float, [3]))[:] = [1, 2, 3]
        fine.reset_dataset(io.Dataset(float, [6]))[2:4] = [7, 8]
        fine.grid_spacing = [0.5]
    levels = io.Series(tmp_path).iterations[0].hierarchy("rho")
    assert (levels.finest, levels.ratio(1), levels.boxes(1)[0].offset) == (1, [2], [2])
    assert levels.composite().load().tolist() == [1, 1, 7, 8, 3, 3]
    assert levels.field(1).load(masked=True).tolist() == [None, None, 7, 8, None, None]
    assert np.isnan(levels.field(1)[0])
    assert levels.field(0).covered().tolist() == [False, True, False]


def test_particles_are_selected_and_binned(plasma):
    electrons = io.Series(plasma).iterations[10].particles["electrons"]
    found = electrons.select(["id", "x"], "position/x > 13.5")
    assert (found["id"].tolist(), found["x"].tolist()) == ([28, 29], [56, 58])
    assert electrons.count("position/x > 13.5", si=True) == 23
    assert electrons.select(["charge"], ids=[3, 2**63])["charge"].tolist() == [-1.5]
    assert np.concatenate([batch["id"] for batch in electrons.batches(7, ["id"])]).tolist() == [*range(30)]
    sums, (edges,) = electrons.histogram({"id": 2}, ranges={"id": (0, 9)}, weights="weighting")
    assert (sums.tolist(), edges.tolist()) == ([15, 15], [0, 4.5, 9])
    with pytest.raises(ValueError, match="at character"):
        electrons.select(where="id >")


def test_frames_are_in_si(plasma):
    series = io.Series(plasma)
    frame = series.iterations[10].particles["electrons"].to_df(slice=np.s_[2:8:3])
    assert frame.index.tolist() == frame["id"].tolist() == [2, 5]
    assert (frame["position_x"].tolist(), frame["charge"].tolist()) == ([4, 10], [-1.5, -1.5])
    ids = series.to_df("electrons", columns=["id"])
    assert list(ids) == ["id", "iteration"] and ids.groupby("iteration").size().to_dict() == {10: 30, 20: 30}


def test_attributes_of_the_species_are_added_as_columns(tmp_path):
    with io.Series(tmp_path / "run.bp5", io.Access.create) as series:
        species = series.iterations[0].particles["e"]
        species.append({"position/x": [1.0, 2.0]})
        species.set_attribute("particleShape", 3.0)
        species.set_attribute("pair", [4, 5])
    series = io.Series(tmp_path / "run.bp5")
    species, added = series.iterations[0].particles["e"], ["particleShape", "pair"]
    assert list(species.to_df(attributes=[])) == ["position_x", "positionOffset_x"]
    for frame in species.to_df(attributes=added), series.to_df("e", added):
        assert frame[["position_x", *added]].values.tolist() == [[1, 3, [4, 5]], [2, 3, [4, 5]]]
    lazy = species.to_dask(added[:1], columns=["position_x"])
    assert lazy.compute().values.tolist() == [[1, 3], [2, 3]] and lazy["particleShape"].sum().compute() == 6


def test_xarray_is_lazy_and_labelled(plasma):
    meshes = xarray.open_dataset(plasma, engine="openpmd", chunks={})
    assert (meshes.E_x.dims, meshes.E_z.dims) == (("z", "x"), ("z", "x_E_z"))
    assert (meshes.E_x.chunks, meshes.time) == (((2, 2), (3, 3)), 2)
    np.testing.assert_array_equal(meshes.E_x.sel(z=6), FIELD[1])
    first = xarray.open_dataset(plasma, iteration=10, drop_variables="E_z")
    assert list(first) == ["E_x"] and first.E_x[[0, 3], 1].values.tolist() == [22, 58]


def test_dask_runs_on_a_cluster(plasma):
    iteration = io.Series(plasma).iterations[20]
    electrons = iteration.particles["electrons"]
    array, frame = iteration.meshes["E"]["x"].to_dask_array(), electrons.to_dask()
    assert (array.chunks, frame.npartitions) == (((2, 2), (3, 3)), 3)
    cluster = dict(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with dask.distributed.Client(**cluster, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}):
        np.testing.assert_array_equal(array[1:, ::2].compute(), FIELD[1:, ::2])
        pandas.testing.assert_frame_equal(frame.compute(), electrons.to_df())
        assert frame["position_x"].sum().compute() == 870
