"""What happens at a fork and at the exit, and what is printed. Each script runs in a process of its own."""

import subprocess
import sys

import openpmd as io
import pytest

PRELUDE = """
import ctypes, os, shutil, sys
import openpmd as io

def declare(iteration):
    return iteration.meshes["rho"].reset_dataset(io.Dataset(float, [2]))

def is_refused(call):
    try:
        call()
    except io.ErrorWrongAPIUsage as error:
        return "forked" in str(error)

def leak(value):
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(value))
"""


@pytest.fixture
def messages(tmp_path):
    def run(script, *arguments):
        command = [sys.executable, "-c", PRELUDE + script, *arguments]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stderr
        return done.stderr

    return run


def test_a_forked_child_leaves_the_series_to_its_parent(messages, path):
    script = """
with io.Series(sys.argv[1], io.Access.create) as series, series.iterations[1] as iteration:
    rho = declare(iteration)
    rho[0] = 1
    if os.fork() == 0:
        assert is_refused(lambda: rho.__setitem__(1, 9)) and is_refused(lambda: iteration.set_time(9))
        assert is_refused(iteration.close) and is_refused(lambda: series.iterations[2])
        series.flush()
        sys.exit()
    assert os.wait()[1] == 0
    if os.fork() == 0:
        series.close()
        os._exit(0)
    assert os.wait()[1] == 0
    rho[1] = 2
"""
    assert "is not stored" not in messages(script, path)
    assert io.Series(path).iterations[1].meshes["rho"][:].tolist() == [1, 2]


def test_a_forked_child_leaves_the_checkpoints_to_its_parent(messages, tmp_path):
    script = """
checkpoints = io.Checkpoints("run_%T.bp5", overlap=1000)
checkpoints.begin(1, 0, 1).close()
if os.fork() == 0:
    sys.exit(not is_refused(lambda: checkpoints.begin(2, 0, 1)))
assert os.wait()[1] == 0
checkpoints.begin(3, 0, 1).close()
"""
    messages(script)
    assert list(io.Series(tmp_path / "run_%T.bp5").iterations) == [1, 3]


def test_what_is_not_stored_is_printed(messages):
    script = """
with io.Series("run.bp5", io.Access.create) as series:
    series.iterations[1].meshes["E"].comment = "no dataset"
    series.iterations[1].close()
    declare(series.iterations[2])[:] = 2
    series.iterations[3].close()
    sys.exit()
"""
    printed = messages(script)
    assert "meshes/E has attributes but no dataset" in printed
    assert "iteration 3" not in printed
    assert "iteration 2 of" in printed and printed.count("was not closed") == 1


@pytest.mark.parametrize("ending", ["del checkpoints", "leak(checkpoints)"])
def test_a_last_checkpoint_that_fails_is_printed(messages, ending):
    script = f"""
checkpoints = io.Checkpoints("restart/run_%T.bp5", overlap=1000)
with checkpoints.begin(1, 0, 1):
    shutil.rmtree("restart")
    open("restart", "w").close()
{ending}
"""
    assert "checkpoint" in messages(script)


def test_the_exit_finishes_a_series_that_only_its_objects_keep(messages, tmp_path):
    script = """
iteration = io.Series("run.bp5", io.Access.create).iterations[1]
declare(iteration)[:] = 1
leak(iteration)
"""
    messages(script)
    assert list(io.Series(tmp_path / "run.bp5").iterations) == [1]


@pytest.mark.parametrize("is_at_a_prompt", [False, True])
def test_an_exception_that_ends_the_script_abandons_the_open_iterations(tmp_path, is_at_a_prompt):
    script = """
series = io.Series("run.bp5", io.Access.create)
for index in 1, 2:
    series.iterations[index].particles["ions"].append({"id": [index]})
    series.iterations[1].close()
raise KeyboardInterrupt
"""
    command = [sys.executable, *["-i"] * is_at_a_prompt, "-c", PRELUDE + script]
    done = subprocess.run(command, cwd=tmp_path, input="", capture_output=True, text=True, timeout=120)
    assert list(io.Series(tmp_path / "run.bp5").iterations) == ([1, 2] if is_at_a_prompt else [1])
    assert ("iteration 2 of" in done.stderr) != is_at_a_prompt


@pytest.mark.parametrize(
    ("name", "calls", "kept"),
    [
        ("run.bp5", "fill(1); fill(2); fill(3)", [1, 2]),
        ("run.h5", "fill(1); fill(2); fill(3)", [1, 2]),
        ("run_%T.bp5", "fill(1); fill(2); rho(3)", [1, 2]),
        ("run.bp5", "fill(1); fill(2); fill(1); fill(3)", []),
        ("run.bp5", "fill(1); fill(2); series.iterations[2].close()", [2]),
        ("run.bp5", "fill(1); rho(2)[0] = 2; fill(3)", [1]),
        ("run.bp5", "fill(1); rho(2).store_chunk([0], [2]); fill(3)", [1]),
    ],
)
def test_a_failing_script_keeps_only_the_iterations_that_it_was_done_with(tmp_path, name, calls, kept):
    script = f"""
series = io.Series("{name}", io.Access.create)
def rho(index):
    return series.iterations[index].meshes["rho"].reset_dataset(io.Dataset("f8", [2]))
def fill(index):
    rho(index)[:] = index
{calls}
raise KeyError
"""
    command = [sys.executable, "-c", PRELUDE + script]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert "KeyError" in done.stderr
    found = io.Series(tmp_path / name).iterations if any(tmp_path.glob("run*")) else []
    assert [found[index].meshes["rho"][1] for index in found] == kept


def test_setting_the_encoding_with_a_communicator_prints_nothing(messages):
    script = """
from mpi4py import MPI
with io.Series("run.bp5", io.Access.create, MPI.COMM_WORLD) as series:
    series.iteration_encoding = io.Iteration_Encoding.variable_based
    declare(series.iterations[1])
"""
    assert "openpmd" not in messages(script)
