"""Carrying each window's spikes and graded values between ranks."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from mpi4py.MPI import BYTE

from fastnn_kernels.relay import Post, pack, unpack
from fastnn_kernels.structures import Engine

from .graded import Publisher
from .mpi import MpiRanks, wait

_SMALLEST_PARCEL = 64


class Courier:
    """Parcels have one size, so that one message does. Every rank sees the same lengths, and adapts it alike."""

    def __init__(self, ranks: MpiRanks, engine: Engine, publishers: Iterable[Publisher]) -> None:
        self._ranks, self._engine, self._publishers = ranks, engine, list(publishers)
        outgoing = np.empty(4 * len(engine.parts) * engine.mail_size + _SMALLEST_PARCEL, np.int64)
        self._post = Post(engine.real, outgoing=outgoing, letters=outgoing[1:], readers=np.empty(ranks.count, np.int64))
        self._resize(_SMALLEST_PARCEL)
        # Waiting politely costs a few microseconds a window, and is needed only where ranks outnumber their cores.
        self._send = self._send_politely if ranks.is_crowded else ranks.private.Allgather
        function: Any
        for function in (pack, unpack):
            function.compile((engine._numba_type_, self._post._numba_type_))

    def relay(self) -> None:
        """The next window, once this rank's parts have finished it."""
        engine, post = self._engine, self._post
        pack(engine, post)
        for publisher in self._publishers:
            before = engine.start + engine.relayed * engine.window
            publisher.pool(range(before + 1, min(before + engine.window, engine.stop) + 1), self._ranks.pool_now)
        self._send(*self._parcels)
        if (needed := unpack(engine, post)) > self._size:
            self._resize(2 * needed)
            self._send(*self._parcels)
            unpack(engine, post)
        elif _SMALLEST_PARCEL < self._size > 8 * needed:
            self._resize(self._size // 2)

    def _resize(self, size: int) -> None:
        post = self._post
        self._size = post.parcel_size = size
        post.incoming = np.empty(size * self._ranks.count, np.int64)
        self._parcels = [(each.data.cast("B"), BYTE) for each in (post.outgoing[:size], post.incoming)]

    def _send_politely(self, *parcels: Any) -> None:
        wait(self._ranks.private.Iallgather(*parcels))
