"""Screening with no preparation: rough distances in the data's own precision, from the codebook as it lies.

Sums over differences have a relative rounding error, wherever the origin is. For the cosine the error is absolute.
Both kernels give up, and return False, at a value that is not ordinary. Nothing need be checked before them.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.numpy_support import as_dtype

from ..bundle import BundleType, Reals
from ..intrinsics import lowest_set_bit, span
from ..jit import inner, kernel
from ..lanes import IN_REGISTER, bits, fma, select, splat, store, total
from ..layers.strips import first_aligned, load_part, strip_width
from .judge import COSINE, MANHATTAN, ROUNDING, TOO_FAR, Contest, add_term, enter, offer, present
from .wide import WIDE, lesser, load_wide

GROUP = 6
BLOCK = 20 * GROUP
"""The nodes whose rough distances are in hand at once."""
TILE, HAS_TILES = 3, IN_REGISTER == 16
"""The rows that meet four nodes at once, where the processor has the registers for it."""
_SCATTER = 2_654_435_761
"""A prime, which mixes the order of nodes. In a map's own order each is often nearer than the last, and is offered."""


@intrinsic
def _blank_contest(typing: Any, rows: Any) -> Any:
    """On the stack, until the caller returns. Making one in Python would outlast a small search."""
    words = ir.ArrayType(ir.IntType(64), 2 * len(Contest.fields))

    def lower(context: Any, builder: Any, sig: Any, arguments: Any) -> Any:
        return builder.bitcast(cgutils.alloca_once_value(builder, words(None)), words.element.as_pointer())

    return BundleType(Contest, as_dtype(rows.dtype))(rows), lower


@inner
def _aim(contest: Contest, rows: np.ndarray, codebook: np.ndarray, nodes: np.ndarray, distances: np.ndarray) -> None:
    contest.rows, contest.codebook, contest.features = span(rows), span(codebook), rows.shape[1]
    contest.nodes, contest.distances, contest.places = span(nodes), span(distances), nodes.shape[1]


@inner
def _add(terms: Any, x: Any, w: Any, metric: int, gaps: bool) -> Any:
    return fma(x, w, terms) if metric == COSINE else add_term(terms, x, w, metric == MANHATTAN, gaps)


@inner
def _stretch(values: Reals, at: int, features: int) -> float:
    """One over a vector's length, or NaN if products with it could leave the range of float32."""
    squares = splat(load_part(values, at, features), 0)
    for k in range(0, features, strip_width(values)):
        part = load_part(values, at + k, features - k)
        squares = fma(part, part, squares)
    return 1 / math.sqrt(total(squares)) if 1 / TOO_FAR < total(squares) < TOO_FAR else math.nan


@inner
def _margins(contest: Contest) -> tuple[float, float]:
    """A node is truly farther than another whose distance, times the first and plus the second, is below its own."""
    error = 5 * ROUNDING * (contest.features + 8)
    return (1.0, error) if contest.metric == COSINE else (1 + error, 1e-30)


