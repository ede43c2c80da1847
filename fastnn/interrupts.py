"""Holding Ctrl-C and SIGTERM back until work is at a point where it can stop."""

import _signal as signal  # type: ignore[import-not-found]  # the public wrappers cost more than a small network's step
import contextlib
import threading
from collections.abc import Iterator
from typing import Any, NoReturn, Self


def _exit(number: int, frame: object) -> NoReturn:
    raise SystemExit(128 + number)


class DeferredInterrupt:
    """Inside the block, Ctrl-C and SIGTERM only set `requested`. They take effect when the block ends.

    A SIGTERM that has no handler then raises SystemExit, so that files are closed on the way out.
    """

    def __init__(self) -> None:
        self._handlers: dict[int, Any] = {}
        self.received: list[int] = []
        """The numbers of the signals."""

    @property
    def requested(self) -> bool:
        return bool(self.received)

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                handler = signal.getsignal(number)
                if callable(handler) or (number, handler) == (signal.SIGTERM, signal.SIG_DFL):
                    self._handlers[number] = signal.signal(number, self._note)
        return self

    def _note(self, number: int, frame: object) -> None:
        self.received.append(number)

    def __exit__(self, *error: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)
        for number in dict.fromkeys(self.received):
            handler = self._handlers[number]
            (handler if callable(handler) else _exit)(number, None)


@contextlib.contextmanager
def exit_on_sigterm() -> Iterator[None]:
    """Inside the block, a SIGTERM that has no handler raises SystemExit."""
    is_main = threading.current_thread() is threading.main_thread()
    if is_main and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        signal.signal(signal.SIGTERM, _exit)
        try:
            yield
        finally:
            if signal.getsignal(signal.SIGTERM) is _exit:
                signal.signal(signal.SIGTERM, signal.SIG_DFL)
    else:
        yield
