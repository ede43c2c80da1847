"""Cases that must cost no more than the plain one."""

import statistics

import pytest

import fastnn as fnn
from fastnn.measure import go_on
from harness import in_new_process, median_seconds


def plain_seconds(net, duration):
    sim = fnn.Simulator(net)
    return median_seconds(None, lambda: go_on(sim, duration), rounds=5)


def test_a_million_neurons(benchmark, full, report):
    def measure(scale):
        return in_new_process(
            "cuba", "--scale", scale, "--duration", 200, "--warm-up", 100, "--repeats", 3 if full else 1
        )

    measure(0.1)  # fills the compile cache
    idle, small = measure(0.1), measure(25 if full else 0.2)
    large = benchmark.pedantic(measure, (250 if full else 2,))
    assert large["rates_hz"]["cells"] == pytest.approx(5.6, rel=0.2)
    times = [each["seconds_per_model_second"] / each["neurons"] * 1e5 for each in (large, small)]
    memory = [
        max((each["peak_memory_gb"] - idle["peak_memory_gb"]) * 1e9, 1) / each["neurons"] for each in (large, small)
    ]
    report.ratio("a million neurons, ns per neuron and step", *times, "100,000 neurons", 0.67)
    report.ratio("a million neurons, bytes per neuron", *memory, "100,000 neurons", 0.67)


def test_a_silent_network(benchmark, full, report):
    net, duration = fnn.zoo.cuba(1 if full else 0.1), 5000 if full else 50
    sim = fnn.Simulator(net)
    sim.run(100)
    sim.set(net["cells"], v_rest=-70, v=-70)
    sim.run(duration / 5)
    silent = median_seconds(benchmark, lambda: go_on(sim, duration), rounds=5)
    assert sim.run(0).spikes["cells"].between(200, max(200, sim.time)).total == 0
    report.ratio("cuba fallen silent, s", silent, plain_seconds(net, duration), "firing", 1)


def split_cuba(count, size):
    whole = fnn.zoo.cuba()
    net = fnn.Network(seed=1)
    groups = [net.add(f"group{k}", whole["cells"].model, size, v=fnn.Uniform(-60, -50)) for k in range(count)]
    for k, source in enumerate(groups):
        like = whole["exc" if k < 0.8 * count else "inh"]
        net.record(source)
        for target in groups:
            net.connect(source, target, fnn.Bernoulli(80 / count / size), like.synapse, weight=like.weight, delay=0.8)
    return net


def test_many_small_populations(benchmark, full, report):
    count, duration = (200, 10_000) if full else (20, 100)
    sim = fnn.Simulator(split_cuba(count, 20))
    split = median_seconds(benchmark, lambda: go_on(sim, duration), rounds=5)
    run = sim.run(0)
    assert statistics.mean(trains.rates().mean() for trains in run.spikes.values()) == pytest.approx(
        5.6, rel=0.2 if full else 0.6
    )
    report.ratio(
        "cuba in 200 populations, s", split, plain_seconds(fnn.zoo.cuba(count / 200), duration), "one population"
    )
    report.value("cuba in 200 populations, s to build 40,000 connections", run.timings.build)


def test_more_threads_than_cores(benchmark, full, report):
    net, duration = fnn.zoo.cuba(1 if full else 0.1), 10_000 if full else 50
    sim = fnn.Simulator(net, threads=256)
    crowded = median_seconds(benchmark, lambda: go_on(sim, duration), rounds=5)
    assert sim.run(0).spikes["cells"].total > 0
    report.ratio("cuba with threads=256, s", crowded, plain_seconds(net, duration), "the default")


def test_single_steps(benchmark, full, report):
    net, calls = fnn.zoo.cuba(0.25), 5000 if full else 10
    net.record(net["cells"][:3], "v")
    sim = fnn.Simulator(net)
    report.value(
        "one step of 1,000 neurons, µs",
        median_seconds(benchmark, lambda: [sim.run(0.1).time for _ in range(calls)], 5) / calls * 1e6,
        50,
    )
    assert sim.run(0).traces["cells"]["v"].shape == (round(sim.time * 10), 3)


@pytest.mark.parametrize("drawn", [False, True], ids=["shared", "drawn"])
def test_reading_synapses(benchmark, full, report, drawn):
    net, size = fnn.Network(seed=1), 5000 if full else 100
    cells = net.add("cells", fnn.LIF(), size)
    value = fnn.Uniform(1, 2) if drawn else 1
    link = net.connect(cells, cells, fnn.FixedInDegree(size), fnn.Delta(), weight=value, delay=value)
    sim = fnn.Simulator(net)
    assert sim.synapses(link).source.size == size**2
    kind = "drawn" if drawn else "shared"
    report.value(
        f"reading 25 million synapses, {kind} values, s", median_seconds(benchmark, lambda: sim.synapses(link), 3), 1
    )
