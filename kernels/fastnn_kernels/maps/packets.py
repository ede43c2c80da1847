"""Screening through a k-d tree, with a row in each lane.

Rows are sorted by the leaf that they fall in, so that a packet of neighbours needs nearly the same leaves, and walks
the tree as one. Distances are sums over differences, whose rounding error is relative. A row whose two nearest nodes
are too close to call walks again, and offers all within reach to the judge. Where the boxes rule little out, a packet
skips them and ranks every node by rough products, and the rows that those leave open walk the tree afterwards.
"""

import math
from typing import Any

import numpy as np

from .. import maths
from ..bundle import Bundle, Float32s, Float64s, Int32s
from ..intrinsics import address_of, lowest_set_bit, prefetch
from ..jit import inner, kernel
from ..lanes import WIDTH, bits, convert, fma, gather, load, select, single, splat, store
from .judge import ROUNDING, TOO_FAR, Contest, add_term, enter, offer, stretch
from .products import Rounded, bound_two_nearest
from .tree import GROUP, Tree, first_of
from .wide import WIDE, keep, lesser, load_wide
from .words import Words

_LINE = 8
"""No more values than a cache line holds."""
_PACKETS_PER_TRY = 64
_USELESS = 0.75
"""If a packet visits this share of the leaves, their boxes cost more than they save."""
_LOOSE = 1.1
"""Products leave a runner-up open if their bounds on it differ by this factor."""
_SHALLOW = 4
_PROMISING_LEAVES = 6
"""Beyond these, few nodes are near enough to be worth ranking."""


class Walk(Bundle):
    """One thread's work space."""

    leaves: Int32s
    """Each row's leaf."""
    starts: Int32s
    queue: Int32s
    """The rows by leaf. Those that products leave open move to its start."""
    count: int
    """How many of those take part in this round; at first, all."""
    room: Words
    packet: Float32s
    """(features, lanes)"""
    offsets: Int32s
    """Where each lane's row begins."""
    factors: Float64s
    nearest: Int32s
    wants_distances: int
    depth: int
    """The level whose branches count as leaves."""
    home: int
    share: float
    """Of the leaves, that the last few packets visited."""


@inner
def _index(indices: Int32s, at: int) -> int:
    """Widened, so that the judge is compiled for one type of index."""
    return int(np.int64(indices[at]))


@inner
def _to_box(tree: Tree, packet: Float32s, branch: int, manhattan: bool, gaps: bool) -> Any:
    terms, box = splat(load_wide(packet, 0), 0), branch * tree.features
    for axis in range(tree.features):
        x, low, high = load_wide(packet, axis * WIDE), tree.low[box + axis], tree.high[box + axis]
        inside = select(x > low, x, low)
        terms = add_term(terms, x, lesser(inside, high), manhattan, gaps)
    return terms


@inner
def _to_group(tree: Tree, packet: Float32s, first: int, manhattan: bool, gaps: bool) -> Any:
    points, features = tree.ordered, tree.features
    a = b = c = d = splat(load_wide(packet, 0), 0)
    for axis in range(features):
        x, at = load_wide(packet, axis * WIDE), first * features + axis
        a = add_term(a, x, points[at], manhattan, gaps)
        b = add_term(b, x, points[at + features], manhattan, gaps)
        c = add_term(c, x, points[at + 2 * features], manhattan, gaps)
        d = add_term(d, x, points[at + 3 * features], manhattan, gaps)
    return a, b, c, d


@inner
def _next_leaf(tree: Tree, walk: Walk, step: int, reach: Any, manhattan: bool, gaps: bool) -> int:
    """The first step from this one on whose leaf, `step ^ home`, is within reach of a lane.

    That order starts at home, and finishes each branch before it leaves it.
    """
    leaves, height = 1 << walk.depth, lowest_set_bit(step)
    while step < leaves:
        if not bits(_to_box(tree, walk.packet, (leaves + (step ^ walk.home)) >> height, manhattan, gaps) <= reach):
            step += 1 << height
            height = lowest_set_bit(step)
        elif height:
            height -= 1
        else:
            break
    return step


