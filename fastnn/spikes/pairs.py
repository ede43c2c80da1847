"""What all measures of pairs share: a row for each of `trains`, and a column for each of `other`, or of `trains`."""

from typing import Any

import numpy as np

from . import bundles
from .trains import SpikeTrains, checked, shared_interval


def both_sides(trains: Any, other: Any) -> tuple[SpikeTrains, SpikeTrains]:
    return checked(trains), trains if other is None else checked(other, "other")


def lasting_interval(rows: SpikeTrains, columns: SpikeTrains, what: str) -> tuple[float, float]:
    start, stop = shared_interval([rows, columns], what)
    if start == stop:
        raise ValueError(f"{what}: the trains start and stop at {start:g} ms; give SpikeTrains a later stop=.")
    return start, stop


def matrix(rows: SpikeTrains, columns: SpikeTrains) -> np.ndarray:
    return bundles.zeros((len(rows), len(columns)), "A matrix of pairs", "Select fewer trains, as in trains[:1000].")
