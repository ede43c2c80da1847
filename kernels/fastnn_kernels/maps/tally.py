"""The sums that a batch epoch needs."""

import numpy as np

from ..bundle import Bundle, Float64s
from ..jit import kernel
from ..lanes import WIDTH, convert, fma, load, select, store
from .judge import COSINE, Contest, length

SLICE = WIDTH


class Tally(Bundle):
    origin: Float64s
    """The features are filled up to a multiple of SLICE, here and below."""
    hits: Float64s
    sums: Float64s
    """(nodes, features): of the rows that a node won, less the origin."""
    absent: Float64s
    """(nodes, features): how many of its hits lacked a feature. It is empty if none can."""
    repeats: Float64s
    """How many rows each stands for. It is empty if each stands for itself."""


@kernel
def add_up(tally: Tally, contest: Contest, first_node: int, end_node: int) -> None:
    """Add the rows that these nodes won. Each sum runs in the order of the rows, however nodes are shared out."""
    rows, nodes, features, origin, sums = contest.rows, contest.nodes, contest.features, tally.origin, tally.sums
    whole = features & -SLICE
    for row in range(nodes.size):
        node = nodes[row]
        if first_node <= node < end_node:
            repeats, factor = tally.repeats[row] if tally.repeats.size else 1.0, 1.0
            if contest.metric == COSINE:
                size = length(rows, row, features, origin)
                repeats, factor = (repeats, 1 / size) if size > 0 else (0.0, 0.0)
            tally.hits[node] += repeats
            start, into = row * features, node * origin.size
            for at in range(0, whole, SLICE):
                values = fma(convert(origin, load(rows, start + at)), factor, -load(origin, at))
                store(sums, into + at, fma(select(values == values, values, 0), repeats, load(sums, into + at)))
            for at in range(whole, features):
                value = rows[start + at] * factor - origin[at]
                sums[into + at] += (value if value == value else 0.0) * repeats
            if tally.absent.size:
                for at in range(features):
                    tally.absent[into + at] += repeats * np.isnan(rows[start + at])
