"""Drawing the synapses of a `Distance` rule.

Candidates are drawn at a ceiling on the profile, box by box, and each is then kept with its own probability.
"""

from collections.abc import Iterator

import numpy as np

from fastnn_kernels import space as kernels

from ..model import space
from ..model.population import Neurons
from .batches import BATCH, Batch, Workspace, filled

_CEILING_STEPS = 2**14
_LEAF = 8
_MARGIN = 1.02
"""Covers a smooth peak that lies between two of the distances tried."""


def _boxes(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """An order of the points whose halves, quarters and so on lie in small boxes; and those boxes' corners."""
    size, order = len(points), np.arange(len(points), dtype=np.int32)
    lows, highs = [points[:1]], [points[:1]]  # there is no node 0
    for level in range(max(size // _LEAF, 1).bit_length()):
        starts, ordered = np.arange(2**level) * size >> level, points[order]
        lows.append(np.minimum.reduceat(ordered, starts))
        highs.append(np.maximum.reduceat(ordered, starts))
        node = np.repeat(np.arange(2**level), np.diff(starts, append=size))
        axis = (highs[-1] - lows[-1]).argmax(axis=1)[node]
        low, high = lows[-1][node, axis], highs[-1][node, axis]
        order = order[
            np.argsort(node + (ordered[np.arange(size), axis] - low) / (2 * (high - low) + 1e-300), kind="stable")
        ]
    return order, np.concatenate(lows).ravel(), np.concatenate(highs).ravel()


class DistanceSampler:
    def __init__(self, rule: space.Distance, source: Neurons, target: Neurons, key: int) -> None:
        self._rule, self._key, self._points = rule, key, target.positions.ravel()
        sources, periods = source.positions, space.shared_periods(source, target)
        extent = np.ptp(np.concatenate([sources, target.positions]), axis=0)
        step = np.sqrt(np.linalg.norm(np.minimum(extent, periods / 2))) / _CEILING_STEPS or 1.0
        ceiling = np.nan_to_num(rule.probabilities((np.arange(_CEILING_STEPS + 1) * step) ** 2))
        # Distances that really occur catch a profile that is nonzero only at a lattice's exact spacings.
        real = space.sampled_distances(source, target)
        np.fmax.at(ceiling, np.minimum(np.sqrt(real) / step + 1, _CEILING_STEPS).astype(int), rule.probabilities(real))
        ceiling = np.minimum(np.maximum.accumulate(ceiling[::-1])[::-1] * _MARGIN, 1)
        order, lows, highs = _boxes(sources)
        self._tree = {"order": order, "positions": sources[order].ravel(), "lows": lows, "highs": highs}
        self._tree |= {"periods": periods, "ceiling": ceiling, "step": step}

    def batches(self, targets: np.ndarray, own: np.ndarray, workspace: Workspace) -> Iterator[Batch]:
        size, done = BATCH + len(self._tree["order"]) + 1, 0
        scratch = dict(zip(("distances", "thresholds", "ceilings"), np.empty((3, size)), strict=True))
        tree = kernels.Tree(np.dtype(np.float64), stack=np.empty(256, np.int64), **self._tree, **scratch)
        while done < targets.size:
            edges = workspace.edges(size)
            done += kernels.draw_candidates(edges, tree, self._key, targets[done:], own[done:], self._points, BATCH)
            lengths = tree.distances[: edges.count]
            probabilities = self._rule.probabilities(lengths)
            if (wrong := ~(probabilities <= tree.ceilings[: edges.count])).any():
                raise ValueError(
                    f"Distance: the profile gives {probabilities[wrong][0]:g} at {lengths[wrong][0]:g}, which is not a "
                    "number or lies on too narrow a peak; smooth it, or wire these pairs with Pairs."
                )
            kept = np.flatnonzero(probabilities > tree.thresholds[: edges.count])
            yield Batch(*(column.take(kept) for column in filled(edges)))