@inner
def _groups(tree: Tree, walk: Walk, step: int) -> range:
    leaf = step ^ walk.home
    return range(first_of(tree, walk.depth, leaf), first_of(tree, walk.depth, leaf + 1), GROUP)


@inner
def _reach(distance: Any, blur: Any, features: int, manhattan: bool) -> Any:
    """A node that seems farther than this is truly farther than one that seems to be at `distance`."""
    reach = fma(distance if manhattan else maths.sqrt(distance), 1 + 4 * ROUNDING * (features + 8), blur)
    return reach if manhattan else reach * reach


@inner
def _sort_rows(contest: Contest, tree: Tree, walk: Walk) -> None:
    rows, features, leaves, starts = contest.rows, contest.features, walk.leaves, walk.starts
    origin, scale, axes, cuts, count = contest.origin, contest.scale, tree.axis, tree.cut, 1 << tree.depth
    for first in range(0, leaves.size, WIDE):  # many rows at a time, so that their chains of loads overlap
        size = min(WIDE, leaves.size - first)
        for lane in range(size):
            leaves[first + lane], walk.packet[lane] = 1, stretch(contest, rows, first + lane)
        for _ in range(tree.depth):
            for lane in range(size):
                branch = leaves[first + lane]
                value = rows[(first + lane) * features + axes[branch]] * walk.packet[lane]
                leaves[first + lane] = 2 * branch + ((value - origin[axes[branch]]) * scale >= cuts[branch])
    for leaf in range(count + 1):
        starts[leaf] = 0
    for row in range(leaves.size):
        leaves[row] -= count
        starts[leaves[row] + 1] += 1
    for leaf in range(count):
        starts[leaf + 1] += starts[leaf]
    for row in range(leaves.size):
        walk.queue[starts[leaves[row]]] = row
        starts[leaves[row]] += 1


@inner
def _fill(contest: Contest, walk: Walk, first: int) -> None:
    """The last row fills any spare lanes."""
    rows, features, origin, scale, packet = contest.rows, contest.features, contest.origin, contest.scale, walk.packet
    offsets, factors = walk.offsets, walk.factors
    for lane in range(WIDE):
        row = _index(walk.queue, min(first + lane, walk.count - 1))
        later = _index(walk.queue, min(first + WIDE + lane, walk.count - 1)) * features
        for axis in range(0, features + _LINE - 1, _LINE):  # sorted rows lie anywhere in memory
            prefetch(address_of(rows, later + min(axis, features - 1)))
        offsets[lane], factors[lane] = row * features, stretch(contest, rows, row)
    for lane in range(0, WIDE, WIDTH):
        for axis in range(features):
            values = convert(origin, gather(rows, offsets, lane, axis, -1))
            store(packet, axis * WIDE + lane, single(fma(values, load(factors, lane), -origin[axis]) * scale))


@inner
def _sizes(packet: Float32s, features: int, manhattan: bool, gaps: bool) -> Any:
    sizes = splat(load_wide(packet, 0), 0)
    for axis in range(features):
        sizes = add_term(sizes, load_wide(packet, axis * WIDE), np.float32(0), manhattan, gaps)
    return sizes


@inner
def _two_nearest(tree: Tree, walk: Walk, usable: Any, blur: Any, places: int, manhattan: bool, gaps: bool) -> Any:
    """The second least distance and the reach. The nearest points go in `walk.nearest`."""
    packet, nearest, step, visits = walk.packet, load_wide(walk.nearest, 0), 0, 0
    best = second = reach = splat(blur, math.inf)
    while step < 1 << walk.depth:
        for first in _groups(tree, walk, step):
            a, b, c, d = _to_group(tree, packet, first, manhattan, gaps)
            if visits << tree.depth - walk.depth >= _PROMISING_LEAVES and not bits(
                lesser(lesser(a, b), lesser(c, d)) <= reach
            ):
                continue
            best, second, nearest = keep(a, first, best, second, nearest)
            best, second, nearest = keep(b, first + 1, best, second, nearest)
            best, second, nearest = keep(c, first + 2, best, second, nearest)
            best, second, nearest = keep(d, first + 3, best, second, nearest)
        reach = select(usable, _reach(best if places == 1 else second, blur, tree.features, manhattan), -1)
        step, visits = _next_leaf(tree, walk, step + 1, reach, manhattan, gaps), visits + 1
    store(walk.nearest, 0, nearest)
    walk.share += (visits / (1 << walk.depth) - walk.share) * (0.25 if walk.share else 1)
    return second, reach


