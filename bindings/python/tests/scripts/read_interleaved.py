"""Checks with openPMD-api what interleave.py has stored, and prints the iterations of each file."""

import sys

import numpy as np
import openpmd_api as io

for path in sys.argv[1:]:
    for access in io.Access.read_only, io.Access.read_linear:
        series, found = io.Series(path, access), []
        for iteration in series.read_iterations():
            values = iteration.meshes["rho"].load_chunk()
            series.flush()
            assert np.array_equal(values, np.arange(len(values)) + iteration.iteration_index / 4), path
            found.append(iteration.iteration_index)
        series.close()
        print(sorted(found))
