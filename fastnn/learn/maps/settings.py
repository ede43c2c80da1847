"""A map's parameters, checked and with their defaults worked out."""

import reprlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from ... import checks, machine
from .lattice import Lattice
from .search import METRICS

MOST_NODES = 2**24
_RATE = checks.Domain("from 0 to 1, the share of the way that a winner moves", 0.0, 1.0)
_WIDTH = checks.Domain("from 0 to 1e9 nodes", 0.0, 1e9)


@dataclass(frozen=True)
class Schedule:
    start: float
    end: float
    exponential: bool

    def at(self, steps: Any, count: int) -> Any:
        """The values at some of `count` steps. The last step has the end value, even if it is also the first."""
        done = np.minimum(steps / (count - 1), 1.0) if count > 1 else np.ones_like(steps, float)
        if self.start == self.end:
            return np.full_like(done, self.end)
        if self.exponential:
            return self.start ** (1 - done) * self.end**done
        return self.start * (1 - done) + self.end * done


def lattice_of(som: Any, shape: Any) -> Lattice:
    sides = [shape] if np.isscalar(shape) else shape
    if not isinstance(sides, tuple | list | np.ndarray) or len(sides) not in (1, 2):
        raise ValueError(f"SOM: shape={reprlib.repr(shape)} must be (rows, columns), or the length of a chain.")
    rows, columns = [1, *(checks.whole(side, f"SOM: in shape={shape}, side", low=1) for side in sides)][-2:]
    if rows * columns > MOST_NODES:
        raise ValueError(f"SOM: shape={shape} has {rows * columns:,} nodes; use at most {MOST_NODES:,}.")
    hexagonal = checks.one_of(som.grid, ("rectangular", "hexagonal"), "SOM: grid") == "hexagonal"
    if checks.flag(som.toroidal, "SOM: toroidal") and hexagonal and rows % 2 and rows > 1:
        raise ValueError(
            f"SOM: shape={shape} has an odd number of rows, so its hexagons cannot wrap into a torus; use {rows - 1} "
            f"or {rows + 1} rows."
        )
    return Lattice(rows, columns, hexagonal, bool(som.toroidal))


def metric_of(som: Any) -> str:
    return checks.one_of(som.metric, tuple(METRICS), "SOM: metric")


class Settings:
    def __init__(self, som: Any) -> None:
        self.lattice, self.metric = lattice_of(som, som.shape), metric_of(som)
        self.threads = machine.thread_count(som.threads)
        self.epochs = checks.whole(som.max_iter, "SOM: max_iter", low=1)
        self.is_online = checks.one_of(som.algorithm, ("batch", "online"), "SOM: algorithm") == "online"
        self.shuffle = checks.flag(som.shuffle, "SOM: shuffle")
        self.progress = None if som.progress is None else checks.flag(som.progress, "SOM: progress")
        self._exponential = checks.one_of(som.schedule, ("exponential", "linear"), "SOM: schedule") == "exponential"
        if som.neighbourhood is not None:
            checks.one_of(som.neighbourhood, ("gaussian", "bubble"), "SOM: neighbourhood (or None)")
        self.gaussian = som.neighbourhood == "gaussian"
        self.rate = self._schedule("learning_rate", som.learning_rate_init, som.learning_rate_end, _RATE)
        self.sigma = self._sigma(som.sigma_init, som.sigma_end) if som.neighbourhood else Schedule(0, 0, False)
        self.init = som.init
        if isinstance(som.init, str) and checks.one_of(som.init, ("auto", "pca", "sample"), "SOM: init") == "auto":
            self.init = "pca" if som.neighbourhood else "sample"

    def _sigma(self, start: Any, end: Any) -> Schedule:
        longest = max(self.lattice.rows, self.lattice.columns)
        if start is not None:
            start = checks.number(start, "SOM: sigma_init", _WIDTH)
        if end is None:
            end = min(0.5 if self.gaussian else 1.0, np.inf if start is None else start)
        if start is None:
            start = max(longest / (4 if self.gaussian else 2), checks.number(end, "SOM: sigma_end", _WIDTH))
        return self._schedule("sigma", start, end, _WIDTH)

    def _schedule(self, name: str, start: Any, end: Any, domain: checks.Domain) -> Schedule:
        start, end = checks.number(start, f"SOM: {name}_init", domain), checks.number(end, f"SOM: {name}_end", domain)
        if self._exponential and start != end and min(start, end) == 0:
            raise ValueError(
                f"SOM: an exponential schedule cannot go from {name}_init={start:g} to {name}_end={end:g}; use values "
                "above 0, or schedule='linear'."
            )
        return Schedule(start, end, self._exponential)
