"""The first lines of a text file, from which its layout is worked out."""

import functools
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from . import words

LONGEST_LINE = 10_000
_MOST_CONTENT = 500
_FEW = 3
_DELIMITERS = (";", "\t", ",", None)
"""The last is any white space."""
_TIME = r"[0-9]++\.[0-9]++(?:e[-+][0-9]++|)"
_LINE = re.compile(r"([^\r\n]*)(?:\r\n?|\n)")


class Line(NamedTuple):
    number: int
    text: str
    end: int = 0
    """Its place in a sample's text."""

    def check_length(self) -> None:
        if len(self.text) > LONGEST_LINE + 1 or "\0" in self.text:
            raise ValueError(
                f"Line {self.number} is longer than {LONGEST_LINE:,} characters, or is not text; "
                "the file must have one spike on each line."
            )


class Sample:
    """Lines are split off only when they are looked at, since a header settles most files within a few."""

    def __init__(self, text: str, is_whole: bool) -> None:
        self._text, self._start = text, int(text.startswith("\ufeff"))
        self._lines = _filled_lines(text, self._start)
        self._content: Iterator[Line] = (line for line in self.lines() if not words.COMMENT.match(line.text))
        if not is_whole and not any(self.content()):
            raise ValueError("The file's first 500 kB hold no header or spike; shorten what comes before them.")
        if not any(self.lines()):
            raise ValueError("The file is empty; a file without spikes needs at least a header or a comment.")
        has_blanks = " " in text or "\t" in text or not text.isascii()
        absent = [each for each in _DELIMITERS if not (each in text if each else has_blanks)]
        self.delimiters = [each for each in _DELIMITERS if each not in absent[1:]]
        """Those worth trying: all that do not occur would give the same fields."""

    def lines(self) -> Iterator[Line]:
        """Those that are not blank."""
        self._lines, again = itertools.tee(self._lines)
        return again

    def content(self, first: int = 1) -> Iterator[Line]:
        """Those that are not comments either, from a line's number on."""
        self._content, again = itertools.tee(self._content)
        return (line for line in again if line.number >= first)

    def _start_of(self, line: int) -> int:
        at = self._start
        for found in itertools.islice(_LINE.finditer(self._text, at), line - 1):
            at = found.end()
        return at

    def bytes_before(self, line: int) -> int:
        return len(self._text[: self._start_of(line)].encode())

    def has_alike(self, rows: int, after: Line) -> bool:
        """Whether so many plain rows of one form follow a line. Those with commas would not always split alike."""
        return bool(_alike(rows, "\t ", False).match(self._text, after.end))

    def has(self, mark: str, first: int) -> bool:
        """Whether it occurs from a line's number on."""
        return mark in self._text and self._text.find(mark, self._start_of(first)) >= 0


@functools.cache
def _alike(rows: int, marks: str, may_end: bool) -> re.Pattern[str]:
    """Plain times, alone or with a whole number and one of `marks`. A few of such rows tell as much as all."""
    forms = [_TIME, *(mark.join(row) for mark in marks for row in itertools.permutations([_TIME, "[0-9]++"]))]
    end = r"|\Z" * may_end
    return re.compile("|".join(rf"(?:{form}(?:\n|\r\n){end}){{{rows}}}" for form in forms))


def _filled_lines(text: str, begin: int) -> Iterator[Line]:
    content = start = 0
    for number, found in enumerate(_LINE.finditer(text, begin), 1):
        (line := Line(number, found[1] + "\n", found.end())).check_length()
        start = start if content else found.start()
        if not words.BLANK.match(line.text):
            yield line
            if words.COMMENT.match(line.text):
                continue
            content += 1
            if content == _MOST_CONTENT or (content == _FEW and _alike(_MOST_CONTENT, ",\t ", True).match(text, start)):
                return
