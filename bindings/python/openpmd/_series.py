"""Opening a series."""

from __future__ import annotations

import atexit
import json
import os
import sys
import warnings
import weakref
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from . import _native
from ._base import Attributable, listing, setter
from ._enums import Access, Iteration_Encoding
from ._errors import ErrorOperationUnsupportedInBackend
from ._iterations import Iteration, Iteration_Container, WriteIterations
from ._native import Property

if TYPE_CHECKING:
    import pandas

Options = str | Mapping[str, Any] | os.PathLike[str]

_ENCODINGS = dict(zip(("fileBased", "groupBased", "variableBased"), Iteration_Encoding, strict=True))

# Python does not promise to destroy what is still alive when it exits.
_writers: weakref.WeakValueDictionary[int, Series] = weakref.WeakValueDictionary()


def _has_script_failed() -> bool:
    """Python keeps the exception that ends it, but also one that a prompt or a toolkit has caught."""
    traceback = getattr(sys, "last_traceback", None)
    outermost = traceback and traceback.tb_frame.f_globals.get("__name__")
    return outermost in ("__main__", "runpy") and not hasattr(sys, "ps1")


@atexit.register
def _finish_writers() -> None:
    has_failed = _has_script_failed()
    for series in list(_writers.values()):
        series._owner.finish(has_failed)
    _native.finish_dropped_series(has_failed)


def option_text(options: Options | None) -> str:
    """The option string that text, a dict or the path of a file stands for."""
    if isinstance(options, os.PathLike):
        return f"@{os.path.abspath(options)}"
    return options if isinstance(options, str) else json.dumps(options or {})


def fortran_handle(communicator: Any) -> int | None:
    """What the compiled part takes for an mpi4py communicator."""
    if communicator is None:
        return None
    from mpi4py import MPI

    if not isinstance(communicator, MPI.Comm):
        raise TypeError(f"{communicator!r} is no mpi4py communicator")
    return int(communicator.py2f())


