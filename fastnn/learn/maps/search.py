"""The exact nearest rows of a codebook."""

import functools
from typing import Any

import numpy as np

from fastnn_kernels.maps import judge

from ... import checks, machine, team
from .algebra import middle, shrinker, spaced, unit_rows
from .rows import check_rows, present_values, readable, real_type, table
from .screens import CYCLE, BoundScreen, Frame, TreeScreen, best_bounds, offer_cost

METRICS = {"euclidean": judge.EUCLIDEAN, "manhattan": judge.MANHATTAN, "cosine": judge.COSINE}
_FEW_FEATURES = 12
_MOST_SCREENED_FEATURES = 100_000
"""With more, the rounding of float32 sums rules little out."""
_TRIAL_ROWS = 48
_PIECE_VALUES = 2**20


class _UnusableRowError(Exception):
    pass


def winners(
    X: Any,
    codebook: Any,
    *,
    metric: str = "euclidean",
    return_distance: bool = False,
    runner_up: bool = False,
    threads: int | None = None,
) -> Any:
    """For each row of X, the index of the nearest row of the codebook. Ties go to the lowest index.

    The answer is that of brute force in float64. A missing value (NaN) in X is left out of the distance. The codebook
    may also be a map's `weights_`. `metric` is "euclidean", "manhattan" or "cosine".

    With `return_distance` the result is (indices, distances). With `runner_up` each has two columns, for the nearest
    row and the next.
    """
    checks.one_of(metric, tuple(METRICS), "winners: metric")
    checks.flag(return_distance, "winners: return_distance")
    places = 1 + checks.flag(runner_up, "winners: runner_up")
    rows, nodes = table(X, "X"), table(codebook, "codebook")
    if rows.ndim != 2:
        raise ValueError(f"X has shape {rows.shape}; it must be (samples, features). For one sample, give [x].")
    if nodes.ndim not in (2, 3) or nodes.shape[-1] != rows.shape[1] or not nodes.size:
        raise ValueError(
            f"codebook has shape {nodes.shape} and X has {rows.shape}; it must be (nodes, features), with the "
            "features of X and at least one of each."
        )
    nodes = nodes.reshape(-1, rows.shape[1])
    if len(nodes) < places:
        raise ValueError("runner_up=True needs a codebook of at least two rows; this has one.")
    found, distances = Search(nodes, rows, metric, machine.thread_count(threads)).find(rows, places, return_distance)
    shape = (len(rows), 2) if runner_up else len(rows)
    return (found.reshape(shape), distances.reshape(shape)) if return_distance else found.reshape(shape)


