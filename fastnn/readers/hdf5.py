"""SONATA spike files and NWB unit tables."""

import math
import warnings
from typing import Any

import h5py
import numpy as np

from ..spikes.ordering import number_labels
from ..spikes.precision import to_ms
from ..store import lookup
from .options import UNIT_WORDS, Found, Options


def _member(owner: Any, name: str) -> Any:
    """Its `id`, or None."""
    try:
        return lookup.member(owner, name)
    except KeyError:
        return None


def _column(group: Any, name: str) -> tuple[np.ndarray, Any]:
    """Its values and its `id`."""
    dataset = _member(group, name)
    if not isinstance(dataset, h5py.h5d.DatasetID) or dataset.rank != 1 or dataset.dtype.kind not in "iuf":
        raise ValueError(f"{_name(group)}/{name} is missing, or is not a flat list of numbers.")
    return lookup.whole(dataset), dataset


def _name(group: Any) -> str:
    return h5py.Group(group).name


def sonata_populations(file: h5py.File) -> dict[str, Any]:
    """The `id` of each one's group."""
    if not isinstance(spikes := _member(file.id, "spikes"), h5py.h5g.GroupID):
        return {}
    members = {name: _member(spikes, name) for name in map(bytes.decode, spikes)}
    if isinstance(members.get("timestamps"), h5py.h5d.DatasetID):  # from before populations
        return {"spikes": spikes}
    return {name: each for name, each in members.items() if isinstance(each, h5py.h5g.GroupID)}


def read_sonata(group: Any, options: Options) -> Found:
    options.only("a SONATA file", "unit", "population")
    times, timestamps = _column(group, "timestamps")
    nodes, _ = _column(group, "gids" if group.links.exists(b"gids") else "node_ids")
    if times.size != nodes.size:
        raise ValueError(f"{_name(group)} has {times.size:,} timestamps but {nodes.size:,} node ids.")
    stated = str(lookup.optional(timestamps, "units", ""))
    if stated and stated.lower() not in UNIT_WORDS:
        raise ValueError(f"{_name(group)}/timestamps has units {stated!r}; fastnn reads s, ms and us.")
    labels, ids = _numbered(nodes)
    return Found(to_ms(times, options.ms_per_unit(UNIT_WORDS.get(stated.lower()))), ids, labels)


def _numbered(nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if nodes.dtype == np.uint64:  # as SONATA has them
        labels, ids = number_labels(nodes.view(np.int64))
        return number_labels(labels.view(np.uint64)[ids]) if labels.min(initial=0) < 0 else (labels, ids)
    if nodes.dtype.kind == "f" and (nodes != np.floor(nodes)).any():
        raise ValueError(f"The node id {nodes[nodes != np.floor(nodes)][0]} is not a whole number.")
    return number_labels(nodes if nodes.max(initial=0) >= 2**63 else nodes.astype(np.int64, copy=False))


def read_nwb(file: h5py.File, options: Options) -> Found:
    options.only("an NWB file", "unit")
    units = _member(file.id, "units")
    if not isinstance(units, h5py.h5g.GroupID) or _member(units, "spike_times") is None:
        raise ValueError("The NWB file has no table of units with spike times.")
    scale = options.ms_per_unit("s")
    times, labels, ends = (_column(units, name)[0] for name in ("spike_times", "id", "spike_times_index"))
    counts: np.ndarray = np.diff(ends.astype(np.int64), prepend=0)  # the index may be as narrow as 8 bits
    if counts.size != labels.size or counts.min(initial=0) < 0 or counts.sum() != times.size:
        raise ValueError("/units/spike_times_index does not fit the table's ids and spike times.")
    if (names := _member(units, "unit_name")) is not None and h5py.check_string_dtype(names.dtype):
        labels = np.array(h5py.Dataset(names).asstr()[:].tolist(), str)
    span = _observed(file, _member(units, "obs_intervals"), counts.size, scale)
    return Found(to_ms(times, scale), np.repeat(np.arange(counts.size), counts), labels, span)


def _observed(file: h5py.File, stored: Any, units: int, scale: float) -> tuple[float, ...]:
    if stored is None or not (intervals := to_ms(lookup.whole(stored), scale)).size:
        return ()
    span = float(intervals.min()), float(intervals.max())
    if not math.isclose(np.diff(intervals).sum(), units * (span[1] - span[0]), rel_tol=1e-6):
        warnings.warn(
            f"Not every unit of {file.filename} was observed throughout {span[0]:g} to {span[1]:g} ms, so some "
            "rates will be too low. See its obs_intervals, and select one with between(start, stop).",
            stacklevel=6,
        )
    return span
