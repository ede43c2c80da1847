"""Laying a network out for the kernels, and running passes over it on a team of threads."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.utils import assert_all_finite

from fastnn_kernels.barrier import make_barrier
from fastnn_kernels.bundle import CACHE_LINE, aligned_zeros
from fastnn_kernels.jit import callback
from fastnn_kernels.layers import losses, optimisers, products
from fastnn_kernels.layers.packing import FIELDS, copy_field
from fastnn_kernels.layers.strips import PANEL
from fastnn_kernels.layers.structures import (
    BLOCK,
    BLOCK_STRIPS,
    COMPRESSED,
    Layer,
    Objective,
    Operand,
    Optimiser,
    Product,
    Schedule,
    Share,
    Worker,
)

from ... import machine, team
from .job import ACTIVATIONS, COEFS, INTERCEPTS, LOSSES, Data, Job, Parameters, flat_starts, flattened

PRODUCT_SECONDS = 1.2e-11
"""A guess at one multiplication and addition, for sharing out work."""
_ROW_SECONDS = 2e-8
_UPDATE_SECONDS = 1.5e-10
_LEAST_SHARE_SECONDS = 1.2e-5
"""With less to do in each piece, a thread would cost more in meetings than it saves."""
CALL_SECONDS = 0.05
"""So often the kernels return, for Ctrl-C and the progress bar."""
_WORTH_CHECKING_BYTES = 1e8
WORTH_SKIPPING_WEIGHTS = 10_000
"""Smaller networks gain little from skipping zeros, and are spared compiling it."""
_COUNTING = np.arange(products.DEPTH, dtype=np.int64)


def row_seconds(weights: int, real: np.dtype) -> float:
    """A guess at taking one row forward through dense layers."""
    return weights * PRODUCT_SECONDS * real.itemsize / 4 + _ROW_SECONDS


@dataclass(frozen=True)
class Rows:
    """The activity of some units, a row for each sample or step in hand."""

    units: int
    values: np.ndarray
    deltas: np.ndarray
    stride: int


class Passes(ABC):
    """One job on one set of data, as a `Learner` or to predict.

    A subclass joins layers in `_build`, and names the kernel that runs them.
    """

    kernel: Callable[[Any, Worker, int, int], int]
    slices = 1
    """The parts of a piece that have a gradient each."""

    def __init__(self, parameters: Parameters, data: Data, job: Job) -> None:
        self.data, self.job, self.real = data, job, data.real
        self.width, self.learns = CACHE_LINE // self.real.itemsize, job.descent is not None
        self.size = sum(array.size for group in parameters for array in group)
        self._shapes = tuple([array.shape for array in group] for group in parameters)
        self._starts, self._layers = flat_starts(parameters), list[Layer]()
        self._origins = list[tuple[int, int, slice, slice]]()
        """Each layer's group and index, and where its weights and biases lie among the flattened parameters."""

        batch, seconds = min(job.batch or data.samples, data.samples), self._sample_seconds()
        most_threads = machine.thread_count(job.threads) if seconds * data.samples > team.WORTH_WAKING_SECONDS else 1
        self.piece = min(batch, self._most_in_piece(most_threads))
        self.piece_seconds = (
            self.piece * seconds / self._windows() + self.learns * self.size * _UPDATE_SECONDS * self.piece / batch
        )
        self.threads = max(1, min(most_threads, int(self.piece_seconds / _LEAST_SHARE_SECONDS)))
        self.schedule = Schedule(self.real, batch=batch, piece=self.piece, learns=self.learns)

        self.order = np.empty(data.samples, np.int64)
        """The schedule's order is always the start of this."""

        self._network, output = self._build(parameters)
        self._losses = np.zeros(output.values.size // output.stride)
        self.predictions = np.empty((0 if self.learns else data.outputs, output.units), self.real)
        barrier = make_barrier(self.threads)
        indices = indices_of(data.inputs) if scipy.sparse.issparse(data.inputs) else None
        self.workers = [self._worker(index, barrier, output, indices) for index in range(self.threads)]
        if job.mask is not None:
            self.write("mask", job.mask)
        self.write("weights", flattened(parameters, self.real))

    @abstractmethod
    def _sample_seconds(self) -> float:
        """A guess at the work for one sample."""

    @abstractmethod
    def _most_in_piece(self, threads: int) -> int:
        """How many samples to have in hand at once."""

    def _windows(self) -> float:
        """In how many turns a piece is worked through."""
        return 1

    @abstractmethod
    def _build(self, parameters: Parameters) -> tuple[Any, Rows]:
        """The bundle that the kernel takes, and the output units."""

    def zeros(self, size: int, dtype: Any = None) -> np.ndarray:
        dtype = np.dtype(dtype or self.real)
        if size * dtype.itemsize > _WORTH_CHECKING_BYTES:
            machine.require_memory(size * dtype.itemsize, "The network", "Use smaller layers, batches or sequences.")
        return aligned_zeros(size, dtype) if size else np.empty(0, dtype)

    def rows(self, count: int, units: int, *, strips: int = 0) -> Rows:
        strips = strips or math.ceil(units / self.width)
        stride = (strips | 1) * self.width  # odd, or a column would crowd into a few cache sets
        size = count * stride
        return Rows(units, self.zeros(size), self.zeros(size * self.learns), stride)

    def table(self, values: Any) -> Rows:
        """Dense or CSR rows of data, for a layer to pick from where they lie."""
        elements, stride = as_factor(values)
        return Rows(values.shape[1], elements, np.empty(0, self.real), stride)

    def layer(self, index: int, source: Rows, target: Rows, activation: str, group: int = COEFS) -> Layer:
        layer = self.weights(index, group, sends_back=source.deltas.size > 0)
        layer.source, layer.source_deltas, layer.source_stride = source.values, source.deltas, source.stride
        layer.outputs, layer.deltas, layer.stride = target.values, target.deltas, target.stride
        layer.activation = ACTIVATIONS[activation]
        return layer

    def weights(self, index: int, group: int, *, sends_back: bool, is_spiking: bool = False) -> Layer:
        """A layer without rows of activity. One that spikes is whole panels wide, and always stores its gradient."""
        (inputs, units), width, learns = self._shapes[group][index], self.width, self.learns
        strips = math.ceil(units / width / PANEL) * PANEL if is_spiking else math.ceil(units / width)
        input_strips = math.ceil(inputs / width)
        pitch, transposed_pitch = (input_strips * width + 1) * width, (strips * width + 1) * width
        size, at, mask = strips * pitch, self._starts[group][index], self.job.mask
        layer = Layer(
            self.real,
            inputs=inputs,
            units=units,
            strips=strips,
            shares=self._shares(strips, PANEL if is_spiking else 1),
            weights=self.zeros(size),
            pitch=pitch,
            has_bias=group == COEFS,
            transposed=self.zeros(input_strips * transposed_pitch * (learns and sends_back)),
            transposed_pitch=transposed_pitch,
        )
        if learns:
            is_kept = is_spiking or self.slices > 1 or self.piece < self.schedule.batch
            layer.first_moment, layer.second_moment = self.zeros(size), self.zeros(size)
            layer.gradient = self.zeros(size * self.slices * is_kept)
            layer.squares = np.zeros(strips * math.ceil(inputs / BLOCK))
        if mask is not None and not mask[at : at + inputs * units].all():
            layer.mask = self.zeros(size)
        biases_at = self._starts[INTERCEPTS][index]
        self._layers.append(layer)
        self._origins.append((group, index, slice(at, at + inputs * units), slice(biases_at, biases_at + units)))
        return layer

    def _shares(self, strips: int, grain: int) -> list[Share]:
        """Threads keep to their own units, whose weights stay in their caches."""
        most = max(1, strips // max(grain, 2))
        groups = max(count for count in range(1, min(most, self.threads) + 1) if self.threads % count == 0)
        edges = [(strips // grain * group + groups - 1) // groups * grain for group in range(groups + 1)]
        parts = self.threads // groups
        shares = [
            Share(self.real, first_strip=edges[group], stop_strip=edges[group + 1], part=part, parts=parts)
            for group in range(groups)
            for part in range(parts)
        ]
        for share in shares if self.learns and self.threads > 1 else ():
            share.tickets = aligned_zeros(1, np.int64)
        return shares

    def _worker(self, index: int, barrier: Any, output: Rows, indices: Any) -> Worker:
        real, job, data = self.real, self.job, self.data
        objective = Objective(
            real,
            activation=ACTIVATIONS[job.out_activation],
            loss=LOSSES[job.loss],
            units=output.units,
            outputs=output.values,
            deltas=output.deltas,
            stride=output.stride,
            losses=self._losses,
            predictions=self.predictions,
            **{
                name: value
                for name in ("labels", "targets", "sample_weight")
                if (value := getattr(data, name)) is not None
            },
        )
        score = losses.score_softmax if job.out_activation == "softmax" else losses.score_units
        _attach(objective, function=score if self.learns else losses.run_predicting)
        product = new_product(real, skips_zeros=self.size > WORTH_SKIPPING_WEIGHTS)
        if indices:
            take_indices(product, indices, self.piece)
        worker = Worker(real, index=index, barrier=barrier, product=product, objective=objective)
        worker.zeros, worker.ones = np.zeros(self.width, real), np.ones(1, real)
        if job.descent is not None:
            worker.optimiser = new_optimiser(real, job)
            worker.scratch = self.zeros(BLOCK * BLOCK_STRIPS * self.width)
            _attach(worker.optimiser, function=optimisers.run_update)
        return worker

    @property
    def optimisers(self) -> list[Optimiser]:
        return [worker.optimiser for worker in self.workers]

    def write(self, field: str, flat: np.ndarray) -> None:
        self._copy(field, self.job.masked(flat, self.real), packs=True)

    def read(self, field: str) -> np.ndarray:
        flat = aligned_zeros(self.size, self.real)
        self._copy(field, flat, packs=False)
        return flat

    def _copy(self, field: str, flat: np.ndarray, *, packs: bool) -> None:
        for layer, (_, _, weights, biases) in zip(self._layers, self._origins, strict=True):
            copy_field(layer, FIELDS.index(field), flat[weights], flat[biases], packs)

    def take_weights(self, parameters: Parameters) -> None:
        """For a pass that predicts, which has no mask."""
        for layer, (group, index, _, _) in zip(self._layers, self._origins, strict=True):
            coef = np.ascontiguousarray(parameters[group][index], self.real).ravel()
            copy_field(layer, 0, coef, np.ascontiguousarray(parameters[INTERCEPTS][index], self.real), True)

    def run(self, order: np.ndarray, advance: Callable[[float], None] | None = None) -> None:
        """One pass over these samples. `advance` hears of each further share of it. Ctrl-C waits for a piece's end."""
        self.order[: order.size] = order
        self.schedule.order, position = self.order[: order.size], 0
        count = max(1, int(CALL_SECONDS * self.threads / self.piece_seconds))
        while position < order.size:
            reached = self._run_pieces(position, count)
            if any(worker.saw_non_finite for worker in self.workers):
                assert_all_finite(self.data.inputs, input_name="X")
            if advance is not None:
                advance((reached - position) / order.size)
            position = reached

    def _run_pieces(self, start: int, count: int) -> int:
        workers = self.workers
        return team.in_step(lambda k: self.kernel(self._network, workers[k], start, count), workers[0].barrier)[0]

    def loss(self, order: np.ndarray, advance: Callable[[float], None] | None = None) -> float:
        for totals in (self._losses, *(layer.squares for layer in self._layers)):
            totals.fill(0)
        self.run(order, advance)
        squares = sum(float(layer.squares.sum()) for layer in self._layers)
        return (float(self._losses.sum()) + self.job.alpha / 2 * squares) / self.data.count(order)

    def predict(self, samples: np.ndarray | None = None) -> np.ndarray:
        self.run(np.arange(self.data.samples) if samples is None else samples)
        return self.predictions[self.data.outputs_of(samples)]


def new_optimiser(real: np.dtype, job: Job) -> Optimiser:
    return Optimiser(real, alpha=job.alpha, negligible=1e3 * math.sqrt(np.finfo(real).tiny), **vars(job.descent))


def new_product(real: np.dtype, *, skips_zeros: bool = True) -> Product:
    """What one thread needs to multiply matrices."""
    product = Product(real, **{name: Operand(real) for name in ("left", "right", "start", "out")})
    product.masks, product.counting = aligned_zeros(products.MASKS, np.int64), _COUNTING
    _attach(product, function=products.run_dense, dense=products.run_dense)
    if skips_zeros:
        _attach(product, function=products.run_product, sparse=products.run_sparse)
    return product


def as_factor(matrix: Any) -> tuple[np.ndarray, int]:
    """The elements and the stride of dense or CSR rows."""
    if isinstance(matrix, np.ndarray):
        return matrix.ravel(), matrix.shape[1]
    return np.ascontiguousarray(matrix.data), COMPRESSED


def indices_of(matrix: Any) -> tuple[np.ndarray, np.ndarray]:
    return np.ascontiguousarray(matrix.indptr, np.int64), np.ascontiguousarray(matrix.indices, np.int64)


def take_indices(product: Product, indices: tuple[np.ndarray, np.ndarray], most_rows: int) -> None:
    """Let the product have so many rows of a CSR matrix as a `COMPRESSED` factor."""
    product.starts, product.columns = indices
    product.cursors = aligned_zeros(most_rows, np.int64)
    _attach(product, compressed=products.run_compressed)


def _attach(bundle: Any, **routines: Callable[[Any, int], None]) -> None:
    for name, routine in routines.items():
        setattr(bundle, name, callback(routine, bundle._numba_type_).address)
