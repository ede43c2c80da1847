"""Working out from a text file's first lines where its times and ids are. What is ambiguous is refused."""

import collections
import functools
import itertools
import re
import reprlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from .. import checks
from . import words
from .options import Options
from .sample import Line, Sample

_ROWS_TO_TRY = 20
_CLEAR_MARKS = 5
_NAME_THE_COLUMNS = "Add a header such as 'id,time_ms', or give time_column= and id_column= as positions from 0"


@dataclass
class Layout:
    delimiter: str | None
    columns: int
    time: int
    ids: list[int]
    first_line: int
    """The number of the first line that may be a row."""
    header: list[str]
    unit: str | None = None
    decimal: str = "."
    offset: int | None = None
    """The column of NEST's `time_offset`."""

    @functools.cached_property
    def fewest_fields(self) -> int:
        return max([self.time, self.offset or 0, *self.ids]) + 1 if self.delimiter else self.columns

    @property
    def has_semicolons(self) -> bool:
        """Where commas are decimal marks, spreadsheets separate with these, and put points between thousands."""
        return self.delimiter == ";" and self.columns > 1

    def fits(self, fields: list[str]) -> bool:
        return self.fewest_fields <= len(fields) <= self.columns


def find_layout(sample: Sample, options: Options) -> Layout:
    layout = _under_header(sample, options) or _without_header(sample, options)
    notes = [line.text for line in itertools.takewhile(lambda line: line.number < layout.first_line, sample.lines())]
    units = {layout.unit, *map(words.unit_noted, notes)} - {None}
    if len(units) > 1:
        raise ValueError(f"The file gives its times both in {' and in '.join(sorted(map(str, units)))}; correct it.")
    layout.unit = units.pop() if units else None
    measured = sum(not words.is_remark(name) for name in layout.header) - 2 - (layout.offset is not None)
    if measured > 0 and any("RecordingBackendASCII" in note for note in notes):
        raise ValueError(f"This NEST file has the columns {layout.header}, so it is not a spike recorder's.")
    rows = (words.split(line.text, layout.delimiter) for line in sample.content(layout.first_line))
    if options.decimal or _may_have_decimal_commas(sample, layout):
        layout.decimal = options.decimal or _decimal_mark(_telling_times(rows, layout), layout)
    return layout


def _is_numeric(field: str, options: Options) -> bool:
    return words.is_number(field, options.decimal) or words.looks_grouped(field, options.decimal)


@dataclass
class _Header:
    """A line that may be the header. The rows below are looked at only as far as they matter."""

    sample: Sample
    options: Options
    line: Line
    names: list[str]
    times: list[int]
    id_columns: int
    delimiter: str | None

    def below(self, most: int = _ROWS_TO_TRY) -> Iterator[Line]:
        return itertools.islice(self.sample.content(self.line.number + 1), most)

    def fits(self, line: Line) -> bool:
        row, width = words.split(line.text, self.delimiter), len(self.names)
        has_time = any(_is_numeric(row[k], self.options) for k in self.times if k < len(row))
        return has_time and (len(row) == width if self.delimiter is None else len(row) <= width)

    def fitting(self) -> list[bool]:
        """Whether each of the rows below does."""
        if self.options.decimal != "," and self.sample.has_alike(_ROWS_TO_TRY, self.line):
            return [self.fits(next(self.below()))] * _ROWS_TO_TRY
        return list(map(self.fits, self.below()))

    def fits_most(self) -> bool:
        fitting = self.fitting()
        return 2 * sum(fitting) > len(fitting) or not fitting

    def rank(self) -> tuple[int, ...]:
        return sum(self.fitting()), self.id_columns, self.line.number

    def unit_below(self, column: int) -> str | None:
        """That of a column, if a row of units follows."""
        fields = [field for line in self.below(1) for field in words.split(line.text, self.delimiter)]
        return words.UNIT_WORDS.get(fields[column].strip("()[]")) if column < len(fields) else None

    def has_units_in(self, line: Line) -> bool:
        return line in self.below(1) and any(map(self.unit_below, self.times))

    def has_row(self, line: Line) -> bool:
        """Whether the line has a time where the header says, and the header is more than a title."""
        return self.fits(line) and (self.id_columns > 0 or self.options.id_column is not None) and line in self.below()


