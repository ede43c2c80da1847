"""A layer of Gaussian units in float64, with a sample in each lane."""

import numpy as np

from .. import maths
from ..intrinsics import span
from ..jit import kernel
from ..lanes import fma, select, splat, store
from ..layers.products import multiply
from ..layers.strips import load_panel
from .panels import Workspace, by_rows, panel, panel_width, strips_for, table, turn, weigh

CHUNK = 48
"""The units whose responses are in hand at once, in the nearest cache."""
_FARTHEST = -600.0
"""Below this exponent a response counts as 0, or its products would be slow subnormal numbers."""


@kernel
def measure_from_middle(centres: np.ndarray, origin: np.ndarray, moved: np.ndarray, halves: np.ndarray) -> None:
    """Squared distances are worked out from products, which lose least near the origin."""
    for k in range(origin.size):
        origin[k] = 0
    for unit in range(len(centres)):
        for k in range(origin.size):
            origin[k] += centres[unit, k] / len(centres)
    for unit in range(len(centres)):
        halves[unit] = 0
        for k in range(origin.size):
            moved[unit, k] = centres[unit, k] - origin[k]
            halves[unit] += moved[unit, k] ** 2 / 2


@kernel
def respond(
    space: Workspace,
    units: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    coef: np.ndarray,
    intercept: np.ndarray,
    X: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill `out` with the outputs or, if `coef` is empty, with the units' responses.

    `units` has the origin, the centres from there, half their squared lengths, and one over their squared widths.
    The workspace needs a line for each feature and output, and CHUNK + 1 more.
    """
    (origin, centres, halves, gains), lines, outputs = units, space.lines, len(coef)
    (count, features), lanes = centres.shape, panel_width(lines)
    chunk, sums, own_halves = features, features + CHUNK, (features + CHUNK + outputs) * lanes
    for first in range(0, len(X), lanes):
        rows = min(lanes, len(X) - first)
        strips, squares = strips_for(lines, rows), splat(load_panel(lines, 0), 0)
        turn(table(span(X), first * features, features), panel(lines, 0), rows, features)
        for k in range(features):
            x = load_panel(lines, k * lanes) - origin[k]
            store(lines, k * lanes, x)
            squares = fma(x, x, squares)
        store(lines, own_halves, squares * 0.5)
        for output in range(outputs):
            store(lines, (sums + output) * lanes, splat(squares, intercept[output]))
        for unit in range(0, count, CHUNK):
            taken, left = min(CHUNK, count - unit), by_rows(space, span(centres), unit * features, features)
            weigh(space, panel(lines, chunk), left, panel(lines, 0), (taken, features, strips))
            for k in range(taken):
                at = (chunk + k) * lanes
                power = (load_panel(lines, at) - load_panel(lines, own_halves) - halves[unit + k]) * gains[unit + k]
                store(lines, at, select(power < _FARTHEST, 0, maths.exp(select(power < 0, power, 0))))
            if outputs:
                so_far, left = panel(lines, sums), by_rows(space, span(coef), unit, count)
                multiply(space.product, so_far, so_far, left, panel(lines, chunk), (outputs, taken, strips))
            else:
                turn(panel(lines, chunk), table(span(out), first * count + unit, count), taken, rows)
        if outputs:
            turn(panel(lines, sums), table(span(out), first * outputs, outputs), outputs, rows)
