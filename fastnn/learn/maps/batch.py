"""The batch rule: each node becomes the mean of all rows, weighted by the neighbourhood of each row's winner."""

import numpy as np

from fastnn_kernels.maps import tally

from ... import team
from .algebra import middle, serial_blas
from .lattice import FAINTEST, Lattice
from .rows import readable
from .search import Search

_SECONDS_PER_VALUE = 4e-10
_VALUES_AT_ONCE = 2**16


class Epoch:
    """Sums the rows by winner, and then spreads the sums over the lattice, so that it costs one search."""

    def __init__(self, weights: np.ndarray, rows: np.ndarray, metric: str, has_gaps: bool, threads: int) -> None:
        self._weights, self._threads = weights, threads
        self._search = Search(weights, rows, metric, threads)
        self._tally = tally.Tally(
            np.dtype(np.float64),
            origin=np.zeros(weights.shape[1]) if metric == "cosine" else middle(weights),
            hits=np.zeros((len(weights), 1)),
            sums=np.zeros(weights.shape),
            absent=np.zeros(weights.shape if has_gaps else 0),
        )

    def add(self, rows: np.ndarray, repeats: np.ndarray | None = None) -> float:
        """Return the sum of the rows' distances from their winners."""
        rows, self._tally.repeats = readable(rows, self._search.real), np.zeros(0) if repeats is None else repeats
        nodes, distances = self._search.find(rows)
        contest, count = self._search.contest(rows, nodes, distances), len(self._weights)
        shares = self._threads if rows.shape[1] >= 16 else 1  # each share reads every winner

        def add_up(start: int, stop: int) -> None:
            tally.add_up(self._tally, contest, count * start // shares, count * stop // shares)

        team.in_pieces(add_up, shares, rows.size * _SECONDS_PER_VALUE, self._threads)
        return float(distances.sum())

    def _counts(self, columns: slice) -> np.ndarray:
        return self._tally.hits - self._tally.absent[:, columns] if self._tally.absent.size else self._tally.hits

    def new_weights(self, lattice: Lattice, sigma: float, gaussian: bool) -> np.ndarray:
        """A node that no row reaches stays where it is."""
        weights, sums, origin = self._weights.copy(), self._tally.sums, self._tally.origin
        step = max(8, _VALUES_AT_ONCE // lattice.size // 8 * 8)  # not chosen by the threads, since BLAS rounds by shape

        def update(start: int, stop: int) -> None:
            for first in range(start * step, stop * step, step):
                columns = slice(first, first + step)
                influence = lattice.spread(self._counts(columns), sigma, gaussian) if common is None else common
                means = lattice.spread(sums[:, columns], sigma, gaussian) / np.maximum(influence, FAINTEST)
                means += origin[columns]
                np.copyto(weights[:, columns], means, "same_kind", where=influence > FAINTEST)

        with serial_blas:
            common = None if self._tally.absent.size else lattice.spread(self._tally.hits, sigma, gaussian)
            seconds = sums.size * (50 + lattice.rows + lattice.columns) * 4e-11
            team.in_pieces(update, -(-sums.shape[1] // step), seconds, self._threads)
        return weights

    def summary(self) -> tuple[np.ndarray, np.ndarray]:
        """For each node that won any rows, their mean and their number. These can stand for the rows later."""
        counts, hits = self._counts(slice(None)), self._tally.hits[:, 0]
        means = self._tally.sums / np.where(counts > 0, counts, np.nan) + self._tally.origin
        return means.astype(self._weights.dtype)[hits > 0], hits[hits > 0]
