"""C, C++ and Fortran programs build against `make install`, and run clean under AddressSanitizer."""

import json
import os
import shlex
import shutil
import subprocess

import numpy as np
import oracle
import pytest
from conftest import HERE, TIMEOUT_SECONDS, run
from openpmd_viewer import OpenPMDTimeSeries
from test_our_output import load_all

ROOT = HERE.parent.parent
TESTS = ROOT / "bindings/c/tests"
CHECKED = ["-g1", "-fsanitize=address", "-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Werror"]
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n"]
EXTENSIONS = pytest.mark.parametrize("extension", ["bp5", "h5", "json"])


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("native") / "a prefix"
    # The packages and targets that give the features of the `examples` fixture, which is then reused.
    shared = ["PROFILE=dev", "INSTALL_BUILDS=-p openpmd -p openpmd-c --lib --example custom_backend"]
    subprocess.run(["make", "-C", ROOT, "install", f"PREFIX={folder}", *shared], check=True)
    yield folder
    shutil.rmtree(folder)


def pkg_config(prefix, *options):
    found = run("pkg-config", f"--with-path={prefix}/lib/pkgconfig", *options, "openPMD >= 0.17.0")
    return shlex.split(found.stdout)


def compiler_for(source):
    return ["cc", "-std=c99"] if source.suffix == ".c" else ["c++", "-std=c++17"]


@pytest.fixture(scope="module")
def programs(prefix):
    """Builds the tests of bindings/c side by side, and gives a function that runs one."""
    flags = [*CHECKED, *pkg_config(prefix, "--cflags", "--libs"), f"-Wl,-rpath,{prefix}/lib"]
    sources = [TESTS / name for name in ["interface.c", "clients.cpp", "behaviour.cpp"]]
    builds = [subprocess.Popen([*compiler_for(it), it, *flags, "-o", prefix / it.stem]) for it in sources]
    assert [build.wait() for build in builds] == [0, 0, 0]

    def messages(name, extension, folder):
        done = subprocess.run(
            [prefix / name, extension],
            cwd=folder,
            env=os.environ | {"ASAN_OPTIONS": "detect_leaks=1:detect_stack_use_after_return=1"},
            capture_output=True,
            text=True,
            timeout=TIMEOUT_SECONDS,
        )
        assert done.returncode == 0, done.stderr
        return done.stderr

    return messages


@pytest.fixture(scope="module")
def built(prefix):
    """The folder of the examples, built by CMake outside the checkout."""
    project = shutil.copytree(ROOT / "examples/native", prefix.parent / "project")
    run("cmake", "-S", project, "-B", project / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", project / "build", "--parallel", "2")
    yield project / "build"
    shutil.rmtree(project)


@EXTENSIONS
def test_the_c_interface(programs, extension, tmp_path):
    messages = programs("interface", extension, tmp_path)
    assert f"iteration 2 of {tmp_path}/released.{extension} was not closed" in messages


@EXTENSIONS
def test_the_calls_of_warpx_and_picongpu_store_what_openpmd_api_does(programs, digest, extension, tmp_path):
    assert programs("clients", extension, tmp_path) == ""
    for name, expected in json.loads((HERE / "recorded/clients.json").read_text()).items():
        found = digest(tmp_path / f"{name}.{extension}")
        assert list(oracle.differences(expected, found)) == []
        assert list(oracle.differences(found, expected)) == []


@EXTENSIONS
def test_lifetimes_exceptions_and_additions(programs, isolated, extension, tmp_path):
    messages = programs("behaviour", extension, tmp_path)
    assert f"iteration 2 of {tmp_path}/unwound.{extension} was not closed" in messages
    assert messages.count("was left by an exception") == 5
    assert f"blocked/run_%T.{extension} could not be finished" in messages
    assert isolated(load_all, str(tmp_path / f"static.{extension}"), "read_only")[7]["rho"] == [8]


def test_the_program_of_the_reference_benchmark_compiles_unchanged(prefix):
    run(
        "c++",
        "-std=c++17",
        "-fsyntax-only",
        ROOT / "benches/reference/peer.cpp",
        *pkg_config(prefix, "--cflags"),
    )


def test_a_missing_component_or_a_later_version_is_not_found(prefix, tmp_path):
    def finds(request):
        lines = f"cmake_minimum_required(VERSION 3.16)\nproject(p NONE)\nfind_package(openPMD {request})"
        (tmp_path / "CMakeLists.txt").write_text(lines)
        command = ["cmake", "-S", tmp_path, "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={prefix}"]
        return subprocess.run(command, capture_output=True).returncode == 0

    assert finds("0.15 REQUIRED COMPONENTS NOMPI HDF5 ADIOS2")
    assert not finds("REQUIRED COMPONENTS NOMPI ADIOS1")
    assert not finds("0.18 REQUIRED COMPONENTS NOMPI")


@pytest.mark.parametrize("extension", ["bp5", "h5"])
def test_openpmd_api_reads_the_warpx_style_example(built, isolated, extension, tmp_path):
    run(*MPIRUN, "3", built / "warpx_style", tmp_path, extension)
    z, x = np.indices((64, 64))
    for folder, steps, particles in [("full", [0, 10, 20], 10), ("lab", [0, 1, 2], 40)]:
        found = isolated(load_all, str(tmp_path / folder / f"openpmd_%T.{extension}"), "read_only")
        assert list(found) == steps
        for step, content in found.items():
            field = step * 10000 + z * 100 + x
            assert np.array_equal(content["E/x"], field[:32, :32])
            if folder == "full":
                # From HDF5, openPMD-api gets NaN in the holes.
                assert np.array_equal(np.nan_to_num(content["E_lvl1/x"]), np.pad(field[16:48, 16:48], 16))
            assert np.array_equal(content["id"], np.arange(particles))
            assert np.array_equal(content["position/z"], content["id"] / 4)
            assert np.array_equal(content["charge"], np.full(particles, -1.602176634e-19))


def test_the_c_example_restarts_on_another_number_of_ranks(built, tmp_path):
    def simulate(ranks, last):
        return run(*MPIRUN, ranks, built / "restart", tmp_path / "run_%T.bp5", last).stdout

    assert simulate("3", "25") == "from step 0 to time 12.5: mean x 6243.75\n"
    assert simulate("2", "40") == "from step 20 to time 20: mean x 9990\n"
    assert "libopenPMD" not in run("ldd", built / "restart").stdout


def view(folder):
    rho, grid = OpenPMDTimeSeries(folder).get_field("rho", iteration=0)
    return rho, grid.axes, grid.x, grid.z


@pytest.mark.parametrize("extension", ["bp5", "h5"])
def test_the_viewer_shows_the_fortran_array_the_right_way_round(built, isolated, extension, tmp_path):
    run(built / "column_major", tmp_path / f"rho_%T.{extension}")
    rho, axes, x, z = isolated(view, str(tmp_path))
    assert (axes, len(x), len(z)) == ({0: "x", 1: "z"}, 6, 4)
    assert np.array_equal(rho, x[:, None] + 100 * z)
