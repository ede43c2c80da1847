"""The result of a simulation."""

import functools
import reprlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Generic, TypeVar

from .. import checks
from ..model.description import rebuilt
from ..model.display import html_page, html_table
from ..model.network import Network
from ..spikes.trains import SpikeTrains
from .archive import History, Recording, Timings, Trial
from .views import Origin, StoredTrains, Trace, Window

View = TypeVar("View")


class _Views(Mapping[str, View], Generic[View]):
    """A mapping that makes each value when it is first asked for."""

    def __init__(self, entries: Mapping[str, Any], make: Callable[[Any], View], owner: str, kind: str) -> None:
        self._entries, self._make, self._owner, self._kind = entries, make, owner, kind
        self._made: dict[str, View] = {}

    def __getitem__(self, name: str) -> View:
        if name not in self._entries:
            raise checks.UnknownNameError(checks.unknown(name, self._entries, self._owner, self._kind))
        if name not in self._made:
            self._made[name] = self._make(self._entries[name])
        return self._made[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def __repr__(self) -> str:
        return repr(dict(self))


class Run:
    """A lazy, unchanging view of all that was recorded in one trial, up to the moment the view was made."""

    def __init__(self, origin: Origin, trial: Trial, history: History, latest: Trial) -> None:
        self._origin, self._trial, self._history, self._latest = origin, trial, history, latest

    @functools.cached_property
    def spikes(self) -> Mapping[str, SpikeTrains]:
        """The recorded neurons' spikes, by population."""
        origin, trial = self._origin, self._trial
        return _Views(
            origin.header.spike_index, lambda k: StoredTrains(Window(origin, trial, k)), "The run", "recorded spikes of"
        )

    @functools.cached_property
    def traces(self) -> Mapping[str, Mapping[str, Trace]]:
        """The recorded state, by population and then variable."""
        origin, trial = self._origin, self._trial

        def by_variable(index: Mapping[str, int]) -> Mapping[str, Trace]:
            return _Views(index, lambda k: Trace(Window(origin, trial, k)), "This population", "trace of")

        return _Views(origin.header.trace_index, by_variable, "The run", "traces of")

    @property
    def time(self) -> float:
        """How far the trial had come, in ms."""
        return self._origin.header.clock.time(self._trial.steps)

    @property
    def dt(self) -> float:
        """The step, in ms."""
        return self._origin.header.clock.dt

    @property
    def seed(self) -> int:
        """The network's seed."""
        return self._origin.header.seed

    @property
    def populations(self) -> dict[str, int]:
        """The size of every population, recorded or not."""
        return dict(self._origin.header.populations)

    @property
    def synapses(self) -> int:
        """The number of synapses in the network."""
        return self._origin.header.synapses

    @property
    def timings(self) -> Timings:
        """The seconds to `build`, `compile` and `simulate`, and the number of `synaptic_events`."""
        return self._trial.timings

    @property
    def finished(self) -> bool:
        """False if the run is still going, or was cut short by a signal, an error or the end of its process."""
        return self._trial.finished

    @functools.cached_property
    def network(self) -> Network:
        """A new copy of the network as it was built, without what `sim.set` changed. Its models must be built in."""
        if not (description := self.description):
            raise ValueError("The run's file has no description of its network; run the script that made it.")
        return rebuilt(description, "Run the script that made it; run.description says what it was.")

    @property
    def description(self) -> dict[str, Any]:
        """The calls that made the network, as plain data."""
        return self._origin.settled().about("description")

    @property
    def metadata(self) -> dict[str, Any]:
        """What the simulator was given as `metadata`."""
        return self._origin.settled().about("metadata")

    @property
    def versions(self) -> dict[str, str]:
        """Those of fastnn, Python and the libraries that decide the result."""
        return self._origin.settled().about("versions")

    @property
    def trial(self) -> int:
        """The number of the trial that this run shows."""
        return self._trial.number

    @functools.cached_property
    def trials(self) -> "Trials":
        """The `Run` of each trial so far, by its number."""
        return Trials(self._origin, self._history, self._latest)

    def __reduce__(self) -> tuple[Any, ...]:
        return Run, (self._origin.settled(), self._trial, self._history, self._latest)

    def __repr__(self) -> str:
        recorded = [f"{each.variable or 'spikes'} of {each.name!r}" for each in self._origin.header.recordings]
        listed = ", ".join(recorded[:6]) + ", ..." * (len(recorded) > 6)
        reached = f"{self.time:.12g} ms" + ", unfinished" * (not self.finished)
        return f"<Run: trial {self.trial}, {reached}; {listed or 'nothing recorded'}>"

    def _repr_html_(self) -> str:
        """Nothing is read, so it shows at once whatever the size of the file."""
        header, steps = self._origin.header, self._trial.steps

        def cells(whole: Recording) -> list[object]:
            each = whole.since(self._trial.first_step)
            timing = min(each.start, steps), min(each.stop, steps), each.every
            start, stop, every = (f"{header.clock.time(count):.12g}" for count in timing)
            if each.variable is None:
                return [f"spikes[{each.name!r}]", f"{each.ids.size:,}", f"{start} to {stop}", "", "", ""]
            found = f"traces[{each.name!r}][{each.variable!r}]"
            return [found, f"{each.ids.size:,}", f"{start} to {stop}", f"{each.samples_by(steps):,}", every, each.unit]

        heads = ["Recording", "Trains or columns", "Time (ms)", "Samples", "Every (ms)", "Unit"]
        return html_page(self, html_table(heads, header.recordings, cells))


class Trials:
    """The `Run` of each trial, by its number. Where a number was run twice, the later one is shown."""

    def __init__(self, origin: Origin, history: History, latest: Trial) -> None:
        self._origin, self._history, self._latest = origin, history, latest

    @functools.cached_property
    def numbers(self) -> list[int]:
        """Those of the trials that were run, in ascending order."""
        return sorted({trial.number for trial in (*self._history.finished[: self._latest.place], self._latest)})

    def __getitem__(self, number: int) -> Run:
        if number < 0 <= number + len(self):
            number = self.numbers[number]
        trial = self._latest if number == self._latest.number else self._history.find(number, before=self._latest.place)
        if trial is None:
            raise checks.OutOfRangeError(f"The run has no trial {number}; it has {reprlib.repr(self.numbers)}.")
        return Run(self._origin, trial, self._history, self._latest)

    def __iter__(self) -> Iterator[Run]:
        return (self[number] for number in self.numbers)

    def __len__(self) -> int:
        return len(self.numbers)

    def __repr__(self) -> str:
        return f"<Trials {reprlib.repr(self.numbers)}>"
