"""Writes a series in the ways that scripts for openPMD-api do. It closes nothing but one iteration."""

import sys

import numpy as np
import openpmd_api as io

SCALAR = io.Record_Component.SCALAR

series = io.Series(sys.argv[1], io.Access.create)
series.author = "A. Script"
series.meshes_path = "fields"
series.set_attribute("grid", np.array([3, 4], "u2"))

for index in (1, 2, 3):
    iteration = series.iterations[index]
    iteration.set_time(index * 0.5).set_dt(0.5)
    iteration.time_unit_SI = 1e-15
    iteration.meshes.set_attribute("fieldSolver", "Yee")

    field = iteration.meshes["E"]
    field.axis_labels, field.grid_spacing, field.grid_global_offset = ["z", "x"], [1.0, 0.5], [0.0, -1.0]
    field.geometry, field.grid_unit_SI = io.Geometry.cartesian, 1e-6
    field.unit_dimension = {io.Unit_Dimension.M: 1, io.Unit_Dimension.L: 1}
    field.unit_dimension = {io.Unit_Dimension.I: -1, io.Unit_Dimension.T: -3}
    values = np.arange(12.0).reshape(3, 4) * index
    dataset = io.Dataset(values.dtype, values.shape)
    field["x"].reset_dataset(dataset).store_chunk(values)
    field["y"].reset_dataset(dataset).make_constant(0.25)
    field["z"].reset_dataset(dataset)
    field["z"][0, :] = values[2]
    np.asarray(field["z"].store_chunk([1, 0], [2, 4]).current_buffer())[:] = values[:2]
    for axis in field:
        field[axis].set_attribute("position", np.array([0.0, 0.5]))
    density = iteration.meshes["rho"][SCALAR]
    density.reset_dataset(io.Dataset(io.Datatype.FLOAT, [2], '{"resizable": true}'))
    density.store_chunk(np.array([1, 2], "f4"), [0], [2])
    series.flush()
    density.reset_dataset(io.Dataset([3]))
    density.store_chunk(np.array([3], "f4"), offset=[2])

    electrons = iteration.particles["electrons"]
    electrons.set_attribute("particleShape", 2.0)
    for axis in "xz":
        electrons["position"][axis].reset_dataset(io.Dataset(values.dtype, [4])).store_chunk(values[1])
        electrons["positionOffset"][axis].reset_dataset(io.Dataset(values.dtype, [4])).make_constant(0.0)
    for name in ("weighting", "mass", "charge"):
        electrons[name][SCALAR].reset_dataset(io.Dataset(values.dtype, [4])).make_constant(2.0)
    for record in dict(electrons.items()).values():
        record.set_attribute("macroWeighted", np.uint32(0))
        record.set_attribute("weightingPower", 0.0)
    patches = electrons.particle_patches
    for name, counts in ("numParticles", [1, 3]), ("numParticlesOffset", [0, 1]):
        patches[name][SCALAR].reset_dataset(io.Dataset(np.dtype("u8"), [2]))
        for patch, count in enumerate(counts):
            patches[name][SCALAR].store(patch, np.uint64(count))
    for name in ("offset", "extent"):
        for axis in "xz":
            patches[name][axis].reset_dataset(io.Dataset(values.dtype, [2]))
            patches[name][axis].store(0, 1.0)
            patches[name][axis].store(1, 2.0)
    for record in ("position", "positionOffset"):
        iteration.particles["none"][record]["x"].make_empty(values.dtype, 1)
    series.flush()

series.iterations[2].close()