class Search:
    """A codebook made ready for rows like those given, and as many. It must not change while this is in use."""

    def __init__(self, codebook: np.ndarray, rows: np.ndarray, metric: str, threads: int) -> None:
        self.real = real_type(codebook, rows)
        self._codebook, self._metric = readable(codebook, self.real), METRICS[metric]
        self._threads, self._expected = threads, len(rows)
        count, features = codebook.shape
        low, high = float(self._codebook.min()), float(self._codebook.max())
        if not -judge.LARGEST <= low <= high <= judge.LARGEST:
            check_rows(self._codebook, "codebook")
            row = np.isnan(self._codebook).any(axis=1).argmax()
            raise ValueError(f"In codebook, row {row} has a missing value (NaN); only X may have those.")
        self._judging_cost = count * offer_cost(features)
        is_worth_screening = (len(rows) - 12) * self._judging_cost > 2e5 and features <= _MOST_SCREENED_FEATURES
        self._frame = self._make_frame(high - low) if is_worth_screening else None
        self._origin = self._frame.origin if self._frame else np.zeros(features)
        self._screen = self._choose_screen(self._frame, rows) if self._frame else None

    def _make_frame(self, extent: float) -> Frame | None:
        if self._metric != judge.COSINE:
            return Frame(self._codebook, middle(self._codebook), shrinker(extent), floor=1e-32)
        directions = unit_rows(self._codebook)
        if np.vecdot(directions, directions).min() < 0.5:  # a row of zeros has no place on the sphere
            return None
        return Frame(directions, middle(directions), 1.0, floor=2e-15 * (directions.shape[1] + 8))

    def _choose_screen(self, frame: Frame, rows: np.ndarray) -> TreeScreen | BoundScreen | None:
        tree_cost = TreeScreen.cost_of(frame.count, frame.features)
        bound_cost = BoundScreen.cost_of(frame.count, frame.features, None)
        if self._judging_cost < min(tree_cost, bound_cost):
            return None
        if self._metric == judge.MANHATTAN or frame.features <= _FEW_FEATURES or tree_cost < 0.7 * bound_cost:
            return TreeScreen(frame, len(rows), self._metric == judge.MANHATTAN, gaps=False)

        def trial(screen: BoundScreen) -> float:
            sample = readable(spaced(rows, _TRIAL_ROWS), self.real)
            return screen(self.contest(sample, *_results(len(sample), 1)), True) / len(sample)

        return best_bounds(frame, len(rows), trial, self._threads)

    @functools.cached_property
    def _screen_for_gaps(self) -> TreeScreen | None:
        if self._frame is None or self._metric == judge.COSINE:
            return None
        return TreeScreen(self._frame, self._expected, self._metric == judge.MANHATTAN, gaps=True)

    def find(self, rows: np.ndarray, places: int = 1, wants_distances: bool = True) -> tuple[np.ndarray, np.ndarray]:
        """The nearest nodes and their distances, each as (rows, places). Unwanted distances are left empty."""
        nodes, distances = np.empty((len(rows), places), np.int64), np.empty((len(rows) * wants_distances, places))
        step = max(1, _PIECE_VALUES // rows.shape[1])

        def search(start: int, stop: int) -> None:
            for first in range(start, stop, step):
                piece = slice(first, min(first + step, stop))
                found = distances[piece] if wants_distances else np.empty(nodes[piece].shape)
                self._settle(readable(rows[piece], self.real), nodes[piece], found, wants_distances)
                if wants_distances:
                    self._finish(found)

        cost = self._screen.cost if self._screen else self._judging_cost
        try:
            team.in_pieces(search, len(rows), len(rows) * cost * CYCLE, self._threads)
        except _UnusableRowError:
            check_rows(rows, "X")  # which names the first, whichever thread met one
            raise
        return nodes, distances

    def distances(self, rows: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        """From each row to the node given for it."""
        distances = np.empty(len(rows))
        judge.offer_one_each(self.contest(readable(rows, self.real), nodes[:, None].copy(), distances))
        return self._finish(distances)

    def _finish(self, distances: np.ndarray) -> np.ndarray:
        return np.sqrt(distances, out=distances) if self._metric == judge.EUCLIDEAN else distances

    def _settle(self, rows: np.ndarray, nodes: np.ndarray, distances: np.ndarray, wants_distances: bool) -> None:
        """Rows that the usual screen cannot take are checked, and go to the screen for gaps or else to the judge."""
        left = np.arange(len(rows)) if self._screen is None else None
        if self._screen:
            self._screen(self.contest(rows, nodes, distances), wants_distances)
            if nodes.min() != judge.NOBODY:
                return
            left = np.flatnonzero(nodes[:, 0] == judge.NOBODY)
        if not present_values(rows[left]).all():
            raise _UnusableRowError
        if self._screen and len(left) > 12 and self._screen_for_gaps:
            results = _results(len(left), nodes.shape[1])
            self._screen_for_gaps(self.contest(rows[left], *results), wants_distances)
            nodes[left], distances[left] = results
            left = left[results[0][:, 0] == judge.NOBODY]
        results = _results(len(left), nodes.shape[1])
        judge.offer_all(self.contest(rows[left], *results))
        nodes[left], distances[left] = results

    def contest(self, rows: np.ndarray, nodes: np.ndarray, distances: np.ndarray) -> judge.Contest:
        return judge.Contest(
            self.real,
            rows=rows,
            codebook=self._codebook,
            features=rows.shape[1],
            metric=self._metric,
            places=nodes.shape[1],
            nodes=nodes,
            distances=distances,
            origin=self._origin,
            scale=self._frame.scale if self._frame else 1.0,
        )


def _results(rows: int, places: int) -> tuple[np.ndarray, np.ndarray]:
    return np.empty((rows, places), np.int64), np.empty((rows, places))
