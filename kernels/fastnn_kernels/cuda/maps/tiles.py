"""Estimating every distance in float32, as a tiled matrix product that is never stored.

A block takes TILE rows through a band of node tiles. Each of its SIDE x SIDE threads holds EACH x EACH estimates in
registers. The nodes that one thread sees make a lane, and for each row and lane only the two least estimates are kept.
A run is SIDE consecutive nodes, one in each lane.

For products a row is placed as (x, 1, |x|^2) and a node as (-2 w, |w|^2, 1). Manhattan distance and missing values take
sums over differences instead, in which NaN adds nothing.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ...maps.judge import COSINE, LARGEST, MANHATTAN, SHORTEST, TOO_FAR
from ..target import SIMULATED, cuda, device_function, kernel

SIDE, EACH = 16, 8
TILE = SIDE * EACH
STEP = 8
"""Features that pass through shared memory at once."""
QUAD = 4
"""Neighbouring values that a thread reads from there in one instruction."""
FETCHED = STEP * EACH // SIDE
_SHARED = 2 * STEP * TILE
_ALIGNMENT = None if SIMULATED else 4 * QUAD  # the simulator takes none
PRODUCTS, SQUARES, MAGNITUDES = range(3)
HAS_GAPS, HAS_BAD_ROW, HAS_STRAY_NODE, QUEUED = range(4)
"""The words of `Frame.flags`."""


class Frame(NamedTuple):
    """`origin`, `scale` and `floor` are as in the CPU's contest."""

    features: int
    depth: int
    """The length of a placed point: at least features + 2, and a multiple of STEP."""
    metric: int
    origin: Any
    scale: float
    floor: float
    slack: float
    """An estimate of D is out by at most slack (8 size + 2 D) + floor."""
    flags: Any


class Points(NamedTuple):
    number: int
    values: Any
    """(number, features), flat as every array here is."""
    placed: Any
    """(tiles, depth, TILE)"""


class Estimates(NamedTuple):
    """Each array is (bands, lanes, rows)."""

    bands: int
    best: Any
    second: Any
    runs: Any
    """Where the best was met."""


@device_function
def node_in(run: Any, lane: int) -> int:
    """Runs are turned at random, or the close rivals above and below a node on a map could share its lane."""
    return run * SIDE + (lane + (run * 40503 >> 7)) % SIDE


@device_function
def first_tile(nodes: Points, band: int, bands: int) -> int:
    return (nodes.number + TILE - 1) // TILE * band // bands


