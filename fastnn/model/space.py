"""Positions of neurons, and wiring by distance."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import checks
from .population import Neurons, Space
from .wiring import MayExcludeAutapses

_SAMPLED_PAIRS = 2**20
_SAMPLED_TARGETS = 16


def grid(shape: int | tuple[int, ...], spacing: float = 1.0) -> np.ndarray:
    """The positions of a lattice in 1 to 3 dimensions, in the unit of `spacing`, with the last axis running fastest."""
    lengths = [checks.whole(length, "grid: shape", low=1) for length in np.atleast_1d(shape)]
    return np.indices(lengths).reshape(len(lengths), -1).T * checks.number(spacing, "grid: spacing", checks.POSITIVE)


def checked_space(positions: Any, period: Any, size: int, owner: str) -> Space | None:
    if positions is None:
        if period is not None:
            raise ValueError(f"{owner}: period= needs positions=.")
        return None
    points = checks.floats(positions, f"{owner}: positions")
    points = points[:, None] if points.ndim == 1 else points
    if points.ndim != 2 or len(points) != size or not 1 <= points.shape[1] <= 3:
        raise ValueError(f"{owner}: positions has shape {points.shape}; give {size} rows of 1 to 3 coordinates.")
    lengths = checks.Domain("positive, or inf along an axis that does not wrap", checks.POSITIVE.low, np.inf)
    periods = checks.floats(np.atleast_1d(np.inf if period is None else period), f"{owner}: period", lengths)
    if periods.shape not in ((1,), points.shape[1:]):
        raise ValueError(f"{owner}: period has shape {periods.shape}; give one length, or one for each axis.")
    periods = np.full(points.shape[1], periods)
    wrapped = np.mod(points, periods, out=points.copy(), where=np.isfinite(periods))
    return Space(checks.frozen(wrapped), periods)


def shared_periods(source: Neurons, target: Neurons) -> np.ndarray:
    """The periods of the space that both lie in."""
    spaces = [neurons.population.space for neurons in (source, target)]
    if spaces[0] is None or spaces[1] is None:
        missing = (source if spaces[0] is None else target).population.name
        raise ValueError(f"Distances need positions, and {missing!r} has none; give positions= to net.add.")
    if not np.array_equal(spaces[0].periods, spaces[1].periods):
        names = f"{source.population.name!r} and {target.population.name!r}"
        raise ValueError(f"{names} must have positions with the same dimensions and period to have distances.")
    return spaces[0].periods


def distances(these: np.ndarray, those: np.ndarray, periods: np.ndarray) -> np.ndarray:
    squared: Any = 0.0
    for axis, period in enumerate(periods):  # NumPy is slow along a short last axis
        offsets = np.abs(these[..., axis] - those[..., axis])
        squared = squared + np.square(np.minimum(offsets, period - offsets))
    return np.sqrt(squared)


def sampled_distances(source: Neurons, target: Neurons) -> np.ndarray:
    """From every source to a few targets."""
    periods = shared_periods(source, target)
    count = min(len(target), max(_SAMPLED_TARGETS // 4, min(_SAMPLED_TARGETS, _SAMPLED_PAIRS // max(len(source), 1))))
    chosen = np.random.default_rng(0).choice(len(target), count, replace=False)
    return distances(source.positions, target.positions[chosen, None], periods).ravel()


def of_distance(function: Callable[[np.ndarray], Any], lengths: np.ndarray, what: str) -> np.ndarray:
    """A user's function of distance, on an array."""
    try:
        with np.errstate(all="ignore"):
            return np.full(lengths.shape, function(lengths), np.float64)
    except (TypeError, ValueError) as error:
        raise TypeError(
            f"{what} must take an array of distances and give a number for each; use NumPy. {error}"
        ) from error


def check_repeatable(function: Callable[[np.ndarray], Any], lengths: np.ndarray, what: str, remedy: str) -> None:
    """Synapses are generated more than once, in any order and by any rank, and must come out the same each time."""
    first, second = (of_distance(function, lengths, what) for _ in range(2))
    if not np.array_equal(first, second, equal_nan=True):
        raise ValueError(f"{what} gives other values each time it is called, so no seed could repeat it. {remedy}")


@dataclass(frozen=True, repr=False)
class Distance(MayExcludeAutapses):
    """Each pair has a synapse with probability `profile(distance)`, which is called on arrays and clipped to 0 to 1."""

    profile: Callable[[np.ndarray], Any]

    def __post_init__(self) -> None:
        super().__post_init__()
        if not callable(self.profile):
            raise TypeError(f"Distance: profile={self.profile!r} must be a function from distance to probability.")

    def probabilities(self, lengths: np.ndarray) -> np.ndarray:
        """The chance of a synapse at each of these distances."""
        return of_distance(self.profile, lengths, "Distance: profile").clip(0, 1)

    def count(self, source: Neurons, target: Neurons) -> float:
        lengths = sampled_distances(source, target)
        if not lengths.size:
            return 0
        check_repeatable(self.profile, lengths, "Distance: profile", "Return the probability; fastnn draws from it.")
        return max(1.0, float(np.nan_to_num(self.probabilities(lengths)).mean()) * len(source) * len(target))
