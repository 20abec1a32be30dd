"""Usage: clients.py FOLDER OUT. Writes a pulse with lasy, and saves what it and openPMD-viewer read."""

import sys

import numpy as np
from lasy.laser import Laser
from lasy.profiles import FromOpenPMDProfile, GaussianProfile
from openpmd_viewer import OpenPMDTimeSeries

folder, out = sys.argv[1:]
profile = GaussianProfile(8e-7, (1, 0), 1.0, 2e-5, 3e-14, 0)
laser = Laser("xyt", (-6e-5, -6e-5, -9e-14), (6e-5, 6e-5, 9e-14), (8, 10, 12), profile)
laser.write_to_file("laser", "h5", write_dir=out)
pulse = FromOpenPMDProfile(f"{out}/laser_00000.h5", envelope_name="laserEnvelope")

viewer = OpenPMDTimeSeries(folder, backend="openpmd-api")
field, axes = viewer.get_field("E", "x", iteration=3)
line, _ = viewer.get_field("E", "z", iteration=2, slice_across="x")
x, weights = viewer.get_particle(["x", "w"], "electrons", iteration=1)
np.savez(f"{out}/arrays.npz", pulse=pulse.array, field=field, z=axes.z, line=line, x=x, w=weights, t=viewer.t)
