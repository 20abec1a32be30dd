"""Enumerations, with openPMD-api's names and numbers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from enum import Enum
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


class _Numbered(Enum):
    def __index__(self) -> int:
        return int(self._value_)


class Access(_Numbered):
    """How a series is opened.

    `create` replaces the iterations that it writes, and leaves other files alone.
    `append` and `read_write` add iterations, and never change a stored one. In the
    linear modes, `Series.snapshots()` closes each iteration on going to the next.
    """

    read_only = 0
    read_random_access = 0
    read_linear = 1
    read_write = 2
    create = 3
    create_random_access = 3
    create_linear = 4
    append = 5
    append_random_access = 5
    append_linear = 6


class Iteration_Encoding(_Numbered):
    """Whether each iteration has a file, a group or a step."""

    file_based = 0
    group_based = 1
    variable_based = 2


class Geometry(_Numbered):
    """The coordinate system of a mesh."""

    cartesian = 0
    thetaMode = 1
    cylindrical = 2
    spherical = 3
    other = 4


class Unit_Dimension(_Numbered):
    """The base quantities of SI, in the order of `unitDimension`."""

    L = 0
    M = 1
    T = 2
    I = 3  # noqa: E741
    theta = 4
    N = 5
    J = 6

    def as_index(self) -> int:
        """The position among the seven powers."""
        return int(self)

    @staticmethod
    def from_index(index: int) -> Unit_Dimension:
        """The quantity at a position."""
        return Unit_Dimension(index)

    @staticmethod
    def as_array(powers: Mapping[Unit_Dimension, float]) -> list[float]:
        """All seven powers."""
        return [float(powers.get(base, 0)) for base in Unit_Dimension]

    @staticmethod
    def as_map(powers: Sequence[float], skip_zeros: bool = True) -> dict[Unit_Dimension, float]:
        """Seven powers by their quantity."""
        pairs = zip(Unit_Dimension, powers, strict=True)
        return {base: power for base, power in pairs if power or not skip_zeros}

    @staticmethod
    def as_arrays(units: Sequence[Mapping[Unit_Dimension, float]]) -> list[list[float]]:
        """`as_array` of each."""
        return [Unit_Dimension.as_array(unit) for unit in units]

    @staticmethod
    def as_maps(
        units: Sequence[Sequence[float]], skip_zeros: bool = True
    ) -> list[dict[Unit_Dimension, float]]:
        """`as_map` of each."""
        return [Unit_Dimension.as_map(unit, skip_zeros) for unit in units]


class Datatype(_Numbered):
    """C's names of the element types. Any NumPy type can be given in their place."""

    CHAR = 0
    UCHAR = 1
    SCHAR = 2
    SHORT = 3
    INT = 4
    LONG = 5
    LONGLONG = 6
    USHORT = 7
    UINT = 8
    ULONG = 9
    ULONGLONG = 10
    FLOAT = 11
    DOUBLE = 12
    LONG_DOUBLE = 13
    CFLOAT = 14
    CDOUBLE = 15
    CLONG_DOUBLE = 16
    BOOL = 37

    @property
    def dtype(self) -> np.dtype[Any]:
        """The NumPy type, which `numpy.dtype` looks for under this name."""
        return _DTYPES[self]


# Python 3.11 finds members through a descriptor, which takes longer than the calls that they are given to.
for _kind in _Numbered.__subclasses__():
    for _name, _member in _kind.__members__.items():
        type.__setattr__(_kind, _name, _member)

_DTYPES = {datatype: np.dtype(code) for datatype, code in zip(Datatype, "bBbhilqHILQfdgFDG?", strict=True)}


def determine_datatype(dtype: DTypeLike | NDArray[Any]) -> Datatype:
    """The name of an element type, or of an array's."""
    wanted = dtype.dtype if isinstance(dtype, np.ndarray) else np.dtype(dtype)
    for datatype, known in _DTYPES.items():
        if known == wanted.newbyteorder("="):
            return datatype
    raise TypeError(f"openPMD-api has no name for {wanted}")
