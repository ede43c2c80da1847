"""File objects for h5py, through which a file changes only in whole commits.

HDF5 updates its structures in place, so a killed writer can lose the whole file, and its SWMR mode covers neither new
groups nor a full disk. Here new bytes go straight past the committed end, where no reader looks, and changed pages wait
in memory. A commit appends those pages as a journal, copies them into place, and cuts the journal off again.
"""

import contextlib
import os
import struct
import time
import weakref
import zlib
from pathlib import Path
from typing import Any

from ..team import Background
from . import locks

_PAGE = 4096
_FLUSH_EVERY = 2**24
_NUMBER = struct.Struct("<Q")
_TRAILER = struct.Struct("<QQI12s")
"""The committed size, the number of pages, their CRC-32, and the mark."""
_MARK = b"fastnn:redo\n"

Pages = dict[int, bytearray]
_writers: "weakref.WeakSet[Transaction]" = weakref.WeakSet()


class Snapshot:
    """A file as of its last commit, which stays so until it is closed."""

    def __init__(self, path: Path) -> None:
        self._start(path, "rb")
        locks.begin_reading(self._raw)
        self._pages, self._size = self._read_journal()

    def _start(self, path: Path, mode: str) -> None:
        self._raw: Any = path.open(mode, buffering=0)
        self.path, self._position, self._process = path, 0, os.getpid()

    @property
    def is_inherited(self) -> bool:
        """Whether this is a forked child, whose parent goes on using the handle."""
        return self._process != os.getpid()

    @property
    def is_deleted(self) -> bool:
        return not os.fstat(self._raw.fileno()).st_nlink

    def close(self) -> None:
        if not (self._raw.closed or self.is_inherited):
            locks.release(self._raw)
        self._raw.close()

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def tell(self) -> int:
        return self._position

    def read(self, size: int) -> bytearray:
        self.readinto(data := bytearray(size))
        return data

    def readinto(self, buffer: Any) -> int:
        view, start = memoryview(buffer).cast("B"), self._position
        self._read_at(start, view)
        for number, in_page, in_view in _overlaps(start, len(view)) if self._pages else ():
            if number in self._pages:
                view[in_view] = self._pages[number][in_page]
        self._position += len(view)
        return len(view)

    def _read_at(self, start: int, view: memoryview) -> None:
        self._raw.seek(start)
        while view and (count := self._raw.readinto(view)):
            view = view[count:]
        view[:] = bytes(len(view))

    def _read_journal(self) -> tuple[Pages, int]:
        """The pages and size of a commit that was cut short, or else none and the size on disk."""
        end, entry = self._raw.seek(0, os.SEEK_END), _NUMBER.size + _PAGE
        self._read_at(max(end - _TRAILER.size, 0), trailer := memoryview(bytearray(_TRAILER.size)))
        size, count, checksum, mark = _TRAILER.unpack(trailer)
        start = end - _TRAILER.size - count * entry
        if mark != _MARK or start < size:
            return {}, end
        self._read_at(start, journal := memoryview(bytearray(count * entry)))
        if zlib.crc32(journal) != checksum:
            return {}, end
        entries = (journal[at : at + entry] for at in range(0, len(journal), entry))
        return {_NUMBER.unpack_from(each)[0]: bytearray(each[_NUMBER.size :]) for each in entries}, size


