"""Reading through h5py's low-level calls, which take a third of the time of its usual ones.

An `owner` is the `id` of a file, group or dataset.
"""

from typing import Any

import h5py
import numpy as np
from h5py import h5a, h5d, h5o, h5s, h5t

_TEXT, _FLOAT, _SIGNED, _UNSIGNED = (
    (dtype, h5t.py_create(dtype)) for dtype in map(np.dtype, (h5py.string_dtype(), float, np.int64, np.uint64))
)
_KNOWN = {str: _TEXT, float: _FLOAT, int: _SIGNED}


def _read_as(kind: h5t.TypeID) -> tuple[np.dtype, h5t.TypeID | None]:
    if isinstance(kind, h5t.TypeIntegerID):
        return _SIGNED if kind.get_sign() else _UNSIGNED
    if isinstance(kind, h5t.TypeStringID) and kind.is_variable_str():
        return _TEXT
    return _FLOAT if isinstance(kind, h5t.TypeFloatID) else (kind.dtype, None)


def attribute(owner: Any, name: str, kind: type | None = None) -> Any:
    """As a Python value, also from an array of one. It is quicker for a lone value whose `kind` is known."""
    stored = h5a.open(owner, name.encode())
    if kind and stored.get_space().get_simple_extent_npoints() != 1:  # h5py would write past the array's end
        raise TypeError(f"The attribute {name!r} is not one {kind.__name__}")
    if (shape := () if kind else stored.shape) is None:
        return None
    dtype, in_memory = _KNOWN[kind] if kind else _read_as(stored.get_type())
    stored.read(values := np.zeros(shape, dtype), in_memory)
    value = values.item() if values.size == 1 else values
    return value.decode(errors="surrogateescape") if isinstance(value, bytes) else value


def optional(owner: Any, name: str, default: Any = None, kind: type | None = None) -> Any:
    """The same for an attribute that may be absent."""
    return attribute(owner, name, kind) if h5a.exists(owner, name.encode()) else default


def member(owner: Any, path: str) -> Any:
    """The `id` of a group or dataset."""
    return h5o.open(owner, path.encode())


def whole(stored: h5d.DatasetID) -> np.ndarray:
    values = np.empty(stored.shape, stored.dtype)
    stored.read(h5s.ALL, h5s.ALL, values)
    return values


class Rows:
    """A dataset, from which one row, or a block with steps of 1, is read as from an array."""

    def __init__(self, stored: h5d.DatasetID) -> None:
        self._stored, self._space, self.dtype = stored, stored.get_space(), stored.dtype
        self.shape = self._space.shape

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: int | slice | tuple[slice, slice]) -> Any:
        rows, columns = key if isinstance(key, tuple) else (key, slice(None))
        if not isinstance(rows, slice):
            row = range(len(self))[rows]
            return self[row : row + 1][0]
        block = [range(size)[part] for size, part in zip(self.shape, (rows, columns), strict=False)]
        values = np.empty([len(each) for each in block], self.dtype)
        if values.size:
            self._space.select_hyperslab(tuple(each.start for each in block), values.shape)
            self._stored.read(h5s.create_simple(values.shape), self._space, values)
        return values
