"""The two ways to rule nodes out before the judge sees them, and the choice between them.

Costs are in processor cycles a row, roughly. They affect only speed: every way finds the same winners.
"""

import math
from collections.abc import Callable

import numpy as np

from fastnn_kernels.bundle import aligned_zeros
from fastnn_kernels.maps import bounds, packets
from fastnn_kernels.maps.judge import Contest
from fastnn_kernels.maps.tree import GROUP, Tree, grow
from fastnn_kernels.maps.wide import WIDE

from ... import team
from .algebra import dominant_subspace, panels, serial_blas, spaced

CYCLE = 3e-10
"""In seconds."""
_SINGLE = np.dtype(np.float32)
_ROUNDING = 2.0**-24
_LEAF = 32
_FAR_AWAY = 1e34
_BLOCK_ROWS = 8 * bounds.TILE
_NODES_AT_ONCE = 4 * WIDE


def offer_cost(features: int) -> float:
    return 25 + features / 3.5 + features % 32 * 1.5


class Frame:
    """A codebook as screens see it: moved to the origin and scaled, so that float32 loses little."""

    def __init__(self, codebook: np.ndarray, origin: np.ndarray, scale: float, floor: float) -> None:
        self.count, self.features = codebook.shape
        self.codebook, self.origin, self.scale, self.floor = codebook, origin, scale, floor

    def place(self, nodes: np.ndarray) -> np.ndarray:
        placed = nodes - self.origin
        placed *= self.scale
        return placed


class TreeScreen:
    """For few dimensions, Manhattan distance and missing values. Where no box is ruled out, it is brute force."""

    def __init__(self, frame: Frame, rows: int, manhattan: bool, gaps: bool) -> None:
        count, features = frame.count, frame.features
        depth = max(0, math.ceil(math.log2(min(count / _LEAF, rows / WIDE))))
        points, order = frame.place(frame.codebook).astype(np.float32), np.arange(count, dtype=np.int32)
        self._tree = Tree(
            _SINGLE,
            points=points,
            order=order,
            features=features,
            depth=depth,
            low=np.full(features << depth + 1, np.inf, np.float32),
            high=np.full(features << depth + 1, -np.inf, np.float32),
            axis=np.zeros(1 << depth, np.int32),
            cut=np.zeros(1 << depth, np.float32),
        )
        grow(self._tree)
        padding = np.full((-count % GROUP, features), _FAR_AWAY, np.float32)
        self._tree.points = np.concatenate([points.take(order, axis=0), padding])
        self._kernel = {
            (False, False): packets.screen_euclidean,
            (False, True): packets.screen_euclidean_with_gaps,
            (True, False): packets.screen_manhattan,
            (True, True): packets.screen_manhattan_with_gaps,
        }[manhattan, gaps]
        self._floor = frame.floor
        self.cost = self.cost_of(min(count, 300 << max(0, features - 6)), features)

    @staticmethod
    def cost_of(nodes: int, features: int) -> float:
        return 40 + 3 * features + nodes * (features + 3) / WIDE

    def __call__(self, contest: Contest, wants_distances: bool) -> None:
        rows = contest.nodes.size // contest.places
        walk = packets.Walk(
            _SINGLE,
            leaves=np.empty(rows, np.int32),
            starts=np.zeros((1 << self._tree.depth) + 1, np.int32),
            queue=np.empty(rows, np.int32),
            packet=aligned_zeros(contest.features * WIDE, np.float32),
            nearest=np.zeros(WIDE, np.int32),
            floor=self._floor,
            wants_distances=int(wants_distances),
        )
        self._kernel(contest, self._tree, walk)


