"""Working out one point of a sweep, and the local processes that do so by default."""

import contextlib
import functools
import multiprocessing
import os
import signal
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from typing import Any, NamedTuple

import psutil

from .. import machine

_BROKEN_BY_FORK = ("jax", "tensorflow", "torch", "mpi4py.MPI", "numba.cuda")
_installed: Callable[[dict[str, Any]], "Outcome"]


class Outcome(NamedTuple):
    result: Any
    error: str
    """A traceback, or empty."""
    seconds: float


def work_out(function: Callable[..., Any], threads: int, caller: int, point: dict[str, Any]) -> Outcome:
    """`caller` is the process that asked, whose other libraries are left as they are."""
    if os.getpid() != caller:
        _limit_libraries(threads)
    began = time.perf_counter()
    try:
        with machine.limited_to(threads):
            return Outcome(function(**point), "", time.perf_counter() - began)
    except (Exception, SystemExit) as error:
        lines = traceback.format_exception(type(error), error, error.__traceback__ and error.__traceback__.tb_next)
        return Outcome(None, "".join(lines).strip(), time.perf_counter() - began)


@functools.cache
def _limit_libraries(threads: int) -> None:
    import threadpoolctl

    threadpoolctl.threadpool_limits(threads)
    os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), str(threads)))


class Worker:
    """One process with one point at a time, so that its death costs only that point."""

    def __init__(self, task: Callable[[dict[str, Any]], Outcome]) -> None:
        options: dict[str, Any] = {"initializer": _install, "initargs": (task, os.getpid())}
        if sys.platform == "linux" and not any(name in sys.modules for name in _BROKEN_BY_FORK):
            # A fork starts in milliseconds, with this process's kernels loaded.
            self._pool = ProcessPoolExecutor(1, multiprocessing.get_context("fork"), **options)
        else:
            from joblib.externals import loky

            self._pool = loky.ProcessPoolExecutor(1, **options)
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # our own threads are idle
            self._process = self._pool.submit(os.getpid)

    def submit(self, point: dict[str, Any]) -> Future[Outcome]:
        return self._pool.submit(_work_out_installed, point)

    def close(self, is_busy: bool) -> None:
        if is_busy and self._process.exception() is None:
            with contextlib.suppress(psutil.NoSuchProcess):
                psutil.Process(self._process.result()).kill()
        self._pool.shutdown()


def _install(task: Callable[[dict[str, Any]], Outcome], parent: int) -> None:
    global _installed
    _installed = task
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_follow, args=(parent,), daemon=True).start()


def _follow(parent: int) -> None:
    """A killed sweep must leave no workers behind."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)


def _work_out_installed(point: dict[str, Any]) -> Outcome:
    return _installed(point)
