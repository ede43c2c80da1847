"""Laying out the probes that copy a variable of some neurons into rows of samples."""

import numpy as np

from fastnn_kernels.probes import Probe
from fastnn_kernels.structures import BLOCK

from ..clock import NEVER
from .component import Site


def stretch_starts(slots: np.ndarray) -> np.ndarray:
    """Where ascending slots begin a new stretch of neighbours. None crosses a block, so no partition changes them."""
    return np.flatnonzero((np.diff(slots, prepend=-2) != 1) | (slots % BLOCK == 0))


def make_probes(
    site: Site,
    slots: np.ndarray,
    row: int,
    samples: np.ndarray,
    *,
    every: int,
    stop: int = NEVER,
    wrap: int = -1,
    sums: bool = False,
) -> list[Probe]:
    """One for each part. `samples` has a column for each slot, or with `sums` for each stretch."""
    layout, firsts = site.layout, stretch_starts(slots)
    lengths, addresses = np.diff(firsts, append=slots.size), row * layout.stride + layout.column_of(slots[firsts])
    columns, probes = np.arange(firsts.size) if sums else firsts, []
    for part, state in enumerate(site.state.parts):
        own = np.flatnonzero(layout.part_of(slots[firsts]) == part)
        own = np.roll(own, part * own.size // layout.parts)  # in step, the parts would fight over the same cache lines
        probe = Probe(site.dtype, state=state, addresses=addresses[own], columns=columns[own], lengths=lengths[own])
        probe.samples, probe.width = samples.reshape(-1), samples.shape[1]
        probe.every, probe.stop, probe.wrap, probe.sums = every, stop, wrap, sums
        probes.append(probe)
    return probes
