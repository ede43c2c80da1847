"""Weighted sums for a table that is stored by columns, as frames are, with a row in each lane.

They are added in the order of `rows.dot`, so that a sample's class does not depend on how its table is stored.
"""

import math
from typing import Any

import numpy as np

from ..bundle import Reals
from ..intrinsics import address_of, prefetch, span
from ..jit import inner, kernel
from ..lanes import bits, fma, splat, store
from ..layers.strips import first_aligned, load_panel, strip_width
from .panels import panel_width
from .sums import class_of, lead


@inner
def _chain(sums: Any, weights: Reals, values: Reals, row: int, rows: int, first: int, stop: int, step: int) -> Any:
    for k in range(first, stop, step):
        sums = fma(load_panel(values, k * rows + row), weights[k], sums)
    return sums


@inner
def _lane_of_dot(weights: Reals, values: Reals, row: int, rows: int, features: int, lane: int) -> Any:
    width, step = strip_width(weights), panel_width(weights)
    sums, in_panels = splat(load_panel(values, row), 0), features - features % step
    if in_panels:
        a = _chain(sums, weights, values, row, rows, lane, in_panels, step)
        b = _chain(sums, weights, values, row, rows, lane + width, in_panels, step)
        c = _chain(sums, weights, values, row, rows, lane + 2 * width, in_panels, step)
        d = _chain(sums, weights, values, row, rows, lane + 3 * width, in_panels, step)
        sums = (a + c) + (b + d)
    return _chain(sums, weights, values, row, rows, in_panels + lane, features, width)


@kernel
def weigh_columns(
    weights: np.ndarray,
    columns: np.ndarray,
    out: np.ndarray,
    winners: np.ndarray,
    start: int,
    stop: int,
    room: np.ndarray,
) -> bool:
    """As `weigh_rows`, for at least a panel of rows. `room` has a line for each lane of a strip, and one more."""
    (features, rows), width, lanes, values = columns.shape, strip_width(weights), panel_width(weights), span(columns)
    lines, units, faults = span(room[first_aligned(room) :]), len(weights), 0
    for first in range(start, stop, lanes):
        row, ahead = min(first, stop - lanes), 0
        best, largest = splat(load_panel(lines, 0), 0), splat(load_panel(lines, 0), -math.inf)
        for unit in range(units):
            own = span(weights[unit])
            for lane in range(width):
                while ahead * units * width < features * (unit * width + lane + 1):  # evenly, so memory works meanwhile
                    for k in range(lanes, 2 * lanes, width):
                        prefetch(address_of(values, ahead * rows + row + k))
                    ahead += 1
                store(lines, lane * lanes, _lane_of_dot(own, values, row, rows, features, lane))
            half = width // 2 * lanes
            while half >= lanes:
                for at in range(0, half, lanes):
                    store(lines, at, load_panel(lines, at) + load_panel(lines, at + half))
                half //= 2
            sums = load_panel(lines, 0) + own[own.size - width]
            faults |= bits(sums * 0 == 0) != bits(splat(sums, 0) == 0)
            best, largest = lead(best, largest, unit, sums)
            store(lines, 0, sums)
            for lane in range(lanes if out.size else 0):
                out[np.uint64(row + lane), np.uint64(unit)] = lines[lane]
        if winners.size:
            store(winners, row, class_of(winners, best, largest, units))
    return faults == 0
