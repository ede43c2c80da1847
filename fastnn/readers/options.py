"""What the caller says about a file, and what a reader finds in it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..spikes.precision import MS_PER_UNIT

UNIT_WORDS = {
    word: unit
    for unit, words in {
        "s": "s sec secs second seconds",
        "ms": "ms msec msecs millisecond milliseconds",
        "us": "us usec usecs µs μs µsec μsec microsecond microseconds",
    }.items()
    for word in words.split()
}


@dataclass(frozen=True)
class Options:
    """As `read_spikes` describes them."""

    unit: str | None = None
    population: str | None = None
    trial: int | None = None
    dt: float | None = None
    time_column: str | int | None = None
    id_column: Any = None
    decimal: str | None = None
    encoding: str | None = None

    def only(self, kind: str, *names: str) -> None:
        """Refuse the options that this kind of file would ignore."""
        for name, value in vars(self).items():
            if value is not None and name not in names:
                raise ValueError(f"{name}={value!r} does not apply to {kind}; leave it out.")

    def ms_per_unit(self, stated: str | None, source: str = "The file") -> float:
        """From the unit that the file states, or else from the one given."""
        if stated and self.unit and stated != self.unit:
            raise ValueError(f"{source} gives its times in {stated}, but unit={self.unit!r}; leave the unit out.")
        if not (unit := stated or self.unit):
            raise ValueError(f"{source} does not say which unit its times are in; give unit='s', 'ms' or 'us'.")
        return MS_PER_UNIT[unit]


class Found(NamedTuple):
    times: np.ndarray
    """In ms, in any order."""
    ids: np.ndarray
    """Positions in `labels`."""
    labels: np.ndarray | None
    """None for a lone train without a name."""
    span: tuple[float, ...] = ()
    """The start and stop, if the file has them."""
