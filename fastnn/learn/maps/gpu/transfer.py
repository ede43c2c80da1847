"""Getting tables onto the GPU, and launching a thread for each item."""

import functools
import itertools
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from fastnn_kernels.cuda.target import cuda

from ..rows import share_out

BLOCK = 128
_STAGE_BYTES = 2**24
_SECONDS_PER_BYTE = 2e-10
_stages_in_use = threading.Lock()


def for_each(kernel: Any, count: int) -> Callable[..., None]:
    return kernel[-(-count // BLOCK), BLOCK]


@functools.cache
def _stages(size: int) -> list[np.ndarray]:
    """Page-locked memory is slow to get, so it is kept."""
    return [cuda.pinned_array(size, np.uint8) for _ in range(2)]


def upload(table: np.ndarray, target: Any, threads: int | None) -> None:
    """Copy a table of any type and layout to the start of a flat device array.

    The driver copies ordinary memory on one thread. Here all threads fill one page-locked stage while the card reads
    the other.
    """
    room, done = _STAGE_BYTES // target.dtype.itemsize, 0
    height = max(1, room // table.shape[1])
    corners = itertools.product(range(0, len(table), height), range(0, table.shape[1], room))
    with _stages_in_use:
        cuda.synchronize()  # kernels may still be reading the target
        turns = itertools.cycle([(stage.view(target.dtype), cuda.stream()) for stage in _stages(_STAGE_BYTES)])
        try:
            for (row, column), (stage, stream) in zip(corners, turns, strict=False):
                part = table[row : row + height, column : column + room]
                stream.synchronize()
                _copy(part, stage[: part.size].reshape(part.shape), threads)
                target[done : done + part.size].copy_to_device(stage[: part.size], stream=stream)
                done += part.size
        finally:
            cuda.synchronize()


def _copy(source: np.ndarray, target: np.ndarray, threads: int | None) -> None:
    seconds = target.nbytes * _SECONDS_PER_BYTE
    share_out(lambda start, stop: np.copyto(target[start:stop], source[start:stop]), len(source), seconds, threads)
