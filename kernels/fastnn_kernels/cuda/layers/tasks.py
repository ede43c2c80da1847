"""The table of tasks that make up one step of training.

All reals lie in one array, and a task names its matrices by where they begin in it. Each task but SCORE is a product,
left (rows x depth) times right (depth x columns), and its kind says what becomes of the result.
"""

from typing import NamedTuple

import numpy as np

FORWARD, SCORE, BACKWARD, UPDATE = range(4)
NO_PICKS, PICKS_ROWS, PICKS_TERMS = range(3)
NONE = -1
"""In the place of a matrix that there is not."""
BATCH = 0
"""In the place of `rows` or `depth`: the number of samples in this step."""
PATCH = 4
"""A thread sums a square with so many outputs on each side, in registers."""
BANKS = 32
"""Shared memory's."""


class Task(NamedTuple):
    kind: int
    rows: int
    columns: int
    depth: int
    left: int
    """For SCORE, the output units' weighted sums."""
    row_step: int
    term_step: int
    picks: int
    """Which of the left factor's indices counts the batch's samples among the data."""
    right: int
    """For SCORE, the targets."""
    out: int
    """For UPDATE, the weights. Their first moments, second moments and mask follow at the distance `field_step`."""
    beside: int = NONE
    """The biases for FORWARD, sample weights for SCORE, outputs for BACKWARD, and transposed weights for UPDATE."""
    activation: int = 0
    is_penalised: int = 0
    across_bits: int = 0
    down_bits: int = 0
    """A tile has 2^across_bits by 2^down_bits patches. A block's further threads split the depth among them."""
    first_block: int = 0
    """Which block takes the first tile, so that tasks that run side by side spread out."""
    ends_stage: int = 1
    """Whether the next task needs this one's results."""


TASK = np.dtype([(name, np.int64) for name in Task._fields], align=True)  # or each field is loaded byte by byte


class Setup(NamedTuple):
    """What holds for all tasks. The optimiser's settings have the names that they have in its bundle."""

    batch: int
    field_step: int
    is_masked: int
    loss: int
    has_labels: int
    """Whether a sample's target is the number of its class, and not a row of values."""
    is_adam: int
    is_nesterov: int
    alpha: float
    beta_1: float
    beta_2: float
    epsilon: float
    negligible: float


def shared_reals(threads: int) -> int:
    """The shared memory that a block needs."""
    return PATCH * PATCH * (threads + BANKS)
