"""The fields of a line of text, and what a column's name says."""

import csv
import functools
import math
import re
from collections.abc import Iterator

from .options import UNIT_WORDS

_TIME_WORDS = {"t", "ts", "time", "times", "timestamp", "timestamps", "spiketime", "spiketimes"}
_ID_WORDS = {"i", "id", "gid", "unit", "neuron", "cell", "sender", "source", "node", "cluster", "train", "name"}
_ID_WORDS |= {"label", "channel", "electrode", "tetrode", "trial", "sweep", "population", "nrn"}
_OTHER_UNITS = {"ns", "nsec", "nanoseconds", "min", "mins", "minutes", "h", "hours"}
_UNIT = "|".join(UNIT_WORDS)

# A spreadsheet's error value is a broken field, and must not pass for a comment.
COMMENT = re.compile(r"\s*(?!#(N/A|VALUE!|REF!|DIV/0!|NAME\?|NUM!))(#+|%+|//)")
BLANK = re.compile(r'[\s,;"\x1a]*$|[-=\s]{3,}$')
MISSING = {"", "na", "n/a", "nan", "null", "none", "inf", "#n/a", "#value!", "#ref!", "#div/0!", "#name?", "#num!"}
SUMMARIES = {"total", "grand total", "sum", "mean", "average"}
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d+|\.)?|[.,]\d+)([eE][-+]?\d+)?", re.ASCII)
_GROUPED = {
    decimal: re.compile(rf"[-+]?[1-9]\d{{0,2}}([{marks}' \xa0\u202f]\d{{3}})+([{decimal}]\d+)?", re.ASCII)
    for decimal, marks in ((".", ","), (",", "."))
}
_UNIT_NOTE = re.compile(
    rf"((spike[ _]?)?(times?|timestamps?)( are| is)?( given)?( in|:)?|(time[ _]?)?units?( of time)?\s*[:=])"
    rf"\s*[(\[]?\b(?P<unit>{_UNIT})[)\]]?[.,;\s]*",
    re.IGNORECASE,
)


def _quoted_rows(line: str, delimiter: str | None) -> Iterator[list[str]]:
    """The line's fields, and then an empty row, unless an open quote has swallowed it."""
    text = line.rstrip() if delimiter else line.strip().replace("\t", " ")
    return csv.reader([text, ""], delimiter=delimiter or " ", skipinitialspace=True)


def has_open_quote(line: str, delimiter: str | None) -> bool:
    return '"' in line and len(list(_quoted_rows(line, delimiter))) < 2


def split(line: str, delimiter: str | None) -> list[str]:
    """The fields, without empty ones at the end. A `delimiter` of None is any run of white space."""
    parts = next(_quoted_rows(line, delimiter)) if '"' in line else line.partition(" # ")[0].split(delimiter)
    parts = [part.strip() for part in parts]
    while parts and not parts[-1]:
        parts.pop()
    return parts


def split_names(line: str, delimiter: str | None) -> list[str]:
    """As `split`, but where spaces separate columns, a name such as `spike time (ms)` stays whole."""
    if delimiter or '"' in line:
        return split(line, delimiter)
    name = rf"(?:spike )?\S+(?: (?:id|no\.?|number|name)\b(?! *$)| id$| ?[(\[]\S*[)\]]| (?:in )?(?:{_UNIT})\b)*"
    return re.findall(name, line.strip(), re.IGNORECASE)


def is_number(text: str, decimal: str | None = None) -> bool:
    """Whether it is one with this decimal mark, or with either."""
    return bool(_NUMBER.fullmatch(text)) and not (decimal and ",."[decimal == ","] in text)


def looks_grouped(text: str, decimal: str | None = None) -> bool:
    """Whether it may have marks between its thousands."""
    return any(_GROUPED[each].fullmatch(text) for each in decimal or ".,")


def number(text: str, decimal: str, may_be_grouped: bool) -> float:
    """NaN if it is none. Only with `may_be_grouped` can the one mark in 1,250 stand between thousands."""
    if (may_be_grouped or not is_number(text)) and looks_grouped(text, decimal):
        text = re.sub(rf"[^-\d{decimal}]", "", text)
    return float(text.replace(",", ".")) if is_number(text, decimal) else math.nan


@functools.lru_cache
def is_several(name: str) -> bool:
    """Whether it is a whole header that was split at the wrong mark. `Time, ms` is one name."""
    return bool(re.search(rf"\t|[,;](?! ?({_UNIT})$)", re.sub(r"\(.*\)", "", name)))


def is_remark(name: str) -> bool:
    return not name or name.lower().removesuffix("s") in ("note", "remark", "comment")


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z][a-zA-Z])", " ", name).lower())


@functools.lru_cache
def names_time(name: str) -> bool:
    words = set(_words(name))
    return bool(words & _TIME_WORDS) or (bool(words) and words - {"spike", "spikes"} <= UNIT_WORDS.keys())


@functools.lru_cache
def names_id(name: str) -> bool:
    forms = (form for word in _words(name) for form in (word, word.removesuffix("s"), word.removesuffix("id")))
    return not names_time(name) and not _ID_WORDS.isdisjoint(forms)


@functools.lru_cache
def unit_in(name: str) -> str | None:
    """The unit that a column's name ends with, as in `time_ms` or `Time (s)`; not `time (0.1 ms)` or `Time (s): 60`."""
    words = _words(name)
    if not words or re.search(r"\d\W*[^\W\d_]*\W*$", name):
        return None
    return UNIT_WORDS.get(words[-1])


@functools.lru_cache
def names_other_unit(name: str) -> bool:
    """Whether a column of times counts steps, or a unit that `unit=` cannot name."""
    counted = re.search(rf"step|sample|tick|frame|[(\[][\d.,]+ ?({_UNIT})\W*$", name, re.IGNORECASE)
    return bool(counted) or not _OTHER_UNITS.isdisjoint(_words(name)[-1:])


def unit_noted(line: str) -> str | None:
    """The unit in a comment or title such as `times in ms` or `unit: s`."""
    note = _UNIT_NOTE.fullmatch(uncommented(line).strip())
    return UNIT_WORDS[note["unit"].lower()] if note else None


def uncommented(line: str) -> str:
    return line[mark.end() :] if (mark := COMMENT.match(line)) else line
