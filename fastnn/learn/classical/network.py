"""A feedforward network, or a population of them, as a function that is quick to call."""

import itertools
import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from fastnn_kernels.classical.networks import STEP, run_panels, run_rows

from ... import team
from ..backprop.job import ACTIVATIONS, DOUBLE, SINGLE
from .estimator import BRIEF_SECONDS, REAL
from .layout import PRODUCT_SECONDS, round_up, strip_width, workspace

_CODES = ACTIVATIONS | {"step": STEP}
_WHOLE = np.dtype(np.int64)
_FEW_ROWS = 8
_FEW_PRODUCTS = 1000
"""Up to so many rows or products for each member, rows are taken one at a time."""
_VALUE_SECONDS = 6e-11
"""For each byte of a unit's value."""
_MOST_EXACT = 2**24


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


def _in_single(weights: np.ndarray, sizes: Sequence[int]) -> np.ndarray | None:
    """Threshold units with small whole weights fire alike in float32, and twice as fast, on inputs of -1, 0 and 1."""
    whole = np.floor(weights)  # a whole sum reaches a threshold just when it reaches the next whole number
    are_whole = all(map(np.array_equal, layers_of(weights, sizes)[0], layers_of(whole, sizes)[0]))
    return whole.astype(SINGLE)[None] if are_whole and abs(whole).max() < _MOST_EXACT / (max(sizes) + 1) else None


class Network:
    """Call it on one input, or on rows of inputs, for the outputs."""

    def __init__(
        self, name: str, weights: np.ndarray, sizes: Sequence[int], activations: tuple[str, str], threads: int | None
    ) -> None:
        self._name, self._sizes, self._threads = name, tuple(sizes), threads
        self._given, self._weights = weights, weights.reshape(-1, weights.shape[-1])
        self._layout = np.array([*(_CODES[each] for each in activations), *sizes])
        self._output_type = _WHOLE if activations[-1] == "step" else DOUBLE
        self._single = _in_single(weights, sizes) if activations == ("step", "step") else None
        self._widest = round_up(max(sizes), strip_width(SINGLE))
        self._few_outputs = max(_FEW_ROWS, _FEW_PRODUCTS // weights.shape[-1]) * sizes[-1]
        real = DOUBLE if self._single is None else SINGLE
        self._row_seconds = (weights.shape[-1] * PRODUCT_SECONDS + sum(sizes) * _VALUE_SECONDS) * real.itemsize
        self._brief_values = int(BRIEF_SECONDS / self._row_seconds) * sizes[0]

    def with_weights(self, weights: np.ndarray) -> Self:
        """Another of the same shape, with flat weights for one network or a row of them for each member."""
        other = object.__new__(type(self))
        rows = weights.reshape(-1, weights.shape[-1])
        other.__dict__ = self.__dict__ | {"_given": weights, "_weights": rows, "_single": None}
        return other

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
        if type(X) is not np.ndarray or not (X.dtype is DOUBLE or X.dtype is _WHOLE):
            X = self._numbers(X)
        shape, sizes = X.shape, self._sizes
        if not shape or shape[-1] != sizes[0]:
            raise ValueError(f"{self._name}: X has shape {shape}; give {sizes[0]} inputs, or rows of {sizes[0]}.")
        if len(shape) == 1 and X.flags.c_contiguous and X.dtype is DOUBLE:  # a controller's step
            out = np.empty(sizes[-1], self._output_type)
            is_finite = run_rows(self._layout, self._weights, X, out, np.empty(2 * self._widest))
        else:
            out = np.empty((*shape[:-1], sizes[-1]), self._output_type)
            is_brief = X.size <= self._brief_values
            is_finite = self._run(self._weights, X, out) if is_brief else self._run_in_pieces(X, out)
        if not is_finite:
            REAL.check(X, f"{self._name}: X")
        return out

    def _numbers(self, X: Any) -> np.ndarray:
        if type(X) is np.ndarray and X.dtype is DOUBLE:
            return X
        try:
            array = np.ma.filled(X.astype(DOUBLE), np.nan) if isinstance(X, np.ma.MaskedArray) else np.asarray(X)
            if array.dtype.kind not in "biufO":
                raise TypeError(f"it holds {array.dtype}")
            return array.astype(DOUBLE) if array.dtype == object else array
        except (TypeError, ValueError) as error:
            raise TypeError(f"{self._name}: X must be a regular array of numbers: {error}") from None

    def _run(self, weights: np.ndarray, X: np.ndarray, out: np.ndarray) -> bool:
        """Return whether X is finite."""
        flat = (X if X.dtype is DOUBLE or X.dtype is _WHOLE or X.dtype == bool else X.astype(DOUBLE)).ravel()
        layout, widest, out = self._layout, self._widest, out.ravel()
        if out.size <= self._few_outputs * len(weights):
            return run_rows(layout, weights, flat, out, np.empty(2 * widest))
        single = self._single if flat.item(0) in (-1, 0, 1) else None  # other data should not wait for it to compile
        if single is not None and run_panels(workspace(SINGLE, 3 * widest), layout, single, flat, out, widest):
            return True
        return run_panels(workspace(DOUBLE, 3 * widest), layout, weights, flat, out, widest)

    def _run_in_pieces(self, X: np.ndarray, out: np.ndarray) -> bool:
        inputs, outputs = X.reshape(-1, X.shape[-1]), out.reshape(-1, out.shape[-1])

        def run(start: int, stop: int) -> bool:
            return self._run(self._weights, inputs[start:stop], outputs[start:stop])

        return all(team.in_pieces(run, len(inputs), len(inputs) * self._row_seconds, self._threads))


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
        return self._run_members(X, X.shape[1:-1], is_shared=False)

    def on_shared(self, X: Any) -> np.ndarray:
        """Every member's outputs for the same input or rows, with the members on the first axis."""
        X = self._numbers(X)
        if X.shape[-1:] != self._sizes[:1]:
            raise ValueError(f"{self._name}: X has shape {X.shape}; its last axis must hold {self._sizes[0]} inputs.")
        return self._run_members(X, X.shape[:-1], is_shared=True)

    def _run_members(self, X: np.ndarray, rows: tuple[int, ...], is_shared: bool) -> np.ndarray:
        members = len(self._weights)
        out, seconds = np.empty((members, *rows, self._sizes[-1])), members * math.prod(rows) * self._row_seconds

        def run(start: int, stop: int) -> bool:
            return self._run(self._weights[start:stop], X if is_shared else X[start:stop], out[start:stop])

        if not all(team.in_pieces(run, members, seconds, self._threads)):
            REAL.check(X, f"{self._name}: X")
        return out
