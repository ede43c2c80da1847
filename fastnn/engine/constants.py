"""Working out, in float64, what depends only on parameters and dt."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..model.expression import OPERATIONS, Expr
from ..model.values import Concrete

_TAYLOR_TERMS = 12
_TAYLOR_RADIUS = 0.25
_CACHED = 1024
"""Neurons whose matrices are worked on together."""


def evaluate(expr: Expr, parameters: Mapping[str, Concrete], known: dict[Expr, Any]) -> Any:
    """The value of an expression without states. `known` remembers the nodes that were evaluated."""
    if expr.op == "number":
        return expr.args[0]
    if expr.op == "parameter":
        return parameters[expr.args[0]]
    if expr not in known:
        arguments = (evaluate(arg, parameters, known) if isinstance(arg, Expr) else arg for arg in expr.args)
        with np.errstate(all="ignore"):  # as in a kernel; both sides of a `where` are worked out
            known[expr] = _OPERATIONS[expr.op](*arguments)
    return known[expr]


def mean_exponential(*entries: Concrete) -> np.ndarray:
    """The mean of exp(M t) for t from 0 to 1, for the square matrix with these entries, or for one per neuron.

    Scaling and squaring, on all neurons at once; each matrix is halved only as often as it needs, so its result does
    not depend on the others.
    """
    size, shape = math.isqrt(len(entries)), np.broadcast_shapes(*map(np.shape, entries))
    matrix = np.reshape(np.broadcast_arrays(*entries), (size, size, -1))
    pieces = np.array_split(matrix, -(-matrix.shape[-1] // _CACHED), axis=-1)
    return np.concatenate([_mean_exponentials(piece) for piece in pieces], axis=-1).reshape(size, size, *shape)


def _mean_exponentials(matrix: np.ndarray) -> np.ndarray:
    identity = np.eye(len(matrix))[..., None]
    halvings = np.maximum(np.frexp(sum(np.abs(matrix).reshape(identity.size, -1)) / _TAYLOR_RADIUS)[1], 0)
    matrix = np.ldexp(matrix, -halvings)
    mean = identity + matrix / (_TAYLOR_TERMS + 1)
    for term in range(_TAYLOR_TERMS, 1, -1):
        mean = identity + _product(matrix / term, mean)
    for done in range(halvings.max(initial=0)):
        mean = np.where(done < halvings, mean + _product(_product(mean, np.ldexp(matrix, done - 1)), mean), mean)
    return mean


def _product(left: np.ndarray, right: np.ndarray) -> Any:
    """With the neurons along the last axis. `@` takes far longer over many tiny matrices."""
    return np.add.reduce(left[:, :, None] * right, axis=1)


def _curvature(decay: Concrete) -> Concrete:
    """The c for which exp(decay) = 1 + decay + c * decay**2, within a range where that stays well behaved."""
    decay = np.clip(decay, 1e-7, 10)
    return (np.expm1(decay) - decay) / decay**2


_OPERATIONS: dict[str, Any] = OPERATIONS | {
    "integral": mean_exponential,
    "entry": lambda matrix, row, column: matrix[row, column],
    "curvature": _curvature,
}
