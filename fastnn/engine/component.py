"""What cohorts, sources and drives share: each does its work in the loop through one stage per part."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastnn_kernels.bundle import Bundle
from fastnn_kernels.jit import callback
from fastnn_kernels.structures import Outbox, Stage

from ..clock import Clock
from .layout import Layout
from .state import State


@dataclass(frozen=True)
class Site:
    """What every component is built on."""

    clock: Clock
    seed: int
    dtype: np.dtype
    layout: Layout
    state: State
    outboxes: list[Outbox]


def stage(function: Callable[[Any, int], None], bundle: Bundle) -> Stage:
    """A stage that calls the function on the bundle, which the caller keeps alive."""
    return Stage(bundle.real, function=callback(function, bundle._numba_type_).address, argument=bundle.address)


class Component:
    stages: list[Stage]
    """One for each part."""

    def begin_trial(self, trial: int) -> None:
        """Get ready to run from time 0."""
