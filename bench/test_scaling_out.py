"""Ranks beside threads, and a sweep beside a loop."""

import json
import statistics
import subprocess

import pytest

import fastnn as fnn
from harness import in_new_process, seconds
from processes import mpiexec


def on_two_ranks(*arguments):
    process = mpiexec(2, "-m", "fastnn", "bench", *arguments, "--json", stdout=subprocess.PIPE)
    return json.loads(process.communicate()[0])[0]


@pytest.mark.parametrize(("name", "most_memory"), [("brunel", None), ("microcircuit", 0.6)])
def test_two_ranks(benchmark, full, report, name, most_memory):
    tiny = (name, "--scale", 0.01, "--duration", 50)
    arguments = (name, "--warm-up", 500, "--repeats", 5) if full else tiny
    on_two_ranks(*tiny) if full else None  # fills the compile cache
    threads = in_new_process(*arguments, "--threads", 2)
    ranks = benchmark.pedantic(on_two_ranks, (*arguments, "--threads", 1))
    assert ranks["rates_hz"] == threads["rates_hz"]
    for measure, key, target in (
        ("s per model s", "seconds_per_model_second", 0.8),
        ("s to build", "build_seconds", None),
    ):
        report.ratio(f"{name} on two ranks, {measure}", ranks[key], threads[key], "two threads", target)
    report.value(
        f"{name}, a rank's share of the memory", ranks["peak_memory_gb"] / threads["peak_memory_gb"], most_memory
    )


def short_run(seed, duration):
    return fnn.Simulator(fnn.zoo.cuba(seed=seed)).run(duration).spikes["cells"].total


@pytest.mark.parametrize("duration", [100, 1000])
def test_a_sweep(benchmark, full, report, tmp_path, duration):
    grid = {"seed": range(100 if full else 2), "duration": [duration]}
    serial, swept = [], []

    def loop():
        serial[:] = [short_run(seed, duration) for seed in grid["seed"]]

    def sweep():
        swept[:] = fnn.sweep(short_run, grid, store=tmp_path / "sweep.h5", overwrite=True)["result"]

    def share():
        return statistics.median(seconds(sweep) / seconds(loop) for _ in range(5 if full else 1))

    short_run(0, 10)
    report.value(f"100 cuba runs of {duration} ms, a sweep's share of a loop's time", benchmark.pedantic(share), 0.6)
    assert swept == serial
