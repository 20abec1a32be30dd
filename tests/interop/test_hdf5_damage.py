"""Damage to the structures of HDF5 that have no checksum gives errors: no crash, hang or large allocation.

OPENPMD_DAMAGES sets the cases for each file, OPENPMD_SEED draws others, and OPENPMD_FILES is a pattern that
names further files.
"""

import glob
import json
import os
import random
import re
import resource
import select
import subprocess
from pathlib import Path

import h5py
import hdf5_samples
import numpy as np
import pytest
from numpy.testing import assert_array_equal

CASES = int(os.environ.get("OPENPMD_DAMAGES", "100"))
SEED = os.environ.get("OPENPMD_SEED", "")
FURTHER_FILES = sorted(glob.glob(os.environ.get("OPENPMD_FILES", "")))

MAX_SECONDS = 1
MAX_GROWTH = 256 << 20

# In a superblock of version 0.
END_OF_FILE_ADDRESS = 40


class Reader:
    """A process that reads one file after another, so that harm which shows only later is found too."""

    def __init__(self, driver):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen([driver, "survey"], text=True, **pipes)
        self.survey(__file__)
        pages = int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[0])
        cap = pages * resource.getpagesize() + MAX_GROWTH
        resource.prlimit(self.process.pid, resource.RLIMIT_AS, (cap, cap))

    def seconds(self):
        """Of processor time, which a busy machine does not stretch."""
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def survey(self, path):
        start, waits = self.seconds(), 0
        print(path, file=self.process.stdin, flush=True)
        while not select.select([self.process.stdout], [], [], 0.1)[0]:
            waits += 1
            assert self.seconds() - start <= MAX_SECONDS and waits < 1200, "it hangs"
        line = self.process.stdout.readline()
        assert line, f"it ended with {self.process.wait()}"
        found = json.loads(line)
        assert not re.search("memory|allocate|allocation failed", " ".join(found["errors"])), found["errors"]
        return found

    def close(self):
        self.process.kill()
        self.process.communicate()


def damages(whole, seed):
    """Each is a description, the first position that differs, and the bytes."""
    generator = random.Random(f"{seed}{SEED}")
    # Nodes and heaps are mostly unused room.
    is_used = np.convolve(np.frombuffer(whole, "u1") != 0, np.ones(12), "full")[3 : len(whole) + 3]
    positions = np.flatnonzero(is_used)
    for _ in range(CASES):
        at = int(generator.choice(positions))
        changes = [[whole[at] ^ 1 << generator.randrange(8)], [0], [255], generator.randbytes(1)]
        changes += [[0] * 8, [255] * 8, generator.randbytes(32), None]
        (new,) = generator.choices(changes, [40, 10, 15, 15, 5, 5, 6, 4])
        if new is None:
            yield f"cut at {at}", at, whole[:at]
        else:
            new = bytes(new if bytes(new) != whole[at : at + len(new)] else [new[0] ^ 1])
            yield f"{new.hex()} at {at}", at, (whole[:at] + new + whole[at + len(new) :])[: len(whole)]


def assert_survives(driver, path, seed, spares_iteration_0_from=None, length=0):
    """Zeros extend the file to `length`."""
    whole, reader, failures, noticed = path.read_bytes(), Reader(driver), [], 0
    os.truncate(path, max(length, len(whole)))
    intact = reader.survey(path)
    assert intact["sound"] and intact["errors"] == []
    for description, position, damaged in damages(whole, seed):
        path.write_bytes(damaged)
        os.truncate(path, max(length, len(damaged)))
        try:
            found = reader.survey(path)
            noticed += bool(found["errors"])
            if spares_iteration_0_from is not None and position >= spares_iteration_0_from:
                assert 0 in found["sound"], found["errors"]
        except AssertionError as failure:
            failures.append(f"{description}: {str(failure).splitlines()[0]}")
            reader.close()
            reader = Reader(driver)
    reader.close()
    path.write_bytes(whole)
    print(f"{seed}: {CASES} cases, {noticed} with an error")
    assert not failures, "\n".join(failures)
    assert noticed > 0


@pytest.mark.parametrize("name", hdf5_samples.CONTENTS)
def test_damage_gives_errors_and_spares_other_iterations(ours, tmp_path, name):
    path = tmp_path / "run.h5"
    start = hdf5_samples.write(path, name)
    # Only with addresses of 8 bytes does a cut file open.
    assert_survives(ours.driver, path, name, None if name == "short_addresses" else start)


@pytest.mark.parametrize("name", ["layouts", "attributes", "chunks", "filters", "indirection"])
def test_a_damaged_length_that_fits_into_a_large_file_is_not_believed(ours, tmp_path, name):
    path, length = tmp_path / "run.h5", 5 << 30
    start = hdf5_samples.write(path, name)
    with path.open("r+b") as file:
        file.seek(END_OF_FILE_ADDRESS)
        file.write(length.to_bytes(8, "little"))
    assert_survives(ours.driver, path, f"large {name}", start, length)


@pytest.mark.parametrize(
    "source", [Path(__file__).parent.parent / "stored/1/groups.h5", *FURTHER_FILES], ids=str
)
def test_damage_to_a_recorded_file_gives_errors(ours, tmp_path, source):
    path = tmp_path / "run.h5"
    path.write_bytes(Path(source).read_bytes())
    assert_survives(ours.driver, path, Path(source).name)


@pytest.mark.parametrize("name", hdf5_samples.CONTENTS)
def test_the_intact_samples_read_as_in_h5py(ours, tmp_path, name):
    path = tmp_path / "run.h5"
    hdf5_samples.write(path, name)
    nodes = ours.read(path)
    with h5py.File(path) as file:
        group = file["data/1/meshes"]
        for key, theirs in [("", group), *((f"/{key}", group[key]) for key in group)]:
            node = nodes[group.name + key]
            for attribute, value in theirs.attrs.items():
                if isinstance(value, str) or attribute == "texts":
                    assert_array_equal(node["attributes"][attribute], value)
            # Our side gives zero for the holes.
            if key and key not in ("/filled", "/holes"):
                assert_array_equal(node["values"], theirs[...])