class BoundScreen:
    """For many dimensions. It works in a subspace of `rank` dimensions, a multiple of 8, or else in the whole space."""

    def __init__(self, frame: Frame, rank: int | None, threads: int | None) -> None:
        count, features = frame.count, frame.features
        depth, self._width = (rank or features) + 2, _whole_panels(count)
        slack = 1.2 * _ROUNDING * (2 * depth + 32 + (math.sqrt(rank) + 1) * (features + 2) if rank else 3 * depth + 32)
        nodes = aligned_zeros(depth * self._width, np.float32).reshape(-1, depth, WIDE)
        self._sketches = bounds.Sketches(_SINGLE, rank=depth - 2, nodes=nodes, slack=slack, floor=frame.floor)

        def sketch(start: int, stop: int) -> None:
            for first in range(start * _NODES_AT_ONCE, stop * _NODES_AT_ONCE, _NODES_AT_ONCE):
                placed = frame.place(frame.codebook[first : first + _NODES_AT_ONCE])
                sketched = panels(_sketch_nodes(placed, basis, slack), np.float32)
                nodes[first // WIDE :][: len(sketched)] = sketched

        with serial_blas:
            basis = None
            if rank:
                sample = frame.place(spaced(frame.codebook, 8 * rank)).astype(np.float32)
                basis = dominant_subspace(sample, rank, rounds=1)
                self._sketches.basis = panels(basis.T, np.float32)
            seconds = count * features * (4 + (rank or 0) / 8) * CYCLE
            team.in_pieces(sketch, -(-count // _NODES_AT_ONCE), seconds, threads)
        nodes[-1, -1, count - self._width + WIDE :] = np.inf
        self._rank, self.cost = rank, self.cost_of(count, features, rank)

    @staticmethod
    def cost_of(nodes: int, features: int, rank: int | None) -> float:
        """If the first node offered rules out all others."""
        products = _whole_panels(nodes) * ((rank or features) + 6) + _whole_panels(rank or 0) * features
        return 100 + features / 2 + products / WIDE + offer_cost(features)

    def __call__(self, contest: Contest, wants_distances: bool) -> int:
        """Return how many nodes were offered, beyond the first of each row."""
        rows = contest.nodes.size // contest.places
        height = min(_BLOCK_ROWS, -(-rows // bounds.TILE) * bounds.TILE)

        def space(width: int) -> np.ndarray:
            return aligned_zeros(height * width, np.float32)

        centred = space(_whole_panels(contest.features + 2) + 16)  # rows a power of two apart would share cache sets
        sketches = space(_whole_panels(self._rank) + 16) if self._rank else centred
        block = bounds.Block(_SINGLE, squares=space(1), centred=centred, sketches=sketches, bounds=space(self._width))
        bounds.screen(contest, self._sketches, block)
        return block.offers


def _whole_panels(columns: int) -> int:
    return -(-columns // WIDE) * WIDE


def _sketch_nodes(nodes: np.ndarray, basis: np.ndarray | None, slack: float) -> np.ndarray:
    """In float64, since what is left outside the subspace is the root of a small difference."""
    squares = np.vecdot(nodes, nodes)
    if basis is None:
        inside, left = nodes, np.zeros(len(nodes))
    else:
        inside = nodes @ basis
        left = np.sqrt(np.maximum(0, squares * (1 + 1e-9) - np.vecdot(inside, inside)))
    return np.column_stack([-2 * inside, -2 * left, squares * (1 - slack)])


def best_bounds(frame: Frame, rows: int, trial: Callable[[BoundScreen], float], threads: int | None) -> BoundScreen:
    """Try ever larger subspaces while that may pay. `trial` gives the offers that a row needs, from a sample."""
    count, features = frame.count, frame.features
    best, least = None, BoundScreen.cost_of(count, features, None)
    rank = min(32, max(8, features // 32 * 8))
    while 2 * rank <= min(features, count):
        preparation = 1e6 + features * rank * (count / 8 + 12 * rank)
        if (least - BoundScreen.cost_of(count, features, rank)) * rows < 4 * preparation:
            break
        screen = BoundScreen(frame, rank, threads)
        offers = trial(screen)
        screen.cost += offers * offer_cost(features)
        if screen.cost < least:
            best, least = screen, screen.cost
        elif best or offers > count / 2:  # past the best size, or noise
            break
        rank *= 2
    return best or BoundScreen(frame, None, threads)
