"""The search for inputs too small to repay any preparation."""

import functools
from collections.abc import Callable

import numpy as np

from fastnn_kernels.bundle import CACHE_LINE
from fastnn_kernels.maps import direct
from fastnn_kernels.maps.judge import COSINE, EUCLIDEAN, MOST_SCREENED_FEATURES
from fastnn_kernels.maps.wide import WIDE

from ... import machine, team
from .rows import readable, real_type

Results = tuple[np.ndarray, np.ndarray]
"""Nodes and distances, as a contest has them."""

_INDEX = np.dtype(np.int64)
_FEW_ROWS = 256
"""Preparing a codebook takes about as long as comparing it with so many."""
_FIXED_COST = 1.5e6
"""Or as so many cycles, however small it is."""
_SMALL_CODEBOOK = 100_000
"""So many values are converted in no time."""
_SECOND_KERNEL_COST = 1e5
"""A smaller saving is not worth compiling it for."""
_SHARE_COST = 1.5e5
"""The least that is worth a thread. Threads share out the nodes."""


@functools.lru_cache(maxsize=64)
def _plan(rows: int, nodes: int, features: int) -> tuple[float, int] | None:
    """The cycles that it takes, and how many of the rows go in lanes. Or None, if preparation would pay."""
    packet = nodes * (features + 8) + WIDE * (60 + 2 * features)
    alone = nodes * (4 + features / (20 if direct.HAS_TILES else 10))
    whole, rest = divmod(rows, WIDE)
    cycles, in_lanes = min(
        (rows * alone, 0),
        (-(-rows // WIDE) * packet, rows),
        (whole * packet + rest * alone + _SECOND_KERNEL_COST, rows - rest),
    )
    is_small = rows <= _FEW_ROWS or cycles < _FIXED_COST
    return (cycles, in_lanes) if is_small and rows and features <= MOST_SCREENED_FEATURES else None


def suits(rows: np.ndarray, codebook: np.ndarray) -> bool:
    return _plan(len(rows), *codebook.shape) is not None


def find(
    rows: np.ndarray, codebook: np.ndarray, metric: int, places: int, wants_distances: bool, threads: int | None
) -> Results | None:
    """Or None, for inputs that do not suit, or values that need checks or care. Unwanted distances may be rough."""
    if not (plan := _plan(len(rows), *codebook.shape)):
        return None
    real, (cycles, in_lanes), shares = real_type(rows, codebook), plan, 1
    if cycles >= 2 * _SHARE_COST:
        shares = min(int(cycles / _SHARE_COST), len(codebook) // direct.BLOCK, machine.thread_count(threads))
    search = _screen if shares < 2 else functools.partial(_in_shares, shares)
    is_mixed = codebook.size > _SMALL_CODEBOOK and real != real_type(codebook)
    may_round = is_mixed and places == 1 < len(codebook) and not wants_distances and metric != COSINE
    found = _by_rounding(search, rows, codebook, metric, in_lanes) if may_round else None
    return found or search(readable(rows, real), readable(codebook, real), metric, places, in_lanes)


def _in_shares(
    shares: int, rows: np.ndarray, codebook: np.ndarray, metric: int, places: int, in_lanes: int
) -> Results | None:
    edges = [len(codebook) * share // shares for share in range(shares + 1)]
    found = team.side_by_side(
        lambda share: _screen(rows, codebook[edges[share] : edges[share + 1]], metric, places, in_lanes), shares
    )
    if len(parts := [part for part in found if part]) < shares:
        return None
    nodes = np.concatenate([part[0] + first for part, first in zip(parts, edges, strict=False)], axis=1)
    distances = np.concatenate([part[1] for part in parts], axis=1)
    nearest = np.arange(len(nodes))[:, None], distances.argsort(axis=1, kind="stable")[:, :places]
    return nodes[nearest], distances[nearest]


def _by_rounding(
    search: Callable[..., Results | None], rows: np.ndarray, codebook: np.ndarray, metric: int, in_lanes: int
) -> Results | None:
    """The winners of float64 rows without converting a float32 codebook, unless rounding them could change any."""
    with np.errstate(over="ignore", invalid="ignore"):
        rounded = rows.astype(np.float32, order="C")
        moved = np.fmax(abs(rows - rounded), 0).sum(axis=1)  # no distance changes by more
    if not (found := search(rounded, readable(codebook, rounded.dtype), metric, 2, in_lanes)):
        return None
    first, second = (np.sqrt(found[1]) if metric == EUCLIDEAN else found[1]).T
    return (found[0][:, :1].copy(), found[1][:, :1]) if (first + 2 * moved < second * (1 - 1e-9)).all() else None


def _screen(rows: np.ndarray, codebook: np.ndarray, metric: int, places: int, in_lanes: int) -> Results | None:
    results = nodes, distances = np.empty(shape := (len(rows), places), _INDEX), np.empty(shape)
    if not in_lanes:
        return results if direct.screen_few(rows, codebook, nodes, distances, metric) else None
    if in_lanes < len(rows):
        if not direct.screen_few(rows[in_lanes:], codebook, nodes[in_lanes:], distances[in_lanes:], metric):
            return None
        rows, nodes, distances = rows[:in_lanes], nodes[:in_lanes], distances[:in_lanes]
    scratch = np.empty((rows.shape[1] + direct.BLOCK) * WIDE + CACHE_LINE, rows.dtype)
    return results if direct.screen_many(rows, codebook, nodes, distances, metric, scratch) else None