@inner
def _enter_all(contest: Contest) -> int:
    """Return the fewest values that a row has, or 0 if any cannot be used or could hide a fault of the codebook.

    A complete row shows every bad value of the codebook in its sums.
    """
    features, size = contest.features, contest.codebook.size
    fewest, most = features, 0
    for row in range(contest.rows.size // features):
        enter(contest, row)
        count = present(contest.rows, row * features, features)
        fewest, most = min(fewest, count), max(most, count)
    return fewest if most == features or present(contest.codebook, 0, size) == size else 0


@inner
def _add_four(sums: Any, x: Any, nodes: Any, metric: int, gaps: bool) -> Any:
    a, b = _add(sums[0], x, nodes[0], metric, gaps), _add(sums[1], x, nodes[1], metric, gaps)
    return a, b, _add(sums[2], x, nodes[2], metric, gaps), _add(sums[3], x, nodes[3], metric, gaps)


@inner
def _add_strip(
    sums: Any, contest: Contest, row: int, is_tile: bool, starts: Any, k: int, size: int, metric: int
) -> Any:
    rows, codebook, features, (a, b, c) = contest.rows, contest.codebook, contest.features, sums
    near = load_part(codebook, starts[0] + k, size), load_part(codebook, starts[1] + k, size)
    nodes = near[0], near[1], load_part(codebook, starts[2] + k, size), load_part(codebook, starts[3] + k, size)
    if is_tile:
        b = _add_four(b, load_part(rows, (row + 1) * features + k, size), nodes, metric, not is_tile)
        c = _add_four(c, load_part(rows, (row + 2) * features + k, size), nodes, metric, not is_tile)
    return _add_four(a, load_part(rows, row * features + k, size), nodes, metric, not is_tile), b, c


@inner
def _to_four(contest: Contest, row: int, is_tile: bool, starts: Any, metric: int) -> Any:
    """The sums, still in lanes, of four nodes with a row, or with each row of a tile, which has no gaps."""
    width, zeros = strip_width(contest.rows), splat(load_part(contest.rows, 0, 1), 0)
    whole, blank = (contest.features - 1) & -width, (zeros, zeros, zeros, zeros)
    sums = blank, blank, blank
    for k in range(0, whole, width):
        sums = _add_strip(sums, contest, row, is_tile, starts, k, width, metric)
    return _add_strip(sums, contest, row, is_tile, starts, whole, contest.features - whole, metric)


@inner
def _offer_four(contest: Contest, row: int, first: int, starts: Any, lanes: Any, metric: int) -> bool:
    """Return whether the sums are ordinary."""
    codebook, features, (growth, floor) = contest.codebook, contest.features, _margins(contest)
    sums = total(lanes[0]), total(lanes[1]), total(lanes[2]), total(lanes[3])
    if metric == COSINE:
        own = _stretch(contest.rows, row * features, features)
        sums = (
            1 - sums[0] * own * _stretch(codebook, starts[0], features),
            1 - sums[1] * own * _stretch(codebook, starts[1], features),
            1 - sums[2] * own * _stretch(codebook, starts[2], features),
            1 - sums[3] * own * _stretch(codebook, starts[3], features),
        )
    reach = contest.distances[(row + 1) * contest.places - 1] * growth + floor
    if (sums[0] <= reach) | (sums[1] <= reach) | (sums[2] <= reach) | (sums[3] <= reach):
        for member in range(4):
            if sums[member] <= reach and (first + member) * features < codebook.size:
                offer(contest, row, first + member)
    return sums[0] + sums[1] + sums[2] + sums[3] < TOO_FAR


@kernel
def screen_few(X: np.ndarray, W: np.ndarray, winners: np.ndarray, distances: np.ndarray, metric: int) -> bool:
    """With features in the lanes. Four nodes at a time stay in the nearest cache while all rows meet them."""
    contest = _blank_contest(X)
    contest.metric = metric
    _aim(contest, X, W, winners, distances)
    (count, features), groups = X.shape, (len(W) + 3) // 4
    fewest = _enter_all(contest)
    if fewest == 0:
        return False
    in_tiles = count - count % TILE if HAS_TILES and fewest == features else 0
    for group in range(groups):
        first = group * _SCATTER % groups * 4
        at, last = first * features, W.size - features
        starts = at, min(at + features, last), min(at + 2 * features, last), min(at + 3 * features, last)
        for row in range(0, in_tiles, TILE):
            sums = _to_four(contest, row, True, starts, metric)
            for member in range(TILE):
                if not _offer_four(contest, row + member, first, starts, sums[member], metric):
                    return False
        for row in range(in_tiles, count):
            if not _offer_four(contest, row, first, starts, _to_four(contest, row, False, starts, metric)[0], metric):
                return False
    return True


@inner
def _to_group(contest: Contest, lines: Reals, first: int, to: int, metric: int, gaps: bool) -> None:
    """Spare members repeat the last node."""
    codebook, features = contest.codebook, contest.features
    at, last = first * features, codebook.size - features
    near = at, min(at + features, last), min(at + 2 * features, last)
    far = min(at + 3 * features, last), min(at + 4 * features, last), min(at + 5 * features, last)
    a = b = c = d = e = f = splat(load_wide(lines, 0), 0)
    for k in range(features):
        x = load_wide(lines, k * WIDE)
        a, b = _add(a, x, codebook[near[0] + k], metric, gaps), _add(b, x, codebook[near[1] + k], metric, gaps)
        c, d = _add(c, x, codebook[near[2] + k], metric, gaps), _add(d, x, codebook[far[0] + k], metric, gaps)
        e, f = _add(e, x, codebook[far[1] + k], metric, gaps), _add(f, x, codebook[far[2] + k], metric, gaps)
    store(lines, to, a)
    store(lines, to + WIDE, b)
    store(lines, to + 2 * WIDE, c)
    store(lines, to + 3 * WIDE, d)
    store(lines, to + 4 * WIDE, e)
    store(lines, to + 5 * WIDE, f)


@inner
def _pack(contest: Contest, lines: Reals, first: int, count: int, metric: int) -> None:
    """The last row fills any spare lanes."""
    rows, features = contest.rows, contest.features
    for lane in range(WIDE):
        row = first + min(lane, count - 1)
        factor = _stretch(rows, row * features, features) if metric == COSINE else 1
        for k in range(features):
            lines[k * WIDE + lane] = rows[row * features + k] * factor


@kernel
def screen_many(
    X: np.ndarray, W: np.ndarray, winners: np.ndarray, distances: np.ndarray, metric: int, scratch: np.ndarray
) -> bool:
    """With a row in each lane. `scratch` has a line of WIDE for each feature, BLOCK more, and room to align them."""
    contest, codebook = _blank_contest(X), span(W)
    lines = span(scratch[first_aligned(scratch) :])
    contest.metric = metric
    _aim(contest, X, W, winners, distances)
    (rows, features), nodes, (growth, floor) = X.shape, len(W), _margins(contest)
    fewest = _enter_all(contest)
    if fewest == 0:
        return False
    for first in range(0, rows, WIDE):
        count = min(WIDE, rows - first)
        _pack(contest, lines, first, count, metric)
        best = second = splat(load_wide(lines, 0), math.inf)
        for block in range(0, nodes, BLOCK):
            end, shift, sums = min(block + BLOCK, nodes), (features - block) * WIDE, splat(best, 0)
            for node in range(block, end, GROUP):
                _to_group(contest, lines, node, shift + node * WIDE, metric, fewest < features)
            for node in range(block, end):
                rough = load_wide(lines, shift + node * WIDE)
                if metric == COSINE:
                    rough = 1 - rough * _stretch(codebook, node * features, features)
                    store(lines, shift + node * WIDE, rough)
                second, best, sums = (
                    lesser(second, select(rough > best, rough, best)),
                    lesser(rough, best),
                    sums + rough,
                )
            if bits(sums < TOO_FAR) != (1 << WIDE) - 1:
                return False
            reach = fma(best if contest.places == 1 else second, growth, floor)
            for node in range(block, end):
                lanes = bits(load_wide(lines, shift + node * WIDE) <= reach) & ((1 << count) - 1)
                while lanes:
                    offer(contest, first + lowest_set_bit(lanes), node)
                    lanes &= lanes - 1
    return True
