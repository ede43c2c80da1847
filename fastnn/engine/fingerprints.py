"""Checksums of the synapses, which prove that a resumed network was wired the same."""

import functools
import itertools

import numpy as np

from fastnn_kernels.resuming import fingerprint

from ..model.distributions import Uniform
from ..team import Team
from .component import Site
from .projections import Projection
from .streams import draw
from .tables import OwnTable


class Fingerprints:
    """One for each table, worked out when first wanted."""

    def __init__(self, site: Site, projections: list[Projection], tables: list[list[OwnTable]], team: Team) -> None:
        self._site, self._projections, self._tables, self._team = site, projections, tables, team
        self._known: dict[int, int] = {}

    def forget(self, table: int) -> None:
        self._known.pop(table, None)

    def all(self) -> list[int]:
        if missing := [table for table in range(len(self._tables)) if table not in self._known]:
            of_part = functools.partial(self._of_part, missing)
            own = self._team.map(of_part, self._site.layout.parts, parallel=True)
            sums = itertools.chain.from_iterable(self._site.layout.ranks.gather(own))
            self._known |= {table: sum(each) % 2**64 for table, *each in zip(missing, *sums, strict=True)}
        return [self._known[table] for table in range(len(self._tables))]

    def _of_part(self, tables: list[int], part: int) -> list[int]:
        layout, sums = self._site.layout, []
        of_slots = (draw(Uniform(1, 2**32), 0, layout.slots_in(part, 0, layout.stride)).astype(np.uint32)) | 1
        codes = (np.arange(1, 2 * layout.rows, 2, dtype=np.uint32)[:, None] * of_slots).ravel()
        for table in tables:
            projection, own = self._projections[table], self._tables[table][part]
            first = layout.first_slot(projection.source) * projection.connections[0].is_static
            first_run = own.first_run[first : first + projection.source.size + 1]
            weights = own.table.weights if own.initial_weights is None else own.initial_weights
            bits = weights.view(f"u{weights.itemsize}")
            sums.append(fingerprint(first_run, own.runs, table, own.targets, codes[own.table.base :], bits))
        return sums
