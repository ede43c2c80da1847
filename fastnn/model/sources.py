"""Populations that only emit spikes."""

from .. import checks
from ..spikes.trains import SpikeTrains
from .definition import Model, parameter

RATES = checks.Domain("from 0 to 1e9 Hz", low=0.0, high=1e9)


class PoissonSource(Model):
    """Independent Poisson trains at `rate` Hz. A source may fire several times in one step."""

    rate: float = parameter(domain=RATES)


class SpikeSource(Model):
    """Replays `trains`, one to each neuron, with times rounded to the nearest step. Every spike is delivered."""

    def __init__(self, trains: SpikeTrains) -> None:
        checks.instance(trains, SpikeTrains, "SpikeSource: trains", "a SpikeTrains(times, ids)")
        checks.NON_NEGATIVE.check(trains.times, "SpikeSource: trains.times")
        self.trains: SpikeTrains
        vars(self)["trains"] = trains

    def check_size(self, size: int) -> None:
        if size != len(self.trains):
            raise ValueError(
                f"SpikeSource has {len(self.trains)} trains for {size} neurons; give SpikeTrains size={size}."
            )
