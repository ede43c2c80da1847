"""Advisory locks on single bytes of a file, which belong to one open handle and end with its process.

They are apart from HDF5's own whole-file lock, so that h5py can read a file while a run is writing it. Only Linux has
such locks; elsewhere, and on a file system without any, every request is granted.
"""

import contextlib
import errno
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import IO

_WRITER, _QUEUE, _CONTENT, _UNUSED = range(4)
_REQUEST = struct.Struct("hhqqi4x")

if sys.platform == "linux":
    import fcntl


def _lock(file: IO[bytes], command: str, kind: str, byte: int, count: int = 1) -> bool:
    """Whether the request is, or would be, granted."""
    if sys.platform != "linux":
        return True
    try:
        answer = fcntl.fcntl(file, getattr(fcntl, command), _REQUEST.pack(getattr(fcntl, kind), 0, byte, count, 0))
    except OSError as error:
        return error.errno not in (errno.EAGAIN, errno.EACCES)
    return command != "F_OFD_GETLK" or _REQUEST.unpack(answer)[0] == fcntl.F_UNLCK


def _flock(file: IO[bytes], kind: str) -> bool:
    if sys.platform != "linux":
        return True
    try:
        fcntl.flock(file, getattr(fcntl, kind) | fcntl.LOCK_NB)
    except OSError as error:
        return not isinstance(error, BlockingIOError)
    return True


def _bar_hdf5_writers(file: IO[bytes]) -> bool:
    """Take HDF5's lock as its readers do. A program that opens the file to change it would cut it short on closing."""
    if not _flock(file, "LOCK_SH"):
        return False
    with contextlib.suppress(FileNotFoundError), Path(file.name).open("rb") as other:
        if not _lock(other, "F_OFD_GETLK", "F_WRLCK", _UNUSED):  # NFS makes it a lock on every byte, ours included
            _flock(file, "LOCK_UN")
    return True


def claim(file: IO[bytes]) -> bool:
    """Become the file's one writer, if it has none."""
    return _bar_hdf5_writers(file) and _lock(file, "F_OFD_SETLK", "F_WRLCK", _WRITER)


def has_writer(file: IO[bytes]) -> bool:
    return not _lock(file, "F_OFD_GETLK", "F_WRLCK", _WRITER)


def begin_reading(file: IO[bytes]) -> None:
    """Keep the content as it is until `release`."""
    _lock(file, "F_OFD_SETLKW", "F_RDLCK", _QUEUE, 2)
    _lock(file, "F_OFD_SETLK", "F_UNLCK", _QUEUE)


@contextlib.contextmanager
def without_readers(file: IO[bytes]) -> Iterator[None]:
    """Wait for the present readers. New ones queue, or they could keep the writer out for ever."""
    _lock(file, "F_OFD_SETLKW", "F_WRLCK", _QUEUE)
    try:
        _lock(file, "F_OFD_SETLKW", "F_WRLCK", _CONTENT)
        yield
    finally:
        _lock(file, "F_OFD_SETLK", "F_UNLCK", _QUEUE, 2)


def release(file: IO[bytes]) -> None:
    """Closing is not enough, since a forked child shares the handle."""
    _lock(file, "F_OFD_SETLK", "F_UNLCK", _WRITER, 3)
    _flock(file, "LOCK_UN")
