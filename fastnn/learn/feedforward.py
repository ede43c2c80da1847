"""Passes through a multilayer perceptron."""

import math
import threading
from typing import Any

import numpy as np
from sklearn.utils import assert_all_finite

from fastnn_kernels.bundle import CACHE_LINE
from fastnn_kernels.layers import direct, feedforward
from fastnn_kernels.layers.strips import PANEL
from fastnn_kernels.layers.structures import BLOCK

from .. import machine, team
from .backprop.job import ACTIVATIONS, COEFS, Data, Job, Parameters
from .backprop.passes import PRODUCT_SECONDS, Passes, Rows, new_product, unit_lanes

_ROWS_IN_PIECE = 288
_ROW_SECONDS = 2e-8
_DIRECT_ROWS = 500
_DIRECT_PRODUCTS = 4_000_000
"""Up to so many rows or products, the weights are used as they lie."""
_ROWS_IN_SHARE, _PRODUCTS_IN_SHARE = 4, 10_000_000
_own = threading.local()


class FeedforwardPasses(Passes):
    kernel = staticmethod(feedforward.run_pieces)

    def __init__(self, parameters: Parameters, data: Data, job: Job, activation: str) -> None:
        self._activation = activation
        super().__init__(parameters, data, job)

    def _sample_seconds(self) -> float:
        return (self.size * PRODUCT_SECONDS * self.real.itemsize / 4 + _ROW_SECONDS) * (1 + 2 * self.learns)

    def _most_in_piece(self, threads: int) -> int:
        return _ROWS_IN_PIECE if self.learns else _ROWS_IN_PIECE // 3 * threads

    def _build(self, parameters: Parameters) -> tuple[Any, Rows]:
        X, coefs, layers = self.data.inputs, parameters[COEFS], []
        is_dense = isinstance(X, np.ndarray)
        rows = self.table(X) if is_dense else self.rows(self.piece, self.data.features, has_deltas=False)
        for index, coef in enumerate(coefs):
            source, rows = rows, self.rows(self.piece, coef.shape[1])
            layers.append(self.layer(index, source, rows, self._activation if index < len(coefs) - 1 else "identity"))
        if self.learns and len(layers) > 1 and layers[-1].strips < PANEL and layers[-1].inputs > BLOCK:
            layers[-1].partial_sums = self.zeros(math.ceil(layers[-1].inputs / BLOCK) * rows.values.size)
        network = feedforward.Feedforward(self.real, schedule=self.schedule, layers=layers)
        if is_dense:
            layers[0].picks = self.order
        else:
            network.values, network.starts, network.columns = (
                np.ascontiguousarray(X.data),
                X.indptr.astype(np.int64),
                X.indices.astype(np.int64),
            )
        return network, rows


def propagate(X: Any, parameters: Parameters, activation: str, out_activation: str, threads: int | None) -> np.ndarray:
    """The last layer's outputs, for contiguous or CSR rows and in their precision."""
    (coefs, intercepts), real, count = parameters, X.dtype, X.shape[0]
    products = count * sum(coef.size for coef in coefs)
    if not isinstance(X, np.ndarray) or (count > _DIRECT_ROWS and products > _DIRECT_PRODUCTS):
        data = Data(X, count, X.shape[1], real)
        return FeedforwardPasses(parameters, data, Job(out_activation, threads), activation).predict()
    kinds = [activation] * (len(coefs) - 1) + [out_activation]
    plain = [[np.ascontiguousarray(array, real) for array in group] for group in (coefs, intercepts)]
    layers = list(zip(*plain, kinds, strict=True))
    if (worthwhile := min(count // _ROWS_IN_SHARE, products // _PRODUCTS_IN_SHARE)) < 2:
        return _apply(layers, X)
    shares = min(worthwhile, machine.thread_count(threads))
    parts = [X[count * k // shares : count * (k + 1) // shares] for k in range(shares)]
    return np.concatenate(team.side_by_side(lambda k: _apply(layers, parts[k]), shares))


def _apply(layers: list[tuple[np.ndarray, np.ndarray, str]], X: np.ndarray) -> np.ndarray:
    real, kept, rows = X.dtype, vars(_own), X
    product = kept.get(real.char) or kept.setdefault(real.char, new_product(real))
    for coef, intercept, kind in layers:
        lanes = unit_lanes(intercept.size, real)
        source, rows = rows, np.empty((len(X), lanes.size), real)
        edge = np.empty(len(coef) * CACHE_LINE // real.itemsize + lanes.size, real)
        if not direct.apply_layer(product, source, coef, intercept, ACTIVATIONS[kind], lanes, edge, rows):
            assert_all_finite(X, input_name="X")
    return rows[:, : intercept.size]