class Series(Attributable):
    """The iterations of a simulation, in one file or in a file each.

    `Series(path, access, options)` opens a file or a pattern with `%T`; for reading,
    also a folder. `options` is JSON, TOML, a dict or the `Path` of a file. With an mpi4py
    communicator it is `Series(path, access, comm, options)`. When appending, the
    iterations from `resume_from` on give way to the new ones.

    Closing or dropping it stores the iterations that are still open. If an exception
    leaves its `with` block or ends the script, they are abandoned instead, and their
    numbers printed. A script that never closes any, and fills one after another, keeps
    those that it had filled and moved on from.
    """

    __slots__ = ("__weakref__", "_owner", "iterations")

    _owner: _native.Owner
    iterations: Iteration_Container

    def __new__(
        cls,
        filepath: str | os.PathLike[str],
        access: Access = Access.read_only,
        comm: Any = None,
        options: Options | None = None,
        *,
        resume_from: int | None = None,
    ) -> Series:
        if options is None and isinstance(comm, (str, Mapping, os.PathLike)):
            comm, options = None, comm
        if not isinstance(access, Access):
            raise TypeError(f"{access!r} is no member of openpmd.Access")
        if resume_from is not None and access is not Access.append:
            raise ValueError("resume_from goes with Access.append")
        text = option_text(options)
        owner = _native.Owner(filepath, access, text, fortran_handle(comm), resume_from)
        self = super().__new__(cls, owner.root())
        self._owner, self.iterations = owner, self._iterations()
        is_read_only = access in (Access.read_only, Access.read_linear)
        if not is_read_only:
            _writers[id(self)] = self
        # With a communicator, `read_write` has the files open for writing by now.
        if (is_read_only or (access is Access.read_write and comm is None)) and (skipped := self._skipped()):
            warnings.warn(f"skipped {listing(skipped)}", stacklevel=2)
        return self

    openPMD: Property[str, str] = Property("openPMD", "text", "The version of the standard.")
    openPMD_extension: Property[int, int] = Property(
        "openPMDextension", "bits", "The extensions in use; ED-PIC is 1."
    )
    base_path: Property[str, str] = Property("basePath", "text", "Where the iterations are in a file.")
    meshes_path: Property[str, str] = Property("meshesPath", "text", "The name of the group of meshes.")
    particles_path: Property[str, str] = Property(
        "particlesPath", "text", "The name of the group of species."
    )
    iteration_format: Property[str, str] = Property("iterationFormat", "text", "How iterations are named.")
    author: Property[str, str] = Property("author", "text", "Who wrote it.")
    machine: Property[str, str] = Property("machine", "text", "Where it was written.")
    date: Property[str, str] = Property("date", "text", "When it was written.")
    software: Property[str, str] = Property("software", "text", "The program that wrote it.")
    software_version: Property[str, str] = Property("softwareVersion", "text", "The version of that program.")
    set_openPMD = setter("openPMD")
    set_openPMD_extension = setter("openPMD_extension")
    set_base_path = setter("base_path")
    set_meshes_path = setter("meshes_path")
    set_particles_path = setter("particles_path")
    set_iteration_format = setter("iteration_format")
    set_iteration_encoding = setter("iteration_encoding")
    set_author = setter("author")
    set_date = setter("date")
    set_software_version = setter("software_version")

    flush = _native.Attributable.series_flush
    has_rank_table_read = False

    def set_software(self, name: str, version: str = "unspecified") -> Series:
        """Sets the program that writes the series."""
        self.software, self.software_version = name, version
        return self

    @property
    def iteration_encoding(self) -> Iteration_Encoding:
        """How the iterations are stored. It can be set before the first one."""
        return _ENCODINGS[self._encoding()]

    @iteration_encoding.setter
    def iteration_encoding(self, encoding: Iteration_Encoding) -> None:
        self._owner.set_encoding(encoding)

    name = property(_native.Attributable._name, doc="The file's name, less extension.")
    backend = property(_native.Attributable._backend, doc="`ADIOS2`, `HDF5`, `JSON` or `TOML`.")
    closed = property(_native.Attributable._is_closed, doc="Whether it is closed.")

    def set_name(self, name: str) -> Series:
        """Fails, as a series has claimed its files once it is open."""
        raise ErrorOperationUnsupportedInBackend(f"a series cannot be renamed; open it as {name!r}")

    def get_rank_table(self, collective: bool) -> dict[int, str]:
        """Fails, as tables of hosts are neither written nor read."""
        raise ErrorOperationUnsupportedInBackend("rank tables are not supported")

    def read_iterations(self) -> Iterator[Iteration]:
        """The iterations in turn. To wait for a running writer, use `follow`."""
        return self.iterations.values()

    def write_iterations(self) -> Iteration_Container:
        """The iterations, where looking one up closes the previous one."""
        return WriteIterations(self.iterations)

    def snapshots(self) -> Iteration_Container:
        """`write_iterations()` if the series is written linearly, else `iterations`."""
        return self.write_iterations() if self._is_linear() else self.iterations

    def parse_base(self) -> None:
        """Has no effect: the attributes of the series are read when it is opened."""

    def to_df(
        self,
        species_name: str,
        attributes: Sequence[str] | None = None,
        *,
        columns: Sequence[str] | None = None,
    ) -> pandas.DataFrame:
        """`ParticleSpecies.to_df` of all iterations, with a column `iteration`."""
        from ._pandas import iterations_to_dataframe

        return iterations_to_dataframe(self, species_name, attributes, columns=columns)

    def verify(self) -> list[str]:
        """Reads every block of every iteration, and tells what is damaged or was skipped."""
        return self._verify()

    def close(self) -> None:
        """Stores the open iterations, and finishes the files."""
        self._owner.close()

    def __enter__(self) -> Series:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            self._owner.close()
        else:
            self._owner.abandon()

    def __bool__(self) -> bool:
        return not self._is_closed()

    def __len__(self) -> int:
        return self._iteration_count()

    def __reduce__(self) -> tuple[Any, ...]:
        return Series, (self._location(), Access.read_only, self._origin()[0])

    def _summary(self) -> str:
        if self.closed:
            return "closed"
        return f"{self.backend}; iterations {listing(self._indices())}"
