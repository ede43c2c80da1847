"""The exact nearest rows of a codebook."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from fastnn_kernels.maps import judge, words
from fastnn_kernels.maps.constant import Constant

from ... import checks, devices
from . import direct
from .algebra import middle, shrinker, spaced, unit_rows
from .rows import check_rows, present_values, readable, real_type, share_out, table
from .screens import CYCLE, BoundScreen, TreeScreen, best_bounds, offer_cost

METRICS = {
    "euclidean": Constant(judge.EUCLIDEAN),
    "manhattan": Constant(judge.MANHATTAN),
    "cosine": Constant(judge.COSINE),
}
_FEW_FEATURES = 64
_MOST_ROUNDED_FEATURES = 256 if words.IN_WORD == 2 else 0
"""Up to so many, the tree's products of 16 bits settle most winners, and beat those in float32."""
_TRIAL_ROWS, _MOST_LEFT_OPEN = 128, 0.15
_ROWS_PER_FEATURE = 64
"""With fewer rows, growing a tree of more than `_SMALL_TREE` values takes longer than it saves."""
_SMALL_TREE = 8000
_FEW_ROWS = 12
_SCREEN_SET_UP_COST = 2e5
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
    device: str = "cpu",
) -> Any:
    """For each row of X, the index of the nearest row of the codebook. Ties go to the lowest index.

    The answer is that of brute force in float64. A missing value (NaN) in X is left out of the distance. The codebook
    may also be a map's `weights_`. `metric` is "euclidean", "manhattan" or "cosine".

    With `return_distance` the result is (indices, distances). With `runner_up` each has two columns, for the nearest
    row and the next. `device="cuda"` searches on a GPU.
    """
    if not (return_distance is runner_up is False):  # the checks of defaults would show in a small search
        checks.flag(return_distance, "winners: return_distance")
        checks.flag(runner_up, "winners: runner_up")
    threads = check_options(metric, threads, device, "winners")
    rows, nodes = table(X, "X"), table(codebook, "codebook")
    if rows.ndim != 2:
        raise ValueError(f"X has shape {rows.shape}; it must be (samples, features). For one sample, give [x].")
    if nodes.ndim not in (2, 3) or nodes.shape[-1] != rows.shape[1] or not nodes.size:
        raise ValueError(
            f"codebook has shape {nodes.shape} and X has {rows.shape}; it must be (nodes, features), with the "
            "features of X and at least one of each."
        )
    if nodes.ndim == 3:
        nodes = nodes.reshape(-1, rows.shape[1])
    if runner_up and len(nodes) < 2:
        raise ValueError("runner_up=True needs a codebook of at least two rows; this has one.")
    found, distances = nearest(rows, nodes, metric, threads, device, 2 if runner_up else 1, return_distance)
    found = found if runner_up else found.ravel()
    return (found, distances.reshape(found.shape)) if return_distance else found


