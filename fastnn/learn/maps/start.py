"""A map's shape and first weights."""

import math

import numpy as np

from .algebra import dominant_subspace, serial_blas, shrinker, spaced, unit_rows
from .lattice import Lattice

_SAMPLE_VALUES = 400_000
_SAMPLE_ROWS = 200, 2000
_FEW_FEATURES = 16
_FEWEST_NODES = 64
_SPAN = 1.5
"""How many standard deviations the map reaches from the mean."""


def fitting_shape(rows: np.ndarray, cosine: bool, even_rows: bool) -> tuple[int, int]:
    """About 5 sqrt(samples) nodes, with sides in the ratio of the two largest spreads, so the map need not fold."""
    nodes, (_, axes) = max(_FEWEST_NODES, 5 * math.sqrt(len(rows))), _principal_axes(rows, cosine)
    first, second, *_ = *map(math.hypot, *axes.T), 0.0
    ratio = min(first / second if second else math.inf, max(1, len(rows) / 4))  # few samples show no shape
    height = max(1, round(math.sqrt(nodes / ratio)))
    height += even_rows and height > 1 and height % 2
    return height, round(nodes / height)


def on_principal_axes(rows: np.ndarray, lattice: Lattice, cosine: bool) -> np.ndarray:
    """A flat map spans the first two principal axes, its longer side the first. A torus curls through four."""
    weights, axes = _principal_axes(rows, cosine)
    across, down = (lattice.columns, (1, -1, 1)), (lattice.rows, (-1, 1, 1))
    sides = [side for side in sorted([across, down], reverse=True) if side[0] > 1]
    along = [(np.arange(size) / size).reshape(shape) for size, shape in sides]
    if lattice.toroidal:
        along = [wave(2 * np.pi * share) for wave in (np.cos, np.sin) for share in along]
    else:
        along = [2 * share / share.flat[-1] - 1 for share in along]
    weights = weights + np.zeros((lattice.rows, lattice.columns, 1))
    for share, axis in zip(along, axes, strict=False):
        weights += share * (_SPAN * axis)
    return weights.reshape(lattice.size, -1)


def _principal_axes(rows: np.ndarray, cosine: bool) -> tuple[np.ndarray, np.ndarray]:
    """A sample's mean, and up to four axes, each a standard deviation long."""
    features, (fewest, most) = rows.shape[1], _SAMPLE_ROWS
    sample = complete(spaced(rows, min(max(fewest, _SAMPLE_VALUES // features), most)), cosine)
    mean = sample[0] + (sample - sample[0]).sum(axis=0) / len(sample)  # exact for a constant column
    sample -= mean
    scale = shrinker(abs(sample).max())
    sample *= scale
    if features <= _FEW_FEATURES:  # too little work for BLAS to share out
        variances, axes = np.linalg.eigh(sample.T @ sample)
    else:
        with serial_blas:
            basis = dominant_subspace(sample, min(8, len(sample)), rounds=2)
            inside = sample @ basis
            variances, turns = np.linalg.eigh(inside.T @ inside)
            axes = basis @ turns
    axes = axes.T[:-5:-1] * sample.any(axis=0)
    signs = np.sign(axes[np.arange(len(axes)), abs(axes).argmax(axis=1)])
    return mean, axes * (signs * np.sqrt(abs(variances[:-5:-1]) / len(sample)) / scale)[:, None]


def from_samples(rows: np.ndarray, lattice: Lattice, cosine: bool, random: np.random.Generator) -> np.ndarray:
    """No row is taken twice unless there are too few."""
    chosen = random.choice(len(rows), min(len(rows), lattice.size), replace=False)
    return complete(rows[np.resize(chosen, lattice.size)], cosine)


def complete(sample: np.ndarray, cosine: bool) -> np.ndarray:
    """A float64 copy, with the column's mean for each missing value."""
    sample = unit_rows(sample) if cosine else sample.astype(np.float64, order="C")
    missing = np.isnan(sample)
    if missing.any():
        np.copyto(sample, np.nansum(sample, axis=0) / np.maximum(1, (~missing).sum(axis=0)), where=missing)
    return sample
