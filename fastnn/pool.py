"""Threads that take up a task with little delay.

Waking a thread takes tens of microseconds, and so does waking its caller when it is done. Both therefore spin for a
moment before they sleep, in a kernel, so that neither holds the GIL.
"""

import contextlib
import ctypes
import functools
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np

from . import machine

_current_core = ctypes.PyDLL(None).sched_getcpu if sys.platform == "linux" else None
_WORDS_APART = 16


class Pool:
    """Runs the tasks numbered from 1, beside a caller that has number 0."""

    def __init__(self, helpers: int) -> None:
        self._threads = threads = list[int]()
        self._executor = ThreadPoolExecutor(helpers, "fastnn", lambda: threads.append(threading.get_native_id()))
        self._placed: tuple[int, set[int]] | None = None
        self._turn, self._turns = 0, np.zeros((helpers + 1) * _WORDS_APART, np.int64)
        """The last turn that the caller has begun, and that each task has finished."""
        self._linger: Callable[..., None] = lambda *_: None

    def start(self, task: Callable[[int], Any], helpers: int) -> list[Future[Any]]:
        self._keep_off_this_core()
        if "fastnn_kernels.jit" in sys.modules:  # work in NumPy alone would not repay loading Numba
            self._linger = _loaded_linger()
        self._turn += 1
        # Each takes its copy out of the list, or lingering would keep the task's arrays alive.
        tasks = [task] * helpers
        futures = [self._executor.submit(lambda k: tasks.pop()(k), index + 1) for index in range(helpers)]
        for index, future in enumerate(futures, 1):
            future.add_done_callback(functools.partial(self._await_next, index, self._turn))
        self._turns[0] = self._turn
        return futures

    def await_briefly(self, helpers: int) -> None:
        self._linger(self._turns, _WORDS_APART, 0, self._turn, helpers)

    def _await_next(self, index: int, turn: int, done: Future[Any]) -> None:
        self._linger(self._turns, _WORDS_APART, index, turn, 0)

    def _keep_off_this_core(self) -> None:
        """In a virtual machine Linux often wakes a thread on its caller's core, and leaves the two to share it."""
        others = machine.allowed_cores() - {_current_core()} if _current_core else None
        if others and self._placed != (len(self._threads), others):
            self._placed = len(self._threads), others
            with contextlib.suppress(OSError):  # a sandbox may forbid it
                for thread in self._threads:
                    os.sched_setaffinity(thread, others)


@functools.cache
def _loaded_linger() -> Callable[..., None]:
    """Compiled on the caller's thread. A helper might still be at it when the caller forks."""
    from fastnn_kernels.lingering import linger

    linger(np.zeros(1, np.int64), 1, 0, 0, 0)
    return linger
