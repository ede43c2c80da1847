"""Taking rows forward through a multilayer perceptron. Nothing that depends on the weights outlives a call."""

import math
import threading
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from sklearn.utils import assert_all_finite

from fastnn_kernels.bundle import CACHE_LINE, aligned_zeros
from fastnn_kernels.layers import direct
from fastnn_kernels.layers.structures import BLOCK_STRIPS, COMPRESSED

from .. import machine, team
from .backprop.job import ACTIVATIONS, Parameters
from .backprop.passes import (
    CALL_SECONDS,
    WORTH_SKIPPING_WEIGHTS,
    as_factor,
    indices_of,
    new_product,
    row_seconds,
    take_indices,
)

_LEAST_ROWS_IN_SHARE = 16
_ENTRY_COST = 10
"""A sparse row's entry fetches its weights from afar, and takes as long as so many dense ones."""
_SPARE = CACHE_LINE
"""Elements, which are at least four strips."""
_UNSHARED = np.empty(0, np.int64)
_own = threading.local()


def propagate(X: Any, parameters: Parameters, activation: str, out_activation: str, threads: int | None) -> np.ndarray:
    """The last layer's outputs, for dense or sorted CSR rows and in their precision.

    The shapes must fit together. With `out_activation="argmax"` there is one column, of the winning units' numbers.
    """
    real, (count, features), (coefs, intercepts), weights, widest = X.dtype, X.shape, parameters, 0, 0
    layers: list[tuple[np.ndarray, np.ndarray, int]] = []
    for k, coef in enumerate(coefs):
        biases = np.ascontiguousarray(intercepts[k], real)
        kind = ACTIVATIONS[activation if k < len(coefs) - 1 else out_activation]
        layers.append((np.ascontiguousarray(coef, real), biases, kind))
        weights, widest = weights + coef.size, max(widest, biases.size)
    outputs = np.empty((count, 1 if out_activation == "argmax" else biases.size), real)
    skips_zeros = weights > WORTH_SKIPPING_WEIGHTS

    def fill(rows: Any, out: np.ndarray, threads: int) -> bool:
        """All is made ready before the threads start, since taking turns with the GIL would outlast their work."""
        (elements, stride, is_turned), calls = _lines(rows), list[Any]()
        indices = indices_of(rows) if stride == COMPRESSED else None
        height = math.ceil(len(out) / (threads * math.ceil(len(out) / (threads * direct.MOST_ROWS))))
        taken = np.zeros(1, np.int64) if threads > 1 else _UNSHARED
        for thread in range(threads):
            network = _own_network((real, len(layers), skips_zeros, thread))
            for k, layer in enumerate(network.layers):
                direct.aim(layer, *layers[k])
            if indices:
                take_indices(network.product, indices, height)
            room = np.empty(2 * height * (widest + _SPARE), real)
            calls.append((network, elements, stride, is_turned, room, out, height, taken))
        if threads == 1:
            return direct.run_rows(*calls[0])
        return all(team.side_by_side(lambda thread: direct.run_rows(*calls[thread]), threads))

    if not isinstance(X, np.ndarray):
        weights += (_ENTRY_COST * X.nnz // count - features) * coefs[0].shape[1]
    if (seconds := count * row_seconds(weights, real)) < team.WORTH_WAKING_SECONDS:
        is_finite = fill(X, outputs, 1)
    else:
        threads, is_finite = min(machine.thread_count(threads), math.ceil(count / _LEAST_ROWS_IN_SHARE)), True
        stretch = threads * max(direct.MOST_ROWS, int(count * CALL_SECONDS / seconds))
        for first in range(0, count, stretch):
            rows = X if count <= stretch else X[first : first + stretch]  # a slice of sparse rows is a copy
            is_finite &= fill(rows, outputs[first : first + stretch], threads)
    if not is_finite:
        assert_all_finite(X, input_name="X")
    return outputs


def _lines(X: Any) -> tuple[np.ndarray, int, bool]:
    """The elements, the stride, and whether the lines are columns, as in a frame. Most slices need no copy."""
    if isinstance(X, np.ndarray) and not X.flags.c_contiguous and X.flags.aligned:
        is_turned = X.strides[1] != X.itemsize
        (count, length), (stride, step) = (lines := X.T if is_turned else X).shape, lines.strides
        if step == X.itemsize and stride > 0 and stride % step == 0:
            return as_strided(lines, [(count - 1) * stride // step + length], [step]), stride // step, is_turned
    return *as_factor(X), False


def _own_network(key: tuple[np.dtype, int, bool, int]) -> direct.Direct:
    """For a precision, a depth, skipping zeros or not, and a thread. Making it takes longer than a few rows do."""
    kept: dict[Any, Any] = vars(_own)
    if (network := kept.get(key)) is None:
        real, depth, skips_zeros, _ = key
        network = kept[key] = direct.Direct(
            real,
            product=new_product(real, skips_zeros=skips_zeros),
            packed=aligned_zeros(direct.PACKED_TERMS * BLOCK_STRIPS * CACHE_LINE // real.itemsize, real),
            layers=[direct.PlainLayer(real) for _ in range(depth)],
        )
    return network
