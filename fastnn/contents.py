"""Plain-text reports on the files that hold no spikes: sweeps, fitted models and checkpoints."""

import numbers
import reprlib
from pathlib import Path
from typing import Any

import numpy as np

from .clock import Clock
from .loading import load
from .store import formats, tree
from .summary import printable, table

_MOST_ROWS = 20
_MOST_COLUMNS = 10
_WIDEST_CELL = 40


def _cell(value: Any) -> str:
    if isinstance(value, np.ndarray) and value.size > 3:
        return f"{value.dtype} {'x'.join(map(str, value.shape))}"
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, numbers.Real) and not isinstance(value, int):
        return f"{value:.6g}"
    if isinstance(value, list | tuple):
        are_many = len(value) > 3
        text = f"{len(value):,} values, the last {_cell(value[-1])}" if are_many else ", ".join(map(_cell, value))
    else:
        text = printable(value) if isinstance(value, str) else reprlib.repr(value)
    return text if len(text) <= _WIDEST_CELL else text[: _WIDEST_CELL - 3] + "..."


def _of_sweep(path: Path) -> str:
    sweep = load(path)
    errors, seconds, names = sweep.errors, sweep.seconds, sweep.columns[:_MOST_COLUMNS]
    axes = ", ".join(f"{len(values):,} of {printable(name)}" for name, values in sweep.grid.items())
    done = np.isfinite(seconds).sum() - np.isfinite(seconds[list(errors)]).sum()
    sections = [
        f"A sweep of {len(sweep):,} points ({axes}): {done:,} done, {len(errors):,} failed, "
        f"{len(sweep) - done - len(errors):,} yet to run; {np.nansum(seconds):,.2f} s of work"
    ]
    rows = [["Row", *map(_cell, names)]]
    for k, row in zip(range(_MOST_ROWS), sweep, strict=False):
        rows.append([str(k), *(_cell(row[name]) if name in row else "-" for name in names)])
    sections.append(table(rows))
    if len(sweep) > _MOST_ROWS or len(sweep.columns) > len(names):
        sections[-1] += f"\nfnn.load gives all {len(sweep):,} rows and {len(sweep.columns):,} columns."
    for row, error in list(errors.items())[:1]:
        sections.append(f"Row {row} failed: {printable(error.splitlines()[-1])}")
    return "\n\n".join(sections)


def _of_model(path: Path) -> str:
    model = load(path)
    fitted = [[name, _cell(value)] for name, value in vars(model).items() if name.endswith("_") and name[0] != "_"]
    return f"{model!r}\n\n{table([['Fitted', 'Value'], *fitted]) if fitted else 'It has not been fitted.'}"


def _of_checkpoint(path: Path) -> str:
    with formats.reading(path, formats.CHECKPOINT) as file:
        state, described = tree.read(file["state"], lazily=True), tree.read(file["description"], lazily=True)
    time = Clock(described["dt"]).time(state["trials"][-1][1] if state["has_begun"] else 0)
    kept = f"in {printable(state['store'][1])}" if "store" in state else "in the checkpoint"
    rows = [["Population", "Model", "Neurons"]]
    for call in (call for call in described["calls"] if call["call"] == "add"):
        model = call["model"].get("class") or call["model"]["code"]
        rows.append([printable(call["name"]), printable(model), f"{call['size']:,}"])
    return (
        f"A checkpoint at {time:,.12g} ms of trial {state['trial']}; dt {described['dt']:g}; seed {described['seed']}\n"
        f"What was recorded so far is {kept}. Go on with fnn.Simulator.resume.\n\n{table(rows)}"
    )


REPORTS = {formats.SWEEP: _of_sweep, formats.MODEL: _of_model, formats.CHECKPOINT: _of_checkpoint}
