"""Holding Ctrl-C back until the simulation is at a step boundary."""

import _signal as signal  # type: ignore[import-not-found]  # the public wrappers cost more than a small network's step
import threading
from typing import Any, Self


class DeferredInterrupt:
    """Inside the block, Ctrl-C only sets `requested`. It takes effect when the block ends."""

    def __init__(self) -> None:
        self.requested = False
        self._handler: Any = None

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread() and callable(signal.getsignal(signal.SIGINT)):
            self._handler = signal.signal(signal.SIGINT, self._note)
        return self

    def _note(self, number: int, frame: object) -> None:
        self.requested = True

    def __exit__(self, *error: object) -> None:
        if self._handler is not None:
            signal.signal(signal.SIGINT, self._handler)
            if self.requested:
                signal.raise_signal(signal.SIGINT)
