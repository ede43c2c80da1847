"""Run files: writing one while a simulation goes on, and reading it. `docs/files.md` states the format."""

import contextlib
import json
import os
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from ..checks import frozen
from ..clock import Clock
from ..version import __version__
from . import sonata
from .archive import Archive, Header, History, Recording, SpikeLimits, Timings, Trial, WritableArchive
from .run import Run

FORMAT = "fastnn run"
FORMAT_VERSION = 1
_DESCRIBED = ("name", "population", "variable", "unit", "every", "start", "stop")


class FileArchive(Archive):
    """Opens the file for each read, and holds nothing open in between."""

    def __init__(self, path: Path, header: Header, run_id: str) -> None:
        self.path, self.header, self._run_id = path, header, run_id
        self._groups = sonata.group_paths(header)

    def _open(self, mode: str) -> h5py.File:
        file = h5py.File(self.path, mode)
        if file.attrs.get("run_id") != self._run_id:
            file.close()
            raise OSError(f"{self.path} has been replaced by another file since this run used it.")
        return file

    @contextlib.contextmanager
    def columns(self, place: int, recording: int) -> Iterator[Sequence[h5py.Dataset]]:
        with self._open("r") as file:
            group = file[f"trials/{place}/{self._groups[recording]}"]
            yield [group[name] for name in sonata.column_names(self.header.recordings[recording], self.header.dtype)]


class FileWriter(FileArchive, WritableArchive):
    def __init__(self, path: Path, header: Header, overwrite: bool) -> None:
        super().__init__(path, header, uuid.uuid4().hex)
        self._file: Any = None
        self._place = -1
        if overwrite:
            path.unlink(missing_ok=True)  # truncating would fail, or harm, where a reader still has it open
        with h5py.File(path, "x") as file:
            file.attrs.update(format=FORMAT, format_version=FORMAT_VERSION, fastnn_version=__version__)
            file.attrs.update(
                run_id=self._run_id, dt=header.clock.dt, seed=np.uint64(header.seed), dtype=header.dtype.name
            )
            file["network"] = json.dumps({"populations": header.populations, "synapses": header.synapses})
            file.create_group("trials")
            listing = file.create_group("recordings")
            for k, recording in enumerate(header.recordings):
                listing[str(k)] = recording.ids
                described = {key: getattr(recording, key) for key in _DESCRIBED} | {"group": self._groups[k]}
                listing[str(k)].attrs.update(described | {"variable": recording.variable or "spikes"})

    @property
    def is_open(self) -> bool:
        return self._file is not None

    def open(self) -> None:
        self._file = self._file or self._open("r+")

    def close(self) -> None:
        file, self._file = self._file, None
        if file:
            file.close()

    def begin_trial(self) -> None:
        self._place += 1
        trial = self._file.create_group(f"trials/{self._place}")
        for kind in ("spikes", "report"):  # SONATA readers look at the top, and find the latest trial there
            self._file.pop(kind, None)
            self._file[kind] = trial.create_group(kind)
        for recording, path in zip(self.header.recordings, self._groups, strict=True):
            sonata.create(trial.create_group(path), recording, self.header)

    def append(self, recording: int, *parts: np.ndarray) -> None:
        group = self._file[f"trials/{self._place}/{self._groups[recording]}"]
        sonata.append(group, self.header.recordings[recording], self.header, parts)

    def commit(self, trial: Trial) -> None:
        """Note how far the trial has come, once its recordings are appended."""
        attributes = self._file[f"trials/{trial.place}"].attrs
        for key, value in {"trial": trial.number, "steps": trial.steps, **trial.timings._asdict()}.items():
            attributes.modify(key, value)
        self._file.flush()

    def __reduce__(self) -> tuple[Any, ...]:
        return FileArchive, (self.path, self.header, self._run_id)


def load(path: str | os.PathLike[str]) -> Run:
    """The `Run` that a simulator stored. Recordings are read when they are used, so the file must stay in place."""
    location = Path(path).expanduser().resolve()
    if not location.is_file():
        raise FileNotFoundError(f"There is no file {path}.")
    if not h5py.is_hdf5(location):
        raise ValueError(f"{path} is not an HDF5 file, so it holds no fastnn run.")
    with h5py.File(location, "r") as file:
        if str(file.attrs.get("format")) != FORMAT:
            raise ValueError(f"{path} is an HDF5 file, but not a run that fastnn stored.")
        if file.attrs["format_version"] > FORMAT_VERSION:
            raise ValueError(
                f"{path} has format version {file.attrs['format_version']}; fastnn {__version__} reads up to version "
                f"{FORMAT_VERSION}. Upgrade to fastnn {file.attrs['fastnn_version']} or later."
            )
        archive = FileArchive(location, _read_header(file), file.attrs["run_id"])
        groups = (file[f"trials/{place}"] for place in range(len(file["trials"])))
        trials = [_read_trial(place, group, archive) for place, group in enumerate(groups) if "steps" in group.attrs]
    if not trials:
        raise ValueError(f"{path} holds no run yet: its simulator has not run.")
    history = History()
    for trial in trials[:-1]:
        history.add(trial)
    return Run(archive, trials[-1], history, trials[-1])


def _read_header(file: h5py.File) -> Header:
    recordings = []
    for k in range(len(file["recordings"])):
        ids = file[f"recordings/{k}"]
        described = {key: np.asarray(ids.attrs[key]).item() for key in _DESCRIBED}
        if described["variable"] == "spikes":
            described["variable"] = None
        recordings.append(Recording(ids=frozen(ids[:]), **described))
    network = json.loads(file["network"][()])
    clock, seed, dtype = Clock(float(file.attrs["dt"])), int(file.attrs["seed"]), np.dtype(file.attrs["dtype"])
    return Header(clock, seed, dtype, network["populations"], network["synapses"], recordings)


def _read_trial(place: int, group: h5py.Group, archive: FileArchive) -> Trial:
    timings = Timings(*(group.attrs[key].item() for key in Timings._fields))
    counts = {k: len(group[f"{archive._groups[k]}/timestamps"]) for k in archive.header.spike_index.values()}
    return Trial(place, int(group.attrs["trial"]), int(group.attrs["steps"]), timings, SpikeLimits(counts))
