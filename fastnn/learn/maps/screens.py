"""The two ways to rule nodes out before the judge sees them, and the choice between them.

A field is a contest that has its codebook but no rows yet. Costs are in processor cycles a row, roughly. They affect
only speed: every way finds the same winners.
"""

import functools
import math
from collections.abc import Callable

import numpy as np

from fastnn_kernels.bundle import aligned_zeros
from fastnn_kernels.maps import bounds, packets, products, words
from fastnn_kernels.maps.constant import Constant
from fastnn_kernels.maps.judge import COSINE, MANHATTAN, ROUNDING, Contest
from fastnn_kernels.maps.tree import FAR_AWAY, GROUP, Tree, grow
from fastnn_kernels.maps.wide import WIDE

from ..backprop.job import SINGLE
from .algebra import dominant_subspace, panels, serial_blas, spaced, unit_rows
from .rows import share_out

CYCLE = 3e-10
"""In seconds."""
_FLAGS = Constant(False), Constant(True)
_LEAF = 32
_ROWS_PER_LEAF = 64
_LEAST_RADIUS = 1e-12
_OUTLYING = 4
"""A node so many times as long as the median is an outlier."""
_BLOCK_ROWS = 8 * bounds.TILE
_PANELS_AT_ONCE = 4


def offer_cost(features: int) -> float:
    return 25 + features / 3.5 + features % 8 * 1.5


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
        self._tree = Tree(
            SINGLE,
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
        grow(self._tree, field)
        self._rounded = _rounded(self._tree, field.codebook)
        self._variant = _FLAGS[field.metric == MANHATTAN], _FLAGS[gaps]
        self.cost = self.cost_of(min(count, 300 << max(0, features - 6)), features)

    @staticmethod
    def cost_of(nodes: int, features: int) -> float:
        return 40 + 3 * features + nodes * (features + 3) / WIDE

    def __call__(self, contest: Contest, wants_distances: bool) -> int:
        """Return how many rows needed a second round."""
        walk = packets.Walk(
            SINGLE,
            leaves=np.empty(len(contest.rows), np.int32),
            starts=np.empty((1 << self._tree.depth) + 1, np.int32),
            queue=np.empty(len(contest.rows), np.int32),
            count=len(contest.rows),
            room=aligned_zeros(self._rounded.depth * WIDE + self._rounded.halves.size, words.WORD),
            packet=aligned_zeros(self._rounded.depth * words.IN_WORD * WIDE, np.float32),
            offsets=np.empty(WIDE, np.int32),
            factors=np.empty(WIDE),
            nearest=np.zeros(WIDE, np.int32),
            wants_distances=wants_distances,
        )
        screen = functools.partial(packets.screen, contest, self._tree, self._rounded, walk, *self._variant)
        screen()
        if left := walk.count:
            screen()
        return left


def _sift(halves: np.ndarray, codebook: np.ndarray) -> float:
    """Make infinite the halves of outliers, which would coarsen the rounding, and of later copies, which would tie.

    Return the least that an outlier had.
    """
    keys = np.sort(halves.view(np.int32).astype(np.int64) << 32 | np.arange(len(halves)))  # a quick stable argsort
    nodes = keys & 0xFFFFFFFF
    ranked = halves[nodes]
    end = ranked.searchsorted(_OUTLYING**2 * ranked[len(ranked) // 2], "right")
    if (tied := (ranked[1:] == ranked[:-1]).nonzero()[0]).size:
        earlier, later = nodes[tied], nodes[tied + 1]
        halves[later[(codebook[earlier] == codebook[later]).all(axis=1)]] = np.inf
    halves[nodes[end:]] = np.inf
    return float(ranked[end]) if end < len(ranked) else math.inf


def _rounded(tree: Tree, codebook: np.ndarray) -> products.Rounded:
    count, features = codebook.shape
    groups, depth = -(-count // products.GROUP), -(-features // words.IN_WORD)
    points = tree.points.reshape(count, features)
    sifted = np.einsum("ij,ij->i", points, points) / 2
    clear = 0.49 * _sift(sifted, codebook)  # just short of halfway to the nearest outlier, squared
    halves = np.full(_whole_panels(groups * products.GROUP), np.inf, np.float32)
    halves[:count] = sifted[tree.order]
    is_left_out = halves[:count] == np.inf
    radius = max(math.sqrt(2 * halves[:count][~is_left_out].max()), _LEAST_RADIUS)
    scaled = np.zeros((groups * products.GROUP, depth * words.IN_WORD), np.float32)
    np.multiply(tree.ordered.reshape(-1, features)[:count], -words.LONGEST / radius, out=scaled[:count, :features])
    scaled[:count][is_left_out] = 0
    by_step = words.words_of(scaled).reshape(groups, -1, depth).swapaxes(1, 2).copy()
    return products.Rounded(SINGLE, radius=radius, clear=clear, words=by_step, depth=depth, halves=halves)


class BoundScreen:
    """For many dimensions. It works in a subspace of `rank` dimensions, a multiple of 8, or else in the whole space."""

    def __init__(self, field: Contest, rank: int | None, threads: int | None) -> None:
        count, self._features = field.codebook.shape
        self.rank, self.cost = rank, self.cost_of(count, self._features, rank)
        depth, self._width = rank + 2 if rank else self._features + 1, _whole_panels(count)
        # A sum of n terms is within n roundings of the sum of their sizes, and a projection is `rank` such sums.
        roundings = 3 * depth + 32 + ((math.sqrt(rank) + 1) * (self._features + 2) if rank else 0)
        nodes = aligned_zeros(depth * self._width, np.float32).reshape(-1, depth, WIDE)
        self._sketches = bounds.Sketches(SINGLE, depth=depth, nodes=nodes, slack=1.2 * ROUNDING * roundings)
        seconds = field.codebook.size * (1 + (rank or 0) / 4) * CYCLE
        if rank:
            with serial_blas:
                basis = dominant_subspace(_placed(field, spaced(field.codebook, 8 * rank)).astype(np.float32), rank, 1)
                self._sketches.basis = panels(basis.T, np.float32)
                share_out(functools.partial(self._sketch_in_subspace, field, basis), len(nodes), seconds, threads)
        else:
            share_out(functools.partial(self._sketch_whole, field), len(nodes), seconds, threads)
        nodes[-1, -1, count - self._width + WIDE :] = np.inf

    def _sketch_whole(self, field: Contest, start: int, stop: int) -> None:
        block = bounds.Block(SINGLE, centred=_spaced_rows(WIDE, self._features))
        bounds.sketch_whole_nodes(field, self._sketches, block, start, stop)

    def _sketch_in_subspace(self, field: Contest, basis: np.ndarray, start: int, stop: int) -> None:
        """In float64, since what is left outside the subspace is the root of a small difference."""
        for first in range(start, stop, _PANELS_AT_ONCE):
            end = min(first + _PANELS_AT_ONCE, stop)
            nodes = _placed(field, field.codebook[first * WIDE : end * WIDE])
            squares, inside = np.vecdot(nodes, nodes), nodes @ basis
            left = np.sqrt(np.maximum(0, squares * (1 + 1e-9) - np.vecdot(inside, inside)))
            sketches = np.column_stack([-2 * inside, -2 * left, squares * (1 - self._sketches.slack)])
            self._sketches.nodes[first:end] = panels(sketches, np.float32)

    @staticmethod
    def cost_of(nodes: int, features: int, rank: int | None) -> float:
        """If the first node offered rules out all others."""
        products = _whole_panels(nodes) * ((rank or features) + 6) + _whole_panels(rank or 0) * features
        return 100 + features / 2 + products / WIDE + offer_cost(features)

    def __call__(self, contest: Contest, wants_distances: bool) -> int:
        """Return how many nodes were offered, beyond the first of each row."""
        height = min(_BLOCK_ROWS, -(-len(contest.rows) // bounds.TILE) * bounds.TILE)
        centred = _spaced_rows(height, self._features)
        block = bounds.Block(
            SINGLE,
            squares=np.empty(height, np.float32),
            centred=centred,
            sketches=_spaced_rows(height, self.rank) if self.rank else centred,
            bounds=aligned_zeros(height * self._width, np.float32),
        )
        bounds.screen(contest, self._sketches, block)
        return block.offers


def _whole_panels(columns: int) -> int:
    return -(-columns // WIDE) * WIDE


def _spaced_rows(height: int, width: int) -> np.ndarray:
    """With room to spare: rows a power of two apart would share their places in the cache."""
    return aligned_zeros(height * (_whole_panels(width) + 16), np.float32)


def _is_noise(field: Contest) -> bool:
    """Whether the nodes spread about evenly in all directions, where the mean squared cosine is 1 / features."""
    nodes = _placed(field, spaced(field.codebook, 48))
    directions, count = unit_rows(nodes - nodes.mean(axis=0)), len(nodes)
    with serial_blas:
        cosines = (directions @ directions.T)[~np.eye(count, dtype=bool)]
    return bool(np.any(cosines) and cosines.var() < 2 / field.features)


Trial = Callable[[BoundScreen, int], float]
"""How many offers a row needs from this screen, judging by so many rows."""


def best_bounds(field: Contest, rows: int, trial: Trial, threads: int | None) -> BoundScreen | None:
    """Try ever larger subspaces while that may pay. None if the whole space is better."""
    count, features = field.codebook.shape
    best, least = None, BoundScreen.cost_of(count, features, None)
    rank = min(32, max(8, features // 32 * 8))
    while 2 * rank <= min(features, count):
        preparation = 1e6 + features * rank * (count / 8 + 12 * rank)
        if (least - BoundScreen.cost_of(count, features, rank)) * rows < 2.5 * preparation:
            break
        if best is None and _is_noise(field):
            break
        screen = BoundScreen(field, rank, threads)
        offers = trial(screen, bounds.TILE)
        if offers * offer_cost(features) < 2 * least:
            offers = trial(screen, _BLOCK_ROWS)
        screen.cost += offers * offer_cost(features)
        if screen.cost < least:
            best, least = screen, screen.cost
        elif best or offers > count / 2:  # past the best size, or noise
            break
        rank *= 2
    return best
