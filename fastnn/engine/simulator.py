"""Simulating a network."""

import os
import time
import weakref
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from fastnn_kernels.jit import compile_timer

from .. import checks, machine
from ..interrupts import DeferredInterrupt
from ..model.handles import Connection, Drive
from ..model.network import Network
from ..model.population import Neurons
from ..model.wiring import positions_in
from ..progress import Progress
from ..store.archive import Header, History, SpikeLimits, Timings, Trial
from ..store.memory import MemoryArchive
from ..store.run import Run
from . import sizing
from .access import Access
from .builder import Built
from .connectome import Synapses
from .recorder import LiveOrigin

if TYPE_CHECKING:
    from ..store.file import FileWriter

_COMMIT_SECONDS = 2.0
"""How often a file that stays open is brought up to date."""


class Simulator:
    """Builds a network and runs it. One seed gives the same bits for any `threads`, and however a run is split.

    `store` is a path for an HDF5 run file, or None to keep the run in memory. An existing file is replaced only with
    `overwrite=True`. `threads` is the most threads to use; None chooses. A progress bar shows for long work on a
    terminal, unless `progress` is True or False.
    """

    def __init__(
        self,
        network: Network,
        *,
        store: str | os.PathLike[str] | None = None,
        overwrite: bool = False,
        threads: int | None = None,
        progress: bool | None = None,
    ) -> None:
        began = time.perf_counter()
        self._network = checks.instance(network, Network, "Simulator: network", "a Network")
        if not network.populations:
            raise ValueError("The network has no neurons; add some with net.add.")
        self._show_progress = None if progress is None else checks.flag(progress, "progress")
        path = None if store is None else checks.new_file(store, overwrite)
        with compile_timer() as compiling:
            self._built = built = Built(network, sizing.choose_threads(network, threads), self._show_progress)
        sizes = {population.name: population.size for population in network.populations}
        header = Header(
            network.clock, network.seed, network.dtype, sizes, built.connectome.count, built.buffers.recordings
        )
        self._writer: FileWriter | None = None
        if path:
            from ..store import file

            self._writer = file.FileWriter(path, header, overwrite)
        else:  # a run may outlive its simulator
            weakref.finalize(self, built.buffers.settled).atexit = False
        built.buffers.archive = self._writer or MemoryArchive(header)
        self._origin, self._history, self._commit_due = LiveOrigin(built.buffers), History(), 0.0
        self._access, self._lock = Access(network, built), built.buffers.lock
        self._setup = (time.perf_counter() - began - sum(compiling), sum(compiling))
        self._stays_open = False
        self._start_over(0)

    @property
    def network(self) -> Network:
        return self._network

    @property
    def time(self) -> float:
        """The clock of the current trial, in ms."""
        return self._network.clock.time(self._step)

    @property
    def threads(self) -> int:
        """The number of threads in use."""
        return self._built.site.layout.parts

    @property
    def recorded(self) -> Run:
        """What the last call to `run` returned, or would have if an error or Ctrl-C had not stopped it."""
        with self._lock:
            if not (self._has_begun or self._history.finished):
                raise RuntimeError("Nothing is recorded yet; call sim.run first.")
            return self._view(self._trial() if self._has_begun else self._history.finished[-1])

    def run(self, duration: float) -> Run:
        """Go on for `duration` ms, and return all that is recorded so far. Ctrl-C stops at a step, able to go on."""
        steps = self._network.clock.steps(duration, "duration")
        with self._lock, DeferredInterrupt() as interrupt:
            if self._failure:
                raise RuntimeError(
                    f"This trial cannot go on, because of {self._failure}. Call sim.reset() for a new one."
                )
            began = time.perf_counter()
            if self._writer:
                self._writer.open()
            try:
                self._prepare(self._step + steps)
                self._advance(self._step + steps, interrupt)
            finally:
                self._seconds += time.perf_counter() - began
                if self._writer and not self._stays_open:
                    self._close_file()
            return self._view(self._trial())

    def get(self, owner: Neurons | Drive | Connection, name: str) -> np.ndarray:
        """A copy of a state variable or parameter, with a value for each neuron, or each synapse of a connection."""
        with self._lock:
            return self._access.get(owner, name)

    def set(self, owner: Neurons | Drive | Connection, **changes: Any) -> None:
        """Change the state or parameters of neurons or a drive, the `trains` of a spike source, or a connection's
        `weight`, its rule's parameters, and whether it is `learning`. Nothing is compiled.
        """
        with self._lock:
            self._access.set(owner, changes)

    def synapses(self, connection: Connection) -> Synapses:
        """The connection's `.source`, `.target`, `.weight` and `.delay`, sorted by source, target and creation."""
        with self._lock:
            return self._access.synapses(connection)

    def matrix(self, connection: Connection) -> Any:
        """The weights as a SciPy sparse (source, target) array over the connection's slices. Multapses are summed."""
        from scipy import sparse

        synapses, ends = self.synapses(connection), (connection.source, connection.target)
        positions = [positions_in(end.population, end)[indices] for end, indices in zip(ends, synapses, strict=False)]
        return sparse.csr_array((synapses.weight, positions), shape=tuple(map(len, ends)))

    def normalise(self, connection: Connection, total: float) -> None:
        """Scale each target's incoming weights in the connection so that they sum to `total`."""
        with self._lock:
            self._access.normalise(connection, checks.number(total, "normalise: total"))

    def reset(self, *, keep: str | Iterable[str] = (), trial: int | None = None) -> None:
        """Begin the next trial, or the one named, from time 0 and with its own noise.

        Wiring, drawn initial values, and parameters that were set all stay, as do the weights of connections that do
        not learn. State goes back to its initial value, except for the variables named in `keep`, such as "weight".
        """
        kept = {keep} if isinstance(keep, str) else set(keep)
        rules = (list(each.learning.states) for each in self._network.connections if each.learning)
        known = dict.fromkeys(
            ["weight", *(name for names in (*map(list, self._built.state.rows.values()), *rules) for name in names)]
        )
        for name in kept - known.keys():
            raise ValueError("reset: " + checks.unknown(name, known, "The network", "state variable"))
        number = None if trial is None else checks.whole(trial, "reset: trial")
        with self._lock:
            if self._has_begun:
                self._settle()
                self._history.add(self._trial())
            self._built.restart(kept)
            self._start_over(max(self._number, self._history.highest_number) + 1 if number is None else number)

    def __enter__(self) -> Self:
        """Keep the run file open until the block ends, which makes many short calls to `run` quick."""
        self._stays_open = True
        return self

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._stays_open = False
            self._close_file()

    def __repr__(self) -> str:
        return f"<Simulator at {self.time:g} ms of trial {self._number}, on {self.threads} threads: {self._network}>"

    def _start_over(self, number: int) -> None:
        self._number, self._step, self._seconds = number, 0, 0.0
        self._has_begun, self._failure, self._limits = False, "", SpikeLimits()

    def _trial(self) -> Trial:
        timings = Timings(*self._setup, self._seconds, self._built.events)
        return Trial(len(self._history.finished), self._number, self._step, timings, self._limits)

    def _view(self, trial: Trial) -> Run:
        return Run(self._origin, trial, self._history, trial)

    def _prepare(self, stop: int) -> None:
        built = self._built
        if not self._has_begun:
            built.begin_trial(self._number)
            self._has_begun = True
        archive = built.buffers.archive
        if stop > built.buffers.room_until and isinstance(archive, MemoryArchive):
            remedy = "Record fewer neurons or less often, or give the simulator a store."
            machine.require_memory(archive.growth(stop), "Recording this run in memory", remedy)
            archive.reserve(stop)
        if built.replay and built.replay.changed:
            mail = built.replay.deal(self._step)
            if any(spikes.size for spikes in mail):
                built.buffers.settled()  # runs that were already returned must not gain these spikes
                self._limits.counts, self._limits = dict(built.buffers.spikes.counts), SpikeLimits()
                built.stepper.announce(self._step, mail)

    def _advance(self, stop: int, interrupt: DeferredInterrupt) -> None:
        built, clock = self._built, self._network.clock
        with Progress("Simulating", clock.time(stop - self._step), "ms", self._show_progress) as progress:
            while self._step < stop and not interrupt.requested:
                start = self._step
                built.prepare(start)
                reached = min(stop, start + built.stepper.pace, built.buffers.room_until)
                self._failure = "an error in the middle of a step"
                built.stepper.advance(start, reached)
                self._step, self._failure = reached, ""
                built.buffers.reached(reached)
                if fault := built.stepper.fault():
                    self._fail(*fault)
                if self._writer and (reached < stop or self._stays_open) and time.monotonic() >= self._commit_due:
                    self._settle()
                if reached < stop:
                    progress.advance(clock.time(reached - start))

    def _fail(self, step: int, slot: int) -> None:
        layout = self._built.site.layout
        population = next(each for each in layout.cohort_of if 0 <= slot - layout.first_slot(each) < each.size)
        self._step = step
        self._failure = f"a state that turned NaN or infinite in {population.name!r} at {self.time:.12g} ms"
        raise FloatingPointError(
            f"The state of {population.name!r} (neuron {slot - layout.first_slot(population)}) turned NaN or infinite "
            f"at {self.time:.12g} ms. Check its weights and parameters, or use a smaller dt. "
            "What was recorded until then is in sim.recorded."
        )

    def _settle(self) -> None:
        self._built.buffers.settled()
        if self._writer and self._writer.is_open and self._has_begun:
            self._writer.commit(self._trial())
            self._commit_due = time.monotonic() + _COMMIT_SECONDS

    def _close_file(self) -> None:
        if self._writer:
            try:
                self._settle()
            finally:
                self._writer.close()
