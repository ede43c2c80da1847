"""What this process may use of the machine."""

import contextlib
import contextvars
import functools
import math
import os
from collections.abc import Iterator
from pathlib import Path

import psutil

from . import checks

_CONTROL_GROUP = Path("/sys/fs/cgroup")
_TRIFLE = 2**24
"""Bytes too few to be worth asking whether they are free."""
_most_cores = contextvars.ContextVar("most_cores", default=2**31)


@functools.cache
def _limit(name: str) -> list[int]:
    """The numbers in one of a container's limits; none where there is no limit."""
    try:
        return [int(word) for word in (_CONTROL_GROUP / name).read_text().split()]
    except (OSError, ValueError):
        return []


def allowed_cores() -> set[int]:
    return os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set(range(os.cpu_count() or 1))


def usable_cores() -> int:
    cores = len(allowed_cores())
    quota = _limit("cpu.max")
    allowed = [math.ceil(quota[0] / quota[1])] if quota else []
    # joblib sets this in its workers, so that they share the cores.
    return max(1, min(cores, _most_cores.get(), *allowed, int(os.environ.get("NUMBA_NUM_THREADS") or cores)))


@contextlib.contextmanager
def limited_to(cores: int) -> Iterator[None]:
    """For this thread's work inside the block."""
    before = _most_cores.set(cores)
    try:
        yield
    finally:
        _most_cores.reset(before)


def thread_count(threads: int | None) -> int:
    """All the cores, or at most `threads`. More would only slow each other."""
    return usable_cores() if threads is None else min(checks.whole(threads, "threads", low=1), usable_cores())


def free_memory() -> int:
    """In bytes."""
    allowed = [limit - psutil.Process().memory_info().rss for limit in _limit("memory.max")]
    return min([psutil.virtual_memory().available, *allowed])


def require_memory(needed: float, what: str, remedy: str) -> None:
    if needed > _TRIFLE and needed > (free := free_memory()):
        raise MemoryError(f"{what} needs about {needed / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB is free. {remedy}")
