"""Checkpoints and restarts."""

import numpy as np
import openpmd as io
import pytest


@pytest.mark.parametrize(("name", "overlap"), [("run_%T.bp5", 1 << 20), ("run_%T.h5", None)])
def test_a_restart_continues_from_the_newest_committed_checkpoint(tmp_path, name, overlap):
    generator, checkpoints = np.random.default_rng(1), io.Checkpoints(tmp_path / name, overlap=overlap)
    for step in 1, 2, 3:
        with checkpoints.begin(step, step / 2, 0.5) as checkpoint:
            x = generator.random(5)
            checkpoint.particles["e"].append({"position/x": x})
            checkpoint.meshes["rho"].reset_dataset(io.Dataset(float, [4]))[1:3] = step
            checkpoint.set_state(generator.bit_generator.state, b"own")
    with pytest.raises(ZeroDivisionError), checkpoints.begin(4, 2, 0.5):
        raise ZeroDivisionError
    checkpoints.begin(5, 2.5, 0.5).particles["e"].append({"position/x": x})
    with pytest.raises(io.Error, match="never closed"):
        checkpoints.close()
    assert list(io.Series(tmp_path / name).iterations) == [2, 3]

    restart, checkpoints = io.Checkpoints.restart(tmp_path / name)
    assert (restart.iteration.time, restart.rank_state_bytes()) == (1.5, b"own")
    assert restart.state == generator.bit_generator.state
    for share in {}, {"axes": ["x"], "regions": [[(0, 1)]]}:
        np.testing.assert_array_equal(restart.rows("e", ["position/x"], **share)["position/x"], x)
    assert [box.offset for box in restart.boxes("meshes/rho")] == [[1]]
    with checkpoints:
        checkpoints.begin(4, 2, 0.5, state=[1]).close()
    assert io.Checkpoints.newest(tmp_path / name).state == [1]


def test_a_fresh_start_is_never_silent(tmp_path):
    with pytest.raises(FileNotFoundError):
        io.Checkpoints.restart(tmp_path / "run_%T.bp5")
    with io.Checkpoints(tmp_path / "run_%T.bp5") as checkpoints:
        checkpoints.begin(1, 0, 1).close()
    with pytest.raises(FileExistsError):
        io.Checkpoints(tmp_path / "run_%T.bp5")
