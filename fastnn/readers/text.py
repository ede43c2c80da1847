"""Text files: a column of times, tables of id and time, and NEST's output."""

import itertools
import math
import reprlib
from pathlib import Path
from typing import Any

import numpy as np

from ..spikes.ordering import number_labels
from ..spikes.precision import in_ms
from . import words
from .layout import Layout, Line, find_layout
from .options import Found, Options

_CHUNK_CHARACTERS = 2**20
_SAMPLE_LINES = 500
_LONGEST_LINE = 10_000
_LONE = "0"

_Columns = tuple[np.ndarray, Any, list[str]]
"""Times, their offsets, and the names of their trains."""


def read_text(path: Path, options: Options) -> Found:
    options.only("a text file", "unit", "dt", "time_column", "id_column", "decimal", "encoding")
    try:
        with path.open(encoding=options.encoding or "utf-8-sig") as file:
            lines = file.readlines(_CHUNK_CHARACTERS)
            rows = _Rows(find_layout(_sample(lines), options), options)
            first = 1
            while lines:
                skipped = max(rows.layout.first_line - first, 0)
                rows.add(lines[skipped:], first + skipped)
                first, lines = first + len(lines), file.readlines(_CHUNK_CHARACTERS)
    except UnicodeError as error:
        raise ValueError(
            f"The file is neither HDF5 nor text in {options.encoding or 'UTF-8'} ({error}). "
            "Save it as UTF-8 text, or name its encoding, such as encoding='utf-16' or 'cp1252'."
        ) from None
    return rows.found()


def _sample(lines: list[str]) -> list[Line]:
    """The first lines that are not blank, with enough that are not comments."""
    sample, content = [], 0
    for line in itertools.starmap(Line, enumerate(lines, 1)):
        _check_length(line)
        if not words.BLANK.match(line.text):
            sample.append(line)
            content += not words.COMMENT.match(line.text)
        if content == _SAMPLE_LINES:
            break
    if not sample:
        raise ValueError("The file is empty; a file without spikes needs at least a header or a comment.")
    return sample


def _check_length(line: Line) -> None:
    if len(line.text) > _LONGEST_LINE or "\0" in line.text:
        raise ValueError(
            f"Line {line.number} is longer than {_LONGEST_LINE:,} characters, or is not text; "
            "the file must have one spike on each line."
        )


