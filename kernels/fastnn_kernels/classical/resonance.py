"""Adaptive resonance, with a category in each lane.

Templates are (groups, length, LANES). They are fuzzy sets where they hold float64, and bits where they hold int64.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.core import types
from numba.extending import intrinsic

from ..intrinsics import call_llvm, lowest_set_bit
from ..jit import inner, kernel
from ..lanes import Lanes, bits, greatest, loader, select, splat

LANES = 32
NOVEL = -1
_ROUNDING = 1 - 2.0**-40
"""A match that equals the vigilance on paper passes."""
_load = loader(LANES)


class Rule(NamedTuple):
    vigilance: float
    choice: float
    rate: float
    """0 only looks."""
    most: int
    """The most categories."""


@intrinsic
def _both(typing: Any, left: Any, right: Any) -> Any:
    """The intersection, of scalars or of lanes."""

    def lower(context: Any, builder: Any, sig: Any, arguments: Any) -> Any:
        if isinstance(getattr(left, "dtype", left), types.Integer):
            return builder.and_(*arguments)
        return builder.select(builder.fcmp_ordered("<", *arguments), *arguments)

    return left(left, left), lower


@intrinsic
def _amount(typing: Any, value: Any) -> Any:
    """How much a scalar or each lane holds, in float64."""
    is_lanes = isinstance(value, Lanes)

    def lower(context: Any, builder: Any, sig: Any, arguments: Any) -> Any:
        if isinstance(getattr(value, "dtype", value), types.Float):
            return arguments[0]
        name = f"llvm.ctpop.v{value.count}i64" if is_lanes else "llvm.ctpop.i64"
        return builder.sitofp(
            call_llvm(builder, name, arguments[0].type, *arguments), context.get_value_type(sig.return_type)
        )

    return (Lanes(types.float64, value.count) if is_lanes else types.float64)(value), lower


@inner
def _search(templates: np.ndarray, sizes: np.ndarray, count: int, x: np.ndarray, rule: Rule) -> tuple[int, float]:
    """The first choice among the categories that pass vigilance, and the best match of any.

    Resetting the choices that fail, one after another, would end at the same category.
    """
    size = 0.0
    for k in range(x.size):
        size += _amount(x[k])
    winner, best, closest = NOVEL, 0.0, 0.0
    for first in range(0, count, LANES):
        weights = _load(sizes, first)
        shared = splat(weights, 0)
        for k in range(x.size):
            line = _load(templates, first * x.size + k * LANES)
            shared = shared + _amount(_both(line, splat(line, x[k])))
        if size == 0:  # nothing resembles an empty pattern but an empty template
            shared = select(weights == 0, splat(weights, 1), 0)
        choices = select(shared >= rule.vigilance * size * _ROUNDING, shared / (weights + rule.choice), 0)
        closest, top = max(closest, greatest(shared)), greatest(choices)
        if top > best:
            winner, best = first + lowest_set_bit(bits(choices == top)), top
    return winner, closest / size if size else closest


@kernel
def present(
    templates: np.ndarray,
    sizes: np.ndarray,
    count: int,
    X: np.ndarray,
    rule: Rule,
    labels: np.ndarray,
    matches: np.ndarray,
) -> tuple[int, int, float]:
    """Go through the rows until the templates are full. Unused ones are zero, with an infinite size.

    Return the rows done, the categories, and the most that a category's size changed.
    """
    change = 0.0
    for row in range(len(X)):
        x = X[row]
        winner, matches[row] = _search(templates, sizes, count, x, rule)
        is_new = winner == NOVEL and rule.rate > 0 and count < rule.most
        if is_new and count == sizes.size:
            return row, count, change
        labels[row] = winner = count if is_new else winner
        count += is_new
        if winner != NOVEL and rule.rate > 0:
            template, size = templates[winner // LANES, :, winner % LANES], 0.0
            for k in range(x.size):
                kept = x[k] if is_new else _both(template[k], x[k])
                if is_new or rule.rate == 1:
                    template[k] = kept
                else:
                    template[k] += rule.rate * (kept - template[k])
                size += _amount(template[k])
            change, sizes[winner] = max(change, sizes[winner] - size), size
    return len(X), count, change
