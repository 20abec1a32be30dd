"""Our single HDF5 file in h5py between any two writes, the groups that we encode ourselves, and repair."""

import io
import os
import subprocess
import sys

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal

PAGE = 4096


def append(ours, path, first, end):
    command = [ours.driver, "stepwise", path, str(first), str(end)]
    subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, check=True, timeout=120)


def assert_holds(source, indices, checked=None):
    with h5py.File(source) as file:
        assert sorted(map(int, file["data"])) == list(indices)
        for index in indices if checked is None else checked:
            assert_array_equal(file[f"data/{index}/meshes/f"], [[index, index + 1]])
        return dict(file.attrs)


def foreign_file(path, libver):
    with h5py.File(path, "w", libver=libver, userblock_size=512) as file:
        file.attrs.update(openPMD="1.1.0", basePath="/data/%T/", meshesPath="meshes/", tens=np.uint64(0))
        file["data/0/meshes/f"] = [[0.0, 1.0]]


@pytest.mark.parametrize("libver", [None, "earliest"])
def test_h5py_sees_the_closed_iterations_after_every_write_and_within_it(ours, tmp_path, libver):
    path, closed, end = tmp_path / "run.h5", 1, 140 if libver is None else 12
    foreign_file(path, libver) if libver else append(ours, path, 0, 1)
    command = [ours.driver, "stepwise", path, "1", str(end)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as writer:
        before, last = b"", None
        for line in writer.stdout:
            if line == "closed\n":
                closed, last = closed + 1, None
                continue
            now = path.read_bytes()
            states = [path]
            if last:
                offset, length = last
                cut = min(offset + length // 2, (offset // PAGE + 1) * PAGE)
                states.append(io.BytesIO(now[:cut] + before[cut:]))
            for state in states:
                assert assert_holds(state, range(closed), [0, closed - 1])["tens"] == (closed - 1) // 10
            before, last = now, [int(word) for word in line.split()[1:]]
            print(file=writer.stdin, flush=True)
    assert (writer.returncode, closed) == (0, end)
    assert_holds(path, range(end))


@pytest.mark.parametrize("count", [3, 1300])
def test_the_library_changes_our_groups_and_we_go_on(ours, digest, tmp_path, count):
    path = tmp_path / "run.h5"
    append(ours, path, 0, count)
    assert_holds(path, range(count), range(0, count, 7))
    with h5py.File(path, "r+") as file:
        file.attrs["note"] = "edited"
        for index in range(count, 3 * count):
            file[f"data/{index}"] = file[f"data/{count - 1}"]
        for index in [*range(count - 1), *range(count, 3 * count)]:
            del file[f"data/{index}"]
    append(ours, path, count, count + 2)
    assert assert_holds(path, range(count - 1, count + 2))["note"] == "edited"
    assert f"/data/{count + 1}/meshes/f" in digest(path)


@pytest.mark.parametrize("libver", ["earliest", ("v110", "v110")])
def test_appending_keeps_all_else_in_the_root_and_in_data(ours, tmp_path, libver):
    path = tmp_path / "run.h5"
    foreign_file(path, libver)
    with h5py.File(path, "r+", libver=libver) as file:
        file["extra/values"], file["soft"] = [1, 2], h5py.SoftLink("/extra")
        file["far"], file["data/1"] = h5py.ExternalLink("other.h5", "/x"), h5py.SoftLink("/data/0")
        attributes = {
            "pair": np.array((1, 2.5), "i2,f8"),
            "matrix": np.eye(2, dtype=">f4"),
            "words": ["a", "bc"],
            **{f"number{n}": n for n in range(200)},
        }
        for group in [file, file["data"]]:
            group.attrs.update(attributes, reference=file["extra"].ref)
        h5py.h5g.GroupID.set_comment(file["/"].id, b".", b"mine " * 40)
    for first in [9, 11]:
        append(ours, path, first, first + 2)
    with h5py.File(path) as file:
        assert (sorted(file), file["soft/values"][1]) == (["data", "extra", "far", "soft"], 2)
        assert file.get("far", getlink=True).filename == "other.h5"
        assert sorted(map(int, file["data"])) == [0, 1, 9, 10, 11, 12] and file["data/1"] == file["data/0"]
        assert (file.attrs["tens"], file["/"].id.get_comment(b".")) == (1, b"mine " * 40)
        for group in [file, file["data"]]:
            assert file[group.attrs["reference"]] == file["extra"]
            for name, value in attributes.items():
                assert_array_equal(group.attrs[name], value)


def test_a_file_that_tracks_free_space_is_refused_unharmed(ours, tmp_path):
    path = tmp_path / "run.h5"
    with h5py.File(path, "w", libver=("v110", "v110"), fs_strategy="fsm", fs_persist=True) as file:
        file.attrs.update(openPMD="1.1.0", basePath="/data/%T/", meshesPath="meshes/")
        file["junk"], file["data/0/meshes/f"] = np.ones(999), [[0.0, 1.0]]
        del file["junk"]
    done = subprocess.run([ours.driver, "write", path, "groupBased", "sample", "1"], capture_output=True)
    assert b"free space" in done.stderr
    assert_holds(path, [0])


def openpmd(examples, *arguments):
    return subprocess.run([examples["openpmd"], *arguments], capture_output=True, text=True, timeout=60)


def test_repair_clears_the_flags_of_a_killed_writer(examples, tmp_path):
    path = tmp_path / "run.h5"
    foreign_file(path, ("v110", "v110"))
    script = f"import h5py, os; file = h5py.File({str(path)!r}, 'r+'); file.flush(); os._exit(0)"
    subprocess.run([sys.executable, "-c", script], check=True)
    left = path.read_bytes()
    with pytest.raises(OSError, match="already open"):
        h5py.File(path)
    assert "clear the flags" in openpmd(examples, "repair", "--dry-run", path).stdout
    assert path.read_bytes() == left
    assert openpmd(examples, "repair", path).returncode == 0
    assert_holds(path, [0])


def test_repair_moves_the_end_of_file_address(examples, tmp_path):
    path = tmp_path / "run.h5"
    foreign_file(path, "earliest")
    old = path.read_bytes()
    with h5py.File(path, "r+") as file:
        file["data/1/meshes/f"] = [[1.0, 2.0]]
        file["data/2/meshes/f"] = np.ones((100, 100))
    # The superblock is the last that the library writes.
    path.write_bytes(old[: 512 + 96] + path.read_bytes()[512 + 96 :])
    assert "end-of-file address" in openpmd(examples, "repair", path).stdout
    assert_holds(path, range(3), [0, 1])

    os.truncate(path, path.stat().st_size - 40_000)
    assert openpmd(examples, "dump", path, "meshes/f", "--iteration", "1").returncode == 0
    assert openpmd(examples, "dump", path, "meshes/f", "--iteration", "2").returncode != 0
    assert "lost  /data/2" in openpmd(examples, "repair", path).stdout
    assert_holds(path, range(3), [0, 1])


def end_with_values(path, index):
    with h5py.File(path, "r+") as file:
        file.create_dataset(f"data/{index}/meshes/f", (100, 100), float)
    with h5py.File(path, "r+") as file:
        file[f"data/{index}/meshes/f"][...] = 1


def test_nothing_is_appended_where_a_cut_dataset_would_read_it(ours, examples, tmp_path):
    path = tmp_path / "run.h5"
    foreign_file(path, "earliest")
    end_with_values(path, 1)
    os.truncate(path, path.stat().st_size - 100)
    assert openpmd(examples, "repair", path).stdout.count("lost  /data/1") == 1
    left = path.read_bytes()
    done = subprocess.run([ours.driver, "write", path, "groupBased", "sample", "2"], capture_output=True)
    assert b"/data/1/meshes/f" in done.stderr and path.read_bytes() == left


@pytest.mark.parametrize("last_writer", ["theirs", "ours"])
def test_a_cut_spares_what_another_program_has_added(ours, examples, tmp_path, last_writer):
    path = tmp_path / "run.h5"
    append(ours, path, 0, 3)
    with h5py.File(path, "r+") as file:
        file["data/3/meshes/f"] = [[3.0, 4.0]]
    end_with_values(path, 4)
    if last_writer == "ours":
        append(ours, path, 5, 6)
    os.truncate(path, path.stat().st_size - 200)
    openpmd(examples, "repair", path)
    assert_holds(path, range(5), range(4))


def test_a_damaged_attribute_of_another_program_is_an_error_and_no_crash(examples, tmp_path):
    path = tmp_path / "run.h5"
    foreign_file(path, "earliest")
    with h5py.File(path, "r+") as file:
        file["data/1/meshes/f"] = [[1.0, 2.0]]
        file["data/1/meshes/f"].attrs["unitSI"] = [1.0]
    whole, codes = path.read_bytes(), set()
    start = whole.index(b"unitSI") - 8
    for position in range(start, start + 64):
        flipped = bytearray(whole)
        flipped[position] ^= 64
        path.write_bytes(flipped)
        codes.add(openpmd(examples, "verify", path).returncode)
    assert codes == {0, 1}


def test_a_circle_of_links_is_an_error(examples, tmp_path):
    path = tmp_path / "run.h5"
    foreign_file(path, "earliest")
    with h5py.File(path, "r+") as file:
        file["data/0/meshes/a"] = file["data/0/meshes/b"] = file["data/0/meshes"]
    done = openpmd(examples, "convert", path, tmp_path / "copy.bp5")
    assert done.returncode != 0 and "that it lies in" in done.stderr
