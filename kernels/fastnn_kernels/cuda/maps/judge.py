"""Deciding each row's winners in float64, among the nodes that the estimates do not rule out."""

import math
from typing import Any, NamedTuple

import numpy as np

from ...maps.judge import COSINE, EUCLIDEAN, MANHATTAN, TOO_FAR
from ..target import cuda, device_function, kernel
from .tiles import EACH, HAS_STRAY_NODE, QUEUED, SIDE, Estimates, Frame, Points, first_tile, node_in

TEAMS = 8
"""Rows that a block of `settle_close_calls` takes at once, with SIDE threads for each."""


class Verdicts(NamedTuple):
    places: int
    wants_distances: int
    nodes: Any
    """(rows, places), nearest first."""
    distances: Any
    cuts: Any
    """For each row, the estimate above which a node has lost."""
    queue: Any
    """The rows that are too close to call."""


@device_function
def _distance(frame: Frame, rows: Points, row: int, nodes: Points, node: int) -> float:
    """Euclidean ones are squared."""
    total = xx = ww = 0.0
    for feature in range(frame.features):
        x = np.float64(rows.values[np.uint64(row * frame.features + feature)])
        w = np.float64(nodes.values[np.uint64(node * frame.features + feature)])
        if x == x:
            if frame.metric == COSINE:
                total, xx, ww = total + x * w, xx + x * x, ww + w * w
            else:
                total += abs(x - w) if frame.metric == MANHATTAN else (x - w) * (x - w)
    if frame.metric != COSINE:
        return total
    lengths = math.sqrt(xx) * math.sqrt(ww)
    return max(0.0, 1 - total / lengths) if lengths > 0 else 1.0


@device_function
def _finished(frame: Frame, distance: float) -> float:
    return math.sqrt(distance) if frame.metric == EUCLIDEAN else distance


@device_function
def _ranked(top: Any, distance: float, node: int) -> Any:
    """The two nearest, as distance, node, distance, node, once this one has been offered."""
    if distance < top[0] or (distance == top[0] and node < top[1]):
        return distance, node, top[0], top[1]
    if distance < top[2] or (distance == top[2] and node < top[3]):
        return top[0], top[1], distance, node
    return top


@kernel
def settle_clear_wins(
    frame: Frame, rows: Points, sizes: Any, nodes: Points, estimates: Estimates, verdicts: Verdicts
) -> None:
    """A thread for each row. It queues the row unless just one node is left."""
    row = cuda.grid(1)
    if row >= rows.number:
        return
    best, second, leader = np.float32(math.inf), np.float32(math.inf), 0
    for lane in range(estimates.bands * SIDE):
        estimate = estimates.best[lane * rows.number + row]
        leader = lane if estimate < best else leader
        second = min(min(second, max(best, estimate)), estimates.second[lane * rows.number + row])
        best = min(best, estimate)
    cut = math.inf
    if sizes[row] < TOO_FAR and not frame.flags[HAS_STRAY_NODE]:
        blur, growth = 8 * frame.slack * sizes[row] + frame.floor, 1 + 4 * frame.slack
        cut = ((np.float64(best if verdicts.places == 1 else second) + blur) * growth + blur) * growth
    if np.float64(second) > cut:
        node = node_in(np.int64(estimates.runs[leader * rows.number + row]), leader % SIDE)
        verdicts.nodes[row] = node
        if verdicts.wants_distances:
            verdicts.distances[row] = _finished(frame, _distance(frame, rows, row, nodes, node))
    else:
        verdicts.cuts[row] = cut
        verdicts.queue[cuda.atomic.add(frame.flags, QUEUED, 1)] = row


@device_function
def _nearest_of_share(
    frame: Frame, rows: Points, row: int, nodes: Points, estimates: Estimates, cut: float, member: int
) -> Any:
    """A member takes the best of its own lane. A lane whose second is within the cut is searched whole, by all."""
    top = math.inf, nodes.number, math.inf, nodes.number
    for band in range(estimates.bands):
        at = (band * SIDE + member) * rows.number + row
        if np.float64(estimates.best[at]) <= cut < np.float64(estimates.second[at]):
            node = node_in(np.int64(estimates.runs[at]), member)
            top = _ranked(top, _distance(frame, rows, row, nodes, node), node)
        first, end = first_tile(nodes, band, estimates.bands), first_tile(nodes, band + 1, estimates.bands)
        for lane in range(SIDE):
            if np.float64(estimates.second[(band * SIDE + lane) * rows.number + row]) > cut:
                continue
            for run in range(first * EACH + member, end * EACH, SIDE):
                node = node_in(run, lane)
                if node < nodes.number:
                    top = _ranked(top, _distance(frame, rows, row, nodes, node), node)
    return top


@kernel(threads=TEAMS * SIDE)
def settle_close_calls(frame: Frame, rows: Points, nodes: Points, estimates: Estimates, verdicts: Verdicts) -> None:
    """Any number of blocks."""
    distances = cuda.shared.array((TEAMS, 2, SIDE), np.float64)
    found = cuda.shared.array((TEAMS, 2, SIDE), np.int64)
    team, member, queued = cuda.threadIdx.x // SIDE, cuda.threadIdx.x % SIDE, frame.flags[QUEUED]
    for first in range(cuda.blockIdx.x * TEAMS, queued, cuda.gridDim.x * TEAMS):
        row = verdicts.queue[first + team] if first + team < queued else -1
        if row >= 0:
            top = _nearest_of_share(frame, rows, row, nodes, estimates, verdicts.cuts[row], member)
            distances[team, 0, member], distances[team, 1, member] = top[0], top[2]
            found[team, 0, member], found[team, 1, member] = top[1], top[3]
        cuda.syncthreads()
        if row >= 0 and member < verdicts.places:
            top = math.inf, nodes.number, math.inf, nodes.number
            for offer in range(2 * SIDE):
                top = _ranked(top, distances[team, offer & 1, offer >> 1], found[team, offer & 1, offer >> 1])
            verdicts.nodes[row * verdicts.places + member] = top[3] if member else top[1]
            if verdicts.wants_distances:
                verdicts.distances[row * verdicts.places + member] = _finished(frame, top[2] if member else top[0])
        cuda.syncthreads()
