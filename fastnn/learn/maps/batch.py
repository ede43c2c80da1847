"""The batch rule: each node becomes the mean of all rows, weighted by the neighbourhood of each row's winner."""

import numpy as np

from fastnn_kernels.bundle import aligned_zeros
from fastnn_kernels.maps.judge import Contest
from fastnn_kernels.maps.spread import MARGIN, Spread, move_nodes
from fastnn_kernels.maps.tally import SLICE, Tally, add_up

from ... import machine
from ...progress import Progress
from .algebra import middle
from .rows import chunks, readable, share_out
from .search import Rematch, Search
from .settings import Settings

_DOUBLE = np.dtype(np.float64)
_SECONDS_PER_VALUE = 4e-10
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
        sums = aligned_zeros(count * len(origin), _DOUBLE).reshape(count, -1)
        absent = np.zeros(sums.shape if has_gaps else 0)
        self._tally = Tally(_DOUBLE, origin=origin, hits=np.zeros(count), sums=sums, absent=absent)
        self._idle: list[Spread] = []
        is_small = Rematch.suits(weights, rows) and not len(summary[0])
        self._rematch = Rematch(self.weights, rows, settings.metric, has_gaps) if is_small else None

    def epoch(self, sigma: float, progress: Progress) -> float:
        """Return the sum of the distances at which the rows were won."""
        for sums in (self._tally.hits, self._tally.sums, self._tally.absent):
            sums.fill(0)
        if self._rematch and self._rematch.run():
            contest, loss = self._rematch.contest, self._rematch.total_distance()
            add_up(self._tally, contest, 0, len(self.weights))
        else:
            contest, loss = self._tally_in_chunks(progress)
        self._move_nodes(contest, sigma)
        return loss

    def _tally_in_chunks(self, progress: Progress) -> tuple[Contest, float]:
        settings, (earlier, repeats), loss = self._settings, self._summary, 0.0
        search = Search(self.weights, max(self._rows, earlier, key=len), settings.metric, settings.threads)
        if len(earlier):
            self._tally.repeats = repeats
            self._tally_chunk(search, earlier)
            self._tally.repeats = repeats[:0]
        for chunk in chunks(self._rows):
            contest = self._tally_chunk(search, self._rows[chunk])
            loss += float(contest.distances.sum())
            progress.advance(len(contest.nodes))
        return contest, loss

    def _tally_chunk(self, search: Search, rows: np.ndarray) -> Contest:
        rows, count, threads = readable(rows, search.real), len(self.weights), self._settings.threads
        contest = search.contest(rows, *search.find(rows))
        shares = machine.thread_count(threads) if rows.shape[1] >= 16 else 1  # each share reads every winner

        def add(start: int, stop: int) -> None:
            add_up(self._tally, contest, count * start // shares, count * stop // shares)

        share_out(add, shares, rows.size * _SECONDS_PER_VALUE, threads)
        return contest

    def _move_nodes(self, contest: Contest, sigma: float) -> None:
        def move(start: int, stop: int) -> None:
            try:
                spread = self._idle.pop()
            except IndexError:
                spread = self._work_space()
            spread.sigma = sigma
            move_nodes(spread, self._tally, contest, start, stop)
            self._idle.append(spread)

        lattice, sums = self._settings.lattice, self._tally.sums
        seconds = sums.size * (30 + lattice.rows + lattice.columns) * _SECONDS_PER_PRODUCT
        share_out(move, sums.shape[1] // SLICE, seconds, self._settings.threads)

    def _work_space(self) -> Spread:
        lattice = self._settings.lattice
        places = lattice.columns << lattice.hexagonal
        plane, spare, result, influence = aligned_zeros(4 * lattice.rows * places * SLICE, _DOUBLE).reshape(4, -1)
        return Spread(
            _DOUBLE,
            rows=lattice.rows,
            places=places,
            hexagonal=lattice.hexagonal,
            toroidal=lattice.toroidal,
            gaussian=self._settings.gaussian,
            across=np.empty(2 * (places + MARGIN) + 1),
            down=np.empty(2 * (lattice.rows + MARGIN) + 1),
            plane=plane,
            spare=spare,
            result=result,
            influence=influence,
        )

    def labels(self) -> np.ndarray:
        """Each row's winner on the map as it is now."""
        if self._rematch and self._rematch.run():
            return self._rematch.contest.nodes[:, 0]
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
    return Search(weights, rows, settings.metric, settings.threads).find(rows, wants_distances=False)[0][:, 0]
