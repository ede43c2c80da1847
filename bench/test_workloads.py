"""The published networks, beside Brian2 and NEST. Rates are checked; times are only reported."""

import dataclasses
import json
import os
import subprocess
import sys

import pytest

import fastnn as fnn
from fastnn.measure import go_on
from harness import in_new_process, median_seconds, seconds

NEST_MICROCIRCUIT_RATES = [0.94, 2.93, 4.16, 5.68, 7.69, 8.43, 1.07, 7.62]
CUBA_SCRIPT = "import fastnn as fnn; assert fnn.Simulator(fnn.zoo.cuba({})).run({}).spikes['cells'].times.size"


@pytest.mark.parametrize(
    ("name", "duration", "target", "rates"),
    [
        ("cuba", 10_000, 8, (5, 6.3)),
        ("coba", 10_000, 8, (15, 19)),
        ("brunel", 1000, 14, (36.5, 38.5)),
        ("cobahh", 1000, 8, (31, 39)),
    ],
)
def test_network(benchmark, full, peers, report, name, duration, target, rates):
    scale, duration = (1, duration) if full else (0.1, 100)
    sim = fnn.Simulator(fnn.zoo.NETWORKS[name](scale))

    def from_the_start():
        sim.reset()
        go_on(sim, duration)

    ours = median_seconds(benchmark, from_the_start, rounds=7) / duration * 1000
    rate = sim.run(0).spikes["cells"].rates().mean()
    assert rates[0] <= rate <= rates[1] if full else rate > 0
    results = peers.brian2(name, duration) + (peers.nest(name, duration) if name != "cobahh" else [])
    assert [result["rates_hz"][0] for result in results] == pytest.approx([rate] * len(results), rel=0.2)
    report.against_fastest(f"{name}, s per model s", ours, results, target)
    report.value(f"{name}, Hz", rate)


def microcircuit_tables():
    net = fnn.zoo.microcircuit()
    populations = [
        [each.name, each.size, each.model.i_bias, dataclasses.astuple(each.initial["v"])[:2]]
        for each in net.populations
    ]
    connections = [
        [each.source.name, each.target.name, each.count, *map(dataclasses.astuple, (each.weight, each.delay))]
        for each in net.connections
    ]
    return json.dumps({"populations": populations, "connections": connections})


def test_microcircuit(benchmark, full, peers, report):
    options = ("--warm-up", 500, "--repeats", 3) if full else ("--scale", 0.01, "--duration", 100)
    in_new_process("microcircuit", "--scale", 0.01, "--duration", 1)  # fills the compile cache
    ours = benchmark.pedantic(in_new_process, ("microcircuit", *options))
    results = peers.nest("microcircuit", 1000, 500, microcircuit_tables())
    rates, expected = list(ours["rates_hz"].values()), results[0]["rates_hz"] if results else NEST_MICROCIRCUIT_RATES
    assert rates == pytest.approx(expected, rel=0.12) if full else sum(rates) > 0
    report.against_fastest("microcircuit, s per model s", ours["seconds_per_model_second"], results, 80)
    report.against_fastest("microcircuit, s to build", ours["build_seconds"], results, 8, "build_seconds")
    report.against_fastest("microcircuit, GB", ours["peak_memory_gb"], results, None, "peak_memory_gb")
    report.value("microcircuit, GB", ours["peak_memory_gb"], 2.3)
    report.value(
        "microcircuit, largest rate difference from NEST",
        max(abs(a / b - 1) for a, b in zip(rates, expected, strict=True)),
        0.12,
    )


def test_plastic(benchmark, full, peers, report):
    options = ("--warm-up", 50, "--duration", 250) if full else ("--scale", 0.005, "--duration", 20)
    in_new_process("plastic", "--scale", 0.005, "--duration", 1)  # fills the compile cache
    ours = benchmark.pedantic(in_new_process, ("plastic", *options))
    results, rate = peers.nest("plastic", 250, 50), ours["rates_hz"]["exc"]
    assert 9 <= rate <= 13 if full else rate > 0
    report.against_fastest("plastic, s per model s", ours["seconds_per_model_second"], results, 20)
    report.against_fastest("plastic, s to build", ours["build_seconds"], results, 2, "build_seconds")
    report.against_fastest("plastic, GB", ours["peak_memory_gb"], results, None, "peak_memory_gb")
    report.value("plastic, GB", ours["peak_memory_gb"], 1.2)
    report.value("plastic, Hz", rate)
    for result in results:
        report.value("plastic, Hz in NEST", result["rates_hz"][0])


def test_whole_script(benchmark, full, peers, report, tmp_path):
    def process(*command, **environment):
        return lambda: subprocess.run(command, env=os.environ | environment, check=True, capture_output=True)

    script = process(
        sys.executable, "-c", CUBA_SCRIPT.format(*(1, 10_000) if full else (0.1, 100)), NUMBA_CACHE_DIR=str(tmp_path)
    )
    cold, warm = seconds(script), median_seconds(benchmark, script, rounds=3)
    assert list(tmp_path.iterdir())
    if peers.python:
        brian2 = process(*peers.brian2_command("cuba", 10_000, "--folder", tmp_path / "brian2"))
        report.ratio("cuba script, empty cache, s", cold, seconds(brian2), "Brian2, new build folder", 1.5)
        report.ratio(
            "cuba script, compiled, s",
            warm,
            median_seconds(None, brian2, rounds=3),
            "Brian2, folder kept",
            3,
        )