@device_function
def _position(thread: int, member: int) -> int:
    """Where in a tile a thread's row or node lies. Threads side by side read different banks."""
    return (member // QUAD * SIDE + thread) * QUAD + member % QUAD


@device_function
def _place(frame: Frame, points: Points, point: int, at: int, factor: float) -> tuple[float, float]:
    """Write a point times `factor`, from `at` on. Return its size, and what first made it a unit vector, or 1."""
    start, stretch, size = point * frame.features, 1.0, 0.0
    if frame.metric == COSINE:
        square = 0.0
        for feature in range(frame.features):
            value = np.float64(points.values[start + feature])
            if value == value:
                square += value * value
            else:
                size = math.inf
        stretch = 1 / math.sqrt(square) if square > 0 else 0.0
        if square < SHORTEST * SHORTEST:
            size = math.inf
    for feature in range(frame.features):
        value = (np.float64(points.values[start + feature]) * stretch - frame.origin[feature]) * frame.scale
        points.placed[at + feature * TILE] = value * factor
        if value == value:
            size += abs(value) if frame.metric == MANHATTAN else value * value
    return size, stretch


@kernel
def place_rows(frame: Frame, rows: Points, sizes: Any, stretches: Any) -> None:
    """A thread for each row."""
    row, features = cuda.grid(1), frame.features
    if row >= rows.number:
        return
    at, present = row // TILE * frame.depth * TILE + row % TILE, 0
    sizes[row], stretches[row] = _place(frame, rows, row, at, 1.0)
    for feature in range(features, frame.depth):
        rows.placed[at + feature * TILE] = sizes[row] if feature == features + 1 else 1.0
    for feature in range(features):
        value = np.float64(rows.values[row * features + feature])
        present += 1 if value == value else 0
        if abs(value) > LARGEST:
            frame.flags[HAS_BAD_ROW] = 1
    if present < features:
        frame.flags[HAS_GAPS if present else HAS_BAD_ROW] = 1


@kernel
def place_nodes(frame: Frame, nodes: Points, form: int) -> None:
    """A thread for each place in the tiles. Spare places are infinitely far from every row."""
    run, lane = cuda.grid(1) // SIDE, cuda.grid(1) % SIDE
    if run // EACH * TILE >= nodes.number:
        return
    node, at = node_in(run, lane), run // EACH * frame.depth * TILE + _position(lane, run % EACH)
    for feature in range(frame.features if node < nodes.number else 0, frame.depth):
        unused = math.inf if feature < frame.features else math.nan
        nodes.placed[at + feature * TILE] = 0.0 if form == PRODUCTS else unused
    size = math.inf
    if node < nodes.number:
        size = _place(frame, nodes, node, at, -2.0 if form == PRODUCTS else 1.0)[0]
        if not size < TOO_FAR:
            frame.flags[HAS_STRAY_NODE] = 1
    if form == PRODUCTS:
        nodes.placed[at + frame.features * TILE], nodes.placed[at + (frame.features + 1) * TILE] = size, 1.0


@device_function
def _add_terms(sums: Any, xs: Any, ws: Any, form: int) -> None:
    for i in range(EACH):
        for j in range(EACH):
            if form == PRODUCTS:
                sums[i, j] += xs[i] * ws[j]
            else:
                gap = max(np.float32(0), abs(xs[i] - ws[j]))  # which drops NaN
                sums[i, j] += gap * gap if form == SQUARES else gap


@device_function
def _fetch(fetched: Any, placed: Any, start: int) -> None:
    for k in range(FETCHED):
        fetched[k] = placed[np.uint64(start + k * SIDE * SIDE + cuda.threadIdx.x)]


@device_function
def _screen(frame: Frame, rows: Points, nodes: Points, estimates: Estimates, form: int) -> None:
    """The grid is (row tiles, bands). While one half of shared memory is read, the next step is on its way.

    Indices are unsigned, or Numba would check each for a negative value, and no reads could be merged.
    """
    row_tile = cuda.shared.array(_SHARED, np.float32, alignment=_ALIGNMENT)
    node_tile = cuda.shared.array(_SHARED, np.float32, alignment=_ALIGNMENT)
    next_xs, next_ws = cuda.local.array(FETCHED, np.float32), cuda.local.array(FETCHED, np.float32)
    xs, ws = cuda.local.array(EACH, np.float32), cuda.local.array(EACH, np.float32)
    best, second = cuda.local.array(EACH, np.float32), cuda.local.array(EACH, np.float32)
    runs, sums = cuda.local.array(EACH, np.int32), cuda.local.array((EACH, EACH), np.float32)

    thread, band, stride, half = cuda.threadIdx.x, cuda.blockIdx.y, frame.depth * TILE, 0
    lane, member, own = thread // SIDE, thread % SIDE, cuda.blockIdx.x * stride
    first, end = first_tile(nodes, band, estimates.bands), first_tile(nodes, band + 1, estimates.bands)
    for i in range(EACH):
        best[i], second[i], runs[i] = math.inf, math.inf, first * EACH
    _fetch(next_xs, rows.placed, own)
    _fetch(next_ws, nodes.placed, first * stride)
    for tile in range(first, end):
        for i in range(EACH):
            for j in range(EACH):
                sums[i, j] = 0
        for ahead in range(STEP * TILE, stride + 1, STEP * TILE):
            for k in range(FETCHED):
                at = np.uint64(half * STEP * TILE + k * SIDE * SIDE + thread)
                row_tile[at], node_tile[at] = next_xs[k], next_ws[k]
            cuda.syncthreads()
            _fetch(next_xs, rows.placed, own + (ahead if ahead < stride else 0))
            _fetch(next_ws, nodes.placed, min(tile * stride + ahead, end * stride - STEP * TILE))
            feature = 0
            while feature < STEP:  # the compiler would not unroll a range
                line, feature = (half * STEP + feature) * TILE, feature + 1
                for i in range(EACH):
                    xs[i] = row_tile[np.uint64(line + _position(member, i))]
                    ws[i] = node_tile[np.uint64(line + _position(lane, i))]
                _add_terms(sums, xs, ws, form)
            half ^= 1
        for i in range(EACH):
            for j in range(EACH):
                runs[i] = np.int32(tile * EACH + j) if sums[i, j] < best[i] else runs[i]
                second[i] = min(second[i], max(best[i], sums[i, j]))
                best[i] = min(best[i], sums[i, j])
    for i in range(EACH):
        row = cuda.blockIdx.x * TILE + _position(member, i)
        if row < rows.number:
            at = (band * SIDE + lane) * rows.number + row
            estimates.best[at], estimates.second[at], estimates.runs[at] = best[i], second[i], runs[i]


@kernel(threads=SIDE * SIDE)
def screen_by_products(frame: Frame, rows: Points, nodes: Points, estimates: Estimates) -> None:
    _screen(frame, rows, nodes, estimates, PRODUCTS)


@kernel(threads=SIDE * SIDE)
def screen_by_squares(frame: Frame, rows: Points, nodes: Points, estimates: Estimates) -> None:
    _screen(frame, rows, nodes, estimates, SQUARES)


@kernel(threads=SIDE * SIDE)
def screen_by_magnitudes(frame: Frame, rows: Points, nodes: Points, estimates: Estimates) -> None:
    _screen(frame, rows, nodes, estimates, MAGNITUDES)
