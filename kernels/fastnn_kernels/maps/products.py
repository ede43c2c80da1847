"""Brute force for a packet of rows, by |w|^2 / 2 - x.w on words. It bounds distances with an absolute error."""

import math
from typing import Any

from ..bundle import Bundle, Float32s, Int32s
from ..jit import inner
from ..lanes import convert, fma, greatest, select, single, splat, store
from .judge import ROUNDING
from .wide import WIDE, keep, lesser, load_wide
from .words import IN_WORD, LONGEST, MOVED, Words, add_products, to_words

GROUP = 6
"""The nodes that are multiplied at once."""
_FAR = 2**31 - 2**7
"""Above every sum, and exact in float32."""


class Rounded(Bundle):
    """The nodes, as screens see them. Outliers and later copies of a node are left out, and look like the filling."""

    radius: float
    """None is longer."""
    clear: float
    """A row whose squared length is less has a greater squared distance from every outlier."""
    words: Words
    """(groups, depth, GROUP): of the nodes times -LONGEST / radius, and zeros to fill the last group."""
    depth: int
    halves: Float32s
    """Half of each squared length, and infinity to fill the last group and the last WIDE."""


@inner
def _rank(nodes: Rounded, room: Words, nearest: Int32s) -> Any:
    """The two least sums, from a packet's words and then each node's first term in `room`.

    Only each group's least is ranked, and the least of each place in a group. The winner is where the best group meets
    the best place, and the runner-up is in another group or at another place.
    """
    words, depth = nodes.words, nodes.depth
    group = place = splat(load_wide(nearest, 0), 0)
    best = second = far = splat(load_wide(room, 0), _FAR)
    lows = far, far, far, far, far, far
    for first in range(0, words.size // depth, GROUP):
        at = depth * WIDE + first
        a, b, c = splat(far, room[at]), splat(far, room[at + 1]), splat(far, room[at + 2])
        d, e, f = splat(far, room[at + 3]), splat(far, room[at + 4]), splat(far, room[at + 5])
        for step in range(depth):
            x, at = load_wide(room, step * WIDE), first * depth + step * GROUP
            a, b = add_products(x, words[at], a), add_products(x, words[at + 1], b)
            c, d = add_products(x, words[at + 2], c), add_products(x, words[at + 3], d)
            e, f = add_products(x, words[at + 4], e), add_products(x, words[at + 5], f)
        best, second, group = keep(lesser(lesser(lesser(a, b), lesser(c, d)), lesser(e, f)), first, best, second, group)
        a, b, c = lesser(a, lows[0]), lesser(b, lows[1]), lesser(c, lows[2])
        lows = a, b, c, lesser(d, lows[3]), lesser(e, lows[4]), lesser(f, lows[5])
    best = far
    for member in range(GROUP):
        best, second, place = keep(lows[member], member, best, second, place)
    store(nearest, 0, group + place)
    return single(best), single(second)


@inner
def bound_two_nearest(
    nodes: Rounded, packet: Float32s, squares: Any, usable: Any, places: int, room: Words, nearest: Int32s
) -> Any:
    """Squared distances: at most that of each row's second node, and at least that of the last of its places.

    The packet has a line for each feature of the words. The nodes that seem nearest go in `nearest`.
    """
    longest = max(nodes.radius, math.sqrt(greatest(select(usable, squares, 0))))
    features, unit, stretch = nodes.depth * IN_WORD, longest * nodes.radius / LONGEST**2, LONGEST / longest
    for step in range(nodes.depth):
        first, second = load_wide(packet, step * IN_WORD * WIDE), load_wide(packet, ((step + 1) * IN_WORD - 1) * WIDE)
        first, second = select(usable, first * stretch, 0), select(usable, second * stretch, 0)
        store(room, step * WIDE, to_words(room, first, second))
    for at in range(0, nodes.halves.size, WIDE):
        terms = load_wide(nodes.halves, at) * (1 / unit)
        store(room, nodes.depth * WIDE + at, convert(room, select(terms < _FAR, terms, _FAR)))
    best, second = _rank(nodes, room, nearest)
    # Rounding moves each point by MOVED sqrt(features), and so a product by that times both lengths. All other errors
    # are those of float32, on terms of at most 2 LONGEST^2.
    slack = ROUNDING * (features + 16)
    error = 2 * unit * (MOVED * math.sqrt(features) * 2**16 + slack * 2**31)
    lower = fma(second, 2 * unit, fma(squares, 1 - slack, -error))
    lower = select(squares < nodes.clear, lesser(lower, splat(lower, nodes.clear)), 0)
    return lower, fma(best if places == 1 else second, 2 * unit, fma(squares, 1 + slack, error))
