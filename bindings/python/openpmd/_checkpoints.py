"""Checkpoints, and restarting from them."""

from __future__ import annotations

import atexit
import contextlib
import json
import os
import sys
import warnings
import weakref
from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from . import _native
from ._errors import Error
from ._iterations import Iteration
from ._series import Options, fortran_handle, option_text

_runs: weakref.WeakValueDictionary[int, Checkpoints] = weakref.WeakValueDictionary()


@atexit.register
def _close_runs() -> None:
    for checkpoints in list(_runs.values()):
        try:
            checkpoints.close()
        except (Error, OSError) as error:
            print(f"openpmd: checkpoints could not be finished: {error}", file=sys.stderr)


def _encode(state: Any) -> bytes:
    return state if isinstance(state, bytes) else json.dumps(state).encode()


class Checkpoint(Iteration):
    """An open checkpoint. Closing it, as its `with` block does, commits it. A dropped one is not stored."""

    __slots__ = ()

    def set_state(self, state: Any, rank_state: Any = None) -> None:
        """Sets the state of the whole simulation, and this rank's own: `bytes`, or what JSON holds."""
        self._set_checkpoint_state(_encode(state), _encode(rank_state))


class Restart:
    """The newest whole checkpoint, with all its values verified. Newer, damaged ones give a warning."""

    def __init__(self, found: _native.Restart) -> None:
        self._found = found
        self.iteration: Iteration = found.iteration()
        self.writers = found.writers()
        for skipped in found.skipped():
            warnings.warn(f"skipped {skipped}", stacklevel=3)

    @property
    def state(self) -> Any:
        """The state of the whole simulation, from JSON."""
        return json.loads(self.state_bytes())

    def state_bytes(self) -> bytes:
        """The state of the whole simulation, as stored."""
        return self._found.state()

    def rank_state(self, rank: int | None = None) -> Any:
        """This rank's state, from JSON. If the number of ranks has changed, name one of the `writers`."""
        return json.loads(self.rank_state_bytes(rank))

    def rank_state_bytes(self, rank: int | None = None) -> bytes:
        """As `rank_state`, as stored."""
        return self._found.rank_state(rank)

    def rows(
        self,
        species: str,
        columns: Sequence[str],
        *,
        axes: Sequence[str] | None = None,
        regions: Sequence[Sequence[tuple[float, float]]] = (),
    ) -> dict[str, NDArray[Any]]:
        """This rank's particles: its own on as many ranks as wrote them, and otherwise an even share.

        With `axes` they are those in its `regions`, each with a range along each axis. That is collective.
        """
        if regions and axes is None:
            raise ValueError("regions need the names of their axes")
        arrays = self._found.rows(species, columns, None if axes is None else (axes, regions))
        return dict(zip(columns, arrays, strict=True))

    def boxes(self, path: str) -> list[_native.WrittenChunkInfo]:
        """This rank's boxes of a component such as `meshes/E/x`, chosen as its `rows` are."""
        return self._found.boxes(path)

    def __repr__(self) -> str:
        return f"<openpmd.Restart from {self.iteration!r}>"


class Checkpoints:
    """The checkpoints of a new run, in BP5 or HDF5 files named by a pattern with `%T`.

    The last `keep` are kept. With `overlap`, a thread finishes each one while the simulation goes on,
    from copies of at most that many bytes. Existing checkpoints are refused, unless `overwrite` is set.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        keep: int = 2,
        overlap: int | None = None,
        overwrite: bool = False,
        comm: Any = None,
        options: Options | None = None,
    ) -> None:
        settings = _native.CheckpointSettings(path, keep, overlap, option_text(options), fortran_handle(comm))
        self._open = settings.create(overwrite)
        _runs[id(self)] = self

    @classmethod
    def restart(
        cls,
        path: str | os.PathLike[str],
        *,
        keep: int = 2,
        overlap: int | None = None,
        comm: Any = None,
        options: Options | None = None,
    ) -> tuple[Restart, Checkpoints]:
        """Finds the newest whole checkpoint, and goes on with its run. With none, it raises `OSError`."""
        settings = _native.CheckpointSettings(path, keep, overlap, option_text(options), fortran_handle(comm))
        self = cls.__new__(cls)
        found, self._open = settings.restart()
        _runs[id(self)] = self
        return Restart(found), self

    @staticmethod
    def newest(path: str | os.PathLike[str], *, comm: Any = None) -> Restart:
        """As `restart`, for a run that keeps its own checkpoints elsewhere. It only reads."""
        return Restart(_native.CheckpointSettings(path, 1, None, "{}", fortran_handle(comm)).newest())

    def begin(
        self, index: int, time: float, dt: float, *, state: Any = None, rank_state: Any = None
    ) -> Checkpoint:
        """Begins a checkpoint, with a higher number than the last. The states can also be set later."""
        states = _encode(state), _encode(rank_state)
        checkpoint = Checkpoint(self._open.begin(index, time, dt))
        checkpoint.set_state(*states)
        return checkpoint

    def wait(self) -> int | None:
        """Waits until all that was committed is on the disk, and gives the newest checkpoint's number."""
        return self._open.wait()

    def close(self) -> None:
        """Waits, and lets another run have the checkpoints."""
        self._open.close()

    def __enter__(self) -> Checkpoints:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        # A checkpoint that the exception cut short is no news, and must not hide it.
        with contextlib.nullcontext() if kind is None else contextlib.suppress(Error):
            self.close()
