"""Closes iteration 2 of a single file while 1 has values in it, and then dies or completes 1."""

import os
import signal
import sys

import numpy as np
import openpmd as io

path, options, ending, *parallel = sys.argv[1:]
if parallel:
    from mpi4py import MPI

    rank, ranks = MPI.COMM_WORLD.rank, MPI.COMM_WORLD.size
    series = io.Series(path, io.Access.create, MPI.COMM_WORLD, options)
else:
    rank, ranks = 0, 1
    series = io.Series(path, io.Access.create, options)


def store_half(index: int, half: int) -> None:
    length = 8 if path.endswith(("json", "toml")) else 1 << 20
    rho = series.iterations[index].meshes["rho"].reset_dataset(io.Dataset(float, [length]))
    own = np.array_split(np.arange(length).reshape(2, -1)[half], ranks)[rank]
    rho.store_chunk(own + index / 4, [int(own[0])])


store_half(1, 0)
store_half(2, 0)
store_half(2, 1)
series.iterations[2].close()
store_half(1, 1)
if ending == "kill":
    os.kill(os.getpid(), signal.SIGKILL)
series.close()
