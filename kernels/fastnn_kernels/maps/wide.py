"""Lanes that fill two of this processor's vector registers with float32. No result depends on their number."""

from typing import Any

from ..jit import inner
from ..lanes import IN_REGISTER, loader, select

WIDE = 2 * IN_REGISTER
load_wide = loader(WIDE)


@inner
def lesser(left: Any, right: Any) -> Any:
    return select(left < right, left, right)


@inner
def keep(distance: Any, position: int, best: Any, second: Any, nearest: Any) -> Any:
    """The two least distances, and the position of the least, with one more taken into account."""
    is_best = distance < best
    loser = select(is_best, best, distance)
    return select(is_best, distance, best), lesser(loser, second), select(is_best, position, nearest)
