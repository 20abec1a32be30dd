"""Iterations, and the ways of going through them."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, SupportsIndex

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _native
from ._base import Attributable, listing, setter
from ._errors import ErrorWrongAPIUsage, UnknownNameError
from ._native import Field, Hierarchy, Property
from ._particles import Particle_Container
from ._records import Mesh_Container


class Iteration(Attributable):
    """The state of a simulation at one time.

    A new one becomes visible, whole, when it is closed. A `with` block closes it, or
    abandons it if an exception leaves the block.
    """

    __slots__ = ()

    time: Property[float, float] = Property("time", "number", "The time.")
    dt: Property[float, float] = Property("dt", "number", "The last time step.")
    time_unit_SI: Property[float, float] = Property(
        "timeUnitSI", "number", "The factor from `time` and `dt` to seconds."
    )
    set_time = setter("time")
    set_dt = setter("dt")
    set_time_unit_SI = setter("time_unit_SI")

    @property
    def iteration_index(self) -> int:
        """The number of the iteration."""
        return self._index() or 0

    if TYPE_CHECKING:
        meshes: Mesh_Container
        particles: Particle_Container
    else:
        meshes = property(_native.Attributable._meshes, doc="The meshes, whatever the file calls them.")
        particles = property(
            _native.Attributable._particles, doc="The species, whatever the file calls them."
        )

    @property
    def closed(self) -> bool:
        """Whether it was written and takes no more changes, or its series is closed."""
        return self._is_closed()

    def open(self) -> Iteration:
        """Opens a stored iteration now, as its first use would."""
        self._open()
        return self

    def close(self, flush: bool = True) -> None:
        """Stores a new iteration, or lets go of a stored one. `flush` has no effect."""
        self._close_iteration()

    def abandon(self) -> None:
        """Gives a new iteration up. Nothing of it is stored."""
        self._abandon_iteration()

    def field(self, path: str) -> Field:
        """A stored mesh component, such as `E/x` or `rho`, with its coordinates."""
        return self._field(path)

    def hierarchy(self, path: str) -> Hierarchy:
        """A stored mesh component, such as `E/x`, on all its refinement levels."""
        return self._hierarchy(path)

    def verify(self) -> list[str]:
        """Reads every block, and tells what is damaged."""
        return self._verify()

    def __enter__(self) -> Iteration:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            if kind is None:
                self.close()
        finally:
            self.abandon()

    def _summary(self) -> str:
        members = [*self.meshes, *self.particles]
        time = self.contains_attribute("time") and self.time * self.time_unit_SI
        return ("" if time is False else f"t = {time:g} s; ") + listing(members)


class Iteration_Container(Attributable):
    """Iterations by number. When writing, looking a number up creates its iteration."""

    __slots__ = ()

    if TYPE_CHECKING:

        def __getitem__(self, index: SupportsIndex, /) -> Iteration: ...
        def __len__(self) -> int: ...
        def __contains__(self, index: object, /) -> bool: ...

    else:
        __getitem__ = _native.Attributable._iteration
        __len__ = _native.Attributable._iteration_count
        __contains__ = _native.Attributable._has_iteration

    def __iter__(self) -> Iterator[int]:
        return iter(self._indices())

    def __setitem__(self, index: SupportsIndex, template: Iteration) -> None:
        self._iteration(index)._assign(template)

    def __delitem__(self, index: SupportsIndex) -> None:
        if index not in self:
            raise UnknownNameError(f"{self!r} has no {index}")
        self._iteration(index).abandon()
        if index in self:
            raise ErrorWrongAPIUsage(f"iteration {index} is stored, and cannot be removed")

    def __reversed__(self) -> Iterator[int]:
        return reversed(self._indices())

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self._indices(), dtype)

    def keys(self) -> list[int]:
        """The numbers, ascending."""
        return self._indices()

    def values(self) -> Iterator[Iteration]:
        """The iterations. Each is opened when it is first used."""
        return map(self._iteration, self._indices())

    def items(self) -> Iterator[tuple[int, Iteration]]:
        """Each number with its iteration."""
        indices = self._indices()
        return zip(indices, map(self._iteration, indices), strict=True)

    def current_iteration(self) -> Iteration | None:
        """The iteration that linear writing has come to, if it is still open."""
        current: Iteration | None = self._current_iteration()
        return current

    def _summary(self) -> str:
        return listing(self._indices())


class WriteIterations(Iteration_Container):
    """Iterations by number, where looking one up closes the previous one."""

    __slots__ = ()

    if not TYPE_CHECKING:
        __getitem__ = _native.Attributable._write_iteration


def follow(path: str | os.PathLike[str], timeout: float, options: str = "{}") -> Iterator[Iteration]:
    """Gives each iteration of a running writer when it is whole, until the series ends.

    A wait of more than `timeout` seconds raises `TimeoutError`, after which the
    iterator can go on. Nothing marks the end of a file-based series but that.
    """
    return _native.Stream(path, timeout, options)
