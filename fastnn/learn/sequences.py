"""Sequences of unequal length, and the passes of Elman and Jordan networks over them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_array

from fastnn_kernels.layers import recurrent

from .backprop.job import COEFS, RECURRENT, Job, Parameters, Timed
from .backprop.passes import Rows, row_seconds
from .backprop.stepping import SteppingPasses

_PREDICTING_WINDOW = 16
_ROWS_IN_PIECE = 8192


@dataclass(kw_only=True)
class Sequences(Timed):
    ends_only: bool
    """Whether a sequence has one output, at its end."""

    @property
    def outputs(self) -> int:
        return self.samples if self.ends_only else len(self.inputs)

    def outputs_of(self, samples: np.ndarray | None = None) -> Any:
        if self.ends_only or samples is None:
            return super().outputs_of(samples)
        return np.flatnonzero(np.repeat(np.isin(np.arange(self.samples), samples), self.lengths))

    def count(self, samples: np.ndarray) -> int:
        return samples.size if self.ends_only else int(self.lengths[samples].sum())

    def weigh(self, weights: np.ndarray) -> float:
        return super().weigh(weights if self.ends_only else np.repeat(weights, self.lengths))


def joined(sequences: Any, name: str, reals: Sequence[np.dtype]) -> tuple[np.ndarray, np.ndarray]:
    """All the steps as finite rows, and each sequence's length."""
    forms = "(sequences, steps, features), or a list of (steps, features)"
    if not isinstance(sequences, list | tuple):
        sequences = np.asarray(sequences)
    if isinstance(sequences, np.ndarray) and (sequences.dtype != object or sequences.ndim != 1):
        if sequences.ndim != 3 or not sequences.size:
            hint = f" For one series use {name}[None], and for one feature {name}[:, :, None]." * (sequences.ndim == 2)
            raise ValueError(f"{name} has shape {sequences.shape}; it must be {forms}.{hint}")
        rows, lengths = sequences.reshape(-1, sequences.shape[2]), np.full(len(sequences), sequences.shape[1])
    else:
        parts = [np.asarray(part) for part in sequences]
        for k, part in enumerate(parts):
            if part.ndim not in (1, 2) or not part.size or part.shape[1:] != parts[0].shape[1:]:
                raise ValueError(
                    f"{name}[{k}] has shape {part.shape}; {name} must be {forms}, each with at least one step and the "
                    "same features."
                )
        if not parts:
            raise ValueError(f"{name} is empty; it must be {forms}.")
        rows, lengths = np.concatenate(parts), np.array([len(part) for part in parts])
    rows = rows.reshape(len(rows), -1)
    is_plain = rows.dtype in reals and np.isfinite(rows).all()  # `check_array` takes longer than a short sequence
    return np.ascontiguousarray(rows if is_plain else check_array(rows, dtype=reals, input_name=name)), lengths


class Feedback(NamedTuple):
    activation: str
    origins: tuple[int, ...]
    """For the first few layers, the layer whose outputs their context units copy."""
    decay: float
    window: int | None
    ends_only: bool


class RecurrentPasses(SteppingPasses):
    kernel = staticmethod(recurrent.run_windows)
    data: Sequences

    def __init__(self, parameters: Parameters, data: Sequences, job: Job, feedback: Feedback) -> None:
        self._feedback, self.longest = feedback, data.longest
        # Only training truncates: gradients that are asked for, and those of L-BFGS, are exact.
        window = _PREDICTING_WINDOW if job.descent is None else job.batch and feedback.window
        self._window = int(min(window or math.inf, self.longest))
        super().__init__(parameters, data, job)

    def _sample_seconds(self) -> float:
        return row_seconds(self.size, self.real) * self.data.lengths.mean() * (1 + 2 * self.learns)

    def _windows(self) -> float:
        return max(1, self.data.lengths.mean() / self._window)

    def _most_in_piece(self, threads: int) -> int:
        if self.learns:
            return self.job.batch or max(1, _ROWS_IN_PIECE // self._window)
        return 24 * threads

    def _build(self, parameters: Parameters) -> tuple[Any, Rows]:
        coefs, count, feedback = parameters[COEFS], self.piece * self._window, self._feedback
        rows = [self.table(self.data.inputs), *(self.rows(count, c.shape[1]) for c in coefs)]
        kinds = [feedback.activation] * (len(coefs) - 1) + ["identity"]
        layers, contexts = [self.layer(k, rows[k], rows[k + 1], kind) for k, kind in enumerate(kinds)], []
        for k, origin in enumerate(feedback.origins):
            units, state = rows[origin + 1].units, self.rows(self.piece, rows[origin + 1].units)
            context = recurrent.Context(self.real, origin=origin, decay=feedback.decay, strips=layers[origin].strips)
            context.layer = self.layer(k, self.rows(count, units), rows[k + 1], "identity", RECURRENT)
            context.state, context.state_deltas = state.values, state.deltas
            contexts.append(context)
        layers[0].picks = self.zeros(count, np.int64)
        cursors = [
            recurrent.Cursor(self.real, row_starts=self.zeros(self._window + 1, np.int64)) for _ in range(self.threads)
        ]
        network = recurrent.Recurrent(
            self.real,
            schedule=self.schedule,
            first_steps=self.data.first_steps,
            layers=layers,
            contexts=contexts,
            all_layers=self._layers,
            window=self._window,
            ends_only=feedback.ends_only,
            places=layers[0].picks,
            cursors=cursors,
        )
        return network, rows[-1]

    def take_data(self, data: Sequences) -> None:
        data.inputs = data.inputs.copy()  # or a view would keep all of the user's array alive
        self._layers[0].source = data.inputs.ravel()
        super().take_data(data)

    def run(self, order: np.ndarray, advance: Callable[[float], None] | None = None) -> None:
        if len(self.data.inputs) < self.data.samples * self.data.longest:
            batches = np.arange(order.size) // self.schedule.batch
            order = order[np.lexsort((-self.data.lengths[order], batches))]
        super().run(order, advance)
