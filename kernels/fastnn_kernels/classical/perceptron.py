"""A layer of units that learn by W += c (d - f) X. Each unit's row of weights ends in a strip that holds its bias."""

import math

from ..bundle import Bundle, Float64s, Reals
from ..intrinsics import address_of, element, prefetch
from ..jit import inner, kernel
from ..lanes import fma, halves, store, total
from ..layers.strips import load_part, load_strip, strip_width
from .rows import Samples, begin_turn, dot, end_turn, row_at

ERROR_CORRECTION, DELTA, GENERALIZED_DELTA = range(3)
_SLOWER, _FASTER = 0.5, 1.25
_TARGETS_AHEAD = 16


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


@inner
def _judge(rule: int, net: float, target: float) -> tuple[float, float]:
    """d - f, and the same with the rule's factor."""
    if rule == GENERALIZED_DELTA:
        output = 1 / (1 + math.exp(-net))
        return target - output, (target - output) * output * (1 - output)
    error = target - (net if rule == DELTA else 1.0 if net >= 0 else 0.0)
    return error, error


@inner
def _add_row(weights: Reals, at: int, values: Reals, row: int, features: int, change: float) -> None:
    for k in range(0, features, strip_width(weights)):
        store(weights, at + k, fma(load_part(values, row + k, features - k), change, load_strip(weights, at + k)))


@inner
def _take_turns(learner: Learner, start: int, stop: int, is_batched: bool) -> None:
    """Unless `is_batched` each change is made at once."""
    samples, weights, targets = learner.samples, learner.weights, learner.targets
    units, rule = learner.units, learner.rule
    values, order, features, changes = samples.values, samples.order, samples.features, learner.changes
    stride, rate, bias_input, loss = weights.size // units, learner.rate / learner.batch, learner.bias_input, 0.0
    bias = stride - strip_width(weights)
    for turn in range(start, stop):
        row, wanted = row_at(values, order, features, turn), order[turn] * units
        prefetch(address_of(targets, order[min(turn + _TARGETS_AHEAD, order.size - 1)] * units))
        for unit in range(units):
            at = unit * stride
            net = dot(weights, at, values, row, features) + weights[at + bias]
            error, change = _judge(rule, net, targets[wanted + unit])
            loss += error * error
            if is_batched:
                changes[(turn - start) * units + unit] = rate * change
            elif change:
                _add_row(weights, at, values, row, features, rate * change)
                weights[at + bias] += rate * change * bias_input
    for turn in range(start, stop if is_batched else start):
        for unit in range(units):
            change = changes[(turn - start) * units + unit]
            if change:
                _add_row(weights, unit * stride, values, order[turn] * features, features, change)
                weights[unit * stride + bias] += change * bias_input
    learner.loss += loss


@inner
def _take_short_turns(learner: Learner, start: int, stop: int) -> None:
    """The same for one unit with one strip of weights. Each turn waits for the last, so they stay in a register."""
    samples, weights, targets, rule = learner.samples, learner.weights, learner.targets, learner.rule
    values, order, features = samples.values, samples.order, samples.features
    rate, bias_input, loss = learner.rate, learner.bias_input, 0.0
    strip, bias = load_strip(weights, 0), weights[strip_width(weights)]
    for turn in range(start, stop):
        later = order[min(turn + _TARGETS_AHEAD, order.size - 1)]
        prefetch(address_of(targets, later))
        prefetch(address_of(values, later * features))
        prefetch(address_of(values, later * features + strip_width(values)))
        x = load_part(values, order[turn] * features, features)
        net = total(halves(strip * x)[0]) if 2 * features <= strip_width(values) else total(strip * x)
        error, change = _judge(rule, net + bias, targets[order[turn]])
        loss += error * error
        if change:
            strip, bias = fma(x, rate * change, strip), element(weights, bias + rate * change * bias_input)
    store(weights, 0, strip)
    weights[strip_width(weights)] = bias
    learner.loss += loss


@kernel
def learn(learner: Learner, turns: int) -> int:
    """Learn from about so many rows, or until the weights are still. Return how many it was."""
    samples, is_batched, done = learner.samples, learner.batch > 1, 0
    learner.closed = learner.is_still = 0
    while done < turns and not learner.is_still:
        begin_turn(samples)
        rows = min(learner.batch if is_batched else turns - done, samples.order.size - samples.position)
        if is_batched or learner.weights.size > 2 * strip_width(learner.weights):
            _take_turns(learner, samples.position, samples.position + rows, is_batched)
        else:
            _take_short_turns(learner, samples.position, samples.position + rows)
        done += rows
        if end_turn(samples, rows):
            _close_epoch(learner)
    return done
