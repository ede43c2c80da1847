"""Reading run files. `docs/files.md` states the format."""

import contextlib
import json
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from ..checks import frozen
from ..clock import Clock
from . import formats, lookup, sonata, tree
from .archive import Archive, Header, History, Recording, SpikeLimits, Timings, Trial
from .run import Run

DESCRIBED = {"name": str, "population": str, "variable": str, "unit": str, "every": int, "start": int, "stop": int}
_OF_TRIAL = {"trial": int, "steps": int, **Timings.__annotations__}


class FileArchive(Archive):
    """Opens the file for each read, and holds nothing open in between."""

    def __init__(self, path: Path, header: Header, run_id: str) -> None:
        self.path, self.header, self._run_id = path, header, run_id
        self.groups = sonata.group_paths(header)

    @property
    def identity(self) -> tuple[Path, Header, str]:
        """What another process needs to read the same run."""
        return self.path, self.header, self._run_id

    def __reduce__(self) -> tuple[Any, ...]:
        return FileArchive, self.identity

    @contextlib.contextmanager
    def _reading(self) -> Iterator[h5py.File]:
        with formats.reading(self.path, formats.RUN) as file:
            if lookup.attribute(file.id, "run_id", str) != self._run_id:
                raise OSError(f"{self.path} has been replaced or wound back since this run used it; load it again.")
            yield file

    @contextlib.contextmanager
    def columns(self, place: int, recording: int) -> Iterator[Sequence[Any]]:
        with self._reading() as file:
            if place == 0 and not file.id.links.exists(b"trials/0"):  # killed before its first trial
                yield self.header.empty_columns(recording)
                return
            names = sonata.column_names(self.header.recordings[recording], self.header.dtype)
            group = f"trials/{place}/{self.groups[recording]}"
            yield [lookup.Rows(lookup.member(file.id, f"{group}/{name}")) for name in names]

    def about(self, subject: str) -> dict[str, Any]:
        with self._reading() as file:
            return tree.read(file[subject]) if subject in file else {}


def read_archive(path: Path, file: h5py.File) -> FileArchive:
    recordings = []
    for k in range(len(lookup.member(file.id, "recordings"))):
        ids = lookup.member(file.id, f"recordings/{k}")
        described = {name: lookup.attribute(ids, name, kind) for name, kind in DESCRIBED.items()}
        if described["variable"] == "spikes":
            described["variable"] = None
        recordings.append(Recording(ids=frozen(lookup.whole(ids)), **described))
    network = json.loads(lookup.whole(lookup.member(file.id, "network")).item())
    dt, seed = lookup.attribute(file.id, "dt", float), lookup.attribute(file.id, "seed")
    dtype, run_id = lookup.attribute(file.id, "dtype", str), lookup.attribute(file.id, "run_id", str)
    header = Header(Clock(dt), seed, np.dtype(dtype), network["populations"], network["synapses"], recordings)
    return FileArchive(path, header, run_id)


def read_trials(file: h5py.File) -> list[Trial]:
    trials = []
    for place in range(len(lookup.member(file.id, "trials"))):
        group = lookup.member(file.id, f"trials/{place}")
        number, steps, *timings = (lookup.attribute(group, name, kind) for name, kind in _OF_TRIAL.items())
        finished, first = lookup.optional(group, "finished", 1, int), lookup.optional(group, "first_step", 0, int)
        trials.append(Trial(place, number, steps, Timings(*timings), SpikeLimits(), bool(finished), first))
    if trials and lookup.optional(file.id, "in_progress"):
        trials[-1] = trials[-1]._replace(finished=False)
    return trials


def read_run(path: Path, file: h5py.File) -> Run:
    archive, history, trials = read_archive(path, file), History(), read_trials(file)
    *earlier, latest = trials or [Trial(0, 0, 0, Timings(0.0, 0.0, 0.0, 0), SpikeLimits(), finished=False)]
    for trial in earlier:
        history.add(trial)
    for k in archive.header.spike_index.values():  # the file may grow, even within the last step
        times = f"trials/{latest.place}/{archive.groups[k]}/timestamps"
        latest.limits.counts[k] = lookup.member(file.id, times).shape[0] if trials else 0
    run = Run(archive, latest, history, latest)
    if not latest.finished and lookup.optional(file.id, "in_progress") and not formats.has_writer(path):
        warnings.warn(
            f"The run in {path} is unfinished: its process ended early. It is whole up to {run.time:g} ms. "
            "Resume it, or close it with `fastnn repair`.",
            stacklevel=3,
        )
    return run
