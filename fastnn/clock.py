"""Converting between milliseconds and whole steps."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from . import checks

NEVER = 2**60
"""A step that no run reaches."""
LONGEST_DELAY = 2**24
LONGEST_REFRACTORY = 2**29


class Clock:
    def __init__(self, dt: float) -> None:
        self.dt = dt
        # Dividing by 10 gives the float nearest to 0.3; multiplying by 0.1 does not.
        ratio = Fraction(dt).limit_denominator(10**6)
        self._above, self._below = map(float, ratio.as_integer_ratio()) if float(ratio) == dt else (dt, 1.0)

    def time(self, steps: Any) -> Any:
        """Milliseconds, for a number or an array of steps."""
        return steps * self._above / self._below

    def steps(self, duration: Any, what: str, longest: int = NEVER) -> int:
        """The steps in a single duration, which must lie on the grid."""
        duration = checks.number(duration, what, checks.NON_NEGATIVE)
        exact = duration / self.dt
        steps = round(exact)
        if steps > longest:
            raise ValueError(self._too_long(duration, what, longest))
        if abs(exact - steps) > 1e-6 + 1e-13 * steps:
            below, above = (self.time(math.floor(exact) + k) for k in (0, 1))
            raise ValueError(
                f"{what}={duration:.12g} ms is not a multiple of dt={self.dt:g} ms; use {below:.12g} or {above:.12g}."
            )
        return steps

    def positive_steps(self, duration: Any, what: str, longest: int = NEVER) -> int:
        steps = self.steps(duration, what, longest)
        if steps == 0:
            raise ValueError(f"{what}=0 ms is shorter than one step; use {self.dt:g} or more.")
        return steps

    def nearest_steps(self, durations: Any, what: str, longest: int = NEVER) -> Any:
        """Each duration rounded to whole steps, as floats."""
        steps = np.rint(np.divide(durations, self.dt))
        if steps.max(initial=0) > longest:
            raise ValueError(self._too_long(np.max(durations), what, longest))
        return steps

    def window(self, start: Any, stop: Any) -> tuple[int, int]:
        """The steps of `start=` and `stop=`."""
        first = self.steps(start, "start")
        last = NEVER if stop is None or stop == math.inf else self.steps(stop, "stop")
        if last < first:
            raise ValueError(f"stop={stop} ms lies before start={start} ms; swap them.")
        return first, last

    def _too_long(self, duration: float, what: str, longest: int) -> str:
        return f"{what} reaches {duration:g} ms, past the limit of {longest:,} steps ({self.time(longest):g} ms)."
