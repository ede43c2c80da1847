"""The batch rule: each node becomes the mean of all rows, weighted by the neighbourhood of each row's winner."""

from collections.abc import Callable

import numpy as np

from fastnn_kernels.bundle import aligned_zeros
from fastnn_kernels.maps.judge import Contest
from fastnn_kernels.maps.spread import MARGIN, NARROWEST, Spread, move_nodes
from fastnn_kernels.maps.tally import SLICE, Tally, add_up

from ... import machine, team
from ...progress import Progress
from ..backprop.job import DOUBLE
from .algebra import middle
from .direct import Results
from .rows import chunks, readable, share_out
from .search import METRICS, finder, nearest
from .settings import Settings

_WORTH_SHARING = 500_000
_SECONDS_PER_PRODUCT = 4e-11


class BatchRule:
    """An epoch sums the rows by winner, and then spreads the sums over the lattice, so that it costs one search.

    `summary` holds more rows, and how many earlier ones each stands for.
    """

    def __init__(
        self,
        weights: np.ndarray,
        rows: np.ndarray,
        summary: tuple[np.ndarray, np.ndarray],
        has_gaps: bool,
        settings: Settings,
    ) -> None:
        self.weights, self._rows, self._summary, self._settings = weights.copy(), rows, summary, settings
        count, features = weights.shape
        origin = np.zeros(-(-features // SLICE) * SLICE)
        origin[:features] = origin_of_sums(weights, settings.metric)
        sums = aligned_zeros(count * len(origin), DOUBLE).reshape(count, -1)
        absent = np.zeros(sums.shape if has_gaps else 0)
        self._tally = Tally(DOUBLE, origin=origin, hits=np.zeros(count), sums=sums, absent=absent)
        self._idle: list[Spread] = []
        self._contest = Contest(
            weights.dtype, codebook=self.weights, features=features, metric=METRICS[settings.metric]
        )

    def epoch(self, sigma: float, progress: Progress) -> float:
        """Return the sum of the distances at which the rows were won."""
        for sums in (self._tally.hits, self._tally.sums, self._tally.absent):
            sums.fill(0)
        settings, (earlier, repeats), loss = self._settings, self._summary, 0.0
        find = finder(self.weights, max(self._rows, earlier, key=len), settings.metric, settings.threads)
        if len(earlier):
            self._tally.repeats = repeats
            self._add_up(earlier, find)
            self._tally.repeats = repeats[:0]
        for chunk in chunks(self._rows):
            loss += float((distances := self._add_up(self._rows[chunk], find)).sum())
            progress.advance(len(distances))
        self._move_nodes(max(sigma, NARROWEST))
        return loss

    def _add_up(self, rows: np.ndarray, find: Callable[[np.ndarray], Results]) -> np.ndarray:
        """Return the distances at which the rows were won."""
        contest, count, threads = self._contest, len(self.weights), self._settings.threads
        contest.rows = readable(rows, self.weights.dtype)
        contest.nodes, distances = find(contest.rows)
        if rows.shape[1] < 16 or rows.size < _WORTH_SHARING:  # each share reads every winner
            add_up(self._tally, contest, 0, count)
        else:
            shares = machine.thread_count(threads)
            team.side_by_side(
                lambda share: add_up(self._tally, contest, count * share // shares, count * (share + 1) // shares),
                shares,
            )
        return distances

    def _move_nodes(self, sigma: float) -> None:
        def move(start: int, stop: int) -> None:
            try:
                spread = self._idle.pop()
            except IndexError:
                spread = self._work_space()
            move_nodes(
                spread, self._tally, self._contest, sigma, None if self._settings.gaussian else sigma, start, stop
            )
            self._idle.append(spread)

        lattice, sums = self._settings.lattice, self._tally.sums
        seconds = sums.size * (30 + lattice.rows + lattice.columns) * _SECONDS_PER_PRODUCT
        share_out(move, sums.shape[1] // SLICE, seconds, self._settings.threads)

    def _work_space(self) -> Spread:
        lattice = self._settings.lattice
        places = lattice.columns << lattice.hexagonal
        plane, spare, result, influence = aligned_zeros(4 * lattice.rows * places * SLICE, DOUBLE).reshape(4, -1)
        return Spread(
            DOUBLE,
            rows=lattice.rows,
            places=places,
            hexagonal=lattice.hexagonal,
            toroidal=lattice.toroidal,
            across=np.empty(2 * (places + MARGIN) + 1),
            down=np.empty(2 * (lattice.rows + MARGIN) + 1),
            plane=plane,
            spare=spare,
            result=result,
            influence=influence,
        )

    def labels(self) -> np.ndarray:
        """Each row's winner on the map as it is now."""
        return labels_of(self._rows, self.weights, self._settings)

    def summary(self) -> tuple[np.ndarray, np.ndarray]:
        """For each node that won rows in the last epoch, their mean and their number."""
        tally, features = self._tally, self.weights.shape[1]
        present = tally.hits[:, None] - tally.absent if tally.absent.size else tally.absent
        means, counts = summarise(tally.hits, tally.sums, present, tally.origin)
        return means[:, :features].astype(self.weights.dtype), counts


def origin_of_sums(weights: np.ndarray, metric: str) -> np.ndarray:
    """What is taken from rows before they are summed, so that data far from zero keeps its digits."""
    return np.zeros(weights.shape[1]) if metric == "cosine" else middle(weights)


def summarise(
    hits: np.ndarray, sums: np.ndarray, present: np.ndarray, origin: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The means and hits of the nodes that have any. `present` counts each feature, or is empty if none is missing."""
    (won,) = hits.nonzero()
    counts = np.where(present[won] > 0, present[won], np.nan) if present.size else hits[won, None]
    return sums[won] / counts + origin, hits[won]


def labels_of(rows: np.ndarray, weights: np.ndarray, settings: Settings) -> np.ndarray:
    return nearest(rows, weights, settings.metric, settings.threads, "cpu", 1, wants_distances=False)[0][:, 0]