def _under_header(sample: Sample, options: Options) -> Layout | None:
    """Of the lines before the numbers that name a time column, takes the one that most rows fit."""
    headers: list[_Header] = []
    for line in sample.lines():
        above = [] if (is_comment := words.COMMENT.match(line.text)) else headers  # a comment is no header's row
        if not is_comment and not re.search(r"[^\W\deE_]", line.text):
            break
        if any(each.has_row(line) for each in above):  # a later header would drop that row
            break
        if not any(each.has_units_in(line) for each in above):
            headers += _as_header(line, sample, options)
    if not headers:
        if isinstance(wanted := options.time_column, str):
            raise ValueError(f"time_column={wanted!r} is not in the file's header; give the name as it stands there.")
        return None
    best = max(headers, key=_Header.rank) if len(headers) > 1 else headers[0]
    layout = _named_columns(best.names, best.times, best.delimiter, best.line.number + 1, options)
    if unit := best.unit_below(layout.time):
        if layout.unit not in (None, unit):
            raise ValueError(f"The header gives the times in {layout.unit}, and the row below in {unit}; correct one.")
        layout.unit, layout.first_line = unit, next(best.below()).number + 1
    return layout


def _as_header(line: Line, sample: Sample, options: Options) -> Iterator[_Header]:
    """The line with each delimiter that makes it a header."""
    wanted, text = options.time_column, words.uncommented(line.text)
    for delimiter in sample.delimiters if text is line.text or not re.search(r"\d", text) else ():
        names = words.split_names(text, delimiter)
        times = [
            k for k, name in enumerate(names) if (name == wanted if type(wanted) is str else words.names_time(name))
        ]
        if not times or any(map(words.is_number, names)) or (len(names) == 1 and words.is_several(names[0])):
            continue
        header = _Header(sample, options, line, names, times, sum(map(words.names_id, names)), delimiter)
        if (header.id_columns and text is line.text) or header.fits_most():
            yield header


def _named_columns(names: list[str], times: list[int], delimiter: str | None, first: int, options: Options) -> Layout:
    offset = names.index("time_offset") if {"time_step", "time_offset"} <= set(names) else None
    if options.time_column is not None:
        time = _position(options.time_column, names, len(names), "time_column")
    elif offset is not None:
        time = names.index("time_step")
    elif len(times) == 1:
        (time,) = times
    else:
        raise ValueError(f"Each of {[names[k] for k in times]} may hold the spike times; name one with time_column=.")
    if options.id_column is not None:
        ids = _id_positions(options, names, len(names), time)
    else:
        others = [k for k, name in enumerate(names) if not words.is_remark(name) and k not in (time, offset)]
        ids = [k for k in others if words.names_id(names[k])]
        if len(ids) > 1 or (others and not ids):
            raise ValueError(
                f"It is not clear which of the columns {[names[k] for k in ids or others]} tells the trains apart. "
                "Name it with id_column=, or give a list of several, or [] if there is one train."
            )
    if offset in (time, *ids):
        raise ValueError("The column 'time_offset' only corrects 'time_step'; leave time_column= and id_column= out.")
    if words.names_other_unit(names[time]) and options.dt is None:
        raise ValueError(f"The column {names[time]!r} is not in s, ms or us; give the ms of one step of it with dt=.")
    return Layout(delimiter, len(names), time, ids, first, names, words.unit_in(names[time]), offset=offset)


def _position(column: Any, names: list[str], count: int, what: str) -> int:
    if not isinstance(column, str):
        return checks.whole(column, what, high=count - 1)
    if names.count(column) != 1:
        raise ValueError(f"{what}={column!r} must name exactly one of the file's columns, {names}; or give a position.")
    return names.index(column)


def _id_positions(options: Options, names: list[str], count: int, time: int) -> list[int]:
    given = options.id_column if isinstance(options.id_column, list | tuple) else [options.id_column]
    ids = [_position(column, names, count, "id_column") for column in given]
    if len(set(ids)) < len(ids):
        raise ValueError(f"id_column={options.id_column!r} has a column twice; give each once.")
    if time in ids:
        raise ValueError(f"id_column={options.id_column!r} is the column of times; choose another.")
    return ids


