"""Text files: a column of times, tables of id and time, and NEST's output."""

import contextlib
import itertools
import math
import os
import reprlib
import threading
import unicodedata
from pathlib import Path
from typing import Any

import numpy as np

from .. import machine, team
from ..spikes.ordering import extremes_of, looked_up, number_labels
from ..spikes.precision import scale
from . import words
from .chunks import Chunk, open_utf8
from .layout import Layout, find_layout
from .options import Found, Options
from .sample import Line, Sample

_BYTES_PER_SCANNER = 2**19
_WORTH_SCANNING_BYTES = 2**18
"""Until a process has read so much, it goes line by line, which is quicker than importing Numba."""
_MOST_SCANNERS = 4
"""More would wait for their turn to read."""
_SPARE_ROOM = 1.25
_NO_ROW = -1
_bytes_so_far = 0


def _keys_for_names(source: int) -> range:
    """An id that is a whole number is its own key. Other ids get keys from each scanner, and from `_Rows`, by turns."""
    return range(-2 - source, -(2**62), -_MOST_SCANNERS - 1)


class _OtherMarkError(ValueError):
    """A time has the other decimal mark, which cannot stand between thousands there."""


def read_text(path: Path, options: Options) -> Found:
    options.only("a text file", "unit", "dt", "time_column", "id_column", "decimal", "encoding")
    try:
        return _read(path, options, swaps_mark=False)
    except _OtherMarkError as error:
        with contextlib.suppress(ValueError):  # all times before it may be whole, so that the mark was a guess
            return _read(path, options, swaps_mark=True)
        raise ValueError(*error.args) from None


def _read(path: Path, options: Options, swaps_mark: bool) -> Found:
    try:
        with open_utf8(path, options.encoding) as file:
            chunk = Chunk(file_bytes := file.seek(0, os.SEEK_END))
            file.seek(0)
            chunk.read(file)
            layout = find_layout(sample := Sample(chunk.text(), chunk.size >= file_bytes), options)
            if swaps_mark:
                layout.decimal = "," if layout.decimal == "." else "."
            file.seek(sample.bytes_before(layout.first_line))
            rows = _Rows(layout, options)
            rows.read(file, file_bytes, chunk)
    except UnicodeError as error:
        raise ValueError(
            f"The file is neither HDF5 nor text in {options.encoding or 'UTF-8'} ({error}). "
            "Save it as UTF-8 text, or name its encoding, such as encoding='utf-16' or 'cp1252'."
        ) from None
    return rows.found()


