"""A map's first weights."""

import numpy as np

from .algebra import dominant_subspace, serial_blas, shrinker, spaced, unit_rows
from .lattice import Lattice

_SAMPLE_VALUES = 500_000
_SAMPLE_ROWS = 200, 2000
_SPAN = 1.5
"""How many standard deviations the map reaches from the mean."""


def on_principal_axes(rows: np.ndarray, lattice: Lattice, cosine: bool) -> np.ndarray:
    """A flat map spans the first two principal axes, its longer side the first. A torus curls through four."""
    sample = _complete(spaced(rows, int(np.clip(_SAMPLE_VALUES // rows.shape[1], *_SAMPLE_ROWS))), cosine)
    mean = sample[0] + (sample - sample[0]).mean(axis=0)  # exact for a constant column
    sample -= mean
    scale = shrinker(max(sample.max(), -sample.min()))
    sample *= scale
    x, row = lattice.cells(np.arange(lattice.size))
    sides = sorted([(lattice.columns, x), (lattice.rows, row)], key=lambda side: -side[0])
    if lattice.toroidal:
        along = [wave(2 * np.pi * at / size) for wave in (np.cos, np.sin) for size, at in sides if size > 1]
    else:
        along = [2 * at / at.max() - 1 for size, at in sides if size > 1]
    with serial_blas:
        basis = dominant_subspace(sample, min(8, *sample.shape), rounds=2)
        _, spreads, turns = np.linalg.svd(sample @ basis, full_matrices=False)
        axes = (turns @ basis.T * (_SPAN * spreads[:, None] / (scale * len(sample) ** 0.5)))[: len(along)]
        axes *= np.sign(axes[np.arange(len(axes)), abs(axes).argmax(axis=1), None]) * sample.any(axis=0)
        weights = np.reshape(along[: len(axes)], (-1, lattice.size)).T @ axes
    weights += mean
    return weights


def from_samples(rows: np.ndarray, lattice: Lattice, cosine: bool, random: np.random.Generator) -> np.ndarray:
    """No row is taken twice unless there are too few."""
    chosen = random.choice(len(rows), min(len(rows), lattice.size), replace=False)
    return _complete(rows[np.resize(chosen, lattice.size)], cosine)


def _complete(sample: np.ndarray, cosine: bool) -> np.ndarray:
    """A float64 copy, with the column's mean for each missing value."""
    sample = unit_rows(sample) if cosine else sample.astype(np.float64)
    missing = np.isnan(sample)
    if missing.any():
        np.copyto(sample, np.nansum(sample, axis=0) / np.maximum(1, (~missing).sum(axis=0)), where=missing)
    return sample
