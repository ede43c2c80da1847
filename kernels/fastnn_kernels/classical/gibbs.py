"""Gibbs sampling of binary units in float32, with a chain in each lane."""

from typing import Any

import numpy as np

from .. import maths
from ..bundle import Reals
from ..intrinsics import span
from ..jit import inner, kernel
from ..lanes import bits, convert, joined, select, splat, store
from ..layers.strips import load_panel
from ..philox import WORD_LANES, word_lanes
from .panels import Workspace, by_rows, clear, panel, panel_width, strips_for, table, turn, weigh, weigh_lines

BLOCK = 24
COUNTERS = WORD_LANES // 4
"""The counters that one draw of words uses up."""


@inner
def toss(odds_against: Any, words: Any) -> Any:
    """1 with a probability of 1 / `odds_against`, and else 0."""
    return select(convert(odds_against, words) * odds_against <= 2.0**31, splat(odds_against, 1), 0)


@inner
def _sweep_block(
    space: Workspace,
    weights: Reals,
    biases: Reals,
    block: int,
    chains: int,
    coldness: float,
    draw: tuple[int, int, int],
) -> None:
    """The block's fields come from one product, and each is then corrected for the units that moved before it."""
    (key, first_low, high), units, lines = draw, biases.size, space.lines
    lanes, count, moves, free = panel_width(lines), min(BLOCK, units - block), 2 * units, 0
    for unit in range(block, block + count):
        free |= bits(load_panel(lines, (units + unit) * lanes) == 0)
    if not free << (lanes - chains):
        return
    left = by_rows(space, weights, block * units, units)
    weigh(space, panel(lines, moves), left, panel(lines, 0), (count, units, strips_for(lines, chains)))
    for unit in range(block, block + count):
        own, low = (moves + unit - block) * lanes, first_low + unit * 2 * COUNTERS
        field, state = load_panel(lines, own) + biases[unit], load_panel(lines, unit * lanes)
        if unit > block:
            field = field + weigh_lines(weights, unit * units + block, unit - block, lines, moves)
        words = joined(word_lanes(key, low, high), word_lanes(key, low + COUNTERS, high))
        drawn = toss(maths.exp(field * -coldness) + 1, words)
        move = select(load_panel(lines, (units + unit) * lanes) == 0, drawn - state, 0)
        store(lines, unit * lanes, state + move)
        store(lines, own, move)


@kernel
def sweep(
    space: Workspace,
    weights: np.ndarray,
    biases: np.ndarray,
    coldness: np.ndarray,
    stream: tuple[int, int, int],
    states: np.ndarray,
    held: np.ndarray,
) -> None:
    """Update each unit in turn, once for each inverse temperature.

    `stream` has the key and the numbers of the first chain and the first sweep. `held` is 1 where a unit keeps its
    state. The workspace needs two lines for each unit, and BLOCK more.
    """
    (key, first_chain, first_sweep), units, lines = stream, len(biases), space.lines
    for first in range(0, len(states), panel_width(lines)):
        chains = min(panel_width(lines), len(states) - first)
        low = (first_chain + first) // panel_width(lines) * units * 2 * COUNTERS
        clear(lines, 0, 2 * units + BLOCK)
        for part in range(2):
            given = span(held) if part else span(states)
            turn(table(given, first * units, units), panel(lines, part * units), chains, units)
        for step in range(coldness.size):
            for block in range(0, units, BLOCK):
                draw = key, low, first_sweep + step
                _sweep_block(space, span(weights), span(biases), block, chains, coldness[step], draw)
        turn(panel(lines, 0), table(span(states), first * units, units), units, chains)
