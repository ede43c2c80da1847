"""Feedforward networks whose weights lie in one flat array, alone or as a population of one shape.

Each layer has a row of weights for each input and then a row of biases. `layout` holds the hidden and the output
activation, and then the size of each layer from the inputs on. Both kernels add up in the same order, in float64,
and convert their inputs and outputs.
"""

import math
from typing import Any

import numpy as np

from ..bundle import CACHE_LINE, Reals
from ..intrinsics import span
from ..jit import inner, kernel
from ..lanes import fma, joined, select, splat, store
from ..layers.strips import load_panel, load_part, load_strip, strip_width, transpose
from ..layers.units import response
from ..philox import philox
from .panels import Workspace, by_columns, panel, panel_width, strips_for, table, turn, weigh, weigh_lines

STEP = -1
"""The activation of a threshold unit."""
FIRST_SIZE = 2
_FEW_WEIGHTS = 128


@inner
def _activation(layout: np.ndarray, layer: int) -> int:
    return layout[int(layer == layout.size - 1)]


@inner
def _fire(sums: Any) -> Any:
    return select(sums >= 0, splat(sums, 1), 0)


@kernel
def run_rows(layout: np.ndarray, weights: np.ndarray, X: np.ndarray, out: np.ndarray, scratch: np.ndarray) -> bool:
    """Row after row, with units in the lanes. Return whether X is finite.

    Each member has its own rows of `out`, and of X unless X has only one member's. `scratch` has room for two layers.
    """
    features, outputs, width, poison = layout[FIRST_SIZE], layout[layout.size - 1], strip_width(weights), 0.0
    rows, given_rows = out.size // outputs // len(weights), X.size // features
    for member in range(len(weights)):
        for row in range(member * rows, (member + 1) * rows):
            at, source, target = member * weights.shape[1], 0, scratch.size // 2
            first = (row if row < given_rows else row - member * rows) * features
            for k in range(features):
                scratch[k] = X[first + k]
                poison += scratch[k] * 0
            for layer in range(FIRST_SIZE + 1, layout.size):
                inputs, units, activation = layout[layer - 1], layout[layer], _activation(layout, layer)
                for unit in range(0, units, width):
                    sums = splat(load_strip(scratch, 0), 0)
                    for k in range(inputs):
                        sums = fma(load_part(weights, at + k * units + unit, units - unit), scratch[source + k], sums)
                    sums = sums + load_part(weights, at + inputs * units + unit, units - unit)
                    store(scratch, target + unit, _fire(sums) if activation == STEP else response(activation, sums))
                at, source, target = at + (inputs + 1) * units, target, source
            for k in range(outputs):
                out[row * outputs + k] = scratch[source + k]
    return poison == 0


@inner
def _run_panel(space: Workspace, layout: np.ndarray, weights: Reals, at: int, strips: int, widest: int) -> int:
    """From the inputs in the first lines, to the outputs in the lines from the one that is returned."""
    lines, source, target = space.lines, 0, widest
    for layer in range(FIRST_SIZE + 1, layout.size):
        inputs, units, activation = layout[layer - 1], layout[layer], _activation(layout, layer)
        is_small = inputs * units <= _FEW_WEIGHTS
        if not is_small:
            left = by_columns(space, weights, at, units)
            weigh(space, panel(lines, target), left, panel(lines, source), (units, inputs, strips))
        for unit in range(units):
            line, bias = (target + unit) * panel_width(lines), weights[at + inputs * units + unit]
            sums = (
                weigh_lines(weights, at + unit, inputs, lines, source, units) if is_small else load_panel(lines, line)
            )
            store(lines, line, _fire(sums + bias) if activation == STEP else sums + bias)
        for unit in range(0, units * (activation != STEP), 2):  # two at once hide the latency of a response
            line = (target + unit) * panel_width(lines)
            both = joined(load_panel(lines, line), load_panel(lines, line + panel_width(lines)))
            store(lines, line, response(activation, both))
        at, source, target = at + (inputs + 1) * units, target, source
    return source


@kernel
def run_panels(
    space: Workspace, layout: np.ndarray, weights: np.ndarray, X: np.ndarray, out: np.ndarray, widest: int
) -> bool:
    """The same with rows in the lanes, for when there are many. The workspace needs three layers' lines.

    With weights in float32 it gives up, and returns False, at an input that is not -1, 0 or 1.
    """
    features, outputs, lines, faults = layout[FIRST_SIZE], layout[layout.size - 1], space.lines, False
    rows, staged = out.size // outputs // len(weights), 2 * widest * panel_width(lines)
    width, is_single = strip_width(lines), strip_width(lines) > CACHE_LINE // 8
    for member in range(len(weights)):
        for first in range(0, rows, panel_width(lines)):
            count, row = min(panel_width(lines), rows - first), member * rows + first
            at = (row if row * features < X.size else first) * features
            for k in range(count * features):
                lines[staged + k] = value = np.float64(X[np.uint64(at + k)])
                faults |= (value != 0) & (abs(value) != 1) if is_single else value * 0 != 0
            if faults and is_single:
                return False
            for down in range(0, count, width):  # in whole squares, since what lies past the edges does no harm
                for k in range(0, features, width):
                    square = table(lines, staged + down * features + k, features)
                    transpose(square, table(lines, k * panel_width(lines) + down, panel_width(lines)))
            last = _run_panel(space, layout, span(weights), member * weights.shape[1], strips_for(lines, count), widest)
            if outputs > 1:  # a single line is a table already
                turn(panel(lines, last), table(lines, staged, outputs), outputs, count)
            at = staged if outputs > 1 else last * panel_width(lines)
            for k in range(count * outputs):
                out[np.uint64(row * outputs + k)] = lines[at + k]
    return not faults


@kernel
def perturb(weights: np.ndarray, size: float, key: int, serial: int, population: np.ndarray) -> None:
    """Fill pairs of members with the weights, each moved up or down by `size`, the second against the first.

    The last member gets them as they are.
    """
    for k in range(weights.size):
        population[-1, k] = weights[k]
    for pair in range(len(population) // 2):
        for first in range(0, weights.size, 64):
            signs = philox(key, pair * weights.size + first, serial)[0]
            for k in range(first, min(first + 64, weights.size)):
                step = size if signs >> (k - first) & 1 else -size
                population[2 * pair, k], population[2 * pair + 1, k] = weights[k] + step, weights[k] - step


@kernel
def follow_gains(weights: np.ndarray, population: np.ndarray, scores: np.ndarray, rate: float) -> None:
    """Step along each pair's perturbation by its gain over its opposite, with the gains scaled to length `rate`."""
    length = 0.0
    for first in range(0, scores.size - 1, 2):
        length = math.hypot(length, scores[first] - scores[first + 1])
    for first in range(0, scores.size - 1 if length else 0, 2):
        share = (scores[first] - scores[first + 1]) / length * rate
        for k in range(weights.size):
            weights[k] += share * (population[first, k] - population[-1, k])
