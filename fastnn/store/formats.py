"""The kinds of HDF5 file that fastnn keeps: telling them apart, and making one whole or not at all."""

import contextlib
import os
import traceback
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py

from .. import checks
from ..interrupts import DeferredInterrupt
from ..version import __version__
from . import locks, lookup
from .journal import Draft, Snapshot, Transaction, being_written

RUN, CHECKPOINT, MODEL, SWEEP = "run", "checkpoint", "model", "sweep"
FORMAT_VERSIONS = {RUN: 1, CHECKPOINT: 1, MODEL: 1, SWEEP: 1}
_OPENED_BY = {RUN: "fnn.load", CHECKPOINT: "fnn.Simulator.resume", MODEL: "fnn.load", SWEEP: "fnn.load"}
_READERS = ("h5py.", lookup.__name__)
_UNBUFFERED = {"rdcc_nbytes": 0, "alignment_threshold": 2**20, "alignment_interval": 2**16}
"""Rows go straight to and from the file, and large chunks start on whole pages."""


def existing_file(given: str | os.PathLike[str]) -> Path:
    path = checks.path(given)
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {given}.")
    return path


def kind_of(file: h5py.File) -> str | None:
    stated = str(lookup.optional(file.id, "format"))
    return next((kind for kind in FORMAT_VERSIONS if stated == f"fastnn {kind}"), None)


def _damaged(path: Path, error: Exception) -> str:
    return f"{path} is truncated or damaged; copy it again from where it was made. ({error})"


def open_hdf5(content: Snapshot, mode: str, *kinds: str) -> h5py.File:
    """The file, if it is one of these kinds in a version that we know."""
    path, wanted = content.path, " or ".join(kinds)
    if not content.seek(0, os.SEEK_END):
        raise ValueError(f"{path} is empty, so it holds no fastnn {wanted}.")
    try:
        file = h5py.File(content, mode, **_UNBUFFERED)
    except OSError as error:
        if "signature" in str(error):
            raise ValueError(f"{path} is not an HDF5 file, so it holds no fastnn {wanted}.") from None
        raise ValueError(_damaged(path, error)) from None
    with contextlib.ExitStack() as on_error:
        on_error.enter_context(file)
        if (kind := kind_of(file)) is None:
            raise ValueError(f"{path} is an HDF5 file, but not a {wanted} that fastnn stored.")
        if kind not in kinds:
            raise ValueError(f"{path} holds a {kind}, not a {wanted}; open it with {_OPENED_BY[kind]}.")
        if (version := lookup.attribute(file.id, "format_version")) > FORMAT_VERSIONS[kind]:
            raise ValueError(
                f"{path} has format version {version}; fastnn {__version__} reads up to version "
                f"{FORMAT_VERSIONS[kind]}. Upgrade fastnn; version {file.attrs['fastnn_version']} wrote it."
            )
        on_error.pop_all()
    return file


@contextlib.contextmanager
def reading(path: Path, *kinds: str) -> Iterator[h5py.File]:
    try:
        with contextlib.closing(Snapshot(path)) as content, open_hdf5(content, "r", *kinds) as file:
            yield file
    except (KeyError, RuntimeError, OSError, TypeError) as error:  # as h5py reports a part that is missing or broken
        *_, (origin, _) = traceback.walk_tb(error.__traceback__)
        if getattr(error, "errno", None) or not origin.f_globals.get("__name__", "").startswith(_READERS):
            raise
        raise ValueError(_damaged(path, error)) from None


def kind_at(path: Path) -> str | None:
    """The kind of a file, if it is one of ours that can be read."""
    with contextlib.suppress(ValueError, OSError), reading(path, *FORMAT_VERSIONS) as file:
        return kind_of(file)
    return None


def holds(path: Path, kind: str) -> bool:
    return kind_at(path) == kind


def has_writer(path: Path) -> bool:
    with path.open("rb") as file:
        return locks.has_writer(file)


def free_file(given: Any, kind: str, overwrite: bool, switch: str = "overwrite=True") -> Path:
    """The path for a new file. A checkpoint or model may always replace one of its own kind."""
    path = checks.path(given)
    if path.is_file() and has_writer(path):
        raise BlockingIOError(being_written(path))
    return checks.new_file(
        given, overwrite or (kind in (CHECKPOINT, MODEL) and path.is_file() and holds(path, kind)), switch
    )


@contextlib.contextmanager
def explaining_failed_writes(path: Path, outcome: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, f"Writing {path} failed: {error.strerror}. {outcome}") from None


@contextlib.contextmanager
def creating(given: Any, kind: str, overwrite: bool) -> Iterator[h5py.File]:
    """A new file, which appears under its name when the block ends without an error."""
    path = free_file(given, kind, overwrite)
    outcome = "Any earlier file of that name is unharmed."
    with DeferredInterrupt(), explaining_failed_writes(path, outcome), contextlib.closing(Draft(path)) as draft:
        try:
            with h5py.File(draft, "w") as file:
                file.attrs.update(format=f"fastnn {kind}", format_version=FORMAT_VERSIONS[kind])
                file.attrs["fastnn_version"] = __version__
                yield file
        finally:
            if draft.error:
                raise draft.error
        free_file(given, kind, overwrite)  # another process may have come first
        draft.commit()


class Changing:
    """A file that is being changed. What is not committed when it closes is dropped."""

    def __init__(self, path: Path, kind: str) -> None:
        self._outcome = "It is whole up to its last commit."
        with explaining_failed_writes(path, self._outcome), contextlib.ExitStack() as on_error:
            self.content = on_error.enter_context(contextlib.closing(Transaction(path)))
            self.file = open_hdf5(self.content, "r+", kind)
            on_error.pop_all()
        self.close = weakref.finalize(self, _close, self.file, self.content)

    def commit(self) -> None:
        self.file.flush()
        with explaining_failed_writes(self.content.path, self._outcome):
            self.content.commit()


def _close(file: h5py.File, content: Transaction) -> None:
    content.is_holding = True
    with contextlib.closing(content):
        file.close()
