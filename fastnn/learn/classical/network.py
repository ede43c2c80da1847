"""A feedforward network, or a population of them, as a function that is quick to call."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastnn_kernels.classical.networks import STEP, run_panels, run_rows

from ..backprop.job import ACTIVATIONS
from .estimator import DOUBLE, REAL
from .layout import PRODUCT_SECONDS, by_panels, round_up, strip_width, workspace

_CODES = ACTIVATIONS | {"step": STEP}
_FEW_ROWS = 8
_FEW_PRODUCTS = 4000
"""Up to so many rows or products for each member, rows are taken one at a time."""
_VALUE_SECONDS = 5e-10


def weight_count(sizes: Sequence[int]) -> int:
    return sum((inputs + 1) * units for inputs, units in itertools.pairwise(sizes))


def flattened(coefs: Sequence[np.ndarray], intercepts: Sequence[np.ndarray]) -> np.ndarray:
    return np.concatenate(
        [np.ravel(array) for pair in zip(coefs, intercepts, strict=True) for array in pair], dtype=DOUBLE
    )


def layers_of(weights: np.ndarray, sizes: Sequence[int]) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """The inverse of `flattened`, as views. Any leading axis stays."""
    ends = [weight_count(sizes[:count]) for count in range(2, len(sizes))]
    parts = np.split(weights, ends, axis=-1)
    layers = [part.reshape(*part.shape[:-1], -1, units) for part, units in zip(parts, sizes[1:], strict=True)]
    return [layer[..., :-1, :] for layer in layers], [layer[..., -1, :] for layer in layers]


class Network:
    """Call it on one input, or on rows of inputs, for the outputs."""

    def __init__(
        self, name: str, weights: np.ndarray, sizes: Sequence[int], activations: tuple[str, str], threads: int | None
    ) -> None:
        self._name, self._sizes, self._threads = name, tuple(sizes), threads
        self._given, self._weights = weights, weights.reshape(-1, weights.shape[-1])
        self._layout = np.array([*(_CODES[each] for each in activations), *sizes])
        self._widest = round_up(max(sizes), strip_width(DOUBLE))
        self._few_values = max(_FEW_ROWS, _FEW_PRODUCTS // weights.shape[-1]) * sizes[0]

    @property
    def coefs(self) -> list[np.ndarray]:
        """Each layer's weights, (inputs, units)."""
        return layers_of(self._given.copy(), self._sizes)[0]

    @property
    def intercepts(self) -> list[np.ndarray]:
        return layers_of(self._given.copy(), self._sizes)[1]

    def __repr__(self) -> str:
        return f"<{'-'.join(map(str, self._sizes))} {type(self).__name__.lower()} of a {self._name}>"

    def __call__(self, X: Any) -> np.ndarray:
        if type(X) is not np.ndarray or X.dtype is not DOUBLE:
            X = self._numbers(X)
        shape, sizes = X.shape, self._sizes
        if not shape or shape[-1] != sizes[0]:
            raise ValueError(f"{self._name}: X has shape {shape}; give {sizes[0]} inputs, or rows of {sizes[0]}.")
        out = np.empty((*shape[:-1], sizes[-1]))
        if X.size > self._few_values:
            self._run_many(X, out)
        else:
            self._run_few(X, out)
        return out

    def _numbers(self, X: Any) -> np.ndarray:
        try:
            array = np.ma.filled(X.astype(DOUBLE), np.nan) if isinstance(X, np.ma.MaskedArray) else np.asarray(X)
            if array.dtype.kind not in "biufO":
                raise TypeError(f"it holds {array.dtype}")
            return array.astype(DOUBLE) if array.dtype == object else array
        except (TypeError, ValueError) as error:
            raise TypeError(f"{self._name}: X must be a regular array of numbers: {error}") from None

    def _run_few(self, X: np.ndarray, out: np.ndarray) -> None:
        flat = (X if X.dtype is DOUBLE else X.astype(DOUBLE)).ravel()
        if not run_rows(self._layout, self._weights, flat, out.ravel(), np.empty(2 * self._widest)):
            REAL.check(X, f"{self._name}: X")

    def _run_many(self, X: np.ndarray, out: np.ndarray) -> None:
        if X.dtype.kind == "f":
            REAL.check(X, f"{self._name}: X", self._threads)
        members, size = self._weights.shape
        outputs = out.reshape(members, -1, self._sizes[-1])
        inputs, rows = X.reshape(-1, outputs.shape[1], self._sizes[0]), outputs.shape[1]

        def run(start: int, stop: int) -> None:
            space = workspace(DOUBLE, 2 * self._widest)
            for member in range(start // rows, -(-stop // rows)):
                part = slice(max(start - member * rows, 0), stop - member * rows)
                given = np.ascontiguousarray(inputs[member % len(inputs), part], DOUBLE)
                run_panels(space, self._layout, self._weights[member], given, outputs[member, part], self._widest)

        seconds = members * rows * (size * PRODUCT_SECONDS * DOUBLE.itemsize + sum(self._sizes) * _VALUE_SECONDS)
        by_panels(run, members * rows, DOUBLE, seconds, self._threads)


class Population(Network):
    """Networks of one shape. Call it on (members, inputs) or (members, rows, inputs); see also `on_shared`."""

    def __len__(self) -> int:
        return len(self._weights)

    def __call__(self, X: Any) -> np.ndarray:
        X = self._numbers(X)
        if X.ndim < 2 or len(X) != len(self) or X.shape[-1] != self._sizes[0]:
            raise ValueError(
                f"{self._name}: X has shape {X.shape}; give ({len(self)}, {self._sizes[0]}), with one input for each "
                "member, or call on_shared(X) to give all members the same."
            )
        return self._run(X, X.shape[1:-1], X.size // len(self))

    def on_shared(self, X: Any) -> np.ndarray:
        """Every member's outputs for the same input or rows, with the members on the first axis."""
        X = self._numbers(X)
        if X.shape[-1:] != self._sizes[:1]:
            raise ValueError(f"{self._name}: X has shape {X.shape}; its last axis must hold {self._sizes[0]} inputs.")
        return self._run(X, X.shape[:-1], X.size)

    def _run(self, X: np.ndarray, rows: tuple[int, ...], values_for_each: int) -> np.ndarray:
        out = np.empty((len(self), *rows, self._sizes[-1]))
        (self._run_many if values_for_each > self._few_values else self._run_few)(X, out)
        return out
