"""Writing a simulator's whole state to a file, and going on from it. `docs/files.md` states the format."""

import contextlib
import functools
import math
import os
import uuid
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import h5py

from .. import checks, machine
from ..interrupts import DeferredInterrupt
from ..model.description import matched, rebuilt
from ..model.network import Network
from ..store import formats, tree
from ..store.about import About
from ..store.archive import Header, SpikeLimits, Timings, Trial
from ..store.file import read_archive
from ..store.memory import MemoryArchive
from ..store.writer import FileWriter, checkpoint_tokens, create_run_file
from .builder import Built
from .logbook import Logbook, shared_file
from .ranks import Ranks
from .shares import in_memory, lists_of_shares

_COPIED_BYTES = 2**24


def write_checkpoint(path: Path, overwrite: bool, built: Built, log: Logbook, about: About) -> None:
    """The run file learns of the checkpoint first, so that it never falls short of one that exists."""
    archive, trials = built.buffers.settled(), log.trials()
    recordings = range(len(archive.header.recordings))
    saved: dict[str, Any] = {
        "token": uuid.uuid4().hex,
        "trial": log.number,
        "has_begun": log.has_begun,
        "trials": [[each.number, each.steps, list(each.timings), each.finished, each.first_step] for each in trials],
        "highest_trial": log.history.highest_number,
        "lengths": built.buffers.lengths(log.first_step, log.step) if log.has_begun else [],
        "engine": built.save(log.step),
    }
    if log.writer:
        log.note_checkpoint(saved["token"])
        saved["store"] = [os.path.relpath(log.writer.path, path.parent), str(log.writer.path)]
    elif isinstance(archive, MemoryArchive):
        saved["recorded"] = [[archive.filled(each.place, k) for k in recordings] for each in trials]
    ranks, shares = built.site.layout.ranks, list(lists_of_shares(saved["engine"]))
    if not ranks.is_first:
        for sender in range(1, ranks.count):
            ranks.to_first(sender, shares)
        return
    with formats.creating(path, formats.CHECKPOINT, overwrite) as file:
        about.write(file)
        tree.write(file.create_group("state"), saved, "The state")
        for sender in range(1, ranks.count):  # in turn, so that no rank ever holds them all
            tree.write(file.create_group(f"ranks/{sender}"), ranks.to_first(sender, shares), "The state")


