"""After a restart, openPMD-api reads the newest write of each iteration, and nothing of the abandoned run."""

import numpy as np
import openpmd_api as opmd
import pytest
from conftest import run

KINDS = [
    (extension, encoding)
    for extension in ["bp5", "bp4", "h5", "json"]
    for encoding in ["fileBased", "groupBased", "variableBased"]
    if encoding != "variableBased" or extension.startswith("bp")
]


def runs(path, access):
    """Each iteration in the order of reading, with the run in its time and that in its values."""
    series, found = opmd.Series(path, getattr(opmd.Access, access)), []
    for index, iteration in series.snapshots().items():
        iteration.open()
        values = iteration.meshes["run"].load_chunk()
        series.flush()
        found.append((index, iteration.time, values.tolist()))
        iteration.close()
    series.close()
    return found


def write_theirs(path, encoding, indices):
    options = {"iteration_encoding": encoding.replace("Based", "_based")}
    series = opmd.Series(path, opmd.Access.create_linear, options)
    for index in indices:
        iteration = series.snapshots()[index]
        iteration.time = 1.0
        iteration.meshes["run"].reset_dataset(opmd.Dataset(np.dtype("uint64"), [2]))
        iteration.meshes["run"].store_chunk(np.array([index, 1], "uint64"))
        iteration.close()
    series.close()


@pytest.mark.parametrize(("extension", "encoding"), KINDS)
@pytest.mark.parametrize("first_writer", ["ours", "theirs"])
def test_the_newest_write_wins(examples, isolated, tmp_path, extension, encoding, first_writer):
    path = str(tmp_path / (f"run_%T.{extension}" if encoding == "fileBased" else f"run.{extension}"))

    def restart(how, number, indices, expected):
        run(examples["interop-driver"], "restart", path, encoding, str(how), str(number), *map(str, indices))
        for access in ["read_only", "read_linear"]:
            found = sorted(isolated(runs, path, access))
            assert [(index, values) for index, _, values in found] == [
                (i, [i, n]) for i, n in expected.items()
            ]
            # With random access, ADIOS2 gives each BP4 step the attributes of the last.
            if (extension, encoding, access) != ("bp4", "variableBased", "read_only"):
                assert [time for _, time, _ in found] == list(expected.values())

    if first_writer == "ours":
        restart(0, 1, [10, 20, 30, 40], {10: 1, 20: 1, 30: 1, 40: 1})
    else:
        isolated(write_theirs, path, encoding, [10, 20, 30, 40])
    restart(40, 2, [], {10: 1, 20: 1, 30: 1})
    restart(20, 3, [30, 20], {10: 1, 20: 3, 30: 3})
    # Iteration 20 stays, though it was written after one that goes.
    restart(25, 4, [30, 50], {10: 1, 20: 3, 30: 4, 50: 4})
    restart("replace", 5, [20], {10: 1, 20: 5, 30: 4, 50: 4})
