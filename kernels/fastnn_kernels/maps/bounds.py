"""Screening in many dimensions, by a matrix product that bounds every distance from below.

With p and q the parts of a row and a node in some subspace, and r and s the lengths of what is left of them,
|x - w|^2 >= |x|^2 + |w|^2 - 2 p.q - 2 r s. A row's sketch is (p, r, 1) and a node's is (-2 q, -2 s, |w|^2), so their
product is the bound, less |x|^2. Where the subspace is the whole space there is no r or s, and this is brute force.
"""

import math

import numpy as np

from ..bundle import Bundle, Float32s, Reals
from ..intrinsics import lowest_set_bit
from ..jit import inner, kernel
from ..lanes import WIDTH, bits, convert, fma, least, load, select, single, splat, store, total
from .judge import COSINE, TOO_FAR, Contest, enter, offer, stretch
from .wide import WIDE, load_wide

TILE = 6
"""Rows that are multiplied at once."""


class Sketches(Bundle):
    """Both matrices are stored as panels of WIDE columns."""

    basis: Float32s
    """(features, rank). It is empty for the whole space."""
    depth: int
    """A sketch's length."""
    nodes: Float32s
    """(depth, nodes)"""
    slack: float
    """Rounding moves a bound by less than this times |x|^2 + |w|^2."""


class Block(Bundle):
    """One thread's work space, for a multiple of TILE rows."""

    squares: Float32s
    """Each row's |x|^2."""
    centred: Float32s
    sketches: Float32s
    """The same array as `centred`, for the whole space."""
    bounds: Float32s
    offers: int
    """How many nodes went to the judge."""


@inner
def _multiply(left: Float32s, panels: Float32s, product: Float32s, depth: int, rows: int, height: int) -> None:
    """The first `rows` of the product. `left` and `product` have `height` rows, each of any sufficient width."""
    stride, width = left.size // height, product.size // height
    for column in range(0, panels.size // depth, WIDE):
        for row in range(0, rows, TILE):
            a = b = c = d = e = f = splat(load_wide(panels, 0), 0)
            for step in range(depth):
                w, at = load_wide(panels, column * depth + step * WIDE), row * stride + step
                a, b, c = fma(w, left[at], a), fma(w, left[at + stride], b), fma(w, left[at + 2 * stride], c)
                at += 3 * stride
                d, e, f = fma(w, left[at], d), fma(w, left[at + stride], e), fma(w, left[at + 2 * stride], f)
            at = row * width + column
            store(product, at, a)
            store(product, at + width, b)
            store(product, at + 2 * width, c)
            store(product, at + 3 * width, d)
            store(product, at + 4 * width, e)
            store(product, at + 5 * width, f)


@inner
def _centre(contest: Contest, rows: Reals, row: int, centred: Float32s, start: int) -> float:
    """Return the squared length."""
    features, origin, scale = contest.features, contest.origin, contest.scale
    factor, whole, square = stretch(contest, rows, row), features & -WIDE, 0.0
    if whole:
        squares = splat(load_wide(centred, 0), 0)
        for at in range(0, whole, WIDE):
            values = convert(origin, load_wide(rows, row * features + at))
            rounded = single(fma(values, factor, -load_wide(origin, at)) * scale)
            store(centred, start + at, rounded)
            squares = fma(rounded, rounded, squares)
        square = np.float64(total(squares))
    for at in range(whole, features):
        value = (rows[row * features + at] * factor - origin[at]) * scale
        centred[start + at] = value
        square += value * value
    return square


@inner
def _finish_sketch(contest: Contest, sketches: Sketches, block: Block, member: int) -> None:
    start = member * (block.sketches.size // block.squares.size)
    end = start + sketches.depth
    if sketches.basis.size:
        squares = splat(load(block.sketches, 0), 0)
        for at in range(start, end - 2, WIDTH):
            squares = fma(load(block.sketches, at), load(block.sketches, at), squares)
        rest = block.squares[member] * (1 + 4 * sketches.slack) - total(squares)
        block.sketches[end - 2] = math.sqrt(max(0.0, rest) + contest.floor)
    block.sketches[end - 1] = 1


@inner
def _lowest(bounds: Float32s, start: int, stop: int) -> int:
    lowest = load_wide(bounds, start)
    for at in range(start + WIDE, stop, WIDE):
        values = load_wide(bounds, at)
        lowest = select(values < lowest, values, lowest)
    value, at = least(lowest), start
    while not bits(load_wide(bounds, at) <= value):
        at += WIDE
    return at + lowest_set_bit(bits(load_wide(bounds, at) <= value))


@inner
def _offer_nodes(contest: Contest, sketches: Sketches, block: Block, row: int, member: int) -> None:
    """First the most promising nodes, and then all whose bounds do not rule them out."""
    bounds, width = block.bounds, block.bounds.size // block.squares.size
    start, limit = member * width, math.inf
    units = contest.scale**2 * (2 if contest.metric == COSINE else 1) * (1 + sketches.slack)
    shift = contest.floor - block.squares[member] * (1 - sketches.slack)
    for _ in range(contest.places):
        at = _lowest(bounds, start, start + width)
        bounds[at], limit = math.inf, offer(contest, row, at - start) * units + shift
    for first in range(start, start + width, WIDE):
        lanes = bits(load_wide(bounds, first) <= limit)
        while lanes:
            node = first - start + lowest_set_bit(lanes)
            if bounds[start + node] <= limit:
                limit = offer(contest, row, node) * units + shift
                block.offers += 1
            lanes &= lanes - 1


@kernel
def screen(contest: Contest, sketches: Sketches, block: Block) -> None:
    """Rows that are not finite, or too far away for float32, get NOBODY."""
    height, count = block.squares.size, contest.rows.size // contest.features
    for first in range(0, count, height):
        members = min(height, count - first)
        for member in range(members):
            start = member * (block.centred.size // height)
            block.squares[member] = _centre(contest, contest.rows, first + member, block.centred, start)
        if sketches.basis.size:
            _multiply(block.centred, sketches.basis, block.sketches, contest.features, members, height)
        for member in range(members):
            _finish_sketch(contest, sketches, block, member)
        _multiply(block.sketches, sketches.nodes, block.bounds, sketches.depth, members, height)
        for member in range(members):
            enter(contest, first + member)
            if block.squares[member] < TOO_FAR:
                _offer_nodes(contest, sketches, block, first + member, member)


@kernel
def sketch_whole_nodes(contest: Contest, sketches: Sketches, block: Block, first_panel: int, end_panel: int) -> None:
    """For the whole space. The block holds WIDE rows."""
    features, centred, nodes, width = contest.features, block.centred, sketches.nodes, block.centred.size // WIDE
    for first in range(first_panel * WIDE, end_panel * WIDE, WIDE):
        for lane in range(min(WIDE, contest.codebook.size // features - first)):
            square = _centre(contest, contest.codebook, first + lane, centred, lane * width)
            nodes[first * sketches.depth + features * WIDE + lane] = square * (1 - sketches.slack)
        for feature in range(features):
            for lane in range(WIDE):
                nodes[first * sketches.depth + feature * WIDE + lane] = centred[lane * width + feature] * np.float32(-2)
