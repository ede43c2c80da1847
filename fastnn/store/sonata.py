"""Where recordings lie in a trial's group: SONATA's spike and report layouts, as libsonata reads them."""

from urllib.parse import quote

import h5py
import numpy as np

from .archive import Header, Recording

_SORTING = h5py.enum_dtype({"none": 0, "by_id": 1, "by_time": 2}, basetype="u1")
_BY_TIME = 2
# A chunk takes its full size on disk, so chunks grow with the recording: many small ones must stay small.
_SPIKE_CHUNKS = (128, 2**14)
_MOST_CHUNK_ROWS = 128
_SAMPLE_CHUNK_BYTES = 2**18


def _escaped(name: str) -> str:
    """The name with what HDF5 reads as a path, and our own separator, percent-encoded."""
    return "%2E" if name == "." else "".join(quote(letter, safe="") if letter in "%/:" else letter for letter in name)


def group_paths(header: Header) -> list[str]:
    """For each recording, its group. A report holds one variable, so a population's others get `name:variable`."""
    paths = []
    for recording in header.recordings:
        name = _escaped(recording.name)
        if recording.variable is None:
            paths.append(f"spikes/{name}")
            continue
        variables = header.trace_index[recording.name]
        plain = "v" if "v" in variables else next(iter(variables))
        paths.append(
            f"report/{name}" if recording.variable == plain else f"report/{name}:{_escaped(recording.variable)}"
        )
    return paths


def column_names(recording: Recording, dtype: np.dtype) -> list[str]:
    """The datasets that hold a recording in full."""
    if recording.variable is None:
        return ["timestamps", "node_ids"]
    return ["data" if dtype == np.float32 else "data_float64"]


def create(group: h5py.Group, recording: Recording, header: Header) -> None:
    if recording.variable is None:
        group.attrs.create("sorting", _BY_TIME, dtype=_SORTING)
        for name, dtype in (("timestamps", np.float64), ("node_ids", np.uint64)):
            group.create_dataset(
                name, (0,), dtype, maxshape=(None,), chunks=(int(np.clip(4 * recording.ids.size, *_SPIKE_CHUNKS)),)
            )
        group["timestamps"].attrs["units"] = "ms"
        return
    width = recording.ids.size
    columns = min(max(width, 1), _SAMPLE_CHUNK_BYTES // 4)
    chunks = (min(_SAMPLE_CHUNK_BYTES // 4 // columns, _MOST_CHUNK_ROWS), columns)
    for name in dict.fromkeys(["data", *column_names(recording, header.dtype)]):
        precision = "float32" if name == "data" else "float64"
        data = group.create_dataset(
            name, (0, width), precision, maxshape=(None, width or None), chunks=chunks, fill_time="never"
        )
        data.attrs.update(units=recording.unit, variable=recording.variable)
    mapping = group.create_group("mapping")
    mapping["node_ids"] = recording.ids.astype(np.uint64)
    mapping["node_ids"].attrs["sorted"] = np.uint8(1)
    mapping["index_pointers"] = np.arange(width + 1, dtype=np.uint64)
    mapping["element_ids"] = np.zeros(width, np.uint32)
    mapping["time"] = _time_axis(recording, header, 0)
    mapping["time"].attrs["units"] = "ms"


def append(group: h5py.Group, recording: Recording, header: Header, parts: tuple[np.ndarray, ...]) -> None:
    columns = dict(zip(column_names(recording, header.dtype), parts, strict=True))
    if "data_float64" in columns:
        columns["data"] = parts[0]
    for name, rows in columns.items():
        dataset = group[name]
        length = len(dataset) + len(rows)
        dataset.resize(length, axis=0)
        if rows.size:
            with np.errstate(over="ignore"):  # the float32 copy of a float64 run
                dataset[length - len(rows) :] = rows.astype(dataset.dtype, copy=False)
    if recording.variable is not None:
        group["mapping/time"][:] = _time_axis(recording, header, length)


def _time_axis(recording: Recording, header: Header, samples: int) -> np.ndarray:
    """Start, end (not included) and step."""
    first, every = recording.first_sample, recording.every
    return header.clock.time(np.array([first, first + samples * every, every]))
