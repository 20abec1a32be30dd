"""Runs the programs on both sides, each in a process with a time limit: ADIOS2 hangs on bad files."""

import json
import multiprocessing
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import oracle
import pytest

HERE = Path(__file__).parent
TIMEOUT_SECONDS = 120
NUMPY_NAMES = {"char": "int8", "longdouble": "float128", "clongdouble": "complex256"}

# The examples start MPI, which stays on shared memory and loopback.
os.environ.update(
    OMPI_MCA_pml="ob1",
    OMPI_MCA_btl="self,vader",
    OMPI_MCA_oob_tcp_if_include="lo",
    OMPI_MCA_mpi_yield_when_idle="1",
)


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.fixture(scope="session")
def examples():
    """The path of each example and of the command, freshly built."""
    command = ["cargo", "build", "--examples", "--bins", "--features=hdf5,mpi", "--message-format=json"]
    lines = subprocess.run(command, cwd=HERE, stdout=subprocess.PIPE, text=True, check=True).stdout
    messages = map(json.loads, lines.splitlines())
    return {each["target"]["name"]: each["executable"] for each in messages if each.get("executable")}


@pytest.fixture
def isolated():
    """Calls a function of a test module in a process of its own."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        yield lambda function, *arguments: pool.apply_async(function, arguments).get(TIMEOUT_SECONDS)


@pytest.fixture(scope="session")
def digest():
    """What openPMD-api sees in a series. It reports on stderr what it skips."""

    def read(series):
        done = run(sys.executable, HERE / "oracle.py", "digest", series)
        # Its own files of a file-based series have no group table, and it remarks on a mixture.
        assert [line for line in done.stderr.splitlines() if "no group table" not in line] == []
        return json.loads(done.stdout)

    return read


class Ours:
    """This library, through driver.rs."""

    def __init__(self, driver):
        self.driver = driver

    def write(self, series, encoding, scenario, *indices):
        run(self.driver, "write", series, encoding, scenario, *map(str, indices))

    def write_together(self, series, encoding, subfiles, *indices):
        run(self.driver, "together", series, encoding, str(subfiles), *map(str, indices))

    def read(self, series):
        """The objects by path. A component has "values", with zero in unwritten cells."""
        nodes = json.loads(run(self.driver, "read", series).stdout)
        for node in nodes.values():
            if "bytes" in node:
                dtype = NUMPY_NAMES.get(node["dtype"], node["dtype"])
                node["values"] = np.frombuffer(bytes(node.pop("bytes")), dtype).reshape(node["shape"])
        return nodes

    def assert_sees(self, series, expected):
        """Holds what we read against a digest by openPMD-api."""
        nodes = self.read(series)
        components = {path for path, node in expected.items() if "sha256" in node}
        assert components
        assert {path for path, node in nodes.items() if "values" in node} == components
        for path in components:
            ours, theirs = nodes[path], expected[path]
            assert (ours["shape"], ours["constant"]) == (theirs["shape"], theirs["constant"]), path
            assert ours["values"].dtype.name == theirs["dtype"], path
            assert oracle.sha256(ours["values"]) == theirs["sha256"], path
            chunks = sorted([chunk["offset"], chunk["extent"]] for chunk in ours["chunks"])
            assert chunks == [chunk for chunk in theirs["chunks"] if 0 not in chunk[1]], path
        for path, node in nodes.items():
            # openPMD-api leaves this one unread on patches.
            if "particlePatches" in path:
                node["attributes"].pop("timeOffset", None)
            for name, value in node["attributes"].items():
                if not oracle.STORAGE_ATTRIBUTES.fullmatch(f"{path}@{name}") and name not in (
                    "value",
                    "shape",
                ):
                    assert flat(value) in spellings(expected[path]["attributes"][name]["value"]), (path, name)


def flat(value):
    """An attribute as a flat list, since the two sides spell complex numbers and lists of one differently."""
    if isinstance(value, dict):
        value = [value["re"], value["im"]]
    if isinstance(value, list):
        return [leaf for item in value for leaf in flat(item)]
    return ["nan" if value == "NaN" else value]


def spellings(value):
    """openPMD-api shows a char as a string."""
    leaves = flat(value)
    return leaves, [ord(leaf) if isinstance(leaf, str) and len(leaf) == 1 else leaf for leaf in leaves]


@pytest.fixture(scope="session")
def ours(examples):
    return Ours(examples["interop-driver"])


@pytest.fixture(params=["fileBased", "groupBased", "variableBased"])
def encoding(request):
    return request.param


@pytest.fixture
def series(tmp_path, encoding):
    return str(tmp_path / ("run_%06T.bp5" if encoding == "fileBased" else "run.bp5"))