class _Rows:
    """The spikes of a file. Threads take turns to read a chunk, and each scans its own straight into the result."""

    def __init__(self, layout: Layout, options: Options) -> None:
        self.layout, self._may_be_grouped = layout, options.decimal is not None
        if options.dt and (unit := layout.unit or options.unit):
            raise ValueError(f"dt={options.dt:g} is for times in steps, but these are in {unit}; leave one out.")
        self._unit, self._scale = layout.unit or options.unit, options.dt or options.ms_per_unit(layout.unit)
        self._times, self._keys, self._lines = np.empty(0), np.empty(0, np.int64), 0
        self._parts: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        """The times and keys of each chunk, by the lines before it."""
        self._names: dict[int, str] = {}
        self._key_of_name: dict[str, int] = {}
        self._free_keys = iter(_keys_for_names(_MOST_SCANNERS))

    def read(self, file: Any, file_bytes: int, spare: Chunk) -> None:
        global _bytes_so_far
        _bytes_so_far += file_bytes
        if scans := _bytes_so_far >= _WORTH_SCANNING_BYTES:
            from .scanner import Scanner
        turn, errors = threading.Lock(), dict[int, BaseException]()

        def work(thread: int) -> None:
            chunk, first = Chunk(file_bytes) if thread else spare, -1
            try:
                scanner = Scanner(self.layout, chunk, file_bytes, _keys_for_names(thread)) if scans else None
                while True:
                    with turn:
                        left = file_bytes - file.tell()  # a later look at a growing file could begin within a line
                        if errors or left <= 0 or not chunk.read(file):
                            return
                        first = self._lines
                        count, is_ascii = scanner.survey() if scanner else (len(chunk.lines()), False)
                        times, keys = self._room(count, max(0, left - chunk.size) / max(chunk.size, chunk.room // 2))
                    if not is_ascii:
                        chunk.text()  # refuses what is not UTF-8
                    self._parts[first] = self._filled(times, keys, chunk, scanner, self.layout.first_line + first)
            except BaseException as error:
                errors[first if isinstance(error, ValueError) else -1] = error

        most = min(file_bytes // _BYTES_PER_SCANNER + 1, _MOST_SCANNERS) if scans else 1
        team.side_by_side(work, machine.thread_count(most) if most > 1 else 1)
        if errors:
            raise errors[min(errors)]  # the earliest in the file, whichever thread was quickest

    def _room(self, lines: int, chunks_to_come: float) -> tuple[np.ndarray, np.ndarray]:
        """It is made for the whole file at once, and takes no memory until it is filled."""
        first, self._lines = self._lines, self._lines + lines
        if self._lines > self._times.size:
            size = self._lines + int((_SPARE_ROOM - 1) * first + _SPARE_ROOM * lines * chunks_to_come)
            self._times, self._keys = np.empty(size), np.empty(size, np.int64)
        return self._times[first : self._lines], self._keys[first : self._lines]

    def _filled(
        self, times: np.ndarray, keys: np.ndarray, chunk: Chunk, scanner: Any, first: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The spikes of a chunk that begins at the line `first`."""
        offsets = np.empty(times.size)
        declined, new = scanner.scan(times, offsets, keys) if scanner else (0, {})
        if not scanner or any(map(_fault_of_id, itertools.chain.from_iterable(new.values()))):
            declined, keys[:] = keys.size, _NO_ROW
        self._names |= {key: "/".join(fields) for key, fields in new.items()}
        if declined:
            lines = chunk.lines()
            for row in np.flatnonzero(keys == _NO_ROW).tolist():
                if spike := self._spike(Line(first + row, lines[row].decode() + "\n")):
                    times[row], offsets[row], keys[row] = spike
            size = np.count_nonzero(kept := keys != _NO_ROW)
            for column in (times, offsets, keys):
                column[:size] = column[kept]
            times, offsets, keys = times[:size], offsets[:size], keys[:size]
        scale(times, self._scale)
        if self.layout.offset is not None:
            times -= offsets
        return times, keys

    def _joined(self) -> tuple[np.ndarray, np.ndarray]:
        """A part moves only if an earlier line was no spike, or the room ran out."""
        end = 0
        for times, keys in map(self._parts.pop, sorted(self._parts)):
            begin, end = end, end + times.size
            self._times[begin:end], self._keys[begin:end] = times, keys
        return self._times[:end], self._keys[:end]

    def found(self) -> Found:
        times, keys = self._joined()
        if not self.layout.ids:
            return Found(times, keys, None)
        if not self._names:
            labels, ids = number_labels(keys)
            return Found(times, ids, labels)
        if extremes_of(keys)[1] < 0:  # the keys that occur are known without a search
            distinct, ids = list(self._names), keys
            positions, size = distinct, -min(distinct)
        else:
            numbered, ids = number_labels(keys)
            distinct, positions, size = numbered.tolist(), list(range(numbered.size)), numbered.size
        places = np.zeros(size, np.int64)
        labels, places[positions] = _in_order([key if key >= 0 else self._label(self._names[key]) for key in distinct])
        return Found(times, looked_up(places, ids), labels)

    def _spike(self, line: Line) -> tuple[float, float, int] | None:
        """The line's time, offset and key, if it is a row."""
        line.check_length()
        layout = self.layout
        if words.BLANK.match(line.text) or words.COMMENT.match(line.text):
            if (noted := words.unit_noted(line.text)) not in (None, self._unit):
                raise ValueError(f"Line {line.number} changes the times' unit to {noted}; split the file there.")
            return None
        if words.has_open_quote(line.text, layout.delimiter):
            raise _broken(line, "a quote is not closed on its line")
        fields = words.split(line.text, layout.delimiter)
        if fields == layout.header:  # files that were joined
            return None
        if not layout.fits(fields):
            raise _broken(line, f"it has {len(fields)} field(s) where {layout.columns} are expected")
        time = self._number(fields[layout.time], line)
        offset = 0.0 if layout.offset is None else self._number(fields[layout.offset], line)
        parts = [fields[k] for k in layout.ids]
        for fault in filter(None, map(_fault_of_id, parts)):
            raise _broken(line, fault)
        return time, offset, self._key("/".join(parts)) if parts else 0

    def _key(self, name: str) -> int:
        if name not in self._key_of_name:
            key = next(self._free_keys)
            self._key_of_name[name], self._names[key] = key, name
        return self._key_of_name[name]

    def _number(self, field: str, line: Line) -> float:
        value = words.number(field, self.layout.decimal, self._may_be_grouped)
        if math.isfinite(value):
            return value
        if math.isnan(value) and (words.is_number(field) or words.looks_grouped(field)):
            cause = f"{field!r} is not a plain number with {self.layout.decimal!r} as its decimal mark"
            if self._may_be_grouped:
                raise _broken(line, cause)
            kind = ValueError if words.looks_grouped(field) else _OtherMarkError
            raise _broken(line, f"{cause}; with decimal='.' or ',', thousands may be grouped", kind)
        raise _broken(line, f"{reprlib.repr(field)} is not a time")

    def _label(self, name: str) -> int | str:
        """A whole number however it is written, or else the text."""
        text = unicodedata.normalize("NFC", name).replace("\xa0", " ")
        if text[:1].isalpha():
            return text
        if text.isascii() and text.isdigit():
            digits = text.lstrip("0") or "0"
            return int(digits) if len(digits) < 20 and int(digits) < 2**63 else text
        value = words.number(text, self.layout.decimal, self._may_be_grouped)
        return int(value) if value.is_integer() and abs(value) < 2**53 else text


def _in_order(labels: list[Any]) -> tuple[np.ndarray, list[int]]:
    """The distinct ones, and each one's position among them. Beside names, numbers become text too."""
    if str in map(type, labels):
        labels = list(map(str, labels))
        needed = 8 * len(labels) * max(map(len, labels))  # in an array all take as much as the longest
        machine.require_memory(needed, f"A list of {len(labels):,} names", "Shorten the longest name in the file.")
    places = {label: place for place, label in enumerate(sorted(set(labels)))}
    return np.array(list(places)), [places[label] for label in labels]


def _fault_of_id(name: str) -> str | None:
    if name.lower().rstrip(":") in words.SUMMARIES:
        return "it sums up other rows, and is no spike"
    return "it has no id" if name.lower() in words.MISSING else None


def _broken(line: Line, cause: str, kind: type[ValueError] = ValueError) -> ValueError:
    shown = line.text.strip()[:80]
    return kind(f"Cannot read line {line.number}, {shown!r}: {cause}. Correct the line, or start it with #.")
