"""What a run records, and what any place that keeps it must offer."""

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ..clock import Clock


@dataclass(frozen=True, eq=False)
class Recording:
    """The spikes, or one variable, of some neurons of a population. Durations are in steps."""

    name: str
    population: str
    variable: str | None
    """None for spikes."""
    unit: str
    ids: np.ndarray
    """Indices in the population, ascending."""
    every: int
    start: int
    stop: int

    @property
    def first_sample(self) -> int:
        return (self.start // self.every + 1) * self.every

    def samples_by(self, step: int) -> int:
        return max(0, min(step, self.stop) // self.every - self.start // self.every)

    def since(self, step: int) -> "Recording":
        """The recording in a trial that is known only from a step on."""
        return replace(self, start=step, stop=max(step, self.stop)) if step > self.start else self


@dataclass(frozen=True)
class Header:
    clock: Clock
    seed: int
    dtype: np.dtype
    populations: dict[str, int]
    synapses: int
    recordings: list[Recording]

    @functools.cached_property
    def spike_index(self) -> dict[str, int]:
        """The position of each spike recording, by name."""
        return {each.name: k for k, each in enumerate(self.recordings) if each.variable is None}

    @functools.cached_property
    def trace_index(self) -> dict[str, dict[str, int]]:
        """The position of each trace, by name and then variable."""
        index: dict[str, dict[str, int]] = {}
        for k, each in enumerate(self.recordings):
            if each.variable is not None:
                index.setdefault(each.name, {})[each.variable] = k
        return index

    def empty_columns(self, recording: int) -> list[np.ndarray]:
        described = self.recordings[recording]
        if described.variable:
            return [np.empty((0, described.ids.size), self.dtype)]
        return [np.empty(0, np.float64), np.empty(0, np.int64)]


class Timings(NamedTuple):
    """Wall-clock seconds to build the network, to compile or load its kernels, and to simulate this trial so far.

    `synaptic_events` counts the spikes delivered through synapses in this trial; drives are not counted.
    """

    build: float
    compile: float
    simulate: float
    synaptic_events: int


@dataclass
class SpikeLimits:
    """How many spikes of each recording a view may see, where its last step can still gain some."""

    counts: dict[int, int] = field(default_factory=dict)

    def of(self, recording: int) -> float:
        return self.counts.get(recording, math.inf)


class Trial(NamedTuple):
    """How far a trial has come."""

    place: int
    """Its position in the archive, in the order in which trials were run."""
    number: int
    steps: int
    timings: Timings
    limits: SpikeLimits
    finished: bool
    """Whether the last call to `run` reached its end."""
    first_step: int = 0
    """Where its recordings begin, if it was resumed without the earlier ones."""


class History:
    """The finished trials. It only grows, so that all runs of a simulator can share it."""

    def __init__(self) -> None:
        self.finished: list[Trial] = []
        self._by_number: dict[int, list[Trial]] = {}
        self.highest_number = -1

    def add(self, trial: Trial) -> None:
        self.finished.append(trial)
        self._by_number.setdefault(trial.number, []).append(trial)
        self.highest_number = max(self.highest_number, trial.number)

    def find(self, number: int, before: int) -> Trial | None:
        """The last trial of that number before a place."""
        return next((trial for trial in reversed(self._by_number.get(number, [])) if trial.place < before), None)


class Archive(ABC):
    """For each trial and recording, columns that only grow: spike times and neuron indices, or rows of samples."""

    header: Header

    @abstractmethod
    def columns(self, place: int, recording: int) -> AbstractContextManager[Sequence[Any]]:
        """The columns, which slice like arrays while the block lasts."""

    @abstractmethod
    def about(self, subject: str) -> dict[str, Any]:
        """The run's "description", "metadata", "versions" or "units"."""

    def settled(self) -> "Archive":
        """The archive, with everything that has been simulated in it."""
        return self


class WritableArchive(Archive):
    @abstractmethod
    def begin_trial(self, first_step: int, steps: int) -> None:
        """`steps` is a guess at its length."""

    @abstractmethod
    def append(self, recording: int, *parts: np.ndarray) -> None:
        """Add to each column of a recording, in the latest trial."""
