"""A progress bar for work that turns out to be long."""

import sys
import threading
import time
from typing import Any, Self

_PATIENCE = 1.0


class Progress:
    """Appears after a second, on a terminal only, unless `show` says always or never. Any thread may advance it."""

    def __init__(self, title: str, total: float, unit: str, show: bool | None) -> None:
        self._options = {"desc": title, "total": total, "unit": f" {unit}"}
        self._show, self._done = show, 0.0
        self._due = time.monotonic() + _PATIENCE
        self._bar: Any = None
        self._lock = threading.Lock()

    def advance(self, amount: float) -> None:
        with self._lock:
            self._done += amount
            if self._bar is None and time.monotonic() >= self._due and self._is_wanted():
                from tqdm import tqdm

                self._bar = tqdm(initial=self._done, unit_scale=True, leave=False, **self._options)
            elif self._bar is not None:
                self._bar.update(min(self._done, self._bar.total) - self._bar.n)

    def _is_wanted(self) -> bool:
        return sys.stderr is not None and sys.stderr.isatty() if self._show is None else self._show

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._bar is not None:
            self._bar.close()
