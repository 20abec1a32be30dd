"""Dask arrays and frames. Each task opens the series where it runs."""

from __future__ import annotations

import functools
import itertools
import pickle
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from ._pandas import columns_of, in_si, row_count

if TYPE_CHECKING:
    import dask.array
    import dask.dataframe
    import pandas

    from ._particles import ParticleSpecies
    from ._records import Record_Component


class InSi:
    """What Dask needs of an array. It fuses slices, so only those cells are read."""

    def __init__(self, component: Record_Component) -> None:
        self.component = component
        self.shape = tuple(component.shape)
        self.dtype = in_si(component, (slice(0),) * self.ndim).dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __getitem__(self, index: Any) -> NDArray[Any]:
        return in_si(self.component, index)


def record_component_to_daskarray(record_component: Record_Component, chunks: Any = None) -> dask.array.Array:
    """See `Record_Component.to_dask_array`."""
    import dask.array
    from dask.base import tokenize

    if chunks is None:
        chunks = tuple(map(tuple, record_component._block_grid()))
    name = f"openpmd-{tokenize(pickle.dumps(record_component), chunks)}"
    array: dask.array.Array = dask.array.from_array(  # type: ignore[no-untyped-call]
        InSi(record_component), chunks, name, fancy=False
    )
    return array


def _partition(
    species: ParticleSpecies, attributes: Sequence[str], rows: slice, columns: Sequence[str] | None = None
) -> pandas.DataFrame:
    if columns is None:
        return species.to_df(rows, attributes=attributes)
    stored = [name for name in columns if name not in attributes]
    return species.to_df(rows, attributes=attributes, columns=stored)[list(columns)]


def particles_to_daskdataframe(
    particle_species: ParticleSpecies,
    attributes: Sequence[str] | None = None,
    *,
    columns: Sequence[str] | None = None,
) -> dask.dataframe.DataFrame:
    """See `ParticleSpecies.to_dask`."""
    import dask.dataframe

    components, added = columns_of(particle_species, None), tuple(attributes or ())
    count = row_count(components)
    grids = (it._block_grid()[0] for it in components.values() if not it.constant)
    edges = [0, *itertools.accumulate(next(grids, [count]))]
    frame: dask.dataframe.DataFrame = dask.dataframe.from_map(  # type: ignore[no-untyped-call]
        functools.partial(_partition, particle_species, added),
        [slice(*pair) for pair in itertools.pairwise(edges)],
        meta=_partition(particle_species, added, slice(0)),
        divisions=(*edges[:-1], count - 1) if count else None,
        label="openpmd",
    )
    # Dask hands a choice of columns down to the partitions.
    return frame if columns is None else frame[[*columns, *added]]
