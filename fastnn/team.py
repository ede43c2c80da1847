"""Running kernels side by side on threads."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

from . import machine
from .interrupts import DeferredInterrupt
from .pool import Pool

Result = TypeVar("Result")

WORTH_WAKING_SECONDS = 2e-4
"""Less work than this, on one thread, is not shared."""
_PIECE_SECONDS = 0.02
_PIECES_PER_THREAD = 4
_own = threading.local()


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
            self._pool, self._process = Pool(self._size - 1), os.getpid()
        futures = self._pool.start(task, count - 1)
        try:
            own = task(0)
            self._pool.await_briefly(count - 1)
            return [own, *(future.result() for future in futures)]
        except BaseException:
            self._cancelled = True
            wait(futures)
            raise

    def check_cancelled(self) -> None:
        """For long tasks to call now and then, so that they end soon after another has failed."""
        if self._cancelled:
            raise CancelledError


class Background:
    """One task at a time beside the calling thread."""

    def __init__(self) -> None:
        self._process = 0
        self._task: Future[Any] | None = None

    @property
    def is_free(self) -> bool:
        """Whether there is neither a task nor an error to wait for."""
        return self._task is None or (self._task.done() and self._task.exception() is None)

    def start(self, function: Callable[..., Any], *arguments: Any) -> None:
        self.finish()
        if self._process != os.getpid():
            self._pool, self._process = ThreadPoolExecutor(1, "fastnn"), os.getpid()
        self._task = self._pool.submit(function, *arguments)

    def finish(self) -> None:
        """Wait for the task, and raise its error."""
        task, self._task = self._task, None
        if task and self._process == os.getpid():
            task.result()


def side_by_side(task: Callable[[int], Result], count: int) -> list[Result]:
    """The results of `task(0)` to `task(count - 1)`, all run at once, so that they may wait for each other."""
    return _own_team(count).map(task, count, parallel=True)


def in_step(task: Callable[[int], Result], barrier: Any) -> list[Result]:
    """Run a task on each of a barrier's threads. Neither an error nor Ctrl-C leaves any waiting there for ever."""

    def work(thread: int) -> Result:
        try:
            return task(thread)
        except BaseException:
            barrier.flags[0] = 1
            raise

    if barrier.threads == 1:
        return [task(0)]
    with DeferredInterrupt():
        return side_by_side(work, barrier.threads)


def in_pieces(
    task: Callable[[int, int], Result], size: int, seconds: float, threads: int | None = None, least: float = 0.0
) -> list[Result]:
    """The results, in order, of `task(start, stop)` on pieces of `range(size)`, which threads take as they come free.

    `seconds` guesses the whole work on one thread. Little work stays on this thread, and much is cut finely enough for
    Ctrl-C. No piece is shorter than `least` seconds. Where the pieces end depends on the threads, so a result that must
    not should be exact for any cut.
    """
    if seconds <= WORTH_WAKING_SECONDS or (most := min(size, int(seconds / least)) if least else size) < 2:
        return [task(0, size)]
    count = min(machine.thread_count(threads), most)
    pieces = min(most, max(_PIECES_PER_THREAD * count if count > 1 else 1, round(seconds / _PIECE_SECONDS)))
    pieces -= pieces % count  # or some threads would idle through the last round
    if pieces == 1:
        return [task(0, size)]
    team, unclaimed, results = _own_team(count), iter(range(pieces)), {}

    def work(_: int) -> None:
        for piece in unclaimed:
            team.check_cancelled()
            results[piece] = task(size * piece // pieces, size * (piece + 1) // pieces)

    team.map(work, count, parallel=True)
    return [results[piece] for piece in range(pieces)]


def _own_team(size: int) -> Team:
    """Each calling thread has its own, or tasks that wait for each other could queue behind another caller's."""
    teams = vars(_own).setdefault("teams", {})
    return teams.get(size) or teams.setdefault(size, Team(size))
