"""A batch epoch after its search: sum the rows by winner, spread the sums over the lattice, and move the nodes.

Each node has a record of sums: its rows' features less the origin, their distances, their number, and, where values may
be missing, how many had each feature. Every sum runs in a fixed order, so that a map is the same in every run.
"""

from typing import Any, NamedTuple

import numpy as np

from ...maps.spread import FAINTEST
from ..target import cuda, device_function, kernel
from .judge import Verdicts
from .tiles import Points

DISTANCE, HITS, PRESENT = range(3)
"""Where these lie in a record, after the features."""


class Tally(NamedTuple):
    features: int
    width: int
    """Of a record."""
    nodes: int
    origin: Any
    shares: int
    """Rows are dealt out in turn to so many copies of the records."""
    records: Any
    """(shares, nodes, width)"""


class Grid(NamedTuple):
    """Planes are (width, rows, places). As on the CPU, a hexagonal lattice has a place for each half column."""

    rows: int
    places: int
    hexagonal: int
    toroidal: int


@kernel
def clear(values: Any) -> None:
    """A thread for each value."""
    if cuda.grid(1) < values.size:
        values[cuda.grid(1)] = 0


@kernel
def add_up(
    tally: Tally, rows: Points, stretches: Any, verdicts: Verdicts, repeats: Any, is_summary: int, dealt: int
) -> None:
    """A thread for each share and entry of a record. `dealt` rows came before these.

    The rows of a summary stand for `repeats` earlier ones each, and their distances do not count.
    """
    share, entry, features = cuda.grid(1) // tally.width, cuda.grid(1) % tally.width, tally.features
    if share >= tally.shares:
        return
    feature = entry if entry < features else max(0, entry - features - PRESENT)
    for row in range((share - dealt) % tally.shares, rows.number, tally.shares):
        value = np.float64(rows.values[row * features + feature]) * stretches[row] - tally.origin[feature]
        weight = 0.0 if stretches[row] == 0 else repeats[dealt + row] if is_summary else 1.0
        if entry == features + DISTANCE:
            term = 0.0 if is_summary else verdicts.distances[row]
        elif entry == features + HITS:
            term = weight
        else:
            term = 0.0 if value != value else weight * value if entry < features else weight
        # No other thread adds here, but an atomic sum is not waited for.
        cuda.atomic.add(tally.records, (share * tally.nodes + verdicts.nodes[row]) * tally.width + entry, term)


@device_function
def _place(grid: Grid, entry: int, node: int) -> int:
    columns = grid.places >> grid.hexagonal
    row, column = node // columns, node % columns
    return (entry * grid.rows + row) * grid.places + (2 * column + (row & 1) if grid.hexagonal else column)


@kernel
def collect(tally: Tally, grid: Grid, planes: Any) -> None:
    """A thread for each node and entry. It leaves the records clear."""
    own, size, total = cuda.grid(1), tally.nodes * tally.width, 0.0
    if own >= size:
        return
    for at in range(own, tally.shares * size, size):
        total += tally.records[at]
        tally.records[at] = 0
    planes[_place(grid, own % tally.width, own // tally.width)] = total


@device_function
def _window(middle: int, reach: int, size: int, toroidal: int) -> tuple[int, int]:
    """The range of offsets. On a torus each place comes once, the shorter way round."""
    if toroidal:
        return -min(reach, (size - 1) // 2), min(reach, size // 2) + 1
    return -min(reach, middle), min(reach, size - 1 - middle) + 1


@device_function
def _wrapped(at: int, size: int) -> int:
    return at + size if at < 0 else at - size if at >= size else at


@kernel
def spread(grid: Grid, source: Any, pulls: Any, sums: Any) -> None:
    """A thread for each value of the planes. `pulls` is two-dimensional: by rows apart, and places apart."""
    own, total = cuda.grid(1), 0.0
    if own >= sums.size:
        return
    row, place = own // grid.places % grid.rows, own % grid.places
    top, bottom = _window(row, pulls.shape[0] - 1, grid.rows, grid.toroidal)
    left, right = _window(place, pulls.shape[1] - 1, grid.places, grid.toroidal)
    for down in range(top, bottom):
        line = own - place + (_wrapped(row + down, grid.rows) - row) * grid.places
        for across in range(left, right):
            total += pulls[abs(down), abs(across)] * source[line + _wrapped(place + across, grid.places)]
    sums[own] = total


@kernel
def move_nodes(tally: Tally, grid: Grid, sums: Any, weights: Any) -> None:
    """A thread for each weight. A node that no row reaches stays where it is."""
    own, features = cuda.grid(1), tally.features
    if own >= weights.size:
        return
    node, feature = own // features, own % features
    counts = features + (PRESENT + feature if tally.width > features + PRESENT else HITS)
    influence = sums[_place(grid, counts, node)]
    if influence > FAINTEST:
        weights[own] = sums[_place(grid, feature, node)] / influence + tally.origin[feature]
