"""A run from the command line, which the same command can pick up after it was killed."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import checks
from .engine.simulator import Simulator
from .model.description import matched
from .model.network import Network
from .store.run import Run


@dataclass
class Job:
    network: Network
    store: Path | None
    checkpoint: Path | None
    """None for one beside the store, which is removed at the end."""
    overwrite: bool
    metadata: dict[str, str]
    processors: dict[str, Any]
    """The simulator's `threads`, `comm` and `device`."""

    def run(self, duration: float, checkpoint_seconds: float, resume: bool) -> Run:
        """Up to `duration` ms in all."""
        clock = self.network.clock
        steps = clock.steps(duration, "duration")
        checks.number(checkpoint_seconds, "--checkpoint-seconds", checks.NON_NEGATIVE)
        checkpoint = self.checkpoint or (self.store and self.store.with_name(f"{self.store.name}.checkpoint"))
        if resume and checkpoint is None:
            raise ValueError("--resume needs the --store or --checkpoint of the run to go on with.")
        stored = self._stored() if resume else None
        if stored and stored.finished and stored.time >= duration:
            run = stored
        else:
            if resume and checkpoint and checkpoint.exists():
                options: dict[str, Any] = self.processors | {"store": self.store, "overwrite": self.overwrite}
                sim = Simulator.resume(checkpoint, network=self.network, **options)
            else:
                sim = self._from_the_start(checkpoint, stored)
            left = clock.time(max(steps - clock.steps(sim.time, "time"), 0))
            run = sim.run(left, checkpoint=checkpoint, checkpoint_seconds=checkpoint_seconds)
            if self.checkpoint:
                sim.checkpoint(self.checkpoint)
        if checkpoint and not self.checkpoint:
            checkpoint.unlink(missing_ok=True)
        return run

    def _stored(self) -> Run | None:
        """What the store has of this very network."""
        from .store import formats
        from .store.file import read_run

        if not (self.store and self.store.exists()):
            return None
        path = formats.free_file(self.store, formats.RUN, overwrite=True)
        with formats.reading(path, formats.RUN) as file, warnings.catch_warnings(action="ignore"):
            stored = read_run(path, file)
        self.network = matched(self.network, stored.description, self.store)
        return stored

    def _from_the_start(self, checkpoint: Path | None, stored: Run | None) -> Simulator:
        """One seed gives one result, so a run that was killed before its first checkpoint loses only time."""
        if stored and stored.finished and not self.overwrite:
            raise FileExistsError(
                f"{self.store} holds a finished run of {stored.time:g} ms, and there is no checkpoint to go on from. "
                "Simulate into another --store, with --checkpoint FILE to keep one that a longer --duration can use."
            )
        overwrite = self.overwrite or bool(stored and stored.trials.numbers == [0])
        if checkpoint:
            from .store import formats

            if self.store:
                formats.free_file(self.store, formats.RUN, overwrite, "--overwrite")
                if checks.path(self.store) == checks.path(checkpoint):
                    raise ValueError(f"--checkpoint {checkpoint} is also the store; give it a name of its own.")
            checks.new_file(checkpoint, self.overwrite, "--overwrite")
        sim = Simulator(self.network, store=self.store, overwrite=overwrite, metadata=self.metadata, **self.processors)
        if checkpoint:
            checkpoint.unlink(missing_ok=True)  # it belongs to the run that was replaced
        return sim
