"""Threads waiting for each other, by spinning."""

import ctypes
import functools
import sys

import numpy as np

from .bundle import Bundle, Int64s, aligned_zeros
from .intrinsics import call_address, load_acquire, store_release
from .jit import inner

FLAG_STRIDE = 16
"""Words between two threads' flags, which keeps them on separate cache lines."""
_SPINS = 4000


class Barrier(Bundle):
    flags: Int64s
    """How often each thread has arrived. Setting word 0 asks all to give up."""
    threads: int
    yield_processor: int


def make_barrier(threads: int) -> Barrier:
    flags = aligned_zeros((threads + 1) * FLAG_STRIDE, np.int64)
    return Barrier(flags.dtype, flags=flags, threads=threads, yield_processor=yield_address())


@functools.cache
def yield_address() -> int:
    """The address of the system call that offers this thread's core to another."""
    if sys.platform == "win32":
        function = ctypes.windll.kernel32.SwitchToThread
    else:
        function = ctypes.CDLL(None).sched_yield
    return ctypes.cast(function, ctypes.c_void_p).value or 0


@inner
def wait_until(flags: Int64s, flag: int, count: int, yield_processor: int) -> bool:
    """Wait until a flag has reached the count. Return False if word 0 asks to give up."""
    spins = 0
    while load_acquire(flags, flag) < count:
        spins += 1
        if spins > _SPINS:  # the thread we wait for may need this very core
            if load_acquire(flags, 0):
                return False
            call_address(yield_processor, 0, 0)
    return True


@inner
def meet(barrier: Barrier, thread: int) -> bool:
    """Wait until every thread has come here as often as this one. Return False if asked to give up."""
    flags, has_met = barrier.flags, True
    count = flags[(thread + 1) * FLAG_STRIDE] + 1
    store_release(flags, (thread + 1) * FLAG_STRIDE, count)
    for other in range(barrier.threads):
        has_met &= wait_until(flags, (other + 1) * FLAG_STRIDE, count, barrier.yield_processor)
    return has_met
