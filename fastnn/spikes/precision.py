"""Keeping times that lie on a decimal grid on it, although binary numbers cannot."""

import numpy as np

from .. import team

MS_PER_UNIT = {"s": 1000.0, "ms": 1.0, "us": 0.001}
_EPSILON = float(np.finfo(np.float64).eps)
_FINEST_DECIMAL = 6
_SAMPLE = 1000
_IN_CACHE = 2**15


def rounding_of(start: float, stop: float) -> float:
    """The ms by which a change of unit or origin and a subtraction can put a time in this interval off."""
    return 1e-9 + 4 * _EPSILON * max(abs(start), abs(stop))


def as_written(times: np.ndarray) -> np.ndarray:
    """float32 times that all lie on a decimal grid, as the float64 on that grid: 0.7, and not 0.699999988."""
    if times.dtype != np.float32:
        return times

    def rounded(values: np.ndarray, decimals: int) -> np.ndarray | None:
        candidates = values.astype(np.float64).round(decimals)
        return candidates if np.array_equal(candidates.astype(np.float32), values) else None

    for decimals in range(_FINEST_DECIMAL + 1):
        if rounded(times.flat[:_SAMPLE], decimals) is not None and (exact := rounded(times, decimals)) is not None:
            return exact
    return times


def in_ms(times: np.ndarray, ms_per_unit: float) -> np.ndarray:
    """A copy in float64 ms, in which 0.0041 s is 4.1 and not 4.1000000000000005."""
    return to_ms(as_written(np.asarray(times)).astype(np.float64, order="C"), ms_per_unit)


def to_ms(times: np.ndarray, ms_per_unit: float) -> np.ndarray:
    """The same for a contiguous array of the caller's own, in place if it is float64."""
    times = as_written(times).astype(np.float64, copy=False)
    if ms_per_unit != 1:
        flat = times.reshape(-1)
        team.in_pieces(lambda first, last: scale(flat[first:last], ms_per_unit), flat.size, 1e-9 * flat.size)
    return times


def scale(times: np.ndarray, ms_per_unit: float) -> None:
    """The same for a flat array of float64, on this thread."""
    if ms_per_unit == 1:
        return
    scratch = np.empty((3, min(times.size, _IN_CACHE)))  # new arrays would cost more in page faults than in sums
    with np.errstate(invalid="ignore", over="ignore"):
        for begin in range(0, times.size, _IN_CACHE):
            some = times[begin : begin + _IN_CACHE]
            rounded, gaps, slack = scratch[:, : some.size]
            some *= ms_per_unit
            np.subtract(some.round(_FINEST_DECIMAL, rounded), some, gaps)
            np.multiply(some, 2 * _EPSILON, slack)
            np.copyto(some, rounded, where=np.abs(gaps, gaps) <= np.abs(slack, slack))
