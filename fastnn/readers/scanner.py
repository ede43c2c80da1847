"""The quick way through a long text file: a kernel reads the rows that are faultless."""

import numpy as np

from fastnn_kernels.spikes import text as kernels

from .chunks import Chunk
from .layout import Layout
from .sample import LONGEST_LINE

_MOST_SPELLED_WORDS = 2**22


class Scanner:
    """Where it does not decline a line, it gives what `words.split` and `words.number` would."""

    def __init__(self, layout: Layout, chunk: Chunk, file_bytes: int, keys: range) -> None:
        """Ids that are not whole numbers get `keys`."""
        roles = {layout.time: kernels.TIME, layout.offset: kernels.OFFSET} | dict.fromkeys(layout.ids, kernels.ID)
        self._chunk, self._has_offsets, self._slots = chunk, layout.offset is not None, 0
        self._keys, self._order = keys, [sorted(layout.ids).index(column) for column in layout.ids]
        self._table = kernels.Table(
            roles=np.array([roles.get(column, kernels.IGNORED) for column in range(layout.columns)], np.uint8),
            id_columns=len(layout.ids),
            delimiter=ord(layout.delimiter or " "),
            decimal=ord(layout.decimal),
            longest_line=LONGEST_LINE,
            text=np.frombuffer(chunk.buffer, np.uint8),
            marks=np.empty((1 + 2 * len(layout.ids)) * kernels.BATCH, np.int64),
            numbers=np.empty(2 * kernels.BATCH),
            first_key=keys.start,
            key_step=keys.step,
            spellings=np.empty(min(file_bytes, _MOST_SPELLED_WORDS) + 2 * LONGEST_LINE, np.int64),
        )

    def survey(self) -> tuple[int, bool]:
        """How many lines the chunk has, and whether it is ASCII."""
        return kernels.survey(self._table, self._chunk.size)

    def scan(self, times: np.ndarray, offsets: np.ndarray, keys: np.ndarray) -> tuple[int, dict[int, list[str]]]:
        """Fill in each of the chunk's lines. Return how many were declined, and the fields of each new key's id."""
        table, spelled, known = self._table, self._table.spelled, self._table.count
        table.times, table.keys = times, keys
        if self._has_offsets:
            table.offsets = offsets
        if table.id_columns and self._slots < (needed := 2 * (known + keys.size)):  # what it forgets gets a second key
            self._slots = 2 ** (needed + needed // 2).bit_length()
            table.slots = np.zeros(self._slots, np.int64)
        declined = kernels.read_rows(table)
        fields = table.spellings[spelled : table.spelled].tobytes().replace(b"\0", b"").decode().split("\n")
        width, new = len(self._order), enumerate(self._keys[known : table.count])
        return declined, {key: [fields[k * width + place].strip() for place in self._order] for k, key in new}
