"""The spinning that a pool's threads do before they sleep."""

import numpy as np

from .intrinsics import load_acquire, store_release
from .jit import kernel

_MOST_SPINS = 500_000
"""About a tenth of a millisecond."""
_SPINS_FOR_THE_GIL = 15_000
"""Enough for one thread to get from Python into its kernel. One that found the GIL taken would sleep after all."""


@kernel
def linger(turns: np.ndarray, stride: int, index: int, turn: int, helpers: int) -> None:
    """Note this thread's turn. Then the caller waits for so many helpers to finish it, and a helper for the next."""
    store_release(turns, index * stride, turn)
    spins = 0
    for other in range(index == 0, helpers + 1):
        while load_acquire(turns, other * stride) < turn + (index > 0) and spins < _MOST_SPINS:
            spins += 1
    for _ in range(index * _SPINS_FOR_THE_GIL):
        load_acquire(turns, index * stride)
