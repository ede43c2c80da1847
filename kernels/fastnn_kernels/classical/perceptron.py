"""A layer of units that learn by W += c (d - f) X. Each unit's row of weights ends in a strip that holds its bias."""

import math

import numpy as np

from ..bundle import Bundle, Float64s, Reals
from ..intrinsics import address_of, prefetch
from ..jit import inner, kernel
from ..lanes import fma, store
from ..layers.strips import load_strip, strip_width
from .parts import load_part
from .rows import Samples, begin_turn, dot, end_turn, row_at

ERROR_CORRECTION, DELTA, GENERALIZED_DELTA = range(3)
_SLOWER, _FASTER = 0.5, 1.25
_TARGETS_AHEAD = 8


class Learner(Bundle):
    samples: Samples
    targets: Reals
    rule: int
    units: int
    weights: Reals
    bias_input: float
    """1, or 0 for units without a bias."""
    batch: int
    changes: Reals
    """For each row of a batch and each unit, c (d - f)."""
    rate: float
    top_rate: float
    """0 keeps the rate constant."""
    earlier: Reals
    """The weights when the epoch began."""
    last_move: Reals
    still: float
    """The mean change for each unit of rate at which an epoch leaves the weights still. Below 0, none does."""
    is_still: int
    loss: float
    losses: Float64s
    closed: int
    """How many epochs this call has closed, and put in `losses`."""


@inner
def _close_epoch(learner: Learner) -> None:
    weights, earlier, last_move, count = learner.weights, learner.earlier, learner.last_move, learner.samples.order.size
    learner.losses[learner.closed] = learner.loss / (count * learner.units)
    if learner.rule == ERROR_CORRECTION:
        learner.is_still = learner.loss == 0 and learner.still >= 0
    else:
        along, length = 0.0, 0.0
        for k in range(weights.size):
            move = weights[k] - earlier[k]
            along, length = along + move * last_move[k], length + move * move
            earlier[k], last_move[k] = weights[k], move
        learner.is_still = math.sqrt(length) <= learner.still * learner.rate * count / learner.batch
        if learner.top_rate:  # epochs that undo each other are following noise
            learner.rate = min(learner.top_rate, learner.rate * (_SLOWER if along < 0 else _FASTER))
    learner.closed, learner.loss = learner.closed + 1, 0.0


@kernel
def learn(learner: Learner, turns: int) -> int:
    """Learn from about so many rows, or until the weights are still. Return how many it was."""
    samples, weights, changes, units, rule = (
        learner.samples,
        learner.weights,
        learner.changes,
        learner.units,
        learner.rule,
    )
    values, order, features, targets = samples.values, samples.order, samples.features, learner.targets
    width, stride, done = strip_width(weights), weights.size // units, 0
    learner.closed = learner.is_still = 0
    while done < turns and not learner.is_still:
        begin_turn(samples)
        first, loss = samples.position, 0.0
        rows = min(learner.batch, order.size - first)
        rate = learner.rate / learner.batch
        for turn in range(rows):
            row, wanted = row_at(samples, first + turn), order[first + turn] * units
            prefetch(address_of(targets, order[min(first + turn + _TARGETS_AHEAD, order.size - 1)] * units))
            for unit in range(units):
                output = dot(weights, unit * stride, values, row, features) + weights[(unit + 1) * stride - width]
                slope = 1.0
                if rule == ERROR_CORRECTION:
                    output = 1.0 if output >= 0 else 0.0
                elif rule == GENERALIZED_DELTA:
                    output = 1 / (1 + math.exp(-output))
                    slope = output * (1 - output)
                error = targets[wanted + unit] - output
                changes[turn * units + unit] = rate * error * slope
                loss += error * error
        for turn in range(rows if loss else 0):
            row = order[first + turn] * features
            for unit in range(units):
                change, at = changes[turn * units + unit], unit * stride
                if change:
                    for k in range(0, features, width):
                        x = load_part(values, row + k, features - k)
                        store(weights, at + k, fma(x, change, load_strip(weights, at + k)))
                    weights[at + stride - width] += change * learner.bias_input
        learner.loss += loss
        done += rows
        if end_turn(samples, rows):
            _close_epoch(learner)
    return done


@kernel
def weigh_rows(weights: np.ndarray, X: np.ndarray, out: np.ndarray) -> bool:
    """The weighted sums, rounded just as in learning. Return whether they are finite."""
    (units, stride), features, poison = weights.shape, X.shape[1], 0.0
    for row in range(len(X)):
        for unit in range(units):
            bias = weights[unit, stride - strip_width(weights)]
            out[row, unit] = dot(weights, unit * stride, X, row * features, features) + bias
            poison += out[row, unit] * 0
    return poison == 0