def _without_header(sample: Sample, options: Options) -> Layout:
    lines, content = list(sample.lines()), list(sample.content())
    delimiter = _delimiter(content, sample.delimiters, options)
    rows = [words.split(line.text, delimiter) for line in content]
    numeric = [[_is_numeric(field, options) for field in row] for row in rows]
    counts = collections.Counter(len(row) for row in numeric if any(row))
    if content and not counts:
        raise ValueError(f"The file holds no spike times: line {content[0].number} is {reprlib.repr(content[0].text)}.")
    columns = max(reversed(counts), key=counts.__getitem__, default=1)

    def is_title(k: int) -> bool:
        has_words = re.match(r"\W*[^\W\d]|.*[^\W\d]{3}", content[k].text) and rows[k][
            0
        ].lower() not in words.MISSING - {""}
        return bool(has_words) and (len(rows[k]) != columns or not any(numeric[k]))

    first = next((k for k in range(len(rows)) if not is_title(k)), 0)
    table = [row for row in rows[first:] if len(row) == columns]
    if options.time_column is not None:
        time = _position(options.time_column, [], columns, "time_column")
    elif columns == 2 and options.id_column not in (None, []):
        time = 1 - _id_positions(options, [], columns, -1)[0]
    else:
        time = 0 if columns == 1 else _time_of_two(table, delimiter, options)
    if options.id_column is None and columns > 2:
        raise ValueError(f"The file has {columns} columns and no header that fastnn knows. {_NAME_THE_COLUMNS}.")
    ids = [1 - time][: columns - 1] if options.id_column is None else _id_positions(options, [], columns, time)
    if len(table) > 2 and columns > 1 and not all(numeric[first]) and all(map(all, numeric[first + 1 :])):
        raise ValueError(
            f"Line {content[first].number}, {reprlib.repr(content[first].text.strip())}, is not all numbers like the "
            "rows below it. Correct it or, if it is a title, start it with #."
        )
    return Layout(delimiter, columns, time, ids, content[first].number if content else lines[-1].number + 1, [])


def _delimiter(content: list[Line], delimiters: list[str | None], options: Options) -> str | None:
    """The one that yields the most numbers."""
    scores = {
        delimiter: sum(_is_numeric(field, options) for line in content for field in words.split(line.text, delimiter))
        for delimiter in delimiters
        if not (delimiter == "," == options.decimal)
    }
    best = max(scores, key=scores.__getitem__)
    if best == "," and scores.get(None) == scores[","] and not any(", " in line.text for line in content):
        raise ValueError("It is not clear whether the commas separate columns or decimals; give decimal='.' or ','.")
    return best


def _time_of_two(table: list[list[str]], delimiter: str | None, options: Options) -> int:
    """The column with numbers beside one with names, or with fractions beside whole numbers."""
    columns = list(zip(*table, strict=True))

    def has_fraction(field: str) -> bool:
        return words.is_number(field) and not float(field.replace(",", ".")).is_integer()

    for marks_times in (
        lambda column: 2 * sum(_is_numeric(field, options) for field in column) > len(column),
        lambda column: any(map(has_fraction, column)),
        lambda column: any(re.search(r"\d[.,]", field) for field in column),
    ):
        marked = [k for k, column in enumerate(columns) if marks_times(column)]
        if len(columns) == 2 and len(marked) == 1:
            return marked[0]
    commas = " If it is one column of times with decimal commas, give decimal=','." * (delimiter == ",")
    raise ValueError(
        f"The file has {len(columns)} columns and no header that fastnn knows, so it is ambiguous which holds the "
        f"times. {_NAME_THE_COLUMNS}.{commas}"
    )


def _may_have_decimal_commas(sample: Sample, layout: Layout) -> bool:
    """A quick look, which spares most files the splitting of every line."""
    return layout.has_semicolons or sample.has('"' if layout.delimiter == "," else ",", layout.first_line)


def _telling_times(rows: Iterator[list[str]], layout: Layout) -> list[str]:
    """The times, until enough of them have the usual mark, or one that cannot stand between thousands."""
    times, clear = [], 0
    usual, other = (",", ".") if layout.has_semicolons else (".", ",")
    for row in filter(layout.fits, rows):
        times.append(time := row[layout.time])
        clear += words.is_number(time) and (usual in time or (other in time and not words.looks_grouped(time)))
        if clear == _CLEAR_MARKS:
            break
    return times


def _decimal_mark(times: list[str], layout: Layout) -> str:
    commas, points = ([time for time in times if mark in time and words.is_number(time)] for mark in ",.")
    mark, marked = (",", commas) if len(commas) > len(points) else (".", points)
    has_semicolons = layout.has_semicolons
    is_in_doubt = not has_semicolons if mark == "," else has_semicolons and len(marked) < len(times)
    if not marked:  # what follows the sample may have points between thousands
        return "," if has_semicolons else "."
    if is_in_doubt and all(map(words.looks_grouped, marked)):
        raise ValueError(
            f"The time {marked[0]!r} is ambiguous: {mark!r} may mark decimals or thousands. "
            "Give the decimal mark with decimal='.' or ','."
        )
    return mark
