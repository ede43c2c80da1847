"""Figures of weights."""

import reprlib
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm
from matplotlib.ticker import MaxNLocator
from scipy import sparse

from .. import checks
from .axes import axes_for, bars, literal

_MOST_PIXELS = 400
_HISTOGRAM_BINS = 50
_SYNAPSES_AT_ONCE = 2**22


def weights(synapses: Any, *, kind: str = "matrix", unit: str | None = None, ax: Axes | None = None) -> Axes:
    """The weights of `sim.synapses(connection)`, or of a dense or sparse (source, target) matrix.

    `kind` is "matrix" or "histogram". A pixel shows the mean of its synapses, and is grey where there is none. `unit`
    goes in the label.
    """
    checks.one_of(kind, ("matrix", "histogram"), "kind")
    ends, values, extents = _listed(synapses)
    ax, label = axes_for(ax), literal(f"Weight ({unit})") if unit else "Weight"
    if kind == "histogram":
        bars(ax, *np.histogram(values, _HISTOGRAM_BINS))
        ax.set(xlabel=label, ylabel="Synapses")
        return ax
    means = _pixel_means(ends, values, extents)
    is_signed = values.min(initial=0) < 0 < values.max(initial=0)
    style: dict[str, Any] = {"cmap": "RdBu_r", "norm": CenteredNorm()} if is_signed else {"cmap": "viridis"}
    rows, columns = extents
    edges = columns.start - 0.5, columns.stop - 0.5, rows.stop - 0.5, rows.start - 0.5
    image = ax.imshow(means, extent=edges, aspect="auto", interpolation="nearest", **style)
    ax.figure.colorbar(image, ax=ax, label=label)
    ax.set(xlabel="Target", ylabel="Source", facecolor="0.85")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    return ax


def _listed(synapses: Any) -> tuple[tuple[np.ndarray, ...], np.ndarray, list[range]]:
    """The sources and targets, the weights, and the ranges of sources and targets to show."""
    if hasattr(synapses, "_fields") and {"source", "target", "weight"} <= set(synapses._fields):
        ends = synapses.source, synapses.target
        return ends, synapses.weight, [range(end.min(), end.max() + 1) if end.size else range(1) for end in ends]
    matrix: Any = sparse.coo_array(synapses) if sparse.issparse(synapses) else np.asarray(synapses)
    if matrix.ndim != 2 or 0 in matrix.shape or matrix.dtype.kind not in "iuf":
        raise TypeError(f"synapses={reprlib.repr(synapses)} must be sim.synapses(connection), or a matrix of weights.")
    if sparse.issparse(matrix):
        return matrix.coords, matrix.data, list(map(range, matrix.shape))
    present = np.isfinite(matrix)
    return np.nonzero(present), matrix[present], list(map(range, matrix.shape))


def _pixel_means(ends: tuple[np.ndarray, ...], values: np.ndarray, extents: list[range]) -> np.ndarray:
    height, width = (min(len(extent), _MOST_PIXELS) for extent in extents)
    sums, counts = np.zeros((2, height * width))
    for first in range(0, values.size, _SYNAPSES_AT_ONCE):
        some = slice(first, first + _SYNAPSES_AT_ONCE)
        rows, columns = (
            (end[some].astype(np.int64) - extent.start) * pixels // len(extent)
            for end, extent, pixels in zip(ends, extents, (height, width), strict=True)
        )
        sums += np.bincount(rows * width + columns, values[some], sums.size)
        counts += np.bincount(rows * width + columns, minlength=sums.size)
    return (sums / np.where(counts > 0, counts, np.nan)).reshape(height, width)
