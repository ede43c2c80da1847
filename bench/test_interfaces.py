"""Spikes and traces by way of files, other libraries and the command line, beside what a user would write instead."""

import os
import subprocess
import sys

import h5py
import libsonata
import neo
import numpy as np
import pandas as pd
import pynwb
import pytest

import fastnn as fnn
from harness import median_seconds, seconds

SIZES = {"small": (20, 20_000), "large": (2000, 200_000)}
"""Trains of 10 Hz, and their ms."""


def recording(size, stop):
    """Spikes on a grid of 0.05 ms, as from a probe."""
    made = fnn.generate.poisson(10, stop, size, seed=1)
    return fnn.SpikeTrains((made.times * 20).round() / 20, made.ids, size=size, stop=stop)


def compare(report, what, ours, theirs, target=2):
    ours()  # compiles
    rounds = int(np.clip(0.1 / seconds(ours), 3, 21))
    results = [{"peer": peer, "seconds": median_seconds(None, work, rounds)} for peer, work in theirs.items()]
    report.against_fastest(f"{what}, s", median_seconds(None, ours, rounds), results, target, key="seconds")


def warm_up(path, full):
    """A process reads its first text line by line."""
    fnn.read_spikes([path] * (1 + 2**20 // path.stat().st_size * full))


@pytest.fixture(scope="module", params=SIZES)
def trains(request):
    return recording(*(SIZES[request.param] if request.config.getoption("--full") else (3, 1000)))


@pytest.mark.parametrize("labels", ["ids", "names"])
def test_reading_text(trains, labels, full, report, tmp_path):
    path, names = tmp_path / "spikes.csv", [k if labels == "ids" else f"unit {k:04}" for k in range(len(trains))]
    rows = zip(trains.ids.tolist(), trains.times.tolist(), strict=True)
    path.write_text("unit,time_ms\n" + "".join(f"{names[k]},{time}\n" for k, time in rows))
    warm_up(path, full)
    peers = {"pandas": lambda: pd.read_csv(path, dtype={"unit": "category"} if labels == "names" else None)}
    if labels == "ids":
        peers["NumPy"] = lambda: np.loadtxt(path, delimiter=",", skiprows=1)
    compare(report, f"{trains.total:,} spikes from text with {labels}", lambda: fnn.read_spikes(path), peers)
    read = fnn.read_spikes(path)
    np.testing.assert_array_equal([read.times, read.ids], [trains.times, trains.ids])


FORMS = {
    "17 digits in s": ("time_s,unit", "{seconds},{id}", ","),
    "numpy.savetxt's exponents": ("unit,time_ms", "{id:.18e},{ms:.18e}", ","),
    "tabs and CRLF": ("sender\ttime_ms\r", "{id}\t{ms:.3f}\r", "\t"),
    "quoted names": ('"unit","time_ms"', '"n{id}",{ms:.3f}', ","),
    "more columns": ("unit,time_ms,amplitude,quality", "{id},{ms:.2f},{seconds:.1f},good", ","),
    "one column": ("time_ms", "{ms:.2f}", ","),
}


@pytest.mark.parametrize(("size", "stop"), [SIZES["small"], (500, 200_000)])
@pytest.mark.parametrize("form", FORMS)
def test_reading_other_text(form, size, stop, full, report, tmp_path):
    made, (header, row, delimiter) = fnn.generate.poisson(10, stop, size if full else 1, seed=1), FORMS[form]
    spikes = zip(made.ids.tolist(), made.times.tolist(), strict=True)
    lines = [header, *(row.format(id=k, ms=time, seconds=time / 1000) for k, time in spikes)]
    (path := tmp_path / "spikes.csv").write_text("\n".join(lines), newline="")
    peer = {"pandas": lambda: pd.read_csv(path, sep=delimiter, dtype={"unit": "category"} if '"' in row else None)}
    if '"' not in row and "good" not in row:
        peer["NumPy"] = lambda: np.loadtxt(path, delimiter=delimiter, skiprows=1)
    warm_up(path, full)
    compare(report, f"{made.total:,} spikes from text with {form}", lambda: fnn.read_spikes(path), peer)
    np.testing.assert_allclose(fnn.read_spikes(path).times, made.times, atol=0.01)


def test_reading_sonata(trains, report, tmp_path):
    path = tmp_path / "spikes.h5"
    with h5py.File(path, "w") as file:
        file["spikes/cells/timestamps"], file["spikes/cells/node_ids"] = trains.times, trains.ids.astype(np.uint64)
        file["spikes/cells/timestamps"].attrs["units"] = "ms"

    def plainly():
        with h5py.File(path) as file:
            return [column[:] for column in file["spikes/cells"].values()]

    def barely():
        """The least that reading through h5py can take."""
        file = h5py.h5f.open(os.fsencode(path), h5py.h5f.ACC_RDONLY)
        for name, dtype in ((b"timestamps", np.float64), (b"node_ids", np.uint64)):
            column = h5py.h5d.open(file, b"spikes/cells/" + name)
            column.read(h5py.h5s.ALL, h5py.h5s.ALL, np.empty(column.shape, dtype))

    what, ours = f"{trains.total:,} spikes from SONATA", lambda: fnn.read_spikes(path)
    compare(report, what, ours, {"libsonata": lambda: libsonata.SpikeReader(path)["cells"].get_dict()})
    compare(report, what, ours, {"h5py, unchecked": plainly}, None)
    compare(report, what, ours, {"h5py's lowest level": barely}, None)
    np.testing.assert_array_equal(ours().times, trains.times)


def test_reading_nwb(trains, report, tmp_path):
    fnn.write_nwb(trains, path := tmp_path / "units.nwb")

    def by_pynwb():
        with pynwb.NWBHDF5IO(path) as reader:
            return [1000 * times for times in reader.read().units["spike_times"][:]]

    compare(report, f"{trains.total:,} spikes from NWB", lambda: list(fnn.read_spikes(path)), {"pynwb": by_pynwb})
    np.testing.assert_array_equal(fnn.read_spikes(path).times, trains.times)


def test_converting(trains, report):
    table, arrays, what = fnn.to_pandas(trains), list(trains), f"{trains.total:,} spikes"
    listed = fnn.to_neo(trains)

    def grouped():
        return [times.to_numpy() for _, times in table.groupby("train", observed=False)["time_ms"]]

    def made():
        return [neo.SpikeTrain(times.copy(), units="ms", t_stop=trains.stop) for times in arrays]

    compare(report, f"{what} from pandas", lambda: list(fnn.from_pandas(table)), {"groupby": grouped})
    compare(report, f"{what} to Neo", lambda: fnn.to_neo(trains), {"its constructor": made}, None)
    rescaled = {"rescale": lambda: [each.rescale("ms").magnitude for each in listed]}
    compare(report, f"{what} from Neo", lambda: fnn.from_neo(listed), rescaled, None)
    assert fnn.from_neo(listed).total == fnn.from_pandas(table).total == trains.total


@pytest.mark.parametrize(("scale", "duration"), [(0.1, 200), (1, 2500)])
def test_reading_a_run(full, report, tmp_path, scale, duration):
    net, path = fnn.zoo.cuba(scale if full else 0.02), tmp_path / "run.h5"
    net.record(net["cells"], "v")
    run = fnn.Simulator(net, store=path).run(duration if full else 200)
    size, reports = f"{path.stat().st_size / 1e6:.0f} MB", lambda: libsonata.SomaReportReader(path)["cells"]

    def trace():
        return fnn.load(path).traces["cells"]["v"]

    def plainly(part):
        with h5py.File(path) as file:
            return file["report/cells/data"][part]

    parts = {
        "100 ms of v": (lambda: trace().between(50, 150).values, np.s_[500:1500], {"tstart": 50.1, "tstop": 150}),
        "v of 5 neurons": (lambda: trace().first(5).values, np.s_[:, :5], {"node_ids": libsonata.Selection([(0, 5)])}),
        "all v": (lambda: trace().values, np.s_[:], {}),
    }
    for what, (ours, part, chosen) in parts.items():
        compare(report, f"{what} from {size}", ours, {"libsonata": lambda chosen=chosen: reports().get(**chosen).data})
        compare(report, f"{what} from {size}", ours, {"h5py": lambda part=part: plainly(part)}, None)
        np.testing.assert_array_equal(ours(), plainly(part))

    def by_libsonata():
        ids = libsonata.SpikeReader(path)["cells"].get_dict()["node_ids"]
        return np.bincount(ids.astype(np.int64), minlength=len(run.spikes["cells"])) * (1000 / run.time)

    compare(report, f"rates from {size}", lambda: fnn.load(path).spikes["cells"].rates(), {"libsonata": by_libsonata})
    np.testing.assert_allclose(run.spikes["cells"].rates(), by_libsonata())


def test_many_trials(full, report, tmp_path):
    trials, path, net = 300 if full else 2, tmp_path / "run.h5", fnn.zoo.cuba(0.1)
    fnn.repeat(net, 1, 1)  # compiles
    stored, kept = (seconds(lambda at=at: fnn.repeat(fnn.Simulator(net, store=at), 500, trials)) for at in (path, None))
    report.ratio(f"{trials} stored trials of 400 neurons, s", stored, kept, "in memory")

    def plainly():
        with h5py.File(path) as file:
            return [[column[:] for column in trial["spikes/cells"].values()] for trial in file["trials"].values()]

    compare(
        report,
        "each neuron's trials from them",
        lambda: fnn.trials_of(fnn.load(path), "cells"),
        {"h5py": plainly},
        None,
    )
    assert sum(each.total for each in fnn.trials_of(fnn.load(path), "cells")) == sum(ids.size for ids, _ in plainly())


def test_commands(full, report, tmp_path):
    """As whole processes, beside importing the libraries that each uses."""
    environment = os.environ | ({"NUMBA_CACHE_DIR": str(tmp_path / "cache")} if full else {})

    def python(*arguments):
        command = [sys.executable, *arguments]
        return seconds(lambda: subprocess.run(command, cwd=tmp_path, env=environment, check=True, capture_output=True))

    (tmp_path / "spikes.csv").write_text("unit,time_ms\n" + "".join(f"{k % 7},{k / 4}\n" for k in range(5000)))
    commands = {
        "--version": "numpy",
        "show spikes.csv": "numba",
        "run cuba --store run.h5 --overwrite": "numba, h5py",
        "show run.h5": "numba, h5py",
        "show run.h5 --plot run.png --overwrite": "numba, h5py, matplotlib.pyplot",
        "repair run.h5": "numba, h5py",
        "bench cuba": "numba",
    }
    for command, libraries in list(commands.items())[: None if full else 2]:
        first, *later = (python("-m", "fastnn", *command.split()) for _ in range(3 if full else 2))
        name = f"fastnn {command.removesuffix(' --overwrite')}"
        report.ratio(f"{name}, s", np.median(later), python("-c", f"import {libraries}"), f"import {libraries}")
        report.value("the first time, s", first)
    assert not full or fnn.load(tmp_path / "run.h5").finished