class _Rows:
    """The spikes read so far."""

    def __init__(self, layout: Layout, options: Options) -> None:
        self.layout, self._may_be_grouped = layout, options.decimal is not None
        if options.dt and (unit := layout.unit or options.unit):
            raise ValueError(f"dt={options.dt:g} is for times in steps, but these are in {unit}; leave one out.")
        self._unit, self._scale = layout.unit or options.unit, options.dt or options.ms_per_unit(layout.unit)
        self._times: list[np.ndarray] = [np.empty(0)]
        self._ids: list[np.ndarray] = [np.empty(0, np.int64)]
        self._codes: dict[int | str, int] = {}

    def add(self, lines: list[str], first: int) -> None:
        times, offsets, names = self._plain(lines) or self._one_by_one(lines, first)
        codes = {name: self._codes.setdefault(self._label(name), len(self._codes)) for name in set(names)}
        self._times.append(in_ms(times, self._scale) - offsets)
        self._ids.append(np.fromiter(map(codes.__getitem__, names), np.int64, len(names)))

    def found(self) -> Found:
        times, ids = np.concatenate(self._times), np.concatenate(self._ids)
        if not self.layout.ids:
            return Found(times, ids, None)
        are_numbers = all(isinstance(label, int) for label in self._codes)
        labels, places = number_labels(np.array(list(self._codes), np.int64 if are_numbers else str))
        return Found(times, places[ids], labels)

    def _plain(self, lines: list[str]) -> _Columns | None:
        """What `_one_by_one` would give, many times quicker, if these are nothing but faultless rows."""
        layout, text, has_commas = self.layout, "".join(lines), self.layout.decimal == ","
        if len(layout.ids) > 1 or not text.strip() or any(mark in text for mark in "#%/\0" + "." * has_commas):
            return None
        if has_commas and layout.delimiter != ",":
            lines = text.replace(",", ".").split("\n")
        kinds = {layout.time: "f8", layout.offset: "f8"} | dict.fromkeys(layout.ids, "O")
        dtype = np.dtype([(str(k), kinds.get(k, "U1")) for k in range(layout.columns)])
        try:
            table = np.loadtxt(lines, dtype, delimiter=layout.delimiter, comments=None, quotechar='"', ndmin=1)
        except ValueError:
            return None
        if '"' in text:  # an open quote swallows the rows after it
            rows = [line for line in lines if line.strip()]
            if len(rows) != table.size or words.has_open_quote(rows[-1], layout.delimiter):
                return None
        times, offsets = table[str(layout.time)], 0.0 if layout.offset is None else table[str(layout.offset)]
        names = table[str(layout.ids[0])].tolist() if layout.ids else [_LONE] * table.size
        is_odd = (_is_missing(name) or '"' in name or (has_commas and "." in name) for name in set(names))
        return None if any(is_odd) or not np.isfinite(times - offsets).all() else (times, offsets, names)

    def _one_by_one(self, lines: list[str], first: int) -> _Columns:
        layout, times, offsets, names = self.layout, [], [], []
        for line in itertools.starmap(Line, enumerate(lines, first)):
            _check_length(line)
            if words.BLANK.match(line.text) or words.COMMENT.match(line.text):
                if (noted := words.unit_noted(line.text)) not in (None, self._unit):
                    raise ValueError(f"Line {line.number} changes the times' unit to {noted}; split the file there.")
                continue
            if words.has_open_quote(line.text, layout.delimiter):
                raise _broken(line, "a quote is not closed on its line")
            fields = words.split(line.text, layout.delimiter)
            if fields == layout.header:  # files that were joined
                continue
            if not layout.fits(fields) or len(fields) <= (layout.offset or 0):
                raise _broken(line, f"it has {len(fields)} field(s) where {layout.columns} are expected")
            times.append(self._number(fields[layout.time], line))
            offsets.append(0.0 if layout.offset is None else self._number(fields[layout.offset], line))
            parts = [fields[k] for k in layout.ids]
            if any(map(_is_missing, parts)):
                raise _broken(line, "it has no id")
            names.append("/".join(parts) or _LONE)
        return np.array(times, np.float64), np.array(offsets, np.float64), names

    def _number(self, field: str, line: Line) -> float:
        value = words.number(field, self.layout.decimal, self._may_be_grouped)
        if math.isfinite(value):
            return value
        if math.isnan(value) and (words.is_number(field) or words.looks_grouped(field)):
            cause = f"{field!r} is not a plain number with {self.layout.decimal!r} as its decimal mark"
            raise _broken(
                line, cause + "; with decimal='.' or ',', thousands may be grouped" * (not self._may_be_grouped)
            )
        raise _broken(line, f"{reprlib.repr(field)} is not a time")

    def _label(self, name: str) -> int | str:
        """A whole number however it is written, or else the text."""
        text = name.strip().replace("\xa0", " ")
        if text.isascii() and text.isdigit():
            return int(text) if len(text) < 20 and int(text) < 2**63 else text
        value = words.number(text, self.layout.decimal, self._may_be_grouped)
        return int(value) if value.is_integer() and abs(value) < 2**53 else text


def _is_missing(name: str) -> bool:
    return name.strip().lower() in words.MISSING


def _broken(line: Line, cause: str) -> ValueError:
    shown = line.text.strip()[:80]
    return ValueError(f"Cannot read line {line.number}, {shown!r}: {cause}. Correct the line, or start it with #.")
