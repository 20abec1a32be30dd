"""Particles as pandas frames."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from ._errors import UnknownNameError

if TYPE_CHECKING:
    import pandas

    from ._particles import ParticleSpecies
    from ._records import Record_Component
    from ._series import Series


def columns_of(species: ParticleSpecies, names: Sequence[str] | None) -> dict[str, Record_Component]:
    """Components by the name of their column."""
    columns = {
        name if record.scalar else f"{name}_{axis}": component
        for name, record in species.items()
        for axis, component in record.items()
    }
    if unknown := [name for name in names or () if name not in columns]:
        raise UnknownNameError(f"no column {unknown[0]!r} among {', '.join(columns)}")
    return columns if names is None else {name: columns[name] for name in names}


def row_count(columns: dict[str, Record_Component]) -> int:
    """Constants count only if all are, since some writers give them one row."""
    stored = {it.shape[0] for it in columns.values() if not it.constant}
    if len(stored) > 1:
        raise ValueError(f"the records differ in length: {sorted(stored)}")
    return min(stored or {it.shape[0] for it in columns.values()} or {0})


def in_si(component: Record_Component, index: Any) -> NDArray[Any]:
    """The values of an index, multiplied by `unit_SI`."""
    values, unit = component.load(index), component.unit_SI
    return values if unit == 1 else values * unit


def particles_to_dataframe(
    particle_species: ParticleSpecies,
    *,
    attributes: Sequence[str] | None = None,
    slice: Any = None,
    columns: Sequence[str] | None = None,
) -> pandas.DataFrame:
    """See `ParticleSpecies.to_df`."""
    import pandas

    count = row_count(columns_of(particle_species, None))
    (index,) = slice if isinstance(slice, tuple) and slice else (slice or None,)
    rows = range(count) if index is None else range(count)[index]
    if not isinstance(rows, range):
        raise TypeError("rows are picked by a slice")
    values = {
        name: (
            in_si(component, 0).repeat(len(rows))
            if component.constant and not component.empty
            else in_si(component, ... if index is None else index)
        )
        for name, component in columns_of(particle_species, columns).items()
    }
    labels = pandas.RangeIndex.from_range(rows, name="row")
    frame = pandas.DataFrame(values, labels, copy=False)
    for name in attributes or ():
        value = particle_species.get_attribute(name)
        # pandas would spread a list over the rows.
        frame[name] = pandas.Series([value] * len(rows), labels, object) if isinstance(value, list) else value
    return frame


def iterations_to_dataframe(
    series: Series,
    species_name: str,
    attributes: Sequence[str] | None = None,
    *,
    columns: Sequence[str] | None = None,
) -> pandas.DataFrame:
    """See `Series.to_df`."""
    import pandas

    frames = (
        it.particles[species_name].to_df(attributes=attributes, columns=columns).assign(iteration=index)
        for index, it in series.iterations.items()
    )
    return pandas.concat(frames, ignore_index=True)
