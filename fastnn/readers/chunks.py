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
    if not encoding or codecs.lookup(encoding).name.startswith("utf-8"):
        return path.open("rb", io.DEFAULT_BUFFER_SIZE)
    return io.BytesIO(path.read_text(encoding).encode())


def _between_characters(text: bytearray, size: int) -> int:
    """A place near the end where UTF-8 may be cut."""
    return next((at for at in range(size - 4, size) if text[at] >> 6 != 0b10), size)


class Chunk:
    """The first `size` bytes of `buffer` are whole lines, each with its end. Zeros follow, for kernels to read into."""

    def __init__(self, file_bytes: int) -> None:
        self.room, self.size = min(max(file_bytes + 1, _LEAST_BYTES), _CHUNK_BYTES), 0
        self.buffer = bytearray(self.room + 1 + len(_ZEROS))

    def read(self, file: Any) -> bool:
        """Take the next lines, if there are any. One that is cut short here is long enough to be refused."""
        buffer = self.buffer
        size = count = file.readinto(memoryview(buffer)[: self.room])
        if count == self.room:  # a return at the very end may belong with a newline
            size = buffer.rfind(b"\n", 0, count) + 1
            size = buffer.rfind(b"\r", size, count - 1) + 1 or size or _between_characters(buffer, count)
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
