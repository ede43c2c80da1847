"""A perceptron's weighted sums, four rows at a time.

They are added in the order of `rows.dot`, so that a sample that was learnt stays on its side of the threshold.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from ..bundle import Reals
from ..intrinsics import address_of, prefetch, span
from ..jit import inner, kernel
from ..lanes import Lanes, convert, fma, joined, select, splat, store
from ..layers.strips import PANEL, first_aligned, is_finite, load_part, load_strip, store_first, strip_width

ROWS_AT_ONCE = 4
_BYTES_AHEAD = 2048
Starts = tuple[int, int, int, int]


@intrinsic
def _totals(typing: Any, lanes: Any) -> Any:
    """The `total` of each row's strip."""

    def lower(context: Any, builder: Any, sig: Any, arguments: Any) -> Any:
        value = arguments[0]
        while half := value.type.count // ROWS_AT_ONCE // 2:
            sides = [[k for k in range(value.type.count) if k // half % 2 == side] for side in (0, 1)]
            orders = (ir.VectorType(ir.IntType(32), len(side))(side) for side in sides)
            value = builder.fadd(*(builder.shuffle_vector(value, value, order) for order in orders))
        return value

    return Lanes(lanes.dtype, ROWS_AT_ONCE)(lanes), lower


@inner
def _add_strip(sums: Any, weights: Reals, values: Reals, rows: Starts, k: int, count: int) -> Any:
    first = joined(load_part(values, rows[0] + k, count), load_part(values, rows[1] + k, count))
    second = joined(load_part(values, rows[2] + k, count), load_part(values, rows[3] + k, count))
    twice = joined(load_strip(weights, k), load_strip(weights, k))
    return fma(joined(twice, twice), joined(first, second), sums)


@inner
def _dots(zeros: Any, weights: Reals, values: Reals, rows: Starts, features: int) -> Any:
    width = strip_width(weights)
    in_panels, sums = features - features % (PANEL * width), zeros
    if in_panels:
        a = b = c = d = zeros
        for k in range(0, in_panels, PANEL * width):
            a = _add_strip(a, weights, values, rows, k, width)
            b = _add_strip(b, weights, values, rows, k + width, width)
            c = _add_strip(c, weights, values, rows, k + 2 * width, width)
            d = _add_strip(d, weights, values, rows, k + 3 * width, width)
        sums = (a + c) + (b + d)
    for k in range(in_panels, features, width):
        sums = _add_strip(sums, weights, values, rows, k, features - k)
    return _totals(sums) + weights[weights.size - width]


@inner
def lead(best: Any, largest: Any, unit: int, sums: Any) -> tuple[Any, Any]:
    """The first unit with the largest sum so far, and that sum."""
    return select(sums > largest, unit, best), select(sums > largest, sums, largest)


@inner
def class_of(winners: np.ndarray, best: Any, largest: Any, units: int) -> Any:
    """A single unit stands for two classes."""
    return convert(winners, select(largest >= 0, 1, best) if units == 1 else best)


@kernel
def weigh_rows(weights: np.ndarray, X: np.ndarray, out: np.ndarray, winners: np.ndarray, room: np.ndarray) -> bool:
    """Fill `out` with the sums, or else `winners` with the classes. Return whether the sums are finite.

    `room` has the size of ROWS_AT_ONCE + 1 rows of weights. Many units read long rows more quickly from aligned copies.
    """
    (units, stride), features, width = weights.shape, X.shape[1], strip_width(weights)
    given, spare, aligned, coming = span(X), span(room), first_aligned(room), 0
    copies, share = units > 2 and features > PANEL * width, ROWS_AT_ONCE * features // units + width
    zeros = splat(load_strip(spare, 0), 0)
    zeros = joined(joined(zeros, zeros), joined(zeros, zeros))
    poison, last = _totals(zeros), min(ROWS_AT_ONCE, len(X)) - 1
    for block in range(0, len(X), ROWS_AT_ONCE):
        first = min(block, len(X) - 1 - last)  # the last block reaches back
        for row in range(last + 1 if copies else 0):
            for k in range(0, features, width):
                store(spare, aligned + row * stride + k, load_part(given, (first + row) * features + k, features - k))
        values, at, step = (spare, aligned, stride) if copies else (given, first * features, features)
        rows = at, at + min(1, last) * step, at + min(2, last) * step, at + last * step
        end = (first + 2 * ROWS_AT_ONCE) * features + _BYTES_AHEAD // X.itemsize
        best, largest = splat(poison, 0), splat(poison, -math.inf)
        for unit in range(units):
            stop = min(coming + share, end)
            while coming < stop:  # a few lines for each unit, so that memory works meanwhile
                prefetch(address_of(given, coming))
                coming += width
            sums = _dots(zeros, span(weights[unit]), values, rows, features)
            poison = fma(sums, 0, poison)
            best, largest = lead(best, largest, unit, sums)
            if out.size:
                store(spare, room.size - ROWS_AT_ONCE, sums)
                for row in range(last + 1):
                    span(out)[(first + row) * units + unit] = spare[room.size - ROWS_AT_ONCE + row]
        if winners.size:
            store_first(span(winners), first, class_of(winners, best, largest, units), last + 1)
    return is_finite(poison)
