"""Networks and comparisons that several test files use."""

import numpy as np

import fastnn as fnn

REGULAR = fnn.LIF(v_rest=0, v_reset=0, v_threshold=20, tau_m=20, c_m=200, i_bias=250, refractory=2)
QUIET = fnn.LIF(v_rest=0, v_reset=0, v_threshold=20, tau_m=10, c_m=250, refractory=0)
COUNTER = fnn.LIF(v_rest=0, v_reset=0, v_threshold=np.inf, tau_m=1e30)
"""Its v is the sum of its Delta input."""


def source(net, times, ids=None, name="source", **options):
    return net.add(name, fnn.SpikeSource(fnn.SpikeTrains(times, ids, **options)))


def one_input(times, synapse, weight, delay, cell=QUIET, dtype="float64", dt=0.1):
    net = fnn.Network(dt=dt, seed=1, dtype=dtype)
    cells = net.add("cell", cell, 1)
    net.connect(source(net, times), cells, fnn.AllToAll(), synapse, weight=weight, delay=delay, name="link")
    net.record(cells)
    net.record(cells, "v")
    return net


def busy(seed=3, dtype="float32"):
    """1,001 cells with a bit of everything."""
    net = fnn.Network(seed=seed, dtype=dtype)
    cell = fnn.LIF(tau_m=fnn.Uniform(10, 30), refractory=fnn.Uniform(0, 3), i_bias=fnn.Normal(260, 20))
    exc = net.add("exc", cell, 801, v=fnn.Uniform(-65, -50))
    inh = net.add("inh", fnn.LIF(i_bias=120), 200, v=fnn.Uniform(-65, -50))
    noise = net.add("noise", fnn.PoissonSource(fnn.Uniform(0, 200)), 150)
    cue = source(net, [0, 0, 5, 5, 5, 40], [0, 70, 3, 3, 69, 1], "cue", size=71)
    delay = fnn.Uniform(0.1, 3)
    ampa, gaba = fnn.ExpCurrent(3, name="ampa"), fnn.ExpConductance(8, -80)
    net.connect(exc, exc, fnn.FixedInDegree(150), ampa, weight=fnn.Normal(8, 3), delay=delay, name="ee")
    net.connect(exc[::2], exc[100:], fnn.Bernoulli(0.02), ampa, weight=fnn.LogNormal(5, 3), delay=delay)
    net.connect(exc, inh, fnn.FixedOutDegree(15), fnn.AlphaCurrent(1), weight=fnn.Normal(30, 5), delay=0.5)
    net.connect(inh, exc, fnn.FixedTotal(20_000, multapses=False), gaba, weight=fnn.Uniform(0, 3), delay=delay)
    net.connect(noise, exc, fnn.FixedInDegree(3), fnn.Delta(), weight=fnn.Uniform(0, 2), delay=delay)
    net.connect(cue, inh, fnn.AllToAll(), fnn.Delta(), weight=fnn.Uniform(0, 2))
    net.drive(exc, fnn.PoissonDrive(3000, ampa, weight=10), name="drive")
    net.drive(inh[5:], fnn.PoissonDrive(fnn.Uniform(0, 9000), fnn.Delta(), weight=0.05), start=3, stop=80)
    for population in (exc, inh, noise, cue):
        net.record(population)
    net.record(exc[::7], "v", every=0.5)
    net.record(exc[60:200], "ampa")
    return net


def contents(run):
    """Everything recorded, as a flat dict of arrays."""
    arrays = {}
    for name, trains in run.spikes.items():
        fields = {
            "times": trains.times,
            "ids": trains.ids,
            "labels": trains.labels,
            "span": np.array([trains.start, trains.stop]),
        }
        arrays |= {f"{name}.{field}": array for field, array in fields.items()}
    for name, variables in run.traces.items():
        for variable, trace in variables.items():
            arrays |= {f"{name}.{variable}.{field}": getattr(trace, field) for field in ("times", "ids", "values")}
    return arrays


def assert_same_bits(actual, expected):
    assert actual.keys() == expected.keys()
    for key, array in expected.items():
        assert (actual[key].dtype, actual[key].shape) == (array.dtype, array.shape), key
        assert actual[key].tobytes() == array.tobytes(), key
