"""The batch rule on a GPU. Rows and weights stay there from the first epoch to the last."""

import math

import numpy as np

from fastnn_kernels.cuda.maps import batch
from fastnn_kernels.cuda.target import cuda
from fastnn_kernels.maps.spread import NARROWEST, NEGLIGIBLE_SIGMAS

from .... import devices
from ....progress import Progress
from ..algebra import spaced
from ..batch import origin_of_sums, summarise
from ..settings import Settings
from ..start import complete
from .search import Codebook, Table
from .transfer import for_each

_RECORD_BYTES = 2**28
_MOST_SHARES = 2048
_ROWS_PER_SHARE = 64
_TYPICAL_ROWS = 255


class GpuBatchRule:
    """As `BatchRule`."""

    def __init__(
        self,
        weights: np.ndarray,
        rows: np.ndarray,
        summary: tuple[np.ndarray, np.ndarray],
        has_gaps: bool,
        settings: Settings,
    ) -> None:
        (count, features), lattice, (earlier, repeats) = weights.shape, settings.lattice, summary
        self._settings, self._shape, self._origin = settings, weights.shape, origin_of_sums(weights, settings.metric)
        # Wherever the nodes start, one epoch brings them among the rows.
        typical = complete(spaced(max(rows, earlier, key=len), _TYPICAL_ROWS), cosine=False)
        self._codebook = Codebook(weights, typical, settings.metric, settings.threads)
        places = lattice.columns << lattice.hexagonal
        self._grid = batch.Grid(lattice.rows, places, int(lattice.hexagonal), int(lattice.toroidal))
        width = features + batch.PRESENT + features * has_gaps
        shares = max(1, min(_RECORD_BYTES // (8 * count * width), len(rows) // _ROWS_PER_SHARE, _MOST_SHARES))
        sizes = shares * count * width, *[width * lattice.rows * places] * 3
        devices.require_memory(8 * sum(sizes), f"A map of {count:,} x {features:,} weights", "Use a smaller shape.")
        records, self._planes, self._spare, self._sums = map(cuda.device_array, sizes)
        for zeroed in (records, self._planes):
            for_each(batch.clear, zeroed.size)(zeroed)
        self._tally = batch.Tally(features, width, count, cuda.to_device(self._origin), shares, records)
        self._repeats = cuda.to_device(np.append(repeats, 0))  # never empty
        self._earlier = Table(earlier, self._codebook) if len(earlier) else None
        self._table = Table(rows, self._codebook)

    @property
    def weights(self) -> np.ndarray:
        return self._codebook.nodes.values.copy_to_host().reshape(self._shape)

    def epoch(self, sigma: float, progress: Progress) -> float:
        tally, table = self._tally, self._table
        if self._earlier:
            for start in self._earlier.searched_pieces(wants_distances=False):
                self._add_up(self._earlier, start, is_summary=True)
        for start in table.searched_pieces(wants_distances=True):
            self._add_up(table, start, is_summary=False)
            progress.advance(table.rows.number)
        for_each(batch.collect, tally.nodes * tally.width)(tally, self._grid, self._planes)
        source = self._planes
        for pulls, sums in zip(self._pulls(max(sigma, NARROWEST)), (self._spare, self._sums), strict=False):
            for_each(batch.spread, sums.size)(self._grid, source, cuda.to_device(pulls), sums)
            source = sums
        for_each(batch.move_nodes, math.prod(self._shape))(tally, self._grid, source, self._codebook.nodes.values)
        area, entry = self._planes.size // tally.width, tally.features + batch.DISTANCE
        return float(self._planes[entry * area : (entry + 1) * area].copy_to_host().sum())

    def _add_up(self, table: Table, start: int, is_summary: bool) -> None:
        launch = for_each(batch.add_up, self._tally.shares * self._tally.width)
        launch(self._tally, table.rows, table.stretches, table.verdicts, self._repeats, int(is_summary), start)

    def _pulls(self, sigma: float) -> list[np.ndarray]:
        """The neighbourhood by rows and places apart, as factors to apply in turn."""
        lattice, reach = self._settings.lattice, sigma * (NEGLIGIBLE_SIGMAS if self._settings.gaussian else 1)
        down = np.arange(lattice.rows) ** 2 * lattice.row_height_squared
        across = (np.arange(self._grid.places) / (1 + lattice.hexagonal)) ** 2
        down, across = down[down <= reach**2], across[across <= reach**2]
        if self._settings.gaussian:
            return [np.exp(-0.5 * squares / sigma**2) for squares in (across.reshape(1, -1), down.reshape(-1, 1))]
        return [1.0 * (across <= sigma**2 - down[:, None])]

    def labels(self) -> np.ndarray:
        return self._table.find(wants_distances=False)[0][:, 0]

    def summary(self) -> tuple[np.ndarray, np.ndarray]:
        lattice, features = self._settings.lattice, self._tally.features
        x, row = lattice.cells(np.arange(lattice.size))
        planes = self._planes.copy_to_host().reshape(-1, lattice.rows, self._grid.places)
        records = planes[:, row, (x * (1 + lattice.hexagonal)).astype(int)].T
        hits, present = records[:, features + batch.HITS], records[:, features + batch.PRESENT :]
        means, counts = summarise(hits, records[:, :features], present, self._origin)
        return means.astype(self._codebook.real), counts
