"""Gibbs sampling of binary units in float32, with a chain in each lane."""

from typing import Any

import numpy as np

from .. import maths
from ..jit import inner, kernel
from ..lanes import bits, convert, joined, select, splat, store
from ..layers.strips import load_panel
from ..philox import WORD_LANES, word_lanes
from .panels import clear, panel, panel_width, table, turn, weigh_lines
from .parts import span

COUNTERS = WORD_LANES // 4
"""The counters that one draw of words uses up."""


@inner
def toss(odds_against: Any, words: Any) -> Any:
    """1 with a probability of 1 / `odds_against`, and else 0."""
    return select(convert(odds_against, words) * odds_against <= 2.0**31, splat(odds_against, 1), 0)


@kernel
def sweep(
    weights: np.ndarray,
    biases: np.ndarray,
    coldness: np.ndarray,
    stream: tuple[int, int, int],
    states: np.ndarray,
    held: np.ndarray,
    lines: np.ndarray,
) -> None:
    """Update each unit in turn, once for each inverse temperature.

    `stream` has the key and the numbers of the first chain and the first sweep. `held` is 1 where a unit keeps
    its state. `lines` has room for two panels.
    """
    (key, first_chain, first_sweep), units, values = stream, len(biases), span(lines)
    lanes, chains = panel_width(values), len(states)
    for first in range(0, chains, lanes):
        count = min(lanes, chains - first)
        clear(values, 0, 2 * units)
        for part in range(2):
            given = span(held) if part else span(states)
            turn(table(given, first * units, units), panel(values, part * units), count, units)
        for step in range(coldness.size):
            for unit in range(units):
                is_free = load_panel(values, (units + unit) * lanes) == 0
                if bits(is_free) << (lanes - count):
                    field = weigh_lines(span(weights), unit * units, units, values, 0) + biases[unit]
                    low, high = ((first_chain + first) // lanes * units + unit) * 2 * COUNTERS, first_sweep + step
                    words = joined(word_lanes(key, low, high), word_lanes(key, low + COUNTERS, high))
                    drawn = toss(maths.exp(field * -coldness[step]) + 1, words)
                    store(values, unit * lanes, select(is_free, drawn, load_panel(values, unit * lanes)))
        turn(panel(values, 0), table(span(states), first * units, units), units, count)