@inner
def _offer_within(
    contest: Contest, tree: Tree, walk: Walk, first_row: int, reach: Any, manhattan: bool, gaps: bool
) -> None:
    step = 0
    while step < 1 << walk.depth:
        for first in _groups(tree, walk, step):
            a, b, c, d = _to_group(tree, walk.packet, first, manhattan, gaps)
            masks = bits(a <= reach), bits(b <= reach), bits(c <= reach), bits(d <= reach)
            for member in range(GROUP):
                lanes = masks[member]
                while lanes:
                    at = first_row + lowest_set_bit(lanes)
                    if at < walk.count:
                        offer(contest, _index(walk.queue, at), _index(tree.order, first + member))
                    lanes &= lanes - 1
        step = _next_leaf(tree, walk, step + 1, reach, manhattan, gaps)


@kernel
def screen(contest: Contest, tree: Tree, nodes: Rounded, walk: Walk, manhattan: Any, gaps: Any) -> None:
    """The flags are `Constant`s. Rows that are not finite, or too far away for float32, get NOBODY.

    A second round, without products, must follow if the first leaves any in `walk.count`.
    """
    queue, places, is_first, left = walk.queue, contest.places, walk.count == walk.queue.size, 0
    if is_first:
        _sort_rows(contest, tree, walk)
    for first in range(0, walk.count, WIDE):
        count = min(WIDE, walk.count - first)
        _fill(contest, walk, first)
        sizes = _sizes(walk.packet, tree.features, manhattan, gaps)
        usable = sizes < TOO_FAR
        blur = fma(sizes if manhattan else maths.sqrt(sizes), 8 * ROUNDING, math.sqrt(contest.floor))
        if first % (_PACKETS_PER_TRY * WIDE) == 0:
            walk.depth, walk.share = tree.depth, 0.0
        elif walk.share > _USELESS:
            walk.depth = min(walk.depth, _SHALLOW)
        walk.home = walk.leaves[queue[first + count // 2]] >> tree.depth - walk.depth
        products_pay = walk.share * (tree.features + 3) > _USELESS * (nodes.depth + 3) and 2 * left <= first
        if not manhattan and not gaps and is_first and products_pay:
            second, reach = bound_two_nearest(nodes, walk.packet, sizes, usable, places, walk.room, walk.nearest)
            reach = _reach(fma(blur, blur, reach), blur, tree.features, False)
            is_sharp = usable & (second * (1 if places == 1 else _LOOSE) > reach)
            waiting, usable = bits(usable ^ is_sharp), is_sharp
        else:
            second, reach = _two_nearest(tree, walk, usable, blur, places, manhattan, gaps)
            waiting = 0
        settled = bits(usable & (second > reach))
        for lane in range(count):
            row = _index(queue, first + lane)
            if not settled >> lane & 1:
                enter(contest, row)
            elif walk.wants_distances:
                enter(contest, row)
                offer(contest, row, _index(tree.order, walk.nearest[lane]))
            else:
                contest.nodes[row] = tree.order[walk.nearest[lane]]
        if bits(usable & (second <= reach)):
            _offer_within(contest, tree, walk, first, select(usable & (second <= reach), reach, -1), manhattan, gaps)
        waiting &= (1 << count) - 1
        while waiting:
            queue[left], left, waiting = queue[first + lowest_set_bit(waiting)], left + 1, waiting & waiting - 1
    walk.count = left
