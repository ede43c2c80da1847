"""Where a map's nodes lie, and which are neighbours."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

FAINTEST = 1e-80
"""A total influence below this counts as none. It is that of one sample 19 sigma away."""
NARROWEST = 0.02
"""A Gaussian this narrow already reaches no neighbour."""
_NEGLIGIBLE_SIGMAS = 21.5
_BAND = 256


@dataclass(frozen=True)
class Lattice:
    """Neighbours are one unit apart. In a hexagonal lattice odd rows are shifted half a unit to the right."""

    rows: int
    columns: int
    hexagonal: bool
    toroidal: bool

    @property
    def size(self) -> int:
        return self.rows * self.columns

    @property
    def row_height_squared(self) -> float:
        return 0.75 if self.hexagonal else 1.0

    def cells(self, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """x, and the row."""
        row, column = np.divmod(nodes, self.columns)
        return column + 0.5 * self.hexagonal * (row & 1), row

    def positions(self) -> np.ndarray:
        """(nodes, 2): x and y."""
        x, row = self.cells(np.arange(self.size))
        return np.column_stack([x, row * math.sqrt(self.row_height_squared)])

    def _apart(self, offsets: np.ndarray, period: int) -> np.ndarray:
        return np.minimum(abs(offsets), period - abs(offsets)) if self.toroidal else abs(offsets)

    def touch(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Whether the nodes' cells share a side or a corner."""
        (x, row), (other_x, other_row) = self.cells(first), self.cells(second)
        return (self._apart(x - other_x, self.columns) <= 1) & (self._apart(row - other_row, self.rows) <= 1)

    def neighbours(self) -> np.ndarray:
        """(pairs, 2): the nodes whose cells share a side, each pair once."""
        row, column = np.divmod(np.arange(self.size), self.columns)
        steps = [(row, column + 1), (row + 1, column)]
        if self.hexagonal and self.rows > 1:
            steps.append((row + 1, column + 2 * (row & 1) - 1))
        rows, columns = np.concatenate(steps, axis=1)
        inside = self.toroidal | ((rows < self.rows) & (columns >= 0) & (columns < self.columns))
        others = rows % self.rows * self.columns + columns % self.columns
        pairs = np.column_stack([np.tile(np.arange(self.size), len(steps)), others])[inside]
        return np.unique(np.sort(pairs[pairs[:, 0] != pairs[:, 1]], axis=1), axis=0)

    def spread(self, values: np.ndarray, sigma: float, gaussian: bool) -> np.ndarray:
        """For each node, the sum of all nodes' values (nodes, features), weighted by the neighbourhood function."""
        plane, smooth = values.reshape(self.rows, self.columns, -1), self._blur if gaussian else self._disc_sums
        if not self.hexagonal:
            return smooth(plane, sigma, 1.0).reshape(values.shape)
        # With a column for each half unit, and every other place empty, hexagons lie on a rectangular lattice too.
        fine, result = np.zeros((self.rows, 2 * self.columns, plane.shape[2])), np.empty(plane.shape)
        fine[::2, ::2], fine[1::2, 1::2] = plane[::2], plane[1::2]
        fine = smooth(fine, sigma, 0.5)
        result[::2], result[1::2] = fine[::2, ::2], fine[1::2, 1::2]
        return result.reshape(values.shape)

    def _blur(self, plane: np.ndarray, sigma: float, column_width: float) -> np.ndarray:
        """A Gaussian is a product of one along the rows and one across them."""
        sigma = max(sigma, NARROWEST)
        across = self._blur_along(plane, sigma / column_width).reshape(1, self.rows, -1)
        return self._blur_along(across, sigma / math.sqrt(self.row_height_squared)).reshape(plane.shape)

    def _blur_along(self, values: np.ndarray, sigma: float) -> np.ndarray:
        """Along the middle axis of three, a band of the matrix at a time."""
        size, reach = values.shape[1], int(sigma * _NEGLIGIBLE_SIGMAS)
        if size == 1:
            return values
        apart = self._apart(np.arange(1 - size, size), size)
        profile = np.exp(-0.5 * (np.minimum(apart, reach) / sigma) ** 2) * (apart <= reach)
        matrix, result = sliding_window_view(profile, size)[::-1], np.empty(values.shape)
        for start in range(0, size, _BAND):
            band = slice(start, start + _BAND)
            near = np.arange(start - reach, band.stop + reach) % size if _BAND + 2 * reach < size else slice(None)
            np.matmul(np.ascontiguousarray(matrix[band, near]), values[:, near], out=result[:, band])
        return result

    def _disc_sums(self, plane: np.ndarray, radius: float, column_width: float) -> np.ndarray:
        """A disc is a stack of windows, which widen toward its middle row."""
        window, result = np.zeros(plane.shape), np.zeros(plane.shape)
        unadded = self._offsets(plane.shape[1])
        for down in self._offsets(self.rows):
            room = radius * radius - down * down * self.row_height_squared
            while unadded and (unadded[-1] * column_width) ** 2 <= room:
                self._add_shifted(window.swapaxes(0, 1), plane.swapaxes(0, 1), unadded.pop())
            if room >= 0:
                self._add_shifted(result, window, down)
        return result

    def _offsets(self, size: int) -> list[int]:
        """Those that reach each place along an axis once, farthest first."""
        offsets = range(-((size - 1) // 2), size // 2 + 1) if self.toroidal else range(1 - size, size)
        return sorted(offsets, key=abs, reverse=True)

    def _add_shifted(self, sums: np.ndarray, values: np.ndarray, offset: int) -> None:
        split = offset % len(sums)
        if self.toroidal or offset >= 0:
            sums[: len(sums) - split] += values[split:]
        if self.toroidal or offset < 0:
            sums[len(sums) - split :] += values[:split]
