"""Passes of a multilayer perceptron that learns from batches."""

import math
from typing import Any

from fastnn_kernels.layers import feedforward
from fastnn_kernels.layers.strips import PANEL
from fastnn_kernels.layers.structures import BLOCK, Share

from .backprop.job import COEFS, Data, Job, Parameters
from .backprop.passes import Passes, Rows, row_seconds

_ROWS_IN_PIECE = 288
_LEAST_ROWS_IN_SLICE = 48
_MOST_WEIGHTS_TO_SLICE = 30_000
"""Larger networks have work for more threads than there would be slices."""


class BatchedPasses(Passes):
    kernel = staticmethod(feedforward.run_pieces)

    def __init__(self, parameters: Parameters, data: Data, job: Job, activation: str) -> None:
        self._activation = activation
        super().__init__(parameters, data, job)

    def _sample_seconds(self) -> float:
        return 3 * row_seconds(self.size, self.real)

    def _most_in_piece(self, threads: int) -> int:
        return _ROWS_IN_PIECE

    def _build(self, parameters: Parameters) -> tuple[Any, Rows]:
        coefs, rows, layers = parameters[COEFS], self.table(self.data.inputs), []
        # Slices pay while their gradients are fewer numbers than the activity that threads would otherwise exchange.
        activity = 2 * self.schedule.batch * sum(coef.shape[1] for coef in coefs)
        most = min(self.piece // _LEAST_ROWS_IN_SLICE, activity // self.size)
        if most > 1 and self.size <= _MOST_WEIGHTS_TO_SLICE:
            self.slices = 1 << (most.bit_length() - 1)
            self.threads = min(self.threads, self.slices)
        for index, coef in enumerate(coefs):
            source, rows = rows, self.rows(self.piece, coef.shape[1])
            layers.append(self.layer(index, source, rows, self._activation if index < len(coefs) - 1 else "identity"))
        layers[0].picks, last = self.order, layers[-1]
        network = feedforward.Feedforward(self.real, schedule=self.schedule, layers=layers, slices=self.slices)
        if self.slices > 1:
            for index, layer in enumerate(layers):
                layer.whole = Share(self.real, stop_strip=layer.strips, parts=1)
                layer.is_narrow = index > 0 and layer.units <= self.width // 2
        elif len(layers) > 1 and last.strips < PANEL and last.inputs > BLOCK:
            last.partial_sums = self.zeros(math.ceil(last.inputs / BLOCK) * rows.values.size)
        return network, rows
