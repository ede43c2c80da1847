"""Sweep files. `docs/files.md` states the format."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import h5py

from ..interrupts import DeferredInterrupt
from ..model.description import differences
from ..store import formats, tree
from .identity import change, text_of
from .table import Grid, Sweep
from .workers import Outcome


def read_sweep(file: h5py.File) -> Sweep:
    return Sweep(tree.read(file["grid"]), _read_outcomes(file))


def _read_outcomes(file: h5py.File) -> dict[int, Outcome]:
    return {int(row): Outcome(**tree.read(group)) for row, group in file["points"].items()}


class SweepFile:
    """Open for the whole sweep, so that no other writes to it."""

    def __init__(self, given: Any, function: Callable[..., Any], grid: Grid, overwrite: bool, resume: bool) -> None:
        path, grid, text = formats.free_file(given, formats.SWEEP, True), tree.copied(grid, "grid"), text_of(function)
        if path.exists() and not overwrite and formats.holds(path, formats.SWEEP):
            _check_same(path, grid, None if resume else text)
        else:
            with formats.creating(path, formats.SWEEP, overwrite) as file:
                tree.write(file.create_group("grid"), grid, "grid")
                tree.write(file.create_group("function"), text, "function")
                file.create_group("points")
        with DeferredInterrupt():
            self._open = formats.Changing(path, formats.SWEEP)
            self.outcomes = _read_outcomes(self._open.file)

    def add(self, outcomes: dict[int, Outcome]) -> None:
        with DeferredInterrupt():
            points = self._open.file["points"]
            for row, outcome in outcomes.items():
                points.pop(str(row), None)
                tree.write(points.create_group(str(row)), outcome._asdict(), "The result")
            self._open.commit()

    def close(self) -> None:
        self._open.close()


def _check_same(path: Path, grid: Grid, text: str | None) -> None:
    with formats.reading(path, formats.SWEEP) as file:
        stored, stored_text = tree.read(file["grid"]), tree.read(file["function"])
    for difference in differences([*map(list, stored.items())], [*map(list, grid.items())], "the grid"):
        raise FileExistsError(
            f"{path} holds a sweep over another grid: {difference}. Choose another name, or start over with "
            "overwrite=True."
        )
    if text is not None and text != stored_text:
        raise FileExistsError(
            f"{path} holds the results of {change(stored_text, text)}. Start over with overwrite=True, "
            "or keep them with resume=True."
        )
