"""What all objects of a series share, and the containers."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from . import _native
from ._enums import Access
from ._errors import UnknownNameError
from ._native import Property

if TYPE_CHECKING:
    from ._series import Series

Child = TypeVar("Child")
Owner = TypeVar("Owner")


def setter(name: str) -> Callable[[Owner, Any], Owner]:
    """The method by which older scripts set a property."""

    def set_property(self: Owner, value: Any) -> Owner:
        setattr(self, name, value)
        return self

    set_property.__doc__ = f"Sets `{name}`, and returns this object."
    return set_property


@dataclass(frozen=True)
class AttributablePath:
    """Where an object is. `group` leads to it from the root of the series."""

    directory: str
    series_name: str
    series_extension: str
    group: list[str]
    access: Access

    @property
    def file_path(self) -> str:
        """The file or pattern."""
        return self.directory + self.series_name + self.series_extension

    @property
    def openPMD_path(self) -> str:
        """The groups, as one path."""
        return "/" + "/".join(self.group)


class Attributable(_native.Attributable):
    """Any object of a series. Those that are stored can be pickled."""

    __slots__ = ()

    comment: Property[str, str] = Property("comment", "text", "A free remark.")
    set_comment = setter("comment")
    iteration_flush = _native.Attributable.series_flush

    def my_path(self) -> AttributablePath:
        """Where this object is."""
        file, index = self._location(), self._index()
        group = [] if index is None else f"data/{index}/{self._path()}".split("/")
        return AttributablePath(
            f"{file.parent}/",
            file.stem,
            file.suffix,
            [name for name in group if name],
            Access(self._access()),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        where = (self._location(), *self._origin(), self._index(), self._path())
        return _find_again, (type(self), *where)

    def __repr__(self) -> str:
        index, path = self._index(), self._path()
        place = f"{path} of iteration {index}" if path else index
        try:
            summary = self._summary()
        except (OSError, LookupError, RuntimeError) as error:
            summary = str(error)
        name = self._location() if index is None else place
        return f"<openpmd.{type(self).__name__} {name}: {summary}>"

    def _summary(self) -> str:
        return f"{len(self.attributes)} attributes"


@functools.lru_cache(maxsize=8)
def _reopen(location: Path, options: str, opening: int) -> Series:
    """One series for all tasks of a worker that come from the same opening, with the same iterations."""
    from ._series import Series

    return Series(location, Access.read_only, options)


def _find_again(
    kind: type[Attributable],
    location: Path,
    options: str,
    opening: int,
    index: int | None,
    path: str,
) -> Attributable:
    found: _native.Attributable = _reopen(location, options, opening)._iterations()
    if index is not None:
        found = found._iteration(index)
    for name in filter(None, path.split("/")):
        found = found._child(name)
    # The component of a scalar record has the record's path.
    if type(found) is not kind and found._is_scalar():
        found = found._child(_native.SCALAR)
    return kind(found)


def listing(names: list[Any]) -> str:
    """Names for a `repr`, with the middle of a long list left out."""
    shown = names if len(names) <= 12 else [*names[:8], "...", *names[-2:]]
    return ", ".join(map(str, shown)) or "empty"


class Container(Attributable, Generic[Child]):
    """Objects by name. In an open iteration, looking a name up creates its object."""

    __slots__ = ()

    if TYPE_CHECKING:

        def __getitem__(self, key: str, /) -> Child: ...
        def __len__(self) -> int: ...
        def __contains__(self, key: object, /) -> bool: ...

    else:
        # Without a frame of Python between, as scripts index from the top each time.
        __getitem__ = _native.Attributable._child
        __len__ = _native.Attributable._count
        __contains__ = _native.Attributable._contains

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys())

    def __setitem__(self, key: str, template: Attributable) -> None:
        self._child(key)._assign(template)

    def __delitem__(self, key: str) -> None:
        if not self._remove(key):
            raise UnknownNameError(f"{self!r} has no {key!r}")

    def keys(self) -> list[str]:
        """The names, sorted."""
        return self._keys()

    def values(self) -> Iterator[Child]:
        """The objects, in the order of their names."""
        return map(self._child, self._keys())

    def items(self) -> Iterator[tuple[str, Child]]:
        """Each name with its object."""
        keys = self._keys()
        return zip(keys, map(self._child, keys), strict=True)

    def _ipython_key_completions_(self) -> list[str]:
        return self._keys()

    def _summary(self) -> str:
        return listing(self._keys())
