"""Reading a text file a few whole lines at a time, as UTF-8."""

import codecs
import io
import os
from pathlib import Path
from typing import Any

_CHUNK_BYTES = 2**19
_LEAST_BYTES = 2**16
"""More than the longest line takes, should the file grow."""
_ZEROS = bytes(80)


def open_utf8(path: Path, encoding: str | None) -> Any:
    """A binary file."""
    if codecs.lookup(encoding or "utf-8").name.startswith("utf-8"):
        return path.open("rb")
    return io.BytesIO(path.read_text(encoding).encode())


class Chunk:
    """The first `size` bytes of `buffer` are whole lines, each with its end. Zeros follow, for kernels to read into."""

    def __init__(self, file_bytes: int) -> None:
        self._room, self.size = min(max(file_bytes + 1, _LEAST_BYTES), _CHUNK_BYTES), 0
        self.buffer = bytearray(self._room + 1 + len(_ZEROS))

    def read(self, file: Any) -> bool:
        """Take the next lines, if there are any. One that is cut short here is long enough to be refused."""
        buffer = self.buffer
        size = count = file.readinto(memoryview(buffer)[: self._room])
        if count == self._room:  # a return at the very end may belong with a newline
            size = buffer.rfind(b"\n", 0, count) + 1
            size = buffer.rfind(b"\r", size, count - 1) + 1 or size or count
            file.seek(size - count, os.SEEK_CUR)
        ending = b"\n" * (size > 0 and not buffer.endswith(b"\n", 0, size))
        self.size = size + len(ending)
        buffer[size : self.size + len(_ZEROS)] = ending + _ZEROS
        return size > 0

    def text(self) -> str:
        return str(memoryview(self.buffer)[: self.size], "utf-8")

    def lines(self) -> list[bytes]:
        """Without their ends."""
        return bytes(memoryview(self.buffer)[: self.size]).splitlines()
