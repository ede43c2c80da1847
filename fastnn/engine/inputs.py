"""What per-neuron inputs share: their layout in spans, and tables that feed them over time."""

import numpy as np

from fastnn_kernels.bundle import aligned_zeros
from fastnn_kernels.spans import SPAN, Feed, Spans, feed_values

from ..clock import NEVER
from ..model.values import Concrete
from .component import Component, Phase, Site, stage

Places = list[tuple[np.ndarray, np.ndarray]]
"""For each part: which of some neurons it has, and their entries in its per-neuron arrays."""


class SpanLayout:
    """The spans that hold some slots, dealt to the parts."""

    def __init__(self, site: Site, slots: np.ndarray, row: int, start: int = 0, stop: int = NEVER) -> None:
        self._layout, firsts = site.layout, np.unique(slots // SPAN) * SPAN
        self.bundles = []
        for part, state in enumerate(site.state.parts):
            own = firsts[site.layout.part_of(firsts) == part]
            addresses = row * site.layout.stride + site.layout.column_of(own)
            self.bundles.append(Spans(site.dtype, state=state, slots=own, addresses=addresses, start=start, stop=stop))

    def arrays(self, dtype: np.dtype) -> list[np.ndarray]:
        """A per-neuron array for each part."""
        return [aligned_zeros(bundle.slots.size * SPAN, dtype) for bundle in self.bundles]

    def places(self, slots: np.ndarray) -> Places:
        owners = (np.flatnonzero(self._layout.part_of(slots) == part) for part in range(len(self.bundles)))
        return [
            (own, (np.searchsorted(bundle.slots, slots[own], "right") - 1) * SPAN + slots[own] % SPAN)
            for own, bundle in zip(owners, self.bundles, strict=True)
        ]

    def slots(self, part: int) -> np.ndarray:
        """The slot of each entry of a part's per-neuron arrays."""
        return (self.bundles[part].slots[:, None] + np.arange(SPAN)).ravel()

    def set_key(self, key: int) -> None:
        for bundle in self.bundles:
            bundle.key = key


def spread(arrays: list[np.ndarray], places: Places, value: Concrete) -> None:
    for array, (own, entries) in zip(arrays, places, strict=True):
        array[entries] = value[own] if isinstance(value, np.ndarray) else value


class Timetable(Component):
    """Feeds the rows of a table into per-neuron arrays."""

    phase = Phase.FEED

    def __init__(self, dtype: np.dtype, parts: int, start: int, every: int) -> None:
        self.feeds = [Feed(dtype, start=start, every=every, changed=aligned_zeros(1, np.int64)) for _ in range(parts)]
        self.stages = [stage(feed_values, feed) for feed in self.feeds]

    def follow(self, table: np.ndarray, arrays: list[np.ndarray], places: Places) -> None:
        """The table is (times), for all neurons alike, or (times, neurons)."""
        width, flat = 1 if table.ndim == 1 else table.shape[1], np.ascontiguousarray(table, arrays[0].dtype).reshape(-1)
        for feed, array, (own, entries) in zip(self.feeds, arrays, places, strict=True):
            order = np.argsort(entries)
            feed.table, feed.width, feed.values = flat, width, array
            feed.entries, feed.columns = entries[order], own[order] * (width > 1)
        self.begin_trial(0)

    def begin_trial(self, trial: int) -> None:
        for feed in self.feeds:
            feed.due = feed.start + 1
