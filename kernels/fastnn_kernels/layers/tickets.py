"""Threads take numbered tasks as they come free, so that a faster core does more."""

from typing import Any

from numba.core import types
from numba.extending import intrinsic

from ..bundle import element_pointer
from .strips import word


@intrinsic
def take_tickets(typing: Any, counter: Any, count: Any) -> Any:
    """Add to the first word of a span or array that threads share, and return what it was."""

    def lower(context: Any, builder: Any, sig: Any, arguments: Any) -> Any:
        pointer = element_pointer(context, builder, counter, arguments[0], word(0))
        return builder.atomic_rmw("add", pointer, arguments[1], "monotonic")

    return types.int64(counter, types.int64), lower
