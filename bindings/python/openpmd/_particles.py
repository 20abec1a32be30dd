"""Particle species and their patches."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._base import Container
from ._native import Dataset, Query
from ._records import Patch_Record, Record, Record_Component

if TYPE_CHECKING:
    import dask.dataframe
    import pandas


class Particle_Patches(Container[Patch_Record]):
    """Runs of rows, each with a box that holds its particles."""

    __slots__ = ()

    @property
    def num_patches(self) -> int:
        """The number of patches."""
        return self["numParticles"].shape[0] if "numParticles" in self else 0


class ParticleSpecies(Container[Record]):
    """The particles of one kind. Row `i` is the same particle in every record."""

    __slots__ = ()

    @property
    def particle_patches(self) -> Particle_Patches:
        """The patches, which may be none."""
        patches: Particle_Patches = self._child("particlePatches")
        return patches

    def append(self, columns: Mapping[str, ArrayLike]) -> None:
        """Adds particles, with no offset and no total.

        Columns are named like `position/x` or `weighting`, have one length, and are the
        same in every call. Closing the iteration checks that the records line up, adds
        a zero `positionOffset` if there is none, and makes a patch of each call.
        """
        self._append(list(columns.items()))

    def constant(self, column: str, value: complex) -> Record_Component:
        """Gives all particles one value, however many there will be."""
        record, _, name = column.partition("/")
        component: Record_Component = self[record][name or Record_Component.SCALAR]
        dataset = Dataset(np.asarray(value).dtype, [Dataset.JOINED_DIMENSION])
        return component.reset_dataset(dataset).make_constant(value)

    def select(
        self,
        columns: Sequence[str] | None = None,
        where: str | None = None,
        *,
        ids: ArrayLike | None = None,
        si: bool = False,
    ) -> dict[str, NDArray[Any]]:
        """Loads columns of the particles that pass a filter, such as `momentum/z > 1e-21`, and are in `ids`.

        A column is a path such as `momentum/z`, or an axis such as `z` for the absolute position in metres.
        With `si`, values are given and compared in SI, and `position` includes `positionOffset`.
        """
        return self._query(columns, where, ids, si).load()

    def batches(
        self,
        max_rows: int,
        columns: Sequence[str] | None = None,
        where: str | None = None,
        *,
        ids: ArrayLike | None = None,
        si: bool = False,
    ) -> Iterator[dict[str, NDArray[Any]]]:
        """As `select`, at most `max_rows` particles at a time."""
        return self._query(columns, where, ids, si).batches(max_rows)

    def count(self, where: str | None = None, *, ids: ArrayLike | None = None, si: bool = False) -> int:
        """The number of particles that `select` would give."""
        return self._query(None, where, ids, si).count()

    def histogram(
        self,
        bins: Mapping[str, int],
        where: str | None = None,
        *,
        ranges: Mapping[str, tuple[float, float]] | None = None,
        weights: str | None = None,
        ids: ArrayLike | None = None,
        si: bool = False,
    ) -> tuple[NDArray[np.float64], list[NDArray[np.float64]]]:
        """The sums of a column of `weights`, or the counts, and the edges along each axis, in bounded memory.

        `bins` gives the number of bins for each column. They span its values, unless it is in `ranges`.
        """
        ranges = ranges or {}
        if unused := ranges.keys() - bins.keys():
            raise ValueError(f"{unused.pop()!r} has a range, but no bins")
        axes = [(column, count, ranges.get(column)) for column, count in bins.items()]
        return self._query(None, where, ids, si).histogram(axes, weights)

    def _query(self, columns: Sequence[str] | None, where: str | None, ids: Any, si: bool) -> Query:
        if ids is not None:
            # Straight from a list, since NumPy would make floats of integers on both sides of 2^63.
            exact = ids if isinstance(ids, np.ndarray) else np.fromiter(map(operator.index, ids), np.uint64)
            if exact.dtype.kind not in "iu":
                raise TypeError(f"ids are integers, not {exact.dtype}")
            ids = exact.astype(np.uint64, copy=False).ravel()
        return Query(self, columns, where, ids, si)

    def to_df(
        self,
        slice: Any = None,
        *,
        attributes: Sequence[str] | None = None,
        columns: Sequence[str] | None = None,
    ) -> pandas.DataFrame:
        """The particles in SI, with columns named like `position_x`.

        `slice` picks rows, and `columns` columns. `attributes` of the species are added as columns.
        """
        from ._pandas import particles_to_dataframe

        return particles_to_dataframe(self, attributes=attributes, slice=slice, columns=columns)

    def to_dask(
        self, attributes: Sequence[str] | None = None, *, columns: Sequence[str] | None = None
    ) -> dask.dataframe.DataFrame:
        """As `to_df`, lazily, with partitions that follow the stored blocks."""
        from ._dask import particles_to_daskdataframe

        return particles_to_daskdataframe(self, attributes, columns=columns)


class Particle_Container(Container[ParticleSpecies]):
    """The species of an iteration."""

    __slots__ = ()
