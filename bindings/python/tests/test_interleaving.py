"""An iteration of a single file is stored when it is closed, even if an open one has values there."""

import signal
import sys

import openpmd as io
import pytest
from conftest import HERE

WRITE = [sys.executable, HERE / "scripts/interleave.py"]
STEPS = 'iteration_encoding = "variable_based"'
KINDS = [(extension, "{}") for extension in ["bp5", "bp4", "h5", "json", "toml"]] + [("bp5", STEPS)]


def seen_by_openpmd_api(run, paths):
    return run(sys.executable, HERE / "scripts/read_interleaved.py", *paths).splitlines()


def test_a_killed_writer_keeps_what_it_closed(run, tmp_path):
    paths = [tmp_path / f"{number}.{extension}" for number, (extension, _) in enumerate(KINDS)]
    for path, (_, options) in zip(paths, KINDS, strict=True):
        run(*WRITE, path, options, "kill", status=-signal.SIGKILL)
        assert list(io.Series(path).iterations) == [2]
        # openPMD-api would wait for the writer.
        io.Series(path, io.Access.append).close()
    assert seen_by_openpmd_api(run, paths) == ["[2]"] * 2 * len(paths)


@pytest.mark.parametrize("ranks", [1, 2])
def test_the_open_iteration_goes_on(run, tmp_path, ranks):
    kinds = KINDS if ranks == 1 else KINDS[:3]
    paths = [tmp_path / f"{number}.{extension}" for number, (extension, _) in enumerate(kinds)]
    for path, (_, options) in zip(paths, kinds, strict=True):
        if ranks == 1:
            run(*WRITE, path, options, "close")
        else:
            run("mpirun", "--oversubscribe", "-n", ranks, *WRITE, path, options, "close", "parallel")
    assert seen_by_openpmd_api(run, paths) == ["[1, 2]"] * 2 * len(paths)
