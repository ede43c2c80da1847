"""Samples one at a time: their checks, their order, and their products with a unit's weights."""

from typing import Any

import numpy as np

from ..bundle import Bundle, Int64s, Reals
from ..intrinsics import address_of, prefetch
from ..jit import inner, kernel
from ..lanes import fma, halves, splat, total
from ..layers.strips import PANEL, load_panel, load_part, load_strip, strip_width
from ..philox import philox

ORDER_STREAM = -1
"""The high half of a shuffle's counters counts down from here, and that of other draws counts up from 0."""
_FAR_AHEAD, _NEAR_AHEAD = 16, 4
"""How many rows ahead short and long ones are fetched."""
_SHORT = 64
_MOST_FETCHED = 2048


class Samples(Bundle):
    """Rows, which take their turns epoch after epoch."""

    values: Reals
    features: int
    order: Int64s
    shuffles: int
    key: int
    epoch: int
    position: int
    """The next turn within the epoch."""


@kernel
def is_within(values: np.ndarray, low: float, high: float, has_middle: bool) -> bool:
    """Whether every value is one of the two ends or, with `has_middle`, between them."""
    faults = 0
    if has_middle:
        for k in range(values.size):
            faults |= not ((values[k] >= low) & (values[k] <= high))
    else:
        for k in range(values.size):
            faults |= (values[k] != low) & (values[k] != high)
    return faults == 0


@inner
def shuffle(order: Int64s, key: int, serial: int) -> None:
    for first in range(0, order.size, 4):
        low, high = philox(key, first, ORDER_STREAM - serial)
        for k in range(first, min(first + 4, order.size)):
            other = (low & 0xFFFFFFFF) * (k + 1) >> 32
            order[k], order[other] = order[other], order[k]
            low, high = high, low >> 32


@kernel
def reorder(order: Int64s, key: int, serial: int) -> None:
    shuffle(order, key, serial)


@inner
def begin_turn(samples: Samples) -> None:
    if samples.position == 0 and samples.shuffles:
        shuffle(samples.order, samples.key, samples.epoch)


@inner
def end_turn(samples: Samples, rows: int) -> bool:
    """Move on by so many rows, and return whether they closed the epoch."""
    samples.position += rows
    closes = samples.position == samples.order.size
    if closes:
        samples.position, samples.epoch = 0, samples.epoch + 1
    return closes


@inner
def row_at(values: Reals, order: Int64s, features: int, position: int) -> int:
    """Where the row of a turn begins. A later one is fetched, since the processor cannot guess a shuffled order."""
    later = order[min(position + (_FAR_AHEAD if features < _SHORT else _NEAR_AHEAD), order.size - 1)] * features
    # The last strip's load waits for the line after it too, although its lanes there are masked.
    for k in range(0, min(features, _MOST_FETCHED) + strip_width(values), strip_width(values)):
        prefetch(address_of(values, later + k))
    return order[position] * features


@inner
def dot(weights: Any, at: int, values: Any, row: int, count: int) -> float:
    """The weights must be filled up with zeros to whole strips."""
    width = strip_width(weights)
    sums, in_panels = splat(load_strip(weights, at), 0), count - count % (PANEL * width)
    if in_panels:
        wide = load_panel(weights, at) * load_panel(values, row)
        for k in range(PANEL * width, in_panels, PANEL * width):
            wide = fma(load_panel(weights, at + k), load_panel(values, row + k), wide)
        left, right = halves(wide)
        first, second = halves(left + right)
        sums = first + second
    for k in range(in_panels, count, width):
        sums = fma(load_strip(weights, at + k), load_part(values, row + k, count - k), sums)
    return total(sums)


@kernel
def find_largest(table: np.ndarray, columns: np.ndarray) -> None:
    """For each row the first column with its largest value. NumPy is slow at this for short rows."""
    for row in range(len(table)):
        best, largest = 0, table[row, 0]
        for column in range(1, table.shape[1]):
            value = table[row, column]
            best += (column - best) * (value > largest)
            largest = max(largest, value)
        columns[row] = best