class Resumption:
    """An open checkpoint, and where the run is to go on. All that can be refused without building is refused here."""

    def __init__(
        self, path: Path, file: h5py.File, network: Network | None, store: Any, overwrite: bool, ranks: Ranks
    ) -> None:
        self._path, self._overwrite, self._saved = path, overwrite, tree.read(file["state"], lazily=True)
        self._ranks, lists = ranks, list(lists_of_shares(self._saved["engine"]))
        for group in file.get("ranks", {}).values():
            for shares, more in zip(lists, tree.read(group, lazily=True), strict=True):
                shares += more
        description, self.metadata = tree.read(file["description"]), tree.read(file["metadata"])
        if network is None:
            self.network = rebuilt(description, "Give resume the network as network=.")
        else:
            self.network = matched(checks.instance(network, Network, "network", "a Network"), description, path)
        self._store = None if store is None else checks.path(store)
        self._continues_file = self._store is not None and self._run_id(self._store) is not None
        if self._store and ranks.is_first and not self._continues_file:
            if self._store.is_file() and not overwrite:
                raise FileExistsError(
                    f"{store} does not hold the run that {path} was taken from. "
                    "Choose another store, or replace it with overwrite=True."
                )
            formats.free_file(self._store, formats.RUN, overwrite)
        self._trials = [
            Trial(place, number, steps, Timings(*timings), SpikeLimits(), *rest)
            for place, (number, steps, timings, *rest) in enumerate(self._saved["trials"])
        ]

    def _run_id(self, path: Path) -> str | None:
        """That of a run file which has all that was recorded before this checkpoint."""
        with contextlib.suppress(ValueError, OSError), formats.reading(path, formats.RUN) as file:
            return file.attrs["run_id"] if self._saved["token"] in checkpoint_tokens(file) else None
        return None

    def restore(self, built: Built) -> None:
        engine = self._saved["engine"]
        for index, weights in in_memory(engine["weights"]).items():
            built.connectome.write(self.network.connections[index], weights)
        if engine["fingerprints"] != built.connectome.fingerprints.all():
            raise ValueError(
                f"The synapses were rebuilt differently from those in {self._path}. Resume with the functions of "
                "distance, the version of fastnn and the kind of processor that it was made with."
            )
        begun = self._trials[-1] if self._saved["has_begun"] else None
        step, events = (begun.steps, begun.timings.synaptic_events) if begun else (0, 0)
        built.load(engine, step, self._saved["trial"], events)

    def logbook(self, built: Built, header: Header, about: About, setup: tuple[float, float]) -> Logbook:
        """With the earlier recordings in place."""
        saved, ranks = self._saved, self._ranks
        with DeferredInterrupt(), contextlib.ExitStack() as stack:
            own, trials, lengths = None, self._trials, saved["lengths"]
            if ranks.is_first or self._store is None:
                own = self._archive(header, about)
                if isinstance(own, FileWriter):
                    own.open(is_resuming=self._continues_file)
                    stack.callback(own.close)
                trials, lengths = self._fill(own)
            trials, lengths = ranks.from_first((trials, lengths))
            log = Logbook(built, own if isinstance(own, MemoryArchive) else shared_file(own, ranks), setup)
            log.go_on_from(trials, saved["trial"], saved["has_begun"], saved["highest_trial"], lengths)
            log.commit(in_progress=False)
        return log

    def _fill(self, archive: MemoryArchive | FileWriter) -> tuple[list[Trial], list[int]]:
        """Return the trials that the archive then has, and the lengths of the last one's columns."""
        saved, trials, lengths = self._saved, self._trials, self._saved["lengths"]
        if isinstance(archive, FileWriter) and self._continues_file:
            archive.wind_back(saved["token"], trials, lengths, self._overwrite)
        elif not self._copy_recordings(archive):
            trials = [each._replace(place=0, first_step=each.steps) for each in trials[-1:] * saved["has_begun"]]
            lengths = [0] * len(lengths)
            for trial in trials:
                archive.begin_trial(trial.first_step, trial.steps)
        elif isinstance(archive, FileWriter):
            archive.note_checkpoint(saved["token"])
        return trials, lengths

    def _archive(self, header: Header, about: About) -> MemoryArchive | FileWriter:
        if self._store is None:
            return MemoryArchive(header, about)
        if self._continues_file:
            return FileWriter(self._store, header, str(self._run_id(self._store)))
        return create_run_file(self._store, header, about, self._overwrite)

    def _copy_recordings(self, archive: MemoryArchive | FileWriter) -> bool:
        """Return False if the run file that has them is gone."""
        if "recorded" in self._saved:
            columns: Any = lambda place, k: contextlib.nullcontext(self._saved["recorded"][place][k])  # noqa: E731
        elif found := next(filter(self._run_id, (self._path.parent / each for each in self._saved["store"])), None):
            with formats.reading(found, formats.RUN) as file:
                columns = read_archive(found, file).columns
        else:
            warnings.warn(
                f"{self._saved['store'][1]} no longer has what was recorded before the checkpoint, so the run shows "
                "only what follows. If the file was moved, give it as store=.",
                stacklevel=5,
            )
            return False
        for trial in self._trials:
            archive.begin_trial(trial.first_step, trial.steps)
            lengths = self._saved["lengths"] if trial is self._trials[-1] else []
            for k in range(len(archive.header.recordings)):
                _copy(functools.partial(columns, trial.place, k), archive, k, lengths[k] if lengths else None)
            if isinstance(archive, FileWriter):
                archive.note_trial(trial)
        return True


def _copy(columns: Any, archive: MemoryArchive | FileWriter, recording: int, length: int | None) -> None:
    with columns() as opened:
        sources: Sequence[Any] = opened
        length = len(sources[0]) if length is None else length
        row_bytes = sum(each.dtype.itemsize * math.prod(each.shape[1:]) for each in sources)
        if isinstance(archive, MemoryArchive):
            machine.require_memory(length * row_bytes, "What was recorded before the checkpoint", "Give a store.")
        rows = max(1, _COPIED_BYTES // max(row_bytes, 1))
        for start in range(0, length, rows):
            archive.append(recording, *(each[start : min(start + rows, length)] for each in sources))
            if isinstance(archive, FileWriter) and archive.is_strained:
                raise OSError(f"Copying the earlier recordings into {archive.path} failed; is the disk full?")
