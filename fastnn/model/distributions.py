"""Distributions to draw parameters, initial values, weights and delays from."""

import math
from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass
from statistics import NormalDist

from .. import checks

SMALLEST_SHARE = 2.0**-53
"""Draws come from quantiles no further out than this, on either side."""
_FARTHEST_BOUND = 30


class Distribution(ABC):
    @abstractmethod
    def extremes(self, share: float = SMALLEST_SHARE) -> tuple[float, float]:
        """The values below and above which that share of the draws falls, the lower one first."""

    def _check(self, **domains: checks.Domain) -> None:
        for name, domain in domains.items():
            object.__setattr__(self, name, checks.number(getattr(self, name), f"{type(self).__name__}: {name}", domain))


@dataclass(frozen=True)
class Uniform(Distribution):
    """Uniform from `low` to `high`."""

    low: float
    high: float

    def __post_init__(self) -> None:
        self._check(low=checks.FINITE, high=checks.FINITE)
        if self.high < self.low:
            raise ValueError(f"Uniform: high={self.high:g} lies below low={self.low:g}; swap them.")

    def extremes(self, share: float = SMALLEST_SHARE) -> tuple[float, float]:
        margin = share * (self.high - self.low)
        return self.low + margin, self.high - margin


@dataclass(frozen=True)
class Normal(Distribution):
    """Normal, and redrawn where it falls outside `low` and `high`."""

    mean: float
    std: float
    _: KW_ONLY
    low: float = -math.inf
    high: float = math.inf

    def __post_init__(self) -> None:
        for name, unbounded in (("low", -math.inf), ("high", math.inf)):
            if getattr(self, name) is None:
                object.__setattr__(self, name, unbounded)
        self._check(mean=checks.FINITE, std=checks.NON_NEGATIVE, low=checks.ANY_NUMBER, high=checks.ANY_NUMBER)
        if self.high <= self.low:
            raise ValueError(f"Normal: high={self.high:g} must lie above low={self.low:g}.")
        if max(self.low - self.mean, self.mean - self.high) > _FARTHEST_BOUND * self.std:
            raise ValueError(f"{self} has next to nothing between its bounds; move them toward the mean.")

    def shares(self) -> tuple[float, float, float]:
        """(first, width, scale): a draw is mean + scale * the standard quantile of a share from first to first + width.

        Bounds in the upper tail are mirrored, because shares near 1 have no precision.
        """
        if self.std == 0:
            return 0.0, 1.0, 0.0
        scale = -self.std if self.low > self.mean else self.std
        first, last = sorted(
            math.erfc((self.mean - bound) / scale / math.sqrt(2)) / 2 for bound in (self.low, self.high)
        )
        return first, last - first, scale

    def extremes(self, share: float = SMALLEST_SHARE) -> tuple[float, float]:
        first, width, scale = self.shares()
        ends = (min(first + width * position, 1 - SMALLEST_SHARE) for position in (share, 1 - share))
        low, high = sorted(min(max(self.mean + scale * NormalDist().inv_cdf(end), self.low), self.high) for end in ends)
        return low, high


@dataclass(frozen=True)
class LogNormal(Distribution):
    """Log-normal with the given mean and standard deviation of the value itself, not of its logarithm."""

    mean: float
    std: float

    def __post_init__(self) -> None:
        self._check(mean=checks.POSITIVE, std=checks.NON_NEGATIVE)

    def logarithm(self) -> Normal:
        """The distribution of the value's natural logarithm."""
        variance = math.log1p((self.std / self.mean) ** 2)
        return Normal(math.log(self.mean) - variance / 2, math.sqrt(variance))

    def extremes(self, share: float = SMALLEST_SHARE) -> tuple[float, float]:
        low, high = self.logarithm().extremes(share)
        return math.exp(low), math.exp(high)
