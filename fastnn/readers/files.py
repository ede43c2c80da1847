"""Telling kinds of file apart, and making trains of what is found in them."""

import contextlib
import os
import reprlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from .. import checks
from ..spikes.ordering import number_labels
from ..spikes.precision import MS_PER_UNIT
from ..spikes.trains import SpikeTrains, spanning
from ..store import formats, lookup
from ..store.file import read_run
from ..store.run import Run
from . import hdf5
from .options import Found, Options
from .text import read_text

File = str | os.PathLike[str]


def read_spikes(
    path: File | Sequence[File],
    *,
    unit: str | None = None,
    population: str | None = None,
    trial: int | None = None,
    start: float | None = None,
    stop: float | None = None,
    labels: Any = None,
    dt: float | None = None,
    time_column: str | int | None = None,
    id_column: str | int | Sequence[str | int] | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> SpikeTrains:
    """The spikes in a run file, a SONATA or NWB file, or a text file. Several files, as NEST writes, are merged.

    `unit` ("s", "ms" or "us") is needed where the file does not say, and `population` where it has several. The
    interval is the file's own, or else from 0 to the last spike, unless `start` or `stop` give it in ms. Trains are
    labelled with the file's ids or names; `labels` lists them all, where the file leaves silent ones out.

    The rest is for text that cannot be read without it: `dt` is the ms of a step, for times in steps. `time_column`
    and `id_column` are names, or positions from 0. `decimal` is "." or ",". `encoding` is UTF-8 unless given.
    """
    options = Options(unit, population, trial, dt, time_column, id_column, decimal, encoding)
    paths: list[Any] = list(path) if isinstance(path, list | tuple) else [path]
    if not paths:
        raise ValueError("path is an empty list; give at least one file.")
    parts = []
    for each in paths:
        with _naming(each):
            contents = _contents(each, options, wants_one=True)
            groups = contents.spikes if isinstance(contents, Run) else contents
            parts.append(groups[_only(groups, population)])
    if isinstance(parts[0], SpikeTrains) and len(parts) == 1 and start is None and stop is None and labels is None:
        return parts[0]  # a run's spikes stay on disk until they are used
    with _naming(paths[0] if len(paths) == 1 else reprlib.repr(list(map(str, paths)))):
        return _trains(_merged(parts, paths), start, stop, labels)


def read_populations(
    path: File, options: Options, start: float | None, stop: float | None
) -> Run | dict[str, SpikeTrains]:
    """A run of fastnn's, or else the file's populations over one interval."""
    with _naming(path):
        groups = _contents(path, options, wants_one=False)
        if isinstance(groups, Run):
            if start is not None or stop is not None:
                raise ValueError("A run knows its own interval; leave start= and stop= out.")
            return groups
        alone = {name: _trains(found, start, stop) for name, found in groups.items()}
    span = min(each.start for each in alone.values()), max(each.stop for each in alone.values())
    for each in alone.values():
        each.start, each.stop = span
    return alone


@contextlib.contextmanager
def _naming(path: Any) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        if not str(error).startswith(str(checks.path(path))):
            error.args = (f"{path}: {error}",)
        raise


def _only(names: Collection[str], population: str | None) -> str:
    if population is None and len(names) == 1:
        return next(iter(names))
    if not names:
        raise ValueError("The run recorded no spikes; use net.record.")
    if population is None:
        raise ValueError(f"The file has the populations {reprlib.repr(list(names))}; choose one with population=.")
    if population not in list(names):
        raise checks.UnknownNameError(checks.unknown(population, names, "The file", "population"))
    return population


def _contents(path: File, options: Options, wants_one: bool) -> Run | Mapping[str, Found]:
    _check(options)
    if isinstance(path, str | os.PathLike):  # text needs no resolved path, which takes as long as 4,000 lines
        given = Path(path).expanduser()
        if given.is_file() and not h5py.h5f.is_hdf5(bytes(given)):
            return {given.stem: read_text(given, options)}
    location = formats.existing_file(path)
    try:
        file = h5py.File(location, "r")
    except OSError as error:
        if not formats.holds(location, formats.RUN):  # within a commit, a run is whole only with its journal
            raise ValueError(f"This HDF5 file is damaged, or another program is writing it. ({error})") from None
    else:
        with file:
            if not h5py.h5a.exists(file.id, b"fastnn_version"):  # its text may be within a commit too
                return _foreign(file, options, wants_one)
    with formats.reading(location, formats.RUN) as file:
        run = read_run(location, file)
    options.only("a run of fastnn's", "unit", "population", "trial")
    options.ms_per_unit("ms")
    return run if options.trial is None else run.trials[options.trial]


def _check(options: Options) -> None:
    for name, choices in {"unit": tuple(MS_PER_UNIT), "decimal": (".", ",")}.items():
        if getattr(options, name) is not None:
            checks.one_of(getattr(options, name), choices, name)
    if options.dt is not None:
        checks.number(options.dt, "dt", checks.POSITIVE)
    try:
        "".encode(checks.instance(options.encoding or "utf-8", str, "encoding", "a name such as 'utf-16'"))
    except LookupError:
        raise ValueError(f"encoding={options.encoding!r} is not known; use one such as 'utf-16' or 'cp1252'.") from None
    if options.trial is not None:
        checks.whole(options.trial, "trial", low=-(2**63))


def _foreign(file: h5py.File, options: Options, wants_one: bool) -> dict[str, Found]:
    if lookup.optional(file.id, "nwb_version") is not None:
        return {"units": hdf5.read_nwb(file, options)}
    if not (groups := hdf5.sonata_populations(file)):
        raise ValueError("This HDF5 file is not a run of fastnn's, and has neither SONATA spikes nor NWB units.")
    names = [_only(groups, options.population)] if wants_one or options.population is not None else groups
    return {name: hdf5.read_sonata(groups[name], options) for name in names}


def _merged(parts: list[Any], paths: list[File]) -> Found:
    """Trains with one label become one. A file with a lone unnamed train lends it its own name."""
    found = [
        Found(part.times, part.ids, part.labels, (part.start, part.stop)) if isinstance(part, SpikeTrains) else part
        for part in parts
    ]
    if len(found) == 1:
        return found[0]
    stems = [Path(path).stem for path in paths]
    lone = stems if len(set(stems)) == len(stems) else list(map(str, paths))
    names = [np.array([name]) if each.labels is None else each.labels for each, name in zip(found, lone, strict=True)]
    labels, places = number_labels(np.concatenate(names))
    firsts = np.cumsum([0, *map(len, names)])
    ids = np.concatenate([places[first + each.ids] for each, first in zip(found, firsts, strict=False)])
    return Found(np.concatenate([each.times for each in found]), ids, labels, sum((each.span for each in found), ()))


def _trains(found: Found, start: float | None = None, stop: float | None = None, labels: Any = None) -> SpikeTrains:
    ids, own = found.ids, np.arange(1) if found.labels is None else found.labels
    if labels is not None:
        listed = np.array(list(labels) if isinstance(labels, range) else labels)
        places = {label: k for k, label in enumerate(listed.ravel().tolist())}
        if listed.ndim != 1 or len(places) < listed.size:
            raise ValueError(f"labels={reprlib.repr(labels)} must be a flat list with each id or name once.")
        if found.labels is None and listed.size == 1:
            own = listed
        for label in (label for label in own.tolist() if label not in places):
            raise ValueError(f"The file has spikes of {label!r}, which labels={reprlib.repr(labels)} lacks; add it.")
        ids, own = np.array([places[label] for label in own.tolist()], np.int64)[ids], listed
    return spanning(found.times, ids, own, found.span, start, stop)
