"""Keeping a run in memory."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..checks import frozen
from .about import About
from .archive import Header, WritableArchive


class _Column:
    def __init__(self, empty: np.ndarray) -> None:
        self._buffer = empty
        self._length = 0

    @property
    def filled(self) -> np.ndarray:
        return frozen(self._buffer[: self._length])

    def reserve(self, length: int) -> None:
        if length > len(self._buffer):
            factor = 4 if self._buffer.nbytes < 2**28 else 2  # untouched pages cost nothing, and copying does
            grown = np.empty((max(length, factor * len(self._buffer)), *self._buffer.shape[1:]), self._buffer.dtype)
            grown[: self._length] = self.filled
            self._buffer = grown

    def append(self, rows: np.ndarray) -> None:
        self.reserve(self._length + len(rows))
        self._buffer[self._length : self._length + len(rows)] = rows
        self._length += len(rows)

    def __getstate__(self) -> dict[str, Any]:
        return {"_buffer": self.filled, "_length": self._length}


class MemoryArchive(WritableArchive):
    def __init__(self, header: Header, about: About) -> None:
        self.header, self._about = header, about
        self._trials: list[list[list[_Column]]] = []

    def about(self, subject: str) -> dict[str, Any]:
        return self._about[subject]

    def begin_trial(self, first_step: int, steps: int) -> None:
        self._first_step, count = first_step, len(self.header.recordings)
        self._trials.append([list(map(_Column, self.header.empty_columns(k))) for k in range(count)])

    def growth(self, step: int) -> int:
        """The bytes that the traces gain up to a step."""
        return sum((rows - len(column.filled)) * width for column, rows, width in self._traces(step))

    def reserve(self, step: int) -> None:
        """Make room for the traces up to a step at once, so that they are not copied as they grow."""
        for column, rows, _ in self._traces(step):
            column.reserve(rows)

    def _traces(self, step: int) -> Iterator[tuple[_Column, int, int]]:
        """Each trace's column, its rows by a step, and the bytes of a row."""
        for recording, columns in zip(self.header.recordings, self._trials[-1], strict=True):
            if recording.variable:
                rows = recording.since(self._first_step).samples_by(step)
                yield columns[0], rows, recording.ids.size * self.header.dtype.itemsize

    def append(self, recording: int, *parts: np.ndarray) -> None:
        for column, rows in zip(self._trials[-1][recording], parts, strict=True):
            column.append(rows)

    def filled(self, place: int, recording: int) -> list[np.ndarray]:
        return [column.filled for column in self._trials[place][recording]]

    def columns(self, place: int, recording: int) -> contextlib.nullcontext[list[np.ndarray]]:
        return contextlib.nullcontext(self.filled(place, recording))
