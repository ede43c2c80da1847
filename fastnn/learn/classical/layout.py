"""Laying data out for the kernels, and calling them a little at a time."""

import threading
from collections.abc import Callable

import numpy as np

from fastnn_kernels.bundle import CACHE_LINE, aligned_zeros
from fastnn_kernels.classical.panels import Workspace
from fastnn_kernels.classical.rows import Samples
from fastnn_kernels.layers.strips import PANEL

from ... import team
from ..backprop.passes import new_product
from .estimator import BRIEF_SECONDS

CALL_SECONDS = 0.05
"""So often the kernels return, for Ctrl-C and the progress bar."""
PRODUCT_SECONDS = 2.5e-12
"""A guess at one multiplication and addition for each byte of a real, for sharing out work."""
_MOST_KEPT_BYTES = 2**22
_own = threading.local()


def strip_width(real: np.dtype) -> int:
    return CACHE_LINE // real.itemsize


def panel_width(real: np.dtype) -> int:
    return PANEL * CACHE_LINE // real.itemsize


def round_up(count: int, unit: int) -> int:
    return -(-count // unit) * unit


def padded(matrix: np.ndarray, stride: int, real: np.dtype) -> np.ndarray:
    """An aligned copy whose rows are filled up with zeros."""
    result = aligned_zeros(len(matrix) * stride, real).reshape(-1, stride)
    result[:, : matrix.shape[1]] = matrix
    return result


def samples_of(X: np.ndarray, shuffles: bool, key: int, epoch: int = 0) -> Samples:
    order = np.arange(len(X))
    return Samples(X.dtype, values=X, features=X.shape[1], order=order, shuffles=shuffles, key=key, epoch=epoch)


def workspace(real: np.dtype, lines: int) -> Workspace:
    """This thread's own, with room for so many lines of a panel. A small one is kept for the next call."""
    size, space = lines * panel_width(real), vars(_own).get(real.char)
    if space is not None and space.lines.size >= size:
        return space
    product = space.product if space else new_product(real)
    space = Workspace(real, product=product, zeros=np.zeros(strip_width(real), real), lines=aligned_zeros(size, real))
    if space.lines.nbytes <= _MOST_KEPT_BYTES:
        vars(_own)[real.char] = space
    return space


def by_panels(
    task: Callable[[int, int], object], rows: int, real: np.dtype, seconds: float, threads: int | None
) -> None:
    """Call `task(start, stop)` on pieces of whole panels, side by side if the work is worth it."""
    if seconds < BRIEF_SECONDS:
        task(0, rows)
        return
    lanes = panel_width(real)
    team.in_pieces(
        lambda start, stop: task(start * lanes, min(stop * lanes, rows)), -(-rows // lanes), seconds, threads
    )
