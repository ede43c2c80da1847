"""What cohorts, drives and plastic connections share: each does its work in the loop through one stage per part."""

import enum
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from fastnn_kernels.bundle import Bundle
from fastnn_kernels.jit import callback
from fastnn_kernels.structures import Outbox, Stage

from ..clock import Clock
from .layout import Layout
from .shares import Share
from .state import State

NEGLIGIBLE = {"float32": 1e-30, "float64": 1e-290}
"""Decaying values below this are set to zero, before they turn subnormal and slow."""


@dataclass(frozen=True)
class Site:
    """What every component is built on."""

    MOST_STEPS_APART: ClassVar[int] = 32
    """How far one part can run ahead of what it has heard from another."""

    clock: Clock
    seed: int
    dtype: np.dtype
    layout: Layout
    state: State
    outboxes: list[Outbox]


def stage(function: Callable[[Any, int], None], bundle: Bundle) -> Stage:
    """A stage that calls the function on the bundle, which the caller keeps alive."""
    call = Stage(bundle.real, function=callback(function, bundle._numba_type_).address, argument=bundle.address)
    vars(call)["work"] = function, bundle
    return call


def work_of(call: Stage) -> tuple[Callable[[Any, int], None], Any]:
    """The function and the bundle that a stage was made from, for a GPU to do the same."""
    return vars(call)["work"]


class Phase(enum.IntEnum):
    """The order of stages in a step. Early spikes arrive before all of them, and late ones before LATE_INPUT."""

    FEED = enum.auto()
    EARLY_INPUT = enum.auto()
    BEFORE_UPDATE = enum.auto()
    UPDATE = enum.auto()
    AFTER_UPDATE = enum.auto()
    LATE_INPUT = enum.auto()


class Component:
    phase = Phase.UPDATE
    stages: list[Stage]
    """One for each part, or none."""
    helper: "Component | None" = None
    """A component that works for this one in another phase."""

    def restart(self, kept: Collection[str]) -> None:
        """Go back to the initial state, except in the variables named."""

    def begin_trial(self, trial: int) -> None:
        """Get ready to run from time 0."""

    def refresh(self, step: int) -> None:
        """Take note that the state may have been set."""

    def shares(self) -> list[Share]:
        """For a checkpoint: each part's arrays that change as the simulation runs."""
        return []

    def save(self) -> dict[str, Any]:
        """For a checkpoint: all else that the network and the trial's number do not tell."""
        return {}

    def load(self, saved: dict[str, Any], step: int) -> None:
        """Go on from what `save` gave at a step. The trial has begun, and the shares are filled afterwards."""
