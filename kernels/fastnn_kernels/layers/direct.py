"""A layer on a few rows, straight from plain arrays, where laying the weights out would take longer than using them."""

import numpy as np

from ..bundle import Reals
from ..intrinsics import span
from ..jit import inner, kernel
from ..lanes import bits, splat, store
from .losses import respond
from .products import multiply, plain
from .strips import View, load_strip, strip_width
from .structures import Product


@inner
def _pad(coef: np.ndarray, first: int, edge: Reals) -> None:
    """Copy the units from `first` on, which are less than a strip."""
    for k in range(len(coef)):
        store(edge, k * strip_width(edge), splat(load_strip(edge, 0), 0))
        for unit in range(first, coef.shape[1]):
            edge[k * strip_width(edge) + unit - first] = coef[k, unit]


@kernel
def apply_layer(
    product: Product,
    source: np.ndarray,
    coef: np.ndarray,
    intercept: np.ndarray,
    activation: int,
    is_unit: np.ndarray,
    edge: np.ndarray,
    out: np.ndarray,
) -> bool:
    """Fill `out`, whose rows are whole strips, and return whether the weighted sums were finite.

    `edge` is room for a strip for each input, and one more row like those of `out`.
    """
    (inputs, units), (rows, stride), width = coef.shape, out.shape, strip_width(coef)
    left, room, sums = plain(product, span(source), 0, source.shape[1]), span(edge), span(out)
    whole, biases, faults = units - units % width, inputs * width, 0
    for unit in range(stride):
        room[biases + unit] = intercept[unit] if unit < units else 0
    if whole:
        weights, shape = View(span(coef), 0, units, width), (rows, inputs, whole // width)
        multiply(product, View(sums, 0, stride, width), View(room, biases, 0, width), left, weights, shape)
    if whole < units:
        _pad(coef, whole, room)
        weights, shape = View(room, 0, width, width), (rows, inputs, 1)
        multiply(product, View(sums, whole, stride, width), View(room, biases + whole, 0, width), left, weights, shape)
    for at in range(0, rows * stride, stride):
        faults |= bits(load_strip(sums, at) * 0 == 0) ^ ((1 << width) - 1)
        respond(activation, out, at, is_unit)
    return faults == 0
