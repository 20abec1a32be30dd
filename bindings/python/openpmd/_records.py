"""Meshes, particle records and their components."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _native
from ._base import Attributable, Container, listing, setter
from ._enums import Geometry, Unit_Dimension
from ._native import Property, WrittenChunkInfo

if TYPE_CHECKING:
    import dask.array

    Numbers = Property[list[float], Iterable[float]]
    Powers = Property[list[float], Mapping[Unit_Dimension, float] | Iterable[float]]

Component = TypeVar("Component")


class ChunkTable(list[WrittenChunkInfo]):
    """The written boxes of a component."""

    def merge_chunks(self) -> None:
        """Joins boxes that share a whole face."""
        self[:] = _native.merge_chunks(self)


class Record_Component(_native.Component, Attributable):
    """One array of a record.

    Index it like a NumPy array, with integers, slices, `...` and `None`, to load or
    store values. Both are done when the call returns.
    """

    __slots__ = ()

    SCALAR = _native.SCALAR

    unit_SI: Property[float, float] = Property("unitSI", "number", "The factor from the stored values to SI.")
    set_unit_SI = setter("unit_SI")

    def reset_datatype(self, dtype: DTypeLike) -> Record_Component:
        """Sets the element type, before there are values. The shape stays, or is `[1]` if there is none."""
        return self.reset_dataset(_native.Dataset(dtype, self.shape if self._has_dataset() else [1]))

    def load(
        self,
        index: Any = ...,
        *,
        fill: complex | None = None,
        masked: bool = False,
        dtype: DTypeLike | None = None,
    ) -> NDArray[Any]:
        """Loads the cells of an index such as `numpy.s_[::2, 5]`, by default all.

        Cells that were never written get `fill`, and with `masked` are masked. With
        neither, they are NaN in floating-point data, and an error in any other.
        Converting to `dtype` rounds floats, and refuses any other loss.
        """
        if not masked:
            return self._load(index, fill, dtype)
        values = self._load(index, 0 if fill is None else fill, dtype)
        return np.ma.MaskedArray(values, self._holes(index), fill_value=fill)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("the values are in a file, and have to be loaded")
        return np.asarray(self._load(..., None, None), dtype)

    def available_chunks(self) -> ChunkTable:
        """The boxes that were written. A constant component is one box."""
        return ChunkTable(self._chunks())

    def to_dask_array(self, chunks: Any = None) -> dask.array.Array:
        """A lazy array of the values in SI, by default cut as the stored blocks are."""
        from ._dask import record_component_to_daskarray

        return record_component_to_daskarray(self, chunks)

    def _summary(self) -> str:
        if not self._has_dataset():
            return "no dataset yet"
        return f"{'constant ' if self.constant else ''}{self.dtype} {self.shape}"


class Mesh_Record_Component(Record_Component):
    """One array of a mesh."""

    __slots__ = ()

    position: Numbers = Property(
        "position", "numbers", "Where the values lie within their cells, from 0 to 1."
    )


class Patch_Record_Component(Record_Component):
    """One value for each patch."""

    __slots__ = ()

    ndims = Record_Component.ndim

    def store(self, idx: Any, data: Any = None) -> None:
        """Stores the value of patch `idx`. In a joined dataset, give only the value."""
        if data is None:
            idx, data = 0, idx
        self._store_value(idx, data)


class _Record(Record_Component, Container[Component]):
    """Components by name. A scalar record is also its own component."""

    __slots__ = ()

    if TYPE_CHECKING:

        def __getitem__(self, key: Any, /) -> Any: ...

    else:
        # CPython keeps setting and deleting in one slot, which the component has.
        __delitem__ = Container.__delitem__

    unit_dimension: Powers = Property(
        "unitDimension",
        "unit",
        "The powers of the seven base quantities. Assigning a dict sets some of them.",
    )
    set_unit_dimension = setter("unit_dimension")
    scalar = property(_native.Attributable._is_scalar, doc="Whether it is its own single component.")

    def _summary(self) -> str:
        return super()._summary() if self.scalar else listing(self._keys())


class _TimedRecord(_Record[Component]):
    __slots__ = ()

    time_offset: Property[float, float] = Property(
        "timeOffset", "number", "How much later than its iteration it is defined."
    )
    set_time_offset = setter("time_offset")


class Record(_TimedRecord[Record_Component]):
    """A quantity of each particle, such as the momentum."""

    __slots__ = ()


class Patch_Record(_Record[Patch_Record_Component], Patch_Record_Component):
    """A quantity of each patch, such as its number of particles."""

    __slots__ = ()


class Mesh(_TimedRecord[Mesh_Record_Component], Mesh_Record_Component):
    """A field on a grid. Its lists are as stored, whatever `data_order` says."""

    __slots__ = ()

    geometry: Property[Geometry, Geometry | str] = Property(
        "geometry", dict(Geometry.__members__), "The coordinate system."
    )
    geometry_string: Property[str, str] = Property("geometry", "text", "The coordinate system, as stored.")
    geometry_parameters: Property[str, str] = Property(
        "geometryParameters", "text", "Details of the geometry, such as `m=2;imag=+`."
    )
    data_order: Property[str, str] = Property(
        "dataOrder", "text", "`C` if the lists begin with the slowest axis, else `F`."
    )
    axis_labels: Property[list[str], Sequence[str]] = Property(
        "axisLabels", "texts", "The name of each axis."
    )
    grid_spacing: Numbers = Property("gridSpacing", "numbers", "The size of a cell along each axis.")
    grid_global_offset: Numbers = Property("gridGlobalOffset", "numbers", "Where the first cell begins.")
    grid_unit_SI: Property[float, float] = Property(
        "gridUnitSI", "number", "The factor from the spacing and the offset to SI."
    )

    @property
    def grid_unit_dimension(self) -> list[list[float]]:
        """The dimension of each axis, which is a length unless the file says more."""
        if not self.contains_attribute("gridUnitDimension"):
            length = {Unit_Dimension.L: 1.0}
            return Unit_Dimension.as_arrays([length for _ in self.axis_labels])
        powers = self.get_attribute("gridUnitDimension")
        return [powers[start : start + 7] for start in range(0, len(powers), 7)]

    @grid_unit_dimension.setter
    def grid_unit_dimension(self, units: Iterable[Any]) -> None:
        as_array = Unit_Dimension.as_array
        powers = [as_array(it) if isinstance(it, Mapping) else it for it in units]
        self.set_attribute("gridUnitDimension", np.reshape(powers, (-1, 7)), float)

    set_geometry = setter("geometry")
    set_geometry_parameters = setter("geometry_parameters")
    set_axis_labels = setter("axis_labels")
    set_grid_spacing = setter("grid_spacing")
    set_grid_global_offset = setter("grid_global_offset")
    set_grid_unit_SI = setter("grid_unit_SI")


class Mesh_Container(Container[Mesh]):
    """The meshes of an iteration."""

    __slots__ = ()
