"""The first lines of a text file, from which its layout is worked out."""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from . import words

LONGEST_LINE = 10_000
_MOST_CONTENT = 500
_FEW = 3
_TIME = r"[0-9]+\.[0-9]+(?:e[-+][0-9]+)?"
_PLAIN_ROWS = [_TIME, *(mark.join(row) for mark in ",\t " for row in itertools.permutations([_TIME, "[0-9]+"]))]
_ALL_ALIKE = "|".join(rf"(?:{row}\r?\n|\Z){{{_MOST_CONTENT}}}" for row in _PLAIN_ROWS)
"""A few of such rows tell as much as all."""
_LINE = re.compile(r"([^\r\n]*)(?:\r\n?|\n)")


class Line(NamedTuple):
    number: int
    text: str

    def check_length(self) -> None:
        if len(self.text) > LONGEST_LINE + 1 or "\0" in self.text:
            raise ValueError(
                f"Line {self.number} is longer than {LONGEST_LINE:,} characters, or is not text; "
                "the file must have one spike on each line."
            )


class Sample:
    """Lines are split off only when they are looked at, since a header settles most files within a few."""

    def __init__(self, text: str) -> None:
        self._text, self._lines = text, _filled_lines(text)
        self._content: Iterator[Line] = (line for line in self.lines() if not words.COMMENT.match(line.text))
        if not any(self.lines()):
            raise ValueError("The file is empty; a file without spikes needs at least a header or a comment.")

    def lines(self) -> Iterator[Line]:
        """Those that are not blank."""
        self._lines, again = itertools.tee(self._lines)
        return again

    def content(self, first: int = 1) -> Iterator[Line]:
        """Those that are not comments either, from a line's number on."""
        self._content, again = itertools.tee(self._content)
        return (line for line in again if line.number >= first)

    def _start_of(self, line: int) -> int:
        return sum(len(found[0]) for found in itertools.islice(_LINE.finditer(self._text), line - 1))

    def bytes_before(self, line: int) -> int:
        return len(self._text[: self._start_of(line)].encode())

    def has(self, mark: str, first: int) -> bool:
        """Whether it occurs from a line's number on."""
        return mark in self._text and self._text.find(mark, self._start_of(first)) >= 0


def _filled_lines(text: str) -> Iterator[Line]:
    content = start = 0
    for number, found in enumerate(_LINE.finditer(text), 1):
        (line := Line(number, found[1] + "\n")).check_length()
        start = start if content else found.start()
        if not words.BLANK.match(line.text):
            yield line
            if words.COMMENT.match(line.text):
                continue
            content += 1
            if content == _MOST_CONTENT or (content == _FEW and re.compile(_ALL_ALIKE).match(text, start)):
                return
