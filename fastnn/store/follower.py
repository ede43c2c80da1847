"""A run file as the ranks see it that do not write it."""

import numpy as np

from .archive import WritableArchive
from .file import FileArchive


class Follower(FileArchive, WritableArchive):
    """It drops what it is given, which the first rank has too."""

    def begin_trial(self, first_step: int, steps: int) -> None:
        pass

    def append(self, recording: int, *parts: np.ndarray) -> None:
        pass