class Transaction(Snapshot):
    """A file's one writer. A write that fails is kept for the next commit, because HDF5 does not survive seeing one."""

    def __init__(self, path: Path, mode: str = "r+b") -> None:
        self._start(path, mode)
        if not (
            locks.claim(self._raw) and path.exists() and os.path.samestat(path.stat(), os.fstat(self._raw.fileno()))
        ):
            self._raw.close()
            raise BlockingIOError(being_written(path))
        self._pages, self._size = self._read_journal()
        _writers.add(self)
        self._journaled = self._copy_of_pages() if self._pages else None
        self._committed = _whole_pages(self._size)
        self._unflushed, self._flushing = 0, Background()
        self.durable_from = 0.0
        """The `time.monotonic()` from which commits wait for the disk, and so outlast a power cut too."""
        self.is_holding = bool(self._pages)
        """Whether all writes wait in memory, so that it is time to commit."""

    def write(self, data: Any) -> int:
        view, start = memoryview(data).cast("B"), self._position
        self.is_holding |= self.is_inherited
        held = len(view) if self.is_holding else min(max(self._committed - start, 0), len(view))
        try:
            self._write_at(start + held, view[held:])
        except OSError as error:
            held = self._held_after(error, len(view))
        self._flush_early(len(view) - held)
        for number, in_page, in_view in _overlaps(start, held):
            if number not in self._pages:
                self._pages[number] = bytearray(_PAGE)
                self._read_at(number * _PAGE, memoryview(self._pages[number]))
            self._pages[number][in_page] = view[in_view]
        self._position += len(view)
        self._size = max(self._size, self._position)
        return len(view)

    def _flush_early(self, written: int) -> None:
        """Let the disk work beside us, so that a commit has little left to wait for."""
        self._unflushed += written
        if self._unflushed >= _FLUSH_EVERY and self._flushing.is_free and time.monotonic() >= self.durable_from:
            self._unflushed = 0
            self._flushing.start(os.fsync, self._raw)

    def _flush(self) -> None:
        self._flushing.finish()
        if time.monotonic() >= self.durable_from:
            os.fsync(self._raw)

    def close(self) -> None:
        with contextlib.suppress(OSError):  # what was not committed is dropped anyway
            self._flushing.finish()
        super().close()

    def _held_after(self, error: OSError, length: int) -> int:
        """How much to keep of a write that has failed."""
        self.is_holding = True
        return length

    def truncate(self, size: int) -> int:
        self._size = size
        return size

    def flush(self) -> None:
        """Only a commit counts."""

    def commit(self) -> None:
        """Make all that is written permanent. If that fails, the last commit stands, and a later call may succeed."""
        if self.is_inherited:
            raise BlockingIOError(being_written(self.path))
        self.is_holding = True
        if self._journaled:
            self._apply(*self._journaled)
        pages, size = self._copy_of_pages()
        self._write_journal(pages, size)
        self._journaled = pages, size
        self._apply(pages, size)
        self._pages, self._committed, self.is_holding = {}, _whole_pages(size), False

    def _copy_of_pages(self) -> tuple[Pages, int]:
        return {number: page.copy() for number, page in self._pages.items() if number * _PAGE < self._size}, self._size

    def _write_journal(self, pages: Pages, size: int) -> None:
        journal = b"".join(part for number, page in pages.items() for part in (_NUMBER.pack(number), page))
        end = self._raw.seek(0, os.SEEK_END)
        try:
            self._flush()  # what the journal points to must reach the disk first
            trailer = _TRAILER.pack(size, len(pages), zlib.crc32(journal), _MARK)
            self._write_at(max(end, _whole_pages(size)), memoryview(journal + trailer))
            self._flush()
        except OSError:
            with contextlib.suppress(OSError):
                self._raw.truncate(end)
            raise

    def _apply(self, pages: Pages, size: int) -> None:
        with locks.without_readers(self._raw):
            for number, page in pages.items():
                self._write_at(number * _PAGE, memoryview(page))
            self._flush()
            self._raw.truncate(size)
        self._journaled = None

    def _write_at(self, start: int, view: memoryview) -> None:
        if view:
            self._raw.seek(start)
        while view:
            view = view[self._raw.write(view) :]


class Draft(Transaction):
    """A new file that takes the place of another only once it is whole."""

    def __init__(self, target: Path) -> None:
        path, self._target = target.with_name(f".{target.name}.draft"), target
        self.error: OSError | None = None
        path.touch()
        try:
            super().__init__(path)
        except BlockingIOError:
            raise BlockingIOError(being_written(target)) from None
        self._committed = self._size = self._raw.truncate(0)

    def _held_after(self, error: OSError, length: int) -> int:
        self.error = error
        return 0

    def commit(self) -> None:
        self._raw.truncate(self._size)
        self._flush()
        self.path.replace(self._target)
        super().close()

    def close(self) -> None:
        if not self._raw.closed:
            self.path.unlink()
        super().close()


def _disown_files() -> None:
    """A forked child would keep its parent's locks after the parent was killed."""
    for writer in (each for each in _writers if not each._raw.closed):
        with Path(os.devnull).open("rb") as nothing:
            os.dup2(nothing.fileno(), writer._raw.fileno())


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_files)


def being_written(path: Path) -> str:
    return f"{path} is being written by another run or program. Wait until it is closed, or choose another file."


def _whole_pages(size: int) -> int:
    return -(-size // _PAGE) * _PAGE


def _overlaps(start: int, length: int) -> list[tuple[int, slice, slice]]:
    """Each page that a range of bytes touches, and the shared bytes as counted in the page and in the range."""
    found, done = [], 0
    while done < length:
        number, offset = divmod(start + done, _PAGE)
        count = min(_PAGE - offset, length - done)
        found.append((number, slice(offset, offset + count), slice(done, done + count)))
        done += count
    return found
