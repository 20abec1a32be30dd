"""Each side reads while the other writes. The writer goes on only once the reader has answered."""

import json
import subprocess

import numpy as np
import openpmd_api as opmd
from test_their_output import ENCODINGS

INDICES = [1, 5, 20]


def write_for_follower(driver, path, encoding):
    with subprocess.Popen(
        [driver, "follow", path], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1
    ) as follower:

        def wait(milliseconds):
            print(milliseconds, file=follower.stdin)
            return json.loads(follower.stdout.readline())

        assert wait(10) == "timed out"
        series = opmd.Series(path, opmd.Access.create_linear, {"iteration_encoding": ENCODINGS[encoding]})
        for index in INDICES:
            iteration = series.snapshots()[index]
            iteration.time = float(index)
            ids = iteration.particles["electrons"]["id"]
            ids.reset_dataset(opmd.Dataset(np.dtype("uint64"), [opmd.Dataset.JOINED_DIMENSION]))
            for row in range(2):
                ids.store_chunk(np.array([10 * index + row], np.uint64), [], [1])
                series.flush('adios2.engine.preferred_flush_target = "disk"')
                assert wait(10) == "timed out"
            iteration.close()
            assert wait(30_000) == {"index": index, "time": index, "ids": [10 * index, 10 * index + 1]}
        series.close()
        assert wait(200) == ("timed out" if encoding == "fileBased" else "end")


def test_we_follow_openpmd_api(ours, isolated, series, encoding):
    isolated(write_for_follower, ours.driver, series, encoding)


def read_from_live_writer(driver, path, encoding):
    with subprocess.Popen(
        [driver, "live", path, encoding], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1
    ) as writer:

        def write(index):
            print(index, file=writer.stdin)
            assert writer.stdout.readline() == "closed\n"

        def ids_of(iteration):
            ids = iteration.particles["electrons"]["id"].load_chunk()
            iteration.close()
            return ids.tolist()

        seen = []
        if encoding == "fileBased":
            # openPMD-api lists the files of a series once, when it opens it.
            for index in INDICES:
                write(index)
                series = opmd.Series(path, opmd.Access.read_only)
                seen.append((list(series.iterations)[-1], ids_of(series.iterations[index])))
                series.close()
            return seen
        write(INDICES[0])
        options = {"adios2": {"engine": {"parameters": {"BeginStepPollingFrequencySecs": "0.05"}}}}
        series = opmd.Series(path, opmd.Access.read_linear, options)
        for iteration in series.read_iterations():
            seen.append((iteration.iteration_index, ids_of(iteration)))
            if len(seen) < len(INDICES):
                write(INDICES[len(seen)])
            else:
                writer.stdin.close()
        series.close()
        return seen


def test_openpmd_api_follows_us(ours, isolated, series, encoding):
    expected = [(index, [100 * index + row for row in range(2 * (index % 3))]) for index in INDICES]
    assert isolated(read_from_live_writer, ours.driver, series, encoding) == expected
