"""The dense linear algebra that the search and the map share."""

import functools
import threading
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from fastnn_kernels.bundle import aligned_zeros
from fastnn_kernels.maps.wide import WIDE

_controller = functools.cache(ThreadpoolController)


class _SerialBlas:
    """Inside the block BLAS uses no threads of its own, which would spin against ours and change its rounding.

    The limit holds for the whole process, so it is lifted only when the last thread leaves.
    """

    def __init__(self) -> None:
        self._lock, self._inside = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._limit = _controller().limit(limits=1, user_api="blas")
            self._inside += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._limit.restore_original_limits()


serial_blas = _SerialBlas()


def spaced(rows: np.ndarray, most: int) -> np.ndarray:
    """A sample from all along the rows. Golden steps fall into no rhythm with a grid or with sorted classes."""
    if len(rows) <= most:
        return rows
    return rows[np.sort(np.arange(most) * 0.6180339887498949 % 1 * len(rows)).astype(np.int64)]


def dominant_subspace(rows: np.ndarray, rank: int, rounds: int) -> np.ndarray:
    """Orthonormal columns that span about the `rank` directions in which the rows reach farthest."""
    reached = rows.T @ np.random.default_rng(0).standard_normal((len(rows), rank), rows.dtype)
    for _ in range(rounds):
        reached = rows.T @ (rows @ np.linalg.qr(reached)[0])
    return np.linalg.qr(reached.astype(np.float64))[0]


def panels(rows: np.ndarray, real: Any) -> np.ndarray:
    """(rows, features) as (panels, features, lanes), filled up with zeros."""
    (count, features), whole = rows.shape, len(rows) // WIDE
    result = aligned_zeros(-(-count // WIDE) * WIDE * features, real).reshape(-1, features, WIDE)
    result[:whole] = rows[: whole * WIDE].reshape(-1, WIDE, features).swapaxes(1, 2)
    result[whole:, :, : count % WIDE] = rows[whole * WIDE :].T
    return result


def unit_rows(rows: np.ndarray) -> np.ndarray:
    """In float64. Missing values stay missing, and rows of zeros stay zero."""
    rows = rows.astype(np.float64)
    lengths = np.sqrt(np.nansum(rows * rows, axis=1, keepdims=True))
    return rows / np.where(lengths > 0, lengths, 1)


def middle(rows: np.ndarray) -> np.ndarray:
    """A point among the rows, in float64, that outliers do not move."""
    sample = np.sort(spaced(rows, 15), axis=0)
    return sample[len(sample) // 2].astype(np.float64)


def shrinker(size: float) -> float:
    """A power of two that brings `size` near 1, and so keeps squares within the range of float32."""
    return 2.0 ** -max(int(np.frexp(size)[1]), -300)