def nearest(
    rows: np.ndarray,
    nodes: np.ndarray,
    metric: str,
    threads: int | None,
    device: str,
    places: int,
    wants_distances: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """As `Search.find`, on a device that has been checked. Unwanted distances may be anything."""
    if device == "cuda":
        from .gpu.search import find

        return find(rows, nodes, metric, threads, places, wants_distances)
    if found := direct.find(rows, nodes, METRICS[metric], places, wants_distances, threads):
        return (found[0], _finished(found[1], METRICS[metric])) if wants_distances else found
    return Search(nodes, rows, metric, threads, places).find(rows, wants_distances)


def finder(
    codebook: np.ndarray, rows: np.ndarray, metric: str, threads: int | None
) -> Callable[[np.ndarray], direct.Results]:
    """What finds the winners and distances for pieces of these rows, with the codebook prepared at most once."""
    if direct.suits(rows, codebook):
        return lambda piece: nearest(piece, codebook, metric, threads, "cpu", 1, wants_distances=True)
    return Search(codebook, rows, metric, threads).find


def check_options(metric: Any, threads: Any, device: Any, owner: str) -> int | None:
    """Return the limit on threads. The usual options pass at a glance, since a small search would notice more."""
    if threads is None and type(metric) is type(device) is str and metric in METRICS and device == "cpu":
        return None
    checks.one_of(metric, tuple(METRICS), f"{owner}: metric")
    devices.check(device, f"{owner}: device")
    return thread_limit(threads, owner)


def thread_limit(threads: Any, owner: str) -> int | None:
    return None if threads is None else checks.whole(threads, f"{owner}: threads", low=1)


class Search:
    """A codebook made ready for rows like those given, and as many. It must not change while this is in use."""

    def __init__(
        self, codebook: np.ndarray, rows: np.ndarray, metric: str, threads: int | None, places: int = 1
    ) -> None:
        self.real, self._threads, self._expected, self._places = real_type(codebook, rows), threads, len(rows), places
        count, features = codebook.shape
        self._judging_cost = count * offer_cost(features)
        is_worth_screening = (len(rows) - _FEW_ROWS) * self._judging_cost > _SCREEN_SET_UP_COST
        self._settings = contest_settings(readable(codebook, self.real), metric, is_worth_screening)
        can_screen = is_worth_screening and features <= judge.MOST_SCREENED_FEATURES
        if can_screen and metric == "cosine":  # a row of zeros has no place on the sphere
            can_screen = np.abs(codebook).max(axis=1).min() > judge.SHORTEST
        self._screen = self._choose_screen(rows) if can_screen else None

    def contest(self, rows: np.ndarray, nodes: np.ndarray, distances: np.ndarray) -> judge.Contest:
        places = nodes.shape[1]
        return judge.Contest(self.real, rows=rows, places=places, nodes=nodes, distances=distances, **self._settings)

    def _choose_screen(self, rows: np.ndarray) -> TreeScreen | BoundScreen | None:
        field = judge.Contest(self.real, **self._settings)
        count, features = field.codebook.shape
        tree_cost, bound_cost = TreeScreen.cost_of(count, features), BoundScreen.cost_of(count, features, None)
        if self._judging_cost < min(tree_cost, bound_cost):
            return None
        tree_pays = len(rows) >= _ROWS_PER_FEATURE * features or field.codebook.size <= _SMALL_TREE
        if field.metric == judge.MANHATTAN or (tree_pays and features <= _FEW_FEATURES) or tree_cost < 0.7 * bound_cost:
            return TreeScreen(field, len(rows), gaps=False)

        def trial(screen: TreeScreen | BoundScreen, count: int) -> float:
            sample = readable(spaced(rows, count), self.real)
            return screen(self.contest(sample, *_results(len(sample), 1)), True) / len(sample)

        if in_subspace := best_bounds(field, len(rows), trial, self._threads):
            return in_subspace
        if tree_pays and self._places == 1 and features <= _MOST_ROUNDED_FEATURES:
            tree = TreeScreen(field, len(rows), gaps=False)
            if trial(tree, _TRIAL_ROWS) < _MOST_LEFT_OPEN:
                return tree
        return BoundScreen(field, None, self._threads)

    @functools.cached_property
    def _screen_for_gaps(self) -> TreeScreen | None:
        field = judge.Contest(self.real, **self._settings)
        return None if field.metric == judge.COSINE else TreeScreen(field, self._expected, gaps=True)

    def find(self, rows: np.ndarray, wants_distances: bool = True) -> tuple[np.ndarray, np.ndarray]:
        """The nearest nodes and their distances, each as (rows, places). Unwanted distances are left empty."""
        places, step = self._places, max(1, _PIECE_VALUES // rows.shape[1])
        nodes, distances = np.empty((len(rows), places), np.int64), np.empty((len(rows) * wants_distances, places))

        def search(start: int, stop: int) -> None:
            for first in range(start, stop, step):
                piece = slice(first, min(first + step, stop))
                found = distances[piece] if wants_distances else np.empty(nodes[piece].shape)
                self._settle(readable(rows[piece], self.real), nodes[piece], found, wants_distances)
                if wants_distances:
                    _finished(found, self._settings["metric"])

        cost = self._screen.cost if self._screen else self._judging_cost
        try:
            share_out(search, len(rows), len(rows) * cost * CYCLE, self._threads)
        except _UnusableRowError:
            check_rows(rows, "X")  # which names the first, whichever thread met one
            raise
        return nodes, distances

    def distances(self, rows: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        """From each row to the node given for it."""
        distances = np.empty(len(rows))
        judge.offer_one_each(self.contest(readable(rows, self.real), nodes[:, None].copy(), distances))
        return _finished(distances, self._settings["metric"])

    def _settle(self, rows: np.ndarray, nodes: np.ndarray, distances: np.ndarray, wants_distances: bool) -> None:
        """Rows that the usual screen cannot take are checked, and go to the screen for gaps or else to the judge."""
        if self._screen:
            self._screen(self.contest(rows, nodes, distances), wants_distances)
            if nodes.min() != judge.NOBODY:
                return
            left = np.flatnonzero(nodes[:, 0] == judge.NOBODY)
        else:
            left = np.arange(len(rows))
        if not present_values(rows[left]).all():
            raise _UnusableRowError
        if self._screen and len(left) > _FEW_ROWS and self._screen_for_gaps:
            results = _results(len(left), nodes.shape[1])
            self._screen_for_gaps(self.contest(rows[left], *results), wants_distances)
            nodes[left], distances[left] = results
            left = left[results[0][:, 0] == judge.NOBODY]
        results = _results(len(left), nodes.shape[1])
        judge.offer_all(self.contest(rows[left], *results))
        nodes[left], distances[left] = results


def contest_settings(codebook: np.ndarray, metric: str, is_screened: bool) -> dict[str, Any]:
    """What all contests for a codebook share. A codebook that cannot be used is refused."""
    low, high, features = float(codebook.min()), float(codebook.max()), codebook.shape[1]
    if not -judge.LARGEST <= low <= high <= judge.LARGEST:
        check_rows(codebook, "codebook")
        row = np.isnan(codebook).any(axis=1).argmax()
        raise ValueError(f"In codebook, row {row} has a missing value (NaN); only X may have those.")
    frame: dict[str, Any]
    if not is_screened:
        frame = {"origin": np.zeros(features)}
    elif metric == "cosine":
        frame = {"origin": middle(unit_rows(spaced(codebook, 15))), "scale": 1.0, "floor": 2e-15 * (features + 8)}
    else:
        frame = {"origin": middle(codebook), "scale": shrinker(high - low), "floor": 1e-32}
    return {"codebook": codebook, "features": features, "metric": int(METRICS[metric]), **frame}


def _finished(distances: np.ndarray, metric: int) -> np.ndarray:
    return np.sqrt(distances, out=distances) if metric == judge.EUCLIDEAN else distances


def _results(rows: int, places: int) -> tuple[np.ndarray, np.ndarray]:
    return np.empty((rows, places), np.int64), np.empty((rows, places))
