"""The threads of one simulator."""

import os
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from typing import TypeVar

Result = TypeVar("Result")


class Team:
    """Runs tasks side by side. The calling thread takes the first, and the others start when first needed."""

    def __init__(self, size: int) -> None:
        self._size, self._process, self._cancelled = size, 0, False

    def map(self, task: Callable[[int], Result], count: int, *, parallel: bool) -> list[Result]:
        """The results of `task(0)` to `task(count - 1)`. No task is still running when this returns or raises."""
        self._cancelled = False
        if count == 1 or not parallel:
            return [task(index) for index in range(count)]
        if self._process != os.getpid():  # a forked child has none of its parent's threads
            self._pool, self._process = ThreadPoolExecutor(self._size - 1, "fastnn"), os.getpid()
        futures = [self._pool.submit(task, index) for index in range(1, count)]
        try:
            return [task(0), *(future.result() for future in futures)]
        except BaseException:
            self._cancelled = True
            wait(futures)
            raise

    def check_cancelled(self) -> None:
        """For long tasks to call now and then, so that they end soon after another has failed."""
        if self._cancelled:
            raise CancelledError
