"""The two ways to rule nodes out before the judge sees them, and the choice between them.

A field is a contest that has its codebook but no rows yet. Costs are in processor cycles a row, roughly. They affect only speed: every way finds the same winners.
"""

import math
from collections.abc import Callable

import numpy as np

from fastnn_kernels.bundle import aligned_zeros
from fastnn_kernels.maps import bounds, packets
from fastnn_kernels.maps.judge import COSINE, MANHATTAN, Contest
from fastnn_kernels.maps.tree import FAR_AWAY, GROUP, Tree, grow
from fastnn_kernels.maps.wide import WIDE

from ... import team
from .algebra import dominant_subspace, panels, serial_blas, spaced, unit_rows

CYCLE = 3e-10
"""In seconds."""
_SINGLE = np.dtype(np.float32)
_ROUNDING = 2.0**-24
_LEAF = 32
_ROWS_PER_LEAF = 64
_BLOCK_ROWS = 8 * bounds.TILE
_NODES_AT_ONCE = 128
_PACKET_KERNELS = {
    (False, False): packets.screen_euclidean,
    (False, True): packets.screen_euclidean_with_gaps,
    (True, False): packets.screen_manhattan,
    (True, True): packets.screen_manhattan_with_gaps,
}


def offer_cost(features: int) -> float:
    return 25 + features / 3.5 + features % 32 * 1.5


def _placed(field: Contest, nodes: np.ndarray) -> np.ndarray:
    """Nodes as screens see them, in float64."""
    placed = (unit_rows(nodes) if field.metric == COSINE else nodes) - field.origin
    placed *= field.scale
    return placed


class TreeScreen:
    """For few dimensions, Manhattan distance and missing values. Where no box is ruled out, it is brute force."""

    def __init__(self, field: Contest, rows: int, gaps: bool) -> None:
        count, features = field.codebook.shape
        depth = max(0, math.ceil(math.log2(min(count / _LEAF, rows / _ROWS_PER_LEAF))))
        self.tree = Tree(
            _SINGLE,
            points=np.empty(count * features, np.float32),
            order=np.empty(count, np.int32),
            ordered=np.full((count + GROUP) * features, FAR_AWAY, np.float32),
            features=features,
            depth=depth,
            low=np.empty(features << depth + 1, np.float32),
            high=np.empty(features << depth + 1, np.float32),
            axis=np.empty(1 << depth, np.int32),
            cut=np.empty(1 << depth, np.float32),
        )
        grow(self.tree, field)
        self.kernel = _PACKET_KERNELS[field.metric == MANHATTAN, gaps]
        self.cost = self.cost_of(min(count, 300 << max(0, features - 6)), features)

    @staticmethod
    def cost_of(nodes: int, features: int) -> float:
        return 40 + 3 * features + nodes * (features + 3) / WIDE

    def work_space(self, rows: int, wants_distances: bool) -> packets.Walk:
        return packets.Walk(
            _SINGLE,
            leaves=np.empty(rows, np.int32),
            starts=np.empty((1 << self.tree.depth) + 1, np.int32),
            queue=np.empty(rows, np.int32),
            packet=aligned_zeros(self.tree.features * WIDE, np.float32),
            nearest=np.zeros(WIDE, np.int32),
            wants_distances=wants_distances,
        )

    def __call__(self, contest: Contest, wants_distances: bool) -> None:
        self.kernel(contest, self.tree, self.work_space(len(contest.rows), wants_distances))


class BoundScreen:
    """For many dimensions. It works in a subspace of `rank` dimensions, a multiple of 8, or else in the whole space."""

    def __init__(self, field: Contest, rank: int | None, threads: int | None) -> None:
        count, features = field.codebook.shape
        depth, self._width = (rank or features) + 2, _whole_panels(count)
        slack = 1.2 * _ROUNDING * (2 * depth + 32 + (math.sqrt(rank) + 1) * (features + 2) if rank else 3 * depth + 32)
        nodes = aligned_zeros(depth * self._width, np.float32).reshape(-1, depth, WIDE)
        self._sketches = bounds.Sketches(_SINGLE, rank=depth - 2, nodes=nodes, slack=slack)

        def sketch(start: int, stop: int) -> None:
            for first in range(start * _NODES_AT_ONCE, stop * _NODES_AT_ONCE, _NODES_AT_ONCE):
                placed = _placed(field, field.codebook[first : first + _NODES_AT_ONCE])
                sketched = panels(_sketch_nodes(placed, basis, slack), np.float32)
                nodes[first // WIDE :][: len(sketched)] = sketched

        with serial_blas:
            basis = None
            if rank:
                sample = _placed(field, spaced(field.codebook, 8 * rank)).astype(np.float32)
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
        height = min(_BLOCK_ROWS, -(-len(contest.rows) // bounds.TILE) * bounds.TILE)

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


def best_bounds(field: Contest, rows: int, trial: Callable[[BoundScreen], float], threads: int | None) -> BoundScreen:
    """Try ever larger subspaces while that may pay. `trial` gives the offers that a row needs, from a sample."""
    count, features = field.codebook.shape
    best, least = None, BoundScreen.cost_of(count, features, None)
    rank = min(32, max(8, features // 32 * 8))
    while 2 * rank <= min(features, count):
        preparation = 1e6 + features * rank * (count / 8 + 12 * rank)
        if (least - BoundScreen.cost_of(count, features, rank)) * rows < 4 * preparation:
            break
        screen = BoundScreen(field, rank, threads)
        offers = trial(screen)
        screen.cost += offers * offer_cost(features)
        if screen.cost < least:
            best, least = screen, screen.cost
        elif best or offers > count / 2:  # past the best size, or noise
            break
        rank *= 2
    return best or BoundScreen(field, None, threads)
