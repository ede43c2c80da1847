"""The output units and their loss. Cross-entropy is taken from the weighted sums, so it never meets log(0)."""

import math
from typing import Any

from .. import maths
from ..bundle import Int64s, Reals
from ..intrinsics import element
from ..jit import inner
from ..lanes import fma, greatest, select, splat, store, total
from .calls import call_back
from .strips import load_strip, strip_width
from .structures import LOG_LOSS, SOFTMAX, Objective
from .units import loss_and_delta, response


@inner
def _softmax(values: Reals, at: int, is_unit: Reals) -> Any:
    """Replace a row by its softmax. Return its greatest value, and the sum of exp(value - greatest)."""
    width, peaks = strip_width(values), splat(load_strip(values, at), -math.inf)
    for lane in range(0, is_unit.size, width):
        z = select(load_strip(is_unit, lane) > 0, load_strip(values, at + lane), peaks)
        peaks = select(z > peaks, z, peaks)
    peak, totals = greatest(peaks), splat(peaks, 0)
    for lane in range(0, is_unit.size, width):
        power = select(load_strip(is_unit, lane) > 0, maths.exp(load_strip(values, at + lane) - peak), 0)
        store(values, at + lane, power)
        totals = totals + power
    divisor = total(totals)
    for lane in range(0, is_unit.size, width):
        store(values, at + lane, load_strip(values, at + lane) * (element(values, 1) / divisor))
    return peak, divisor


@inner
def _stage_targets(objective: Objective, rows: int) -> None:
    """Lay the targets out in `deltas`, long enough before they are loaded as lanes."""
    deltas, units, targets = objective.deltas, objective.units, objective.targets
    for row in range(objective.first_row, objective.first_row + rows):
        sample, at = objective.samples[objective.at + row], row * objective.stride
        for lane in range(0, objective.is_unit.size, strip_width(deltas)):
            store(deltas, at + lane, splat(load_strip(deltas, at), 0))
        if objective.labels.size:
            deltas[at + objective.labels[sample]] = 1
        else:
            for unit in range(units):
                deltas[at + unit] = targets[sample * units + unit]


@inner
def _score_softmax(objective: Objective, at: int, label: int, weight: float) -> float:
    outputs, deltas, is_unit = objective.outputs, objective.deltas, objective.is_unit
    right, width = outputs[at + label], strip_width(outputs)
    peak, divisor = _softmax(outputs, at, is_unit)
    if objective.loss == LOG_LOSS:
        for lane in range(at, at + is_unit.size, width):
            store(deltas, lane, (load_strip(outputs, lane) - load_strip(deltas, lane)) * weight)
        return peak - right + math.log(divisor)
    squares = shared = splat(load_strip(outputs, at), 0)
    for lane in range(at, at + is_unit.size, width):
        error = load_strip(outputs, lane) - load_strip(deltas, lane)
        squares, shared = fma(error, error, squares), fma(error, load_strip(outputs, lane), shared)
    for lane in range(at, at + is_unit.size, width):
        share = load_strip(outputs, lane)
        store(deltas, lane, share * (share - load_strip(deltas, lane) - total(shared)) * weight)
    return total(squares) / 2


@inner
def _score_units(objective: Objective, at: int, weight: float) -> float:
    outputs, deltas, is_unit = objective.outputs, objective.deltas, objective.is_unit
    losses = splat(load_strip(outputs, at), 0)
    for lane in range(0, is_unit.size, strip_width(outputs)):
        z, target = load_strip(outputs, at + lane), load_strip(deltas, at + lane)
        loss, delta = loss_and_delta(objective.activation, objective.loss, z, target)
        counts = load_strip(is_unit, lane) > 0
        store(deltas, at + lane, select(counts, delta * weight, 0))
        losses = losses + select(counts, loss, 0)
    return total(losses)


def run_scoring(objective: Objective, rows: int) -> None:
    _stage_targets(objective, rows)
    for row in range(objective.first_row, objective.first_row + rows):
        sample, at = objective.samples[objective.at + row], row * objective.stride
        weight = objective.sample_weight[sample] if objective.sample_weight.size else element(objective.outputs, 1)
        if objective.activation == SOFTMAX:
            loss = _score_softmax(objective, at, objective.labels[sample], weight)
        else:
            loss = _score_units(objective, at, weight)
        objective.losses[row] += weight * loss


@inner
def respond(activation: int, values: Reals, at: int, is_unit: Reals) -> None:
    """Replace a row of weighted sums by the units' outputs."""
    if activation == SOFTMAX:
        _softmax(values, at, is_unit)
    else:
        for lane in range(at, at + is_unit.size, strip_width(values)):
            store(values, lane, response(activation, load_strip(values, lane)))


def run_predicting(objective: Objective, rows: int) -> None:
    outputs, predictions, units = objective.outputs, objective.predictions, objective.units
    for row in range(objective.first_row, objective.first_row + rows):
        respond(objective.activation, outputs, row * objective.stride, objective.is_unit)
    for row in range(objective.first_row, objective.first_row + rows):
        sample, at = objective.samples[objective.at + row], row * objective.stride
        for unit in range(units):
            predictions[sample * units + unit] = outputs[at + unit]


@inner
def conclude(objective: Objective, samples: Int64s, at: int, first_row: int, stop_row: int) -> None:
    """Write the rows' deltas and add up their losses; or, in a pass that predicts, write their predictions."""
    objective.samples, objective.at, objective.first_row = samples, at, first_row
    call_back(objective.function, objective, stop_row - first_row)
