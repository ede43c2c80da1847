"""One call of `fit` or `partial_fit`: from a map's state and some rows to its next state."""

import dataclasses
from typing import Any

import numpy as np

from ... import checks, machine
from ...progress import Progress
from . import batch, online, start
from .rows import check_rows, chunks, readable, real_type
from .search import Search
from .settings import Settings

_WORTH_COPYING = 2**27
"""Up to this many values in memory are put in the kernels' form once, instead of in every epoch."""
_GROWTH = 1.5


@dataclasses.dataclass
class State:
    """What a fitted map keeps, by the names of its attributes."""

    weights_: np.ndarray
    labels_: np.ndarray
    n_iter_: int
    loss_curve_: list[float]
    sigma_curve_: list[float]
    _seed: int
    _summary: np.ndarray
    """Rows that stand for all seen so far by the batch rule: the mean of those that each node won."""
    _summary_counts: np.ndarray
    _organised_on: int
    """How many rows had been seen when the batch rule last ran through its whole schedule."""


class Training:
    def __init__(self, settings: Settings, rows: np.ndarray) -> None:
        self._settings, self._lattice = settings, settings.lattice
        needed = self._lattice.size * (rows.shape[1] + 4) * 64
        if needed > 1e8:
            what = f"A map of {self._lattice.size:,} nodes with {rows.shape[1]:,} features"
            machine.require_memory(needed, what, "Use a smaller shape.")
        is_small = rows.size <= _WORTH_COPYING and not is_mapped(rows)
        self._rows = readable(rows, real_type(rows)) if is_small else rows
        self._has_gaps = check_rows(self._rows, "X", settings.threads)

    def begin(self, seed: int) -> State:
        weights = self._first_weights(seed).astype(real_type(self._rows))
        return State(weights, np.zeros(0, np.int64), 0, [], [], seed, weights[:0], np.zeros(0), 0)

    def _first_weights(self, seed: int) -> np.ndarray:
        init, rows, lattice, cosine = self._settings.init, self._rows, self._lattice, self._settings.metric == "cosine"
        if not isinstance(init, str):
            weights, shape = checks.floats(init, "SOM: init"), (lattice.rows, lattice.columns, rows.shape[1])
            if weights.shape not in (shape, (lattice.size, rows.shape[1])):
                raise ValueError(f"SOM: init has shape {weights.shape}; for this map and X it must be {shape}.")
            return weights.reshape(lattice.size, -1)
        if init == "sample":
            return start.from_samples(rows, lattice, cosine, np.random.default_rng(seed))
        largest = np.finfo(real_type(rows)).max
        return start.on_principal_axes(rows, lattice, cosine).clip(-largest, largest)

    def resume(self, attributes: dict[str, Any]) -> State:
        state = State(**{field.name: attributes[field.name] for field in dataclasses.fields(State)})
        if state.weights_.shape[:2] != (shape := (self._lattice.rows, self._lattice.columns)):
            raise ValueError(f"SOM: shape={shape} differs from the {state.weights_.shape[:2]} so far; call fit anew.")
        real = real_type(state.weights_, self._rows)
        state.weights_ = readable(state.weights_.reshape(self._lattice.size, -1), real)
        state.loss_curve_, state.sigma_curve_ = list(state.loss_curve_), list(state.sigma_curve_)
        return state

    def run(self, state: State, is_whole: bool) -> dict[str, Any]:
        settings, rows = self._settings, self._rows
        epochs = range(settings.epochs) if is_whole else self._partial_epochs(state)
        with Progress("SOM", len(epochs) * len(rows), "samples", settings.progress) as self._progress:
            for epoch in epochs:
                loss, sigma = (self._online_epoch if settings.is_online else self._batch_epoch)(state, epoch)
                state.loss_curve_.append(loss / len(rows))
                state.sigma_curve_.append(float(sigma))
                state.n_iter_ += 1
        if epochs.start == 0:
            state._organised_on = int(state._summary_counts.sum())
        search = Search(state.weights_, rows, settings.metric, settings.threads)
        state.labels_ = search.find(rows, wants_distances=False)[0][:, 0]
        state.weights_ = state.weights_.reshape(self._lattice.rows, self._lattice.columns, -1)
        return vars(state)

    def _partial_epochs(self, state: State) -> range:
        """A batch map is organised afresh whenever the rows have grown enough, and otherwise only refined."""
        if self._settings.is_online:
            return range(state.n_iter_, state.n_iter_ + 1)
        has_grown = state._summary_counts.sum() + len(self._rows) >= _GROWTH * state._organised_on
        return range(0 if has_grown else self._settings.epochs - 1, self._settings.epochs)

    def _batch_epoch(self, state: State, number: int) -> tuple[float, float]:
        settings, rows, loss = self._settings, self._rows, 0.0
        has_gaps = self._has_gaps or bool(np.isnan(state._summary).any())
        like = max(rows, state._summary, key=len)
        epoch = batch.Epoch(state.weights_, like, settings.metric, has_gaps, settings.threads)
        if len(state._summary):
            epoch.add(state._summary, state._summary_counts)
        for chunk in chunks(rows):
            loss += epoch.add(rows[chunk])
            self._progress.advance(len(rows[chunk]))
        sigma = float(settings.sigma.at(number, settings.epochs))
        state.weights_ = epoch.new_weights(self._lattice, sigma, settings.gaussian)
        if number == settings.epochs - 1:
            state._summary, state._summary_counts = epoch.summary()
        return loss, sigma

    def _online_epoch(self, state: State, number: int) -> tuple[float, float]:
        settings, rows, loss = self._settings, self._rows, 0.0
        order = np.random.default_rng([state._seed, number]).permutation(len(rows)) if settings.shuffle else None
        for chunk in chunks(rows, rows.shape[1] + 8):
            taken = rows[chunk] if order is None else rows[order[chunk]]
            steps, count = number * len(rows) + chunk.start + np.arange(len(taken)), settings.epochs * len(rows)
            rates, sigmas = settings.rate.at(steps, count), settings.sigma.at(steps, count)
            state.weights_, distance = online.learn_rows(state.weights_, taken, rates, sigmas, settings, self._progress)
            loss += distance
        return loss, sigmas[-1]


def is_mapped(rows: Any) -> bool:
    return isinstance(rows, np.memmap) or (isinstance(rows, np.ndarray) and is_mapped(rows.base))
