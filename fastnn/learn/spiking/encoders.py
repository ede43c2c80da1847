"""Transformers that turn rows of values into spikes, as booleans (samples, steps, inputs)."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from ... import checks, machine

_DRAWS_AT_ONCE = 2**18


@dataclass(eq=False, repr=False)
class _Encoder(TransformerMixin, BaseEstimator):
    steps: int = 30
    _: KW_ONLY
    value_range: tuple[float, float] | None = None

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn each feature's range, unless `value_range` gives it."""
        X = validate_data(self, X, dtype=(np.float64, np.float32))
        if self.value_range is None:
            self.low_, self.high_ = X.min(axis=0).astype(float), X.max(axis=0).astype(float)
        else:
            ends = checks.floats(self.value_range, f"{type(self).__name__}: value_range")
            if ends.shape != (2,) or ends[0] >= ends[1]:
                raise ValueError(f"{type(self).__name__}: value_range={self.value_range} must be (low, high).")
            self.low_, self.high_ = (np.full(X.shape[1], end) for end in ends)
        return self

    def _levels_and_raster(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """The values scaled and clipped to 0 to 1, and a raster without spikes."""
        check_is_fitted(self)
        X = validate_data(self, X, dtype=(np.float64, np.float32), reset=False)
        steps = checks.whole(self.steps, f"{type(self).__name__}: steps", low=1)
        machine.require_memory(X.size * steps, "The raster of spikes", "Use fewer steps, or fewer samples at a time.")
        levels = (X - self.low_) / np.where(self.high_ > self.low_, self.high_ - self.low_, 1)
        return levels.clip(0, 1, out=levels), np.zeros((len(X), steps, X.shape[1]), bool)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        return tags


@dataclass(eq=False, repr=False, kw_only=True)
class RateEncoder(_Encoder):
    """Random spikes, at a rate that rises from 0 at the bottom of a feature's range to `max_rate` Hz at its top.

    There are `steps` steps of `dt` ms. Values beyond the range are clipped to it.
    """

    max_rate: float = 200.0
    dt: float = 1.0
    random_state: Any = None

    def transform(self, X: Any) -> np.ndarray:
        """Spikes, as booleans of (samples, steps, features)."""
        dt = checks.number(self.dt, "RateEncoder: dt", checks.POSITIVE)
        possible = checks.Domain(f"from 0 to {1000 / dt:g} Hz, which is a spike in every step", 0, 1000 / dt)
        chance = checks.number(self.max_rate, "RateEncoder: max_rate", possible) * dt / 1000
        levels, raster = self._levels_and_raster(X)
        random = np.random.default_rng(check_random_state(self.random_state).randint(2**31, size=4))
        together = max(1, _DRAWS_AT_ONCE // raster[0].size)
        for first in range(0, len(raster), together):
            part, chances = raster[first : first + together], levels[first : first + together, None] * chance
            np.less(random.random(part.shape, np.float32), chances.astype(np.float32), out=part)
        return raster

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.non_deterministic = True  # a sample's spikes depend on its place among the others
        return tags


@dataclass(eq=False, repr=False, kw_only=True)
class LatencyEncoder(_Encoder):
    """One spike for each value: in step 0 at the top of a feature's range, and later in proportion below it.

    The spikes take the share `window` of the `steps`, which leaves the network time to answer. A value within `silence`
    of the bottom, as a share of the range, gives none; with `silence=None` every value does.
    """

    window: float = 0.7
    silence: float | None = 0.0

    def transform(self, X: Any) -> np.ndarray:
        """Spikes, as booleans of (samples, steps, features)."""
        window = checks.number(self.window, "LatencyEncoder: window", checks.PROBABILITY)
        least = (
            -1 if self.silence is None else checks.number(self.silence, "LatencyEncoder: silence", checks.PROBABILITY)
        )
        levels, raster = self._levels_and_raster(X)
        steps = np.rint((1 - levels) * (window * (raster.shape[1] - 1))).astype(np.intp)
        np.put_along_axis(raster, steps[:, None], (levels > least)[:, None], axis=1)
        return raster
