"""Spike trains to and from Neo and pandas, and into NWB. Each library is an optional extra."""

import datetime
import importlib
import os
import reprlib
import uuid
from typing import Any

import numpy as np

from . import checks
from .readers import words
from .readers.options import Options
from .spikes.precision import MS_PER_UNIT, in_ms
from .spikes.trains import SpikeTrains, checked, shared_interval, spanning


def _library(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(f"This needs {name}; install it with: pip install {name}") from error


def _distinct_labels(trains: SpikeTrains, what: str) -> np.ndarray:
    labels, counts = np.unique(checked(trains).labels, return_counts=True)
    if labels.size < len(trains):
        raise ValueError(
            f"{what}: several trains have the label {labels[counts > 1].tolist()[0]!r}; give each its own."
        )
    return trains.labels


def to_neo(trains: SpikeTrains) -> list[Any]:
    """A `neo.SpikeTrain` in ms for each train, with its label as its name and as the annotation `id`."""
    neo, span = _library("neo"), {"t_start": checked(trains).start, "t_stop": trains.stop}
    return [
        neo.SpikeTrain(times.copy(), units="ms", name=str(label), id=label, **span)
        for times, label in zip(trains, trains.labels.tolist(), strict=True)
    ]


def from_neo(source: Any) -> SpikeTrains:
    """Trains from a `neo.SpikeTrain`, a list of them or a `neo.Segment`, which must share one interval.

    Labels are the annotation `id`, or else the names, or else positions: the first that all trains have.
    """
    neo = _library("neo")
    given = source.spiketrains if isinstance(source, neo.Segment) else source
    trains = [given] if isinstance(given, neo.SpikeTrain) or not hasattr(given, "__iter__") else list(given)
    for each in trains:
        checks.instance(each, neo.SpikeTrain, "from_neo: source", "a neo.SpikeTrain, a list of them, or a Segment")
    if not trains:
        return SpikeTrains.from_arrays([])
    scales: dict[str, float] = {}

    def ms(quantity: Any) -> np.ndarray:
        if (unit := quantity.dimensionality.string) not in scales:  # rescaling takes longer than all the rest
            scales[unit] = float(quantity.units.rescale("ms"))
        return in_ms(np.atleast_1d(quantity.magnitude), scales[unit])

    spans = {(ms(each.t_start).item(), ms(each.t_stop).item()) for each in trains}
    start, stop = shared_interval(
        [SpikeTrains([], start=a, stop=b) for a, b in sorted(spans)], "from_neo", "time_slice"
    )
    choices = [each.annotations.get("id") for each in trains], [each.name for each in trains]
    labels = next((names for names in choices if None not in names), None)
    arrays = [ms(each).clip(start, stop) for each in trains]
    return SpikeTrains.from_arrays(arrays, start=start, stop=stop, labels=labels)


def to_pandas(trains: SpikeTrains) -> Any:
    """A table with a row for each spike, in order of time.

    `train` is categorical, so that silent trains are kept, and `time_ms` has the times. `attrs` has the interval.
    """
    pandas = _library("pandas")
    labels = _distinct_labels(trains, "to_pandas")
    table = pandas.DataFrame({"train": pandas.Categorical.from_codes(trains.ids, labels), "time_ms": trains.times})
    table.attrs.update(start_ms=trains.start, stop_ms=trains.stop)
    return table


def from_pandas(
    table: Any,
    *,
    unit: str | None = None,
    time_column: Any = None,
    id_column: Any = None,
    start: float | None = None,
    stop: float | None = None,
) -> SpikeTrains:
    """Trains from a table with a row for each spike. Columns and the unit are found by name, as in `read_spikes`."""
    pandas = _library("pandas")
    checks.instance(table, pandas.DataFrame, "from_pandas: table", "a pandas.DataFrame")
    time = _column(table, time_column, words.names_time, "time_column")
    if time.dtype.kind not in "iufm" or time.array.isna().any():
        raise ValueError(f"from_pandas: the column {time.name!r} must hold numbers or durations, with none missing.")
    options = Options(unit and checks.one_of(unit, tuple(MS_PER_UNIT), "unit"))
    if time.dtype.kind == "m":
        times = (time / pandas.Timedelta(1, "ms")).to_numpy(np.float64, copy=True)
    else:
        times = in_ms(time.to_numpy(), options.ms_per_unit(words.unit_in(str(time.name)), f"The column {time.name!r}"))
    if id_column is None and table.shape[1] == 1:
        labels, ids = np.arange(1), np.zeros(times.size, np.int64)
    else:
        column = _column(table, id_column, words.names_id, "id_column")
        names = column.array.astype("category", copy=False)  # each step on a Series would take several times longer
        if names.codes.min(initial=0) < 0:
            raise ValueError(f"from_pandas: the column {column.name!r} has missing ids; drop those rows.")
        labels, ids = np.array(names.categories.tolist()), names.codes.astype(np.int64)
    span = tuple(table.attrs[key] for key in ("start_ms", "stop_ms") if key in table.attrs)
    return spanning(times, ids, labels, span, start, stop)


def _column(table: Any, given: Any, is_named: Any, what: str) -> Any:
    names = [name for name in table.columns if (is_named(str(name)) if given is None else name == given)]
    if len(names) != 1:
        raise ValueError(f"from_pandas: {what}={given!r} must name one of the columns {reprlib.repr(list(table))}.")
    return table[names[0]]


def write_nwb(
    trains: SpikeTrains,
    path: str | os.PathLike[str],
    *,
    description: str = "Spike trains written by fastnn",
    session_start: datetime.datetime | None = None,
    overwrite: bool = False,
) -> None:
    """Write an NWB file with a unit for each train. `session_start` is the date of time 0, by default now.

    Whole-number labels become the units' ids, and others their `unit_name`. The interval becomes `obs_intervals`.
    """
    pynwb, columns = _library("pynwb"), _library("hdmf.common")
    labels, target = _distinct_labels(trains, "write_nwb"), checks.new_file(path, overwrite)
    if not len(trains):
        raise ValueError("write_nwb: trains is empty; give at least one train.")
    began = checks.instance(session_start or datetime.datetime.now(), datetime.datetime, "session_start", "a datetime")
    file = pynwb.NWBFile(description, str(uuid.uuid4()), began if began.tzinfo else began.astimezone())

    def ragged(name: str, meaning: str, values: np.ndarray, ends: np.ndarray) -> list[Any]:
        data = columns.VectorData(name=name, description=meaning, data=values / 1000)
        return [data, columns.VectorIndex(name=f"{name}_index", data=ends.astype(np.uint64), target=data)]

    (bounds, times), positions = trains._by_train, np.arange(len(trains))
    spans = np.tile([trains.start, trains.stop], (len(trains), 1))
    table = ragged("spike_times", "the spike times in seconds", times, bounds[1:])
    table += ragged("obs_intervals", "the interval of observation in seconds", spans, positions + 1)
    if not (are_ids := labels.dtype.kind in "iu"):
        table.append(columns.VectorData(name="unit_name", description="the label", data=labels.astype(str).tolist()))
    file.units = pynwb.misc.Units(name="units", id=(labels if are_ids else positions).tolist(), columns=table)
    draft = target.with_name(f".{uuid.uuid4().hex}.nwb")  # a failure must not cost the file that was there
    try:
        with pynwb.NWBHDF5IO(draft, "w") as writer:
            writer.write(file)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
