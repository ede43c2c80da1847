"""Adam and gradient descent with momentum, as scikit-learn defines them, with the L2 penalty and the mask."""

import math
from typing import Any

from .. import maths
from ..bundle import Reals
from ..jit import inner, kernel
from ..lanes import fma, select, splat, store, total
from .calls import call_back
from .strips import View, load_strip, strip_width, transpose
from .structures import BLOCK, Layer, Optimiser

_SPENT = 1e-100


@inner
def begin_update(optimiser: Optimiser, targets: int) -> None:
    optimiser.scale, optimiser.step_size = 1 / targets, optimiser.rate
    if optimiser.is_adam:
        optimiser.beta_1_power = max(optimiser.beta_1_power * optimiser.beta_1, _SPENT)
        optimiser.beta_2_power = max(optimiser.beta_2_power * optimiser.beta_2, _SPENT)
        optimiser.step_size *= math.sqrt(1 - optimiser.beta_2_power) / (1 - optimiser.beta_1_power)


@inner
def weight_blocks(layer: Layer) -> int:
    """The biases are one more block, after these."""
    return (layer.inputs + BLOCK - 1) // BLOCK


@inner
def rows_of_block(layer: Layer, block: int) -> tuple[int, int]:
    """Its first row in each strip, and how many it has."""
    if block == weight_blocks(layer):
        return layer.pitch // strip_width(layer.weights) - 1, 1
    return block * BLOCK, min(BLOCK, layer.inputs - block * BLOCK)


@inner
def _flushed(values: Any, limit: Any) -> Any:
    return select(maths.abs(values) < limit, 0, values)


@inner
def _transpose_rows(layer: Layer, strip: int, first: int, stop: int) -> None:
    width = strip_width(layer.weights)
    for row in range(first, stop, width):
        square = View(layer.weights, strip * layer.pitch + row * width, width, 0)
        transpose(
            square, View(layer.transposed, row // width * layer.transposed_pitch + strip * width * width, width, 0)
        )


@kernel
def transpose_weights(layer: Layer) -> None:
    """For weights that were set from outside. An update does this itself."""
    for strip in range(layer.strips):
        _transpose_rows(layer, strip, 0, layer.inputs)


def run_update(optimiser: Optimiser, block: int) -> None:
    layer, strip, gradient = optimiser.layer, optimiser.strip, optimiser.gradient
    weights, first, second, mask = layer.weights, layer.first_moment, layer.second_moment, layer.mask
    width, blocks = strip_width(weights), weight_blocks(layer)
    is_adam, is_nesterov = optimiser.is_adam, optimiser.is_nesterov
    first_row, rows = rows_of_block(layer, block)
    start, gradient_at = strip * layer.pitch + first_row * width, optimiser.gradient_at
    squares = splat(load_strip(weights, start), 0)
    alpha, scale = splat(squares, optimiser.alpha * (block < blocks)), splat(squares, optimiser.scale)
    beta_1, rest_1 = splat(squares, optimiser.beta_1), splat(squares, 1 - optimiser.beta_1)
    beta_2, rest_2 = splat(squares, optimiser.beta_2), splat(squares, 1 - optimiser.beta_2)
    descent, epsilon = splat(squares, -optimiser.step_size), splat(squares, optimiser.epsilon)
    negligible, tiny = splat(squares, optimiser.negligible), splat(squares, optimiser.negligible**2)
    for row in range(rows):
        at = start + row * width
        w, m = load_strip(weights, at), load_strip(first, at)
        squares = fma(w, w, squares)
        g = _flushed(fma(alpha, w, load_strip(gradient, gradient_at + row * width)) * scale, negligible)
        if mask.size:
            g = g * load_strip(mask, at)
        if is_adam:
            m, v = fma(beta_1, m, rest_1 * g), fma(beta_2, load_strip(second, at), rest_2 * g * g)
            store(second, at, select(v < tiny, tiny, v))
            store(weights, at, fma(descent, m / (maths.sqrt(v) + epsilon), w))
        else:
            m = fma(beta_1, m, descent * g)
            store(weights, at, w + (fma(beta_1, m, descent * g) if is_nesterov else m))
        store(first, at, _flushed(m, tiny))
    if block < blocks:
        layer.squares[strip * blocks + block] += total(squares)
        if layer.transposed.size:
            _transpose_rows(layer, strip, first_row, first_row + rows)


@inner
def update(optimiser: Optimiser, layer: Layer, strip: int, block: int, gradient: Reals, at: int) -> None:
    """Take a step for one block of one strip, whose summed gradient lies in `gradient` from `at` on."""
    optimiser.layer, optimiser.strip, optimiser.gradient, optimiser.gradient_at = layer, strip, gradient, at
    call_back(optimiser.function, optimiser, block)
