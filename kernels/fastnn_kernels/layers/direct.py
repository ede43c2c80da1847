"""Prediction straight from plain arrays, which the user may change between any two calls."""

import math

import numpy as np

from ..bundle import Bundle, Reals
from ..intrinsics import lowest_set_bit, span
from ..jit import inner, kernel
from ..lanes import bits, splat, store
from .losses import peak_of, respond
from .narrow import weigh_turned
from .products import multiply
from .strips import View, first_aligned, is_finite, load_strip, load_within, shifted, store_first, strip_width
from .structures import ARGMAX, BLOCK_STRIPS, COMPRESSED, RELU, Factor, Product
from .tickets import take_tickets

PACKED_TERMS = 256
MOST_ROWS = 384
"""So many go through the layers together."""
_FEW_ROWS = 8
"""For more, weights are first copied together, since as they lie they may crowd into a few sets of the cache."""
_MOST_TO_TURN = 1024
"""Inputs of a narrow layer. Turning more would slow a single row."""


class PlainLayer(Bundle):
    coef: Reals
    intercept: Reals
    activation: int


class Direct(Bundle):
    """One thread's, for any network with so many layers."""

    product: Product
    packed: Reals
    layers: list[PlainLayer]


@kernel
def aim(layer: PlainLayer, coef: np.ndarray, intercept: np.ndarray, activation: int) -> None:
    """Unlike assignment in Python, this does not keep the arrays alive."""
    layer.coef, layer.intercept, layer.activation = span(coef), span(intercept), activation


@inner
def _packed(weights: View, terms: int, strips: int, room: Reals) -> View:
    packed = View(room, 0, strips * weights.step, weights.step)
    for term in range(terms):
        for strip in range(strips):
            store(room, shifted(packed, term, strip).at, load_within(weights.values, shifted(weights, term, strip).at))
    return packed


@inner
def _weigh(network: Direct, layer: PlainLayer, source: Factor, sums: View, rows: int) -> None:
    units, width = layer.intercept.size, sums.step
    inputs, strip, strips = layer.coef.size // units, 0, (units + width - 1) // width
    biases = View(sums.values, shifted(sums, rows - 1, 0).at, 0, width)  # that row is the last to be written
    for lane in range(0, units, width):
        store(biases.values, biases.at + lane, load_within(layer.intercept, lane))
    in_place = strips if source.stride == COMPRESSED else units // width * (rows <= _FEW_ROWS)
    while strip < strips:
        count, depth = (min(BLOCK_STRIPS, strips - strip), PACKED_TERMS) if strip >= in_place else (in_place, inputs)
        to, start = shifted(sums, 0, strip), shifted(biases, 0, strip)
        for k in range(0, inputs, depth):
            terms, weights = min(depth, inputs - k), View(layer.coef, k * units + strip * width, units, width)
            if strip >= in_place:
                weights = _packed(weights, terms, count, network.packed)
            at = source.at + (k * source.stride if source.is_turned else k)
            left = Factor(source.values, at, source.stride, source.picks, source.first_pick, source.is_turned)
            multiply(network.product, to, start, left, weights, (rows, terms, count))
            start = to
        strip += count


@inner
def _is_narrow(network: Direct, k: int) -> bool:
    """Whether this is the last of several layers, and gains from having its inputs along the lanes."""
    if k == 0 or k != len(network.layers) - 1:
        return False
    inputs, width = network.layers[k - 1].intercept.size, strip_width(network.packed)
    return network.layers[k].intercept.size <= width // 2 and width < inputs <= _MOST_TO_TURN


@inner
def _weigh_narrow(network: Direct, layer: PlainLayer, source: View, floor: float, sums: View, rows: int) -> None:
    coef, turned, units, width = layer.coef, network.packed, layer.intercept.size, sums.step
    inputs, biases = coef.size // units, load_within(layer.intercept, 0)
    length = (inputs + width - 1) // width * width
    for at in range(0, (units + units % 2) * length, width):
        store(turned, at, splat(biases, 0))
    for unit in range(units):
        for k in range(inputs):
            turned[unit * length + k] = coef[k * units + unit]
    weigh_turned(sums, biases, source, floor, View(turned, 0, length, width), (rows, inputs, units))


@inner
def _argmax(values: Reals, at: int, units: int) -> int:
    peak, found = peak_of(values, at, units), 0
    for lane in range((units - 1) // strip_width(values) * strip_width(values), -1, -strip_width(values)):
        unit = lane + lowest_set_bit(bits(load_strip(values, at + lane) == peak) | 1 << 62)
        found = unit if unit < min(units, lane + strip_width(values)) else found
    return found


@inner
def _hand_over(sums: View, rows: int, layer: PlainLayer, out: Reals, first: int) -> None:
    units = layer.intercept.size
    for row in range(rows):
        at = sums.at + row * sums.row_step
        if layer.activation == ARGMAX:
            out[first + row] = _argmax(sums.values, at, units)
        else:
            for lane in range(0, units, sums.step):
                store_first(out, (first + row) * units + lane, load_strip(sums.values, at + lane), units - lane)


@kernel
def run_rows(
    network: Direct,
    X: np.ndarray,
    stride: int,
    is_turned: bool,
    room: np.ndarray,
    out: np.ndarray,
    height: int,
    taken: np.ndarray,
) -> bool:
    """Fill `out`, and return whether the first layer's sums were finite, which they are not if X is not.

    `height` rows go together. Threads that share the work count their rows in `taken`, which is otherwise empty.
    `room` is for two layers' rows in turn. Each row needs the widest layer's units, and four strips to spare.
    """
    width, no_picks, are_finite = strip_width(out), network.product.no_picks, True
    aligned, stop = first_aligned(room), 0
    while (first := take_tickets(taken, height) if taken.size else stop) < len(out):
        stop = min(first + height, len(out))
        start = 0 if stride == COMPRESSED else first if is_turned else first * stride
        source = Factor(span(X), start, stride, no_picks, first, is_turned)
        for k in range(len(network.layers)):
            layer, at = network.layers[k], aligned + k % 2 * (room.size // 2 // width * width)
            sums = View(span(room), at, ((layer.intercept.size + width - 1) // width | 1) * width, width)
            if _is_narrow(network, k):
                below = View(source.values, source.at, source.stride, width)
                floor = 0 if network.layers[k - 1].activation == RELU else -math.inf
                _weigh_narrow(network, layer, below, floor, sums, stop - first)
            else:
                _weigh(network, layer, source, sums, stop - first)
            for row in range(stop - first if k == 0 else 0):
                are_finite &= is_finite(load_strip(room, at + row * sums.row_step))
            if layer.activation != ARGMAX and not (layer.activation == RELU and _is_narrow(network, k + 1)):
                respond(layer.activation, sums, stop - first, layer.intercept.size)
            source = Factor(sums.values, at, sums.row_step, no_picks, 0, False)
        _hand_over(sums, stop - first, layer, span(out), first)
    return are_finite
