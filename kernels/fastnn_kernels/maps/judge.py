"""The float64 distances that decide every winner. Rougher screens only choose which nodes to offer here."""

import math
from typing import Any

import numpy as np

from .. import maths
from ..bundle import Bundle, Float64s, Int64s, Reals
from ..intrinsics import span
from ..jit import inner, kernel
from ..lanes import WIDTH, convert, fma, load, loader, select, splat, total

EUCLIDEAN, MANHATTAN, COSINE = range(3)
NOBODY = -1
LARGEST = 1e100
"""Sums of squares of such values still fit a float64."""
SHORTEST = 1e-100
"""A shorter vector has no place on the sphere that screens by cosine look at."""
ROUNDING = 2.0**-24
"""The relative error of an operation in float32."""
TOO_FAR = 1e30
"""Screens leave alone a row whose size is this or more."""
MOST_SCREENED_FEATURES = 100_000
"""With more, the rounding of float32 sums rules little out."""
_WORTH_A_LOOK = 64
_STEP = 32
_load = loader(_STEP)


class Contest(Bundle):
    """Rows, and the nearest nodes offered to each so far."""

    rows: Reals
    codebook: Reals
    features: int
    metric: int
    places: int
    """How many nodes each row keeps."""
    nodes: Int64s
    """(rows, places), nearest first."""
    distances: Float64s
    """(rows, places). Euclidean ones are squared."""
    origin: Float64s
    """What screens subtract, before they round to float32."""
    scale: float
    """A power of two that they then multiply by."""
    floor: float
    """A squared distance between such points that is lost in rounding, however near the origin they lie."""


@inner
def add_term(terms: Any, x: Any, w: Any, manhattan: bool, gaps: bool) -> Any:
    """One feature's part of a distance, on lanes. With `gaps`, a missing x adds nothing."""
    gap = select(x == x, x - w, 0) if gaps else x - w
    return terms + maths.abs(gap) if manhattan else fma(gap, gap, terms)


@inner
def _sum_on_lanes(contest: Contest, row: int, node: int, like: Any, manhattan: bool) -> float:
    """Over all but the last few features, in the precision of `like`."""
    rows, codebook, features = contest.rows, contest.codebook, contest.features
    row, node, result = row * features, node * features, 0.0
    if features >= _STEP:
        terms = splat(convert(like, _load(rows, row)), 0)
        for at in range(0, features & -_STEP, _STEP):
            x, w = convert(like, _load(rows, row + at)), convert(like, _load(codebook, node + at))
            terms = add_term(terms, x, w, manhattan, True)
        result += total(terms)
    if features & _STEP - WIDTH:
        few = splat(convert(like, load(rows, row)), 0)
        for at in range(features & -_STEP, features & -WIDTH, WIDTH):
            x, w = convert(like, load(rows, row + at)), convert(like, load(codebook, node + at))
            few = add_term(few, x, w, manhattan, True)
        result += total(few)
    return result


@inner
def _sum_of_gaps(contest: Contest, row: int, node: int, limit: float, manhattan: bool) -> float:
    """Or infinity, where a quicker sum in the rows' own precision shows that it is over the limit."""
    rows, codebook, features = contest.rows, contest.codebook, contest.features
    if features >= _WORTH_A_LOOK and limit < math.inf:
        rough = _sum_on_lanes(contest, row, node, rows, manhattan)
        if limit + 1e-30 < rough * (1 - ROUNDING * (features / 16 + 16)) < math.inf:
            return math.inf
    result = _sum_on_lanes(contest, row, node, contest.origin, manhattan)
    for at in range(features & -WIDTH, features):
        gap = np.float64(rows[row * features + at]) - codebook[node * features + at]
        if gap == gap:
            result += abs(gap) if manhattan else gap * gap
    return result


@inner
def _products(rows: Reals, row: int, others: Reals, other: int, features: int, double: Float64s) -> tuple[float, ...]:
    """x.x, x.w and w.w, over the features that x has."""
    row, other, whole = row * features, other * features, features & -_STEP
    xx = xw = ww = 0.0
    if whole:
        xxs = xws = wws = splat(convert(double, _load(rows, row)), 0)
        for at in range(0, whole, _STEP):
            xs, ws = convert(double, _load(rows, row + at)), convert(double, _load(others, other + at))
            ws, xs = select(xs == xs, ws, 0), select(xs == xs, xs, 0)
            xxs, xws, wws = fma(xs, xs, xxs), fma(xs, ws, xws), fma(ws, ws, wws)
        xx, xw, ww = total(xxs), total(xws), total(wws)
    for at in range(whole, features):
        x, w = np.float64(rows[row + at]), np.float64(others[other + at])
        if x == x:
            xx, xw, ww = xx + x * x, xw + x * w, ww + w * w
    return xx, xw, ww


@inner
def length(rows: Reals, row: int, features: int, double: Float64s) -> float:
    return math.sqrt(_products(rows, row, rows, row, features, double)[0])


@inner
def stretch(contest: Contest, rows: Reals, row: int) -> float:
    """What screens first multiply a row by. Between unit vectors, Euclidean distance ranks as cosine distance does."""
    return 1 / length(rows, row, contest.features, contest.origin) if contest.metric == COSINE else 1.0


@inner
def _distance(contest: Contest, row: int, node: int, limit: float) -> float:
    if contest.metric != COSINE:
        return _sum_of_gaps(contest, row, node, limit, contest.metric == MANHATTAN)
    xx, xw, ww = _products(contest.rows, row, contest.codebook, node, contest.features, contest.origin)
    lengths = math.sqrt(xx) * math.sqrt(ww)
    return max(0.0, 1 - xw / lengths) if lengths > 0 else 1.0


@inner
def enter(contest: Contest, row: int) -> None:
    for place in range(row * contest.places, (row + 1) * contest.places):
        contest.nodes[place], contest.distances[place] = NOBODY, math.inf


@kernel
def offer(contest: Contest, row: int, node: int) -> float:
    """Give a node its place, if it earns one. Return the distance that the next must match."""
    nodes, distances, end = contest.nodes, contest.distances, (row + 1) * contest.places
    distance = _distance(contest, row, node, distances[end - 1])
    for place in range(end - contest.places, end):
        if distance < distances[place] or (distance == distances[place] and node < nodes[place]):
            distance, distances[place] = distances[place], distance
            node, nodes[place] = nodes[place], node
    return distances[end - 1]


@kernel
def offer_all(contest: Contest) -> None:
    for row in range(contest.rows.size // contest.features):
        enter(contest, row)
        for node in range(contest.codebook.size // contest.features):
            offer(contest, row, node)


@kernel
def offer_one_each(contest: Contest) -> None:
    """Fill in the distances of the nodes given, with one place a row."""
    for row in range(contest.nodes.size):
        node = contest.nodes[row]
        enter(contest, row)
        offer(contest, row, node)


@inner
def present(values: Reals, start: int, count: int) -> int:
    """How many of these values are not NaN; or 0 if one is too large."""
    found = too_large = 0
    for at in range(start, start + count):
        found += values[at] == values[at]
        too_large += abs(values[at]) > LARGEST
    return 0 if too_large else found


@kernel
def count_present(rows: np.ndarray, counts: np.ndarray) -> None:
    for row in range(len(rows)):
        counts[row] = present(span(rows), row * rows.shape[1], rows.shape[1])
