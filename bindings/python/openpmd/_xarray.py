"""The xarray engine `openpmd`."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import xarray
from numpy.typing import NDArray
from xarray.backends import BackendArray, BackendEntrypoint
from xarray.core import indexing

from ._base import Attributable
from ._dask import InSi
from ._enums import Access
from ._records import Record_Component
from ._series import Series


class _LazyValues(InSi, BackendArray):
    def __getitem__(self, index: Any) -> NDArray[Any]:
        basic = indexing.IndexingSupport.BASIC
        return np.asarray(indexing.explicit_indexing_adapter(index, self.shape, basic, super().__getitem__))


def _attributes(*owners: Attributable) -> dict[str, Any]:
    return {name: owner.get_attribute(name) for owner in owners for name in owner.attributes}


def _dimension(coordinates: dict[str, Any], label: str, points: NDArray[Any], variable: str) -> str:
    """Staggered components and other levels lie elsewhere, so an axis is shared only if its points are."""
    for name, (_, known, attributes) in coordinates.items():
        if attributes["axis"] == label and np.array_equal(known, points):
            return name
    name = f"{label}_{variable}" if label in coordinates else label
    coordinates[name] = (name, points, {"axis": label})
    return name


def _variable(component: Record_Component, dimensions: list[str], mesh: Attributable) -> xarray.Variable:
    attributes = _attributes(mesh, component)
    # The values are in SI already.
    attributes["unitSI"] = 1.0
    blocks = dict(zip(dimensions, map(tuple, component._block_grid()), strict=True))
    values = indexing.LazilyIndexedArray(_LazyValues(component))
    return xarray.Variable(dimensions, values, attributes, {"preferred_chunks": blocks})


class Backend(BackendEntrypoint):
    """Opens the meshes of one iteration, by default the last, lazily and in SI."""

    description = "Meshes of an openPMD series"

    def open_dataset(
        self,
        filename_or_obj: Any,
        *,
        drop_variables: str | Iterable[str] | None = None,
        iteration: int | None = None,
        meshes: Iterable[str] | None = None,
        options: str = "{}",
    ) -> xarray.Dataset:
        """Variables are named like `E_x` or `rho`. `meshes` picks some by name."""
        series = Series(filename_or_obj, Access.read_only, options)
        index = max(series.iterations, default=0) if iteration is None else iteration
        found = series.iterations[index]
        dropped = {drop_variables} if isinstance(drop_variables, str) else set(drop_variables or ())
        variables: dict[str, xarray.Variable] = {}
        coordinates: dict[str, Any] = {}
        for mesh_name in found.meshes if meshes is None else meshes:
            mesh = found.meshes[mesh_name]
            for axis, component in mesh.items():
                path = mesh_name if mesh.scalar else f"{mesh_name}/{axis}"
                # The component x of E and a scalar mesh E_x must not hide each other.
                name = path if path.replace("/", "_") in variables else path.replace("/", "_")
                name += "_" * (name in variables)
                if name not in dropped:
                    axes = found.field(path).coordinates.items()
                    dimensions = [_dimension(coordinates, label, points, name) for label, points in axes]
                    variables[name] = _variable(component, dimensions, mesh)
        coordinates |= {"iteration": index, "time": found.time * found.time_unit_SI}
        return xarray.Dataset(variables, coordinates, _attributes(series))

    def guess_can_open(self, filename_or_obj: Any) -> bool:
        """Other engines have a better claim to `.h5` and `.json` without `%T`."""
        if not isinstance(filename_or_obj, str | os.PathLike):
            return False
        path = Path(filename_or_obj)
        return path.suffix in (".bp", ".bp4", ".bp5", ".pmd") or "%T" in path.name
