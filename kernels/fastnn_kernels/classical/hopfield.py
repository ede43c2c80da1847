"""Hopfield networks, with a cue in each lane.

The weights are F Fᵀ without its diagonal, for a factor F of (units, rank), and each cue keeps its overlaps Fᵀ s up to
date. Or else F is the weights themselves, and the overlaps are the units' fields.
"""

from typing import Any, NamedTuple

import numpy as np

from ..bundle import Int64s, Reals
from ..intrinsics import span
from ..jit import inner, kernel
from ..lanes import bits, convert, fma, select, splat, store
from ..layers.products import multiply
from ..layers.strips import load_panel
from ..layers.structures import Factor
from .panels import (
    Workspace,
    by_columns,
    by_rows,
    clear,
    panel,
    panel_width,
    strips_for,
    table,
    turn,
    weigh,
    weigh_lines,
)
from .rows import shuffle

CHUNK = 48
"""The units that a synchronous sweep takes together."""
RANDOM, CYCLIC, SYNCHRONOUS = range(3)


class Memory(NamedTuple):
    factor: Reals
    diagonal: Reals
    """Of F Fᵀ. It is empty where F is the weights."""
    rank: int
    tie: float
    """A field no stronger than this leaves its unit as it is."""


@inner
def _load(space: Workspace, factor: np.ndarray, states: np.ndarray, first: int) -> int:
    """Lines hold the states, the overlaps, the next overlaps, and a chunk. Return how many cues there are."""
    (units, rank), lines = factor.shape, space.lines
    cues = min(panel_width(lines), len(states) - first)
    if cues < panel_width(lines):  # a state of 0 never flips
        clear(lines, 0, units + 2 * rank + CHUNK)
    turn(table(span(states), first * units, units), panel(lines, 0), cues, units)
    left = by_columns(space, span(factor), 0, rank)
    weigh(space, panel(lines, units), left, panel(lines, 0), (rank, units, strips_for(lines, cues)))
    return cues


@inner
def _flip(memory: Memory, lines: Reals, unit: int, sums: Any) -> tuple[int, Any]:
    """Set a unit to the sign of its field. Return the lanes that changed, and by how much."""
    state = load_panel(lines, unit * panel_width(lines))
    field = fma(state, -memory.diagonal[unit], sums) if memory.diagonal.size else sums
    is_wrong = field * state < -memory.tie
    move = select(is_wrong, state * -2, 0)
    store(lines, unit * panel_width(lines), state + move)
    return bits(is_wrong), move


@inner
def _sweep_in_turn(memory: Memory, lines: Reals, order: Int64s) -> int:
    factor, rank, units, lanes, changed = memory.factor, memory.rank, order.size, panel_width(lines), 0
    for position in range(units):
        unit = order[position]
        if memory.diagonal.size:
            sums = weigh_lines(factor, unit * rank, rank, lines, units)
        else:
            sums = load_panel(lines, (units + unit) * lanes)
        flips, move = _flip(memory, lines, unit, sums)
        changed |= flips
        for k in range(rank if flips else 0):
            at = (units + k) * lanes
            store(lines, at, fma(move, factor[unit * rank + k], load_panel(lines, at)))
    return changed


@inner
def _sweep_at_once(
    space: Workspace, memory: Memory, last_flips: Int64s, picks: Int64s, strips: int
) -> tuple[int, bool]:
    """Return the lanes that changed, and whether the sweep did no more than undo the last."""
    lines, rank, units = space.lines, memory.rank, last_flips.size
    lanes, following, chunk, changed, is_cycle = panel_width(lines), units + rank, units + 2 * rank, 0, True
    clear(lines, following, chunk)
    for first in range(0, units, CHUNK):
        count, moved, fields = min(CHUNK, units - first), 0, chunk if memory.diagonal.size else units + first
        if memory.diagonal.size:
            left = by_rows(space, memory.factor, first * rank, rank)
            weigh(space, panel(lines, chunk), left, panel(lines, units), (count, rank, strips))
        for unit in range(first, first + count):
            flips, move = _flip(memory, lines, unit, load_panel(lines, (fields + unit - first) * lanes))
            store(lines, (chunk + moved) * lanes, move)
            changed, is_cycle = changed | flips, is_cycle & (flips == last_flips[unit])
            last_flips[unit], picks[moved] = flips, unit
            moved += flips != 0
        if moved:
            gains, picked = panel(lines, following), Factor(memory.factor, 0, rank, picks, 0, True)
            multiply(space.product, gains, gains, picked, panel(lines, chunk), (rank, moved, strips))
    for at in range(units * lanes, following * lanes, lanes):
        store(lines, at, load_panel(lines, at) + load_panel(lines, at + rank * lanes))
    return changed, is_cycle


@kernel
def recall(
    space: Workspace,
    factor: np.ndarray,
    diagonal: np.ndarray,
    tie: float,
    plan: tuple[int, int, int, int],
    cues: np.ndarray,
    out: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """`plan` has the kind of update, the key, and the first and the stop sweep. `scratch` has units + CHUNK words."""
    (units, rank), (update, key, first_sweep, stop_sweep), lines = factor.shape, plan, space.lines
    memory, words, picks = Memory(span(factor), span(diagonal), rank, tie), span(scratch[:units]), span(scratch[units:])
    for first in range(0, len(cues), panel_width(lines)):
        count = _load(space, factor, cues, first)
        for unit in range(units):
            words[unit] = 0 if update == SYNCHRONOUS else unit
        for sweep in range(first_sweep, stop_sweep):
            if update == SYNCHRONOUS:
                changed, is_cycle = _sweep_at_once(space, memory, words, picks, strips_for(lines, count))
            else:
                if update == RANDOM:
                    for unit in range(units):
                        words[unit] = unit
                    shuffle(words, key, sweep)
                changed, is_cycle = _sweep_in_turn(memory, lines, words), False
            if not changed or (is_cycle and (stop_sweep - sweep) % 2):  # an even number of sweeps is left
                break
        turn(panel(lines, 0), table(span(out), first * units, units), units, count)


@kernel
def agreements(space: Workspace, factor: np.ndarray, is_factored: bool, states: np.ndarray, out: np.ndarray) -> None:
    """sᵀ F Fᵀ s, or sᵀ F s, in float64. `out` has room for whole panels."""
    (units, rank), lines = factor.shape, space.lines
    lanes, other = panel_width(lines), units if is_factored else 0
    for first in range(0, len(states), lanes):
        _load(space, factor, states, first)
        sums = splat(convert(out, load_panel(lines, 0)), 0)
        for k in range(rank):
            overlap = convert(out, load_panel(lines, (units + k) * lanes))
            sums = fma(overlap, convert(out, load_panel(lines, (other + k) * lanes)), sums)
        store(out, first, sums)
