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


def plastic_net(rule, wiring):
    net = fnn.Network(seed=5)
    cells = net.add("cells", fnn.LIF(i_bias=fnn.Uniform(200, 1500)), 200, v=fnn.Uniform(-65, -50))
    learning = {"plasticity": [rule, fnn.ShortTerm(0.4, 50, 20)], "name": "learnt"}
    net.connect(
        cells, cells, wiring, fnn.ExpCurrent(3), weight=fnn.Uniform(5, 30), delay=fnn.Uniform(0.1, 4), **learning
    )
    net.connect(
        cells[150:], cells, fnn.Bernoulli(0.1), fnn.Delta(), weight=fnn.Uniform(-1, 0), delay=fnn.Uniform(0.1, 9)
    )
    net.drive(cells, fnn.OUCurrent(0, 100, 5))
    net.record(cells)
    net.record(cells[::9], "v", every=0.7)
    net.record(net["learnt"], "weight", every=11, mean=True)
    return net


def everything(dtype="float32", with_functions=False):
    """Every kind of part that keeps a state or has a description of its own."""
    net, delay, ampa = fnn.Network(seed=9, dtype=dtype), fnn.Uniform(0.1, 4), fnn.ExpCurrent(3, name="ampa", initial=2)
    adex = net.add("adex", fnn.AdEx(i_bias=fnn.Uniform(700, 1500)), 150, v=fnn.Uniform(-70, -45))
    kernel = {"epsilon": lambda t: t * np.exp(-t), "epsilon_length": 8} if with_functions else {}
    srm = net.add("L2/3 é", fnn.SRM(escape=True, escape_width=20, **kernel), positions=fnn.grid((9, 8)), period=(9, 8))
    units = net.add("units", fnn.RateUnit(softness=1), 70)
    noise = net.add("noise", fnn.PoissonSource(np.linspace(0, 20_000, 70)), 70)
    tabled = net.add("tabled", fnn.PoissonSource([100, 900, 0, 500], every=2), 66)
    cue = source(net, [0, 0, 5, 5, 7.3, 9], [0, 70, 3, 3, 1, 1], "cue", size=71)
    rule = [fnn.RewardSTDP(0.3, 0.3, w_max=40, reward=1e-2), fnn.ShortTerm(0.4, 50, 20)]
    net.drive(adex[::-1], fnn.PoissonDrive(3000, fnn.AlphaCurrent(1), weight=10), name="poisson")
    net.connect(adex, adex, fnn.Bernoulli(0.1), ampa, weight=20, delay=delay, plasticity=rule, name="learnt")
    net.connect(adex, adex, fnn.SameAs(net["learnt"]), fnn.NMDA(), weight=0.2, delay=2)
    net.connect(noise, adex[5:], fnn.FixedInDegree(3), ampa, weight=fnn.Normal(5, 1, low=0), delay=delay, name="static")
    net.connect(tabled, srm, fnn.FixedTotal(500, multapses=False), fnn.Delta(), weight=fnn.LogNormal(1, 1), delay=delay)
    net.connect(cue, srm[[7, 3, 70]], fnn.AllToAll(), fnn.Delta(), weight=1, delay=3, name="cued")
    net.connect(adex, adex, fnn.Bernoulli(0.03, autapses=False), fnn.GapJunction(), weight=1, name="gap")
    net.connect(units, units, fnn.Bernoulli(0.2), fnn.Delta(), weight=fnn.Normal(0, 1), delay=delay, name="graded")
    net.connect(units[:30], adex[:20], fnn.Matrix(np.triu(np.arange(600).reshape(30, 20)) / 1e4), fnn.Delta())
    net.drive(adex[100:], fnn.Current(np.linspace(0, 300, 30), every=0.6), start=1, name="ramp")
    net.drive(adex[:90], fnn.NoiseCurrent(0, 200, every=0.7), stop=15)
    net.drive(srm, fnn.OUCurrent(100, 100, 5))
    for population in (adex, srm, noise, tabled, cue):
        net.record(population)
    net.record(adex[::7], "v", every=0.5, start=1)
    net.record(adex, "ampa", mean=True, stop=11)
    net.record(units[:0], "output")
    net.record(srm, "v", every=0.3)
    net.record(net["learnt"], "weight", every=2)
    return net


def whole_state(sim):
    """Every trial's recordings, and every variable and weight."""
    net, arrays = sim.network, {"time": np.array(sim.time)}
    for run in sim.recorded.trials:
        arrays |= {f"{run.trial}.{key}": array for key, array in contents(run).items()}
        arrays[f"{run.trial}.events"] = np.array(run.timings.synaptic_events)
    arrays |= {f"{each.name}.{name}": sim.get(each, name) for each in net.populations for name in each.variables}
    return arrays | {f"weight {each.index}": sim.synapses(each).weight for each in net.connections}


def meddle(sim, stage):
    """Change all that can be changed."""
    net = sim.network
    sim.set(net["adex"][::3], i_bias=fnn.Uniform(700, 1200), v=-60 - stage)
    sim.set(net["noise"], rate=fnn.Uniform(0, 300))
    sim.set(net["tabled"], rate=np.arange(20.0) * (30 + stage))
    sim.set(net["cue"][:2], trains=fnn.SpikeTrains(sim.time + np.array([0, 0, 0.3, 9]), [0, 1, 1, 0]))
    sim.set(net["poisson"], rate=2000 + stage)
    sim.set(net["ramp"], values=np.linspace(0, 400 + stage, 30))
    sim.set(net["static"], weight=fnn.Uniform(0, 30))
    sim.set(net["cued"], weight=1.5 + stage)
    sim.set(net["gap"], weight=fnn.Uniform(0, 2))
    sim.set(net["graded"], weight=fnn.Normal(0, 0.5))
    sim.set(net["learnt"], reward=0.01 * stage, learning=stage != 2)
