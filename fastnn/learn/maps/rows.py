"""Tables of samples: their checks, and reading them a piece at a time."""

import reprlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from fastnn_kernels.maps.judge import LARGEST, count_present

from ... import team
from ..backprop.job import DOUBLE, SINGLE

_CHUNK_VALUES = 2**23
_SECONDS_PER_VALUE = 2e-10
_LEAST_PIECE_SECONDS = 2e-4


def table(given: Any, what: str) -> np.ndarray:
    """An array of numbers, which is not copied if it is one already. Masked and absent values become NaN."""
    if type(given) is np.ndarray and given.dtype.kind in "biuf":
        return given
    if isinstance(given, np.ma.MaskedArray) and given.dtype.kind in "biuf":
        return np.ma.filled(given.astype(real_type(given)), np.nan)
    if hasattr(given, "toarray"):
        raise TypeError(f"{what} is a sparse matrix; make it dense with {what}.toarray().")
    try:
        array = np.asarray(given)
        if array.dtype == object:
            array = given.to_numpy(float, na_value=np.nan) if hasattr(given, "to_numpy") else array.astype(float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{what} must be a regular table of numbers: {error}") from None
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{what}={reprlib.repr(given)} must hold real numbers.")
    return array


def real_type(*arrays: np.ndarray) -> np.dtype:
    """float32 if that holds all their values exactly, and otherwise float64."""
    for array in arrays:
        if array.dtype.char not in "?bBhHef":
            return DOUBLE
    return SINGLE


def readable(rows: np.ndarray, real: np.dtype) -> np.ndarray:
    """The rows as kernels read them."""
    flags = rows.flags
    return rows if rows.dtype == real and flags.c_contiguous and flags.aligned else np.array(rows, real, order="C")


def chunks(rows: np.ndarray, width: int | None = None) -> Iterator[slice]:
    """Slices that are small enough to copy, if each row takes `width` values."""
    step = max(1, _CHUNK_VALUES // (width or rows.shape[1]))
    return (slice(start, start + step) for start in range(0, len(rows), step))


def share_out(task: Callable[[int, int], Any], size: int, seconds: float, threads: int | None) -> list[Any]:
    """As `team.in_pieces`, for tasks whose set-up in Python would outweigh a small piece."""
    return team.in_pieces(task, size, seconds, threads, _LEAST_PIECE_SECONDS)


def present_values(rows: np.ndarray) -> np.ndarray:
    """How many values each row has; 0 for a row that cannot be used."""
    counts, view = np.empty(len(rows), np.int64), readable(rows, real_type(rows)).view()
    view.flags.writeable = False  # or read-only input would compile the kernel again
    count_present(view, counts)
    return counts


def check_rows(rows: np.ndarray, what: str, threads: int | None = None) -> bool:
    """Refuse the first row that cannot be used. Return whether any value is missing."""
    if rows.dtype.kind != "f":
        return False
    has_gaps = False
    for chunk in chunks(rows):
        counts = _count_side_by_side(rows[chunk], threads)
        if (fewest := counts.min()) == 0:
            raise _refusal(rows, chunk.start + int(counts.argmin()), what)
        has_gaps |= bool(fewest < rows.shape[1])
    return has_gaps


def _count_side_by_side(rows: np.ndarray, threads: int | None) -> np.ndarray:
    seconds = rows.size * _SECONDS_PER_VALUE
    return np.concatenate(share_out(lambda a, b: present_values(rows[a:b]), len(rows), seconds, threads))


def _refusal(rows: np.ndarray, row: int, what: str) -> ValueError:
    if np.isnan(rows[row]).all():
        return ValueError(f"In {what}, row {row} has nothing but missing values (NaN); leave the row out.")
    column = np.nanargmax(np.abs(rows[row]))
    return ValueError(
        f"In {what}, row {row} holds {rows[row, column]:g} in column {column}. Values must be finite (within "
        f"±{LARGEST:g}); correct it, or leave the row out."
    )


def is_mapped(rows: Any) -> bool:
    return isinstance(rows, np.memmap) or (isinstance(rows, np.ndarray) and is_mapped(rows.base))
