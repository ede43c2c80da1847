"""Lists of spikes, and sums over them, whose cost follows the spikes and not the zeros between them."""

from typing import NamedTuple

import numpy as np

from ..bundle import CACHE_LINE, Bundle, Int32s, Int64s
from ..intrinsics import count_set_bits, lowest_set_bit, prefetch, prefetch_to_write
from ..jit import inner, kernel
from ..lanes import bits, store
from .strips import View, load_strip, strip_width


class Events(Bundle):
    """List k is `items[starts[k]:starts[k + 1]]`: the units that fired in a step, or the steps in which one fired."""

    starts: Int64s
    items: Int32s


class Soon(NamedTuple):
    """Addresses to fetch bit by bit during other work, since another core may hold them."""

    start: int
    stop: int
    is_written: bool


@inner
def add_rows(out: View, start: View, table: View, events: Events, first: int, count: int, soon: Soon) -> None:
    """In one panel, row r of `out` becomes that of `start` plus the rows of `table` in list `first + r`."""
    starts, items, values, step = events.starts, events.items, table.values, table.step
    lines = (soon.stop - soon.start) // (CACHE_LINE * max(count, 1)) + (soon.stop > soon.start)
    for row in range(count):
        for line in range(row * lines, (row + 1) * lines):
            address = min(soon.start + line * CACHE_LINE, soon.stop - 1)
            if soon.is_written:
                prefetch_to_write(address)
            else:
                prefetch(address)
        at = start.at + row * start.row_step
        a, b = load_strip(start.values, at), load_strip(start.values, at + start.step)
        c, d = load_strip(start.values, at + 2 * start.step), load_strip(start.values, at + 3 * start.step)
        for event in range(starts[first + row], starts[first + row + 1]):
            at = table.at + items[event] * table.row_step
            a, b = a + load_strip(values, at), b + load_strip(values, at + step)
            c, d = c + load_strip(values, at + 2 * step), d + load_strip(values, at + 3 * step)
        at = out.at + row * out.row_step
        store(out.values, at, a)
        store(out.values, at + out.step, b)
        store(out.values, at + 2 * out.step, c)
        store(out.values, at + 3 * out.step, d)


@inner
def list_bits(items: Int32s, at: int, mask: int, first: int) -> int:
    """Write `first` plus the position of each set bit from `at` on, and return where that ends."""
    while mask:
        items[at] = first + lowest_set_bit(mask)
        at, mask = at + 1, mask & (mask - 1)
    return at


@inner
def _nonzero_bytes(raster: np.ndarray, at: int, count: int) -> int:
    if at + strip_width(raster) <= raster.size:
        mask = ~bits(load_strip(raster, at) == 0)
        return mask & ((1 << count) - 1) if count < strip_width(raster) else mask
    mask = 0
    for k in range(count):
        mask |= int(raster[at + k] != 0) << k
    return mask


@kernel
def list_raster(raster: np.ndarray, inputs: int, events: Events, first: int, stop: int) -> None:
    """List some rows of a flat raster of bytes. If there are no `items` yet, put each row's count in the next start."""
    starts, items, width = events.starts, events.items, strip_width(raster)
    for row in range(first, stop):
        at = starts[row] if items.size else 0
        for unit in range(0, inputs, width):
            mask = _nonzero_bytes(raster, row * inputs + unit, min(width, inputs - unit))
            at = list_bits(items, at, mask, unit) if items.size else at + count_set_bits(mask)
        if not items.size:
            starts[row + 1] = at
