"""The published networks on a GPU, beside the same machine's CPU. Rates are checked; times are only reported."""

import pytest

import fastnn as fnn
from fastnn.measure import go_on
from fastnn_kernels.cuda.target import SIMULATED
from harness import median_seconds

GOAL = {"microcircuit": 0.13}
"""Seconds per model second on an H100."""


@pytest.mark.parametrize("name", ["microcircuit", "brunel", "cuba", "cobahh", "plastic"])
def test_network_on_a_gpu(benchmark, full, report, name):
    if SIMULATED and (full or name != "cuba"):
        pytest.skip("needs a GPU")
    scale, warm_up, duration = (1, 500, 1000) if full else (0.005, 1, 2) if SIMULATED else (0.05, 10, 10)
    net, times, counts = fnn.zoo.NETWORKS[name](scale), [], []
    for device, timer in (("cuda", benchmark), ("cpu", None)):
        sim = fnn.Simulator(net, device=device)
        sim.run(warm_up)
        times.append(median_seconds(timer, lambda sim=sim: go_on(sim, duration), rounds=3) / duration * 1000)
        windows = [trains.between(warm_up, warm_up + duration) for trains in sim.recorded.spikes.values()]
        counts.append([trains.ids.size for trains in windows])
        if device == "cuda":
            report.value(f"{name} on a GPU, s per model s", times[0], GOAL.get(name))
            report.value(f"{name} on a GPU, s to build", sim.recorded.timings.build)
            report.value(f"{name} on a GPU, s to compile", sim.recorded.timings.compile)
    assert counts[0] == pytest.approx(counts[1], rel=0.15, abs=3)
    report.ratio(f"{name} on a GPU, s per model s", *times, "the CPU")
