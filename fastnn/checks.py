"""Checks of arguments, with messages that name the parameter, the value and the remedy."""

import difflib
import math
import numbers
import os
import reprlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

Kind = TypeVar("Kind")


@dataclass(frozen=True)
class Domain:
    """The numbers from `low` to `high`, both included."""

    words: str
    low: float = -float(np.finfo(np.float32).max)
    high: float = float(np.finfo(np.float32).max)

    def check(self, values: float | np.ndarray, what: str) -> None:
        if isinstance(values, float):
            if not self.low <= values <= self.high:
                raise ValueError(f"{what}={values:g} is not allowed; it must be {self.words}.")
        elif values.size and not self.low <= values.min() <= values.max() <= self.high:
            at = np.argwhere(~((values >= self.low) & (values <= self.high)))[0]
            position = ", ".join(map(str, at))
            raise ValueError(f"{what}[{position}]={values[tuple(at)]:g} is not allowed; it must be {self.words}.")


FINITE = Domain("finite (within ±3e38)")
POSITIVE = Domain("positive and finite", low=float(np.finfo(np.float32).tiny))
NON_NEGATIVE = Domain("finite and not negative", low=0.0)
FINITE_OR_INFINITY = Domain("finite, or inf for never", high=math.inf)
ANY_NUMBER = Domain("a number", low=-math.inf, high=math.inf)
PROBABILITY = Domain("from 0 to 1", low=0.0, high=1.0)


def number(value: Any, what: str, domain: Domain = FINITE) -> float:
    if type(value) is not float:
        if isinstance(value, np.ndarray) and value.ndim == 0:
            value = value[()]
        if isinstance(value, bool) or not isinstance(value, numbers.Real):
            raise TypeError(f"{what}={reprlib.repr(value)} must be a single number.")
        try:  # a float32 0.3 means 0.3, not 0.30000001192
            value = float(str(value) if isinstance(value, np.float32) else value)
        except OverflowError:
            raise ValueError(f"{what} is too large for a float; it must be {domain.words}.") from None
    domain.check(value, what)
    return value


def whole(value: Any, what: str, low: int = 0, high: int = 2**63 - 1) -> int:
    """An integer. A float such as 1e6 will do."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{what}={reprlib.repr(value)} must be a whole number.")
    real: Any = value
    if not low <= real <= high or real != int(real):
        upper = f" and at most {high:,}" if real > high else ""
        raise ValueError(f"{what}={value} must be a whole number, at least {low}{upper}.")
    return int(real)


def flag(value: Any, what: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{what}={reprlib.repr(value)} must be True or False.")
    return bool(value)


def floats(values: Any, what: str, domain: Domain = FINITE) -> np.ndarray:
    """A read-only float64 copy."""
    given = _numeric(values, what, "numbers")
    array = given.astype(np.float64, order="C")
    if given.dtype == np.float32:  # a float32 0.3 is on the bound 0.3, not past it
        for bound in (domain.low, domain.high):
            array[given == np.float32(bound)] = bound
    domain.check(array, what)
    return frozen(array)


def indices(values: Any, what: str, limit: int = 2**31) -> np.ndarray:
    """A read-only flat int64 copy, each from 0 to `limit` - 1."""
    array = _numeric(values, what, "indices")
    if array.ndim != 1:
        raise ValueError(f"{what} has shape {array.shape}; it must be a flat list of indices.")
    if array.dtype.kind == "f" and (array != np.floor(array)).any():
        raise ValueError(f"{what} holds {array[array != np.floor(array)][0]}; indices must be whole numbers.")
    Domain(f"an index from 0 to {limit - 1}", 0, limit - 1).check(array, what)
    return frozen(array.astype(np.int64))


def _numeric(values: Any, what: str, expected: str) -> np.ndarray:
    try:
        array = np.asarray(values)
    except ValueError:
        raise ValueError(f"{what} has rows of unequal length; give a regular array.") from None
    if array.dtype.kind not in "iuf":
        raise TypeError(f"{what}={reprlib.repr(values)} must hold {expected}.")
    return array


def frozen(array: np.ndarray) -> np.ndarray:
    array.flags.writeable = False
    return array


def pick(key: Any, size: int, what: str) -> range | np.ndarray:
    """The positions that an index, slice, index array or mask selects among `size`."""
    if isinstance(key, slice):
        return range(size)[key]
    positions = np.atleast_1d(key)
    if positions.dtype == bool and positions.shape == (size,):
        return np.flatnonzero(positions)
    if positions.dtype == bool:
        raise ValueError(f"A mask of shape {positions.shape} does not fit {what}; it needs {size} entries.")
    if isinstance(key, tuple) or positions.ndim != 1 or (positions.size and positions.dtype.kind not in "iu"):
        raise TypeError(f"{reprlib.repr(key)} cannot select from {what}; use an index, a slice, indices or a mask.")
    outside = positions[(positions < -size) | (positions >= size)]
    if outside.size:
        raise OutOfRangeError(f"Index {outside[0]} is out of range for {what}; use 0 to {size - 1}.")
    return positions.astype(np.int64) % max(size, 1)


def instance(value: Any, kind: type[Kind], what: str, example: str) -> Kind:
    if not isinstance(value, kind):
        is_class = isinstance(value, type) and issubclass(value, kind)
        shown = f"{value.__name__} is a class, and" if is_class else reprlib.repr(value)
        raise TypeError(f"{what}={shown} must be {example}.")
    return value


def one_of(value: Any, choices: tuple[str, ...], what: str) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{what}={value!r} must be one of {', '.join(map(repr, choices))}.")
    return value


def name(value: Any, what: str) -> str:
    if not instance(value, str, what, "a string").strip() or not value.isprintable():
        raise ValueError(f"{what}={value!r} must be printable text, and not blank.")
    return value


def path(given: Any) -> Path:
    if not isinstance(given, str | os.PathLike):
        raise TypeError(f"{given!r} is not a path; give the name of a file.")
    return Path(given).expanduser().resolve()


def new_file(given: Any, overwrite: bool, switch: str = "overwrite=True") -> Path:
    """The absolute path for a new file, if one may be written there."""
    file = path(given)
    if file.exists() and not file.is_file():
        raise IsADirectoryError(f"{given} is not a regular file; give the name of a file.")
    if file.exists() and not flag(overwrite, "overwrite"):
        raise FileExistsError(f"{given} exists already. Choose another name, or replace it with {switch}.")
    if not file.parent.is_dir():
        raise FileNotFoundError(f"The folder {file.parent} does not exist; create it, or choose another.")
    if not os.access(file.parent, os.W_OK):
        raise PermissionError(f"The folder {file.parent} is read-only; choose another.")
    return file


def unknown(given: Any, known: Iterable[Any], owner: str, kind: str) -> str:
    """The message for a name that is not among those known."""
    names = [str(each) for each in known]
    close = difflib.get_close_matches(str(given).lower(), names, n=1)
    guess = f" Did you mean {close[0]!r}?" if close else ""
    listed = ", ".join(names[:20]) + ", ..." * (len(names) > 20)
    return f"{owner} has no {kind} {given!r}.{guess} It has {listed or 'none'}."


class OutOfRangeError(IndexError, ValueError):
    """An IndexError as with arrays, and a ValueError as every wrong argument is."""


class UnknownNameError(KeyError, ValueError):
    """A KeyError as with dicts, and a ValueError as every wrong argument is."""

    def __str__(self) -> str:
        return str(self.args[0])
