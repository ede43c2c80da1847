"""A layer on a few rows, straight from plain arrays, where laying the weights out would take longer than using them."""

import numpy as np

from ..jit import kernel
from ..lanes import fma, loader, store
from .losses import respond
from .strips import load_strip, strip_width

_load_one = loader(1)


@kernel
def apply_layer(
    source: np.ndarray, coef: np.ndarray, intercept: np.ndarray, activation: int, is_unit: np.ndarray, out: np.ndarray
) -> bool:
    """Fill `out`, whose rows are whole strips. Return whether the source is finite."""
    (inputs, units), width, poison = coef.shape, strip_width(coef), 0.0
    whole = units - units % width
    for row in range(len(source)):
        at = row * is_unit.size
        for unit in range(is_unit.size):
            out[row, unit] = intercept[unit] if unit < units else 0
        for k in range(inputs):
            x = source[row, k]
            if x != 0:
                poison += x * 0
                for unit in range(0, whole, width):
                    store(out, at + unit, fma(load_strip(coef, k * units + unit), x, load_strip(out, at + unit)))
                for unit in range(whole, units):
                    store(out, at + unit, fma(_load_one(coef, k * units + unit), x, _load_one(out, at + unit)))
        respond(activation, out, at, is_unit)
    return poison == 0
