"""A wrong argument gets a clear error where it is given."""

import numpy as np
import pytest

import fastnn as fnn

DESCRIBING = {
    "fnn.LIF(tau_mem=10)": "no parameter 'tau_mem'. Did you mean 'tau_m'",
    "fnn.LIF(tau_m=-1)": "LIF: tau_m=-1 .* positive",
    "fnn.LIF(c_m=[1, 2, 0])": r"c_m\[2\]=0",
    "fnn.LIF(v_rest=nan)": "v_rest=nan",
    "fnn.LIF(i_bias=1e300)": "i_bias=1e.300",
    "fnn.Uniform(0, 10**400)": "high is too large",
    "fnn.generate.poisson(10**400, 1)": "rate is too large",
    "fnn.LIF(v_rest='-65')": "must be a number, an array or a distribution",
    "fnn.LIF(tau_m=fnn.Normal(10, 10))": "give it bounds",
    "fnn.LIF(v_reset=-40)": "v_reset=-40 must lie below v_threshold=-50",
    "fnn.LIF(v=-60)": "no parameter 'v'",
    "fnn.ExpCurrent()": "needs a value for tau",
    "fnn.ExpCurrent(1, 2)": "too many values",
    "fnn.ExpConductance(5, 0, initial=-1)": "initial=-1",
    "fnn.Delta(name='x')": "no variable",
    "fnn.PoissonSource(-1)": "rate=-1",
    "fnn.SpikeSource([1, 2])": "must be a SpikeTrains",
    "fnn.Uniform(2, 1)": "high=1 lies below low=2",
    "fnn.Normal(0, -1)": "std=-1",
    "fnn.Normal(0, 1, low=99)": "next to nothing",
    "fnn.LogNormal(0, 1)": "mean=0",
    "fnn.Bernoulli(1.5)": "p=1.5 .* from 0 to 1",
    "fnn.FixedInDegree(2.5)": "k=2.5 must be a whole number",
    "fnn.FixedTotal(nan)": "n=nan",
    "fnn.AllToAll(autapses='no')": "True or False",
    "fnn.Pairs([0, 1], [0])": "2 sources and 1 targets",
    "fnn.Pairs([-1], [0])": r"source\[0\]=-1",
    "fnn.Pairs([0.5], [0])": "whole numbers",
    "fnn.Network(dt=0)": "dt=0",
    "fnn.Network(seed=-1)": "seed=-1",
    "fnn.Network(dtype='float16')": "'float32' or 'float64'",
    "fnn.SpikeTrains([1, 2], [0])": "one id a spike",
    "fnn.SpikeTrains([nan], [0])": r"times\[0\]=nan",
    "fnn.SpikeTrains([1], [3], size=3)": "index from 0 to 2",
    "fnn.SpikeTrains([11], [0], stop=10)": "from start=0 to stop=10",
    "net.add('cells', fnn.LIF(), 3)": "is taken",
    "net.add('x', fnn.LIF, 3)": "must be a neuron or a source",
    "net.add('x', fnn.LIF(), 0)": "size=0",
    "net.add('x', fnn.LIF(), 3, V=1)": "Did you mean 'v'",
    "net.add('x', fnn.LIF(), 3, v=[1, 2])": r"'x': v has shape \(2,\)",
    "net.add('x', fnn.LIF(tau_m=[1, 2]), 3)": "tau_m has shape",
    "net.add('x', fnn.LIF(refractory=0.25), 3)": "use 0.2 or 0.3",
    "net.add('x', fnn.SpikeSource(fnn.SpikeTrains([1], [1])), 3)": "2 trains for 3 neurons",
    "net['cell']": "Did you mean 'cells'",
    "cells[10]": "Index 10 is out of range",
    "cells[[1, 1]]": "selected twice",
    "cells[[True, False]]": "needs 10 entries",
    "cells[1.5]": "cannot select",
    "connect(source=foreign)": "another network",
    "connect(target=foreign[:2])": "another network",
    "connect(target=noise)": "takes no input",
    "connect(source='cells')": "what net.add returned",
    "connect(rule=fnn.AllToAll)": "is a class",
    "connect(rule=fnn.SameAs(foreign_link))": "another network",
    "connect(rule=fnn.SameAs(link), source=cells[:3])": "needs 10 and 10",
    "connect(rule=fnn.OneToOne(), source=cells[:3])": "as many of each",
    "connect(rule=fnn.Pairs([3], [0]), source=cells[:3])": "from 0 to 2",
    "connect(rule=fnn.FixedInDegree(10, autapses=False, multapses=False))": "only 9 sources",
    "connect(rule=fnn.FixedOutDegree(1), target=cells[:0])": "only 0 targets",
    "connect(rule=fnn.FixedTotal(101, multapses=False))": "only 100 pairs",
    "connect(weight=nan)": "weight=nan",
    "connect(weight=np.ones((3, 10)))": r"shape \(10, 10\)",
    "connect(weight=np.ones(10), rule=fnn.Bernoulli(0.1))": r"matrix of shape \(10, 10\)\.",
    "connect(weight=[[1, 2], [3]])": "unequal length",
    "connect(weight=-1, synapse=fnn.ExpConductance(5, -80))": "reversal",
    "connect(weight=fnn.Normal(1, 1), synapse=fnn.ExpConductance(5, 0))": "give it bounds",
    "connect(synapse=fnn.ExpCurrent(9, name='ampa'))": "other kinetics",
    "connect(synapse=fnn.ExpCurrent(9, name='v'))": "already a name",
    "connect(synapse=fnn.ExpCurrent([1, 2]))": "tau has shape",
    "[connect(synapse=fnn.ExpCurrent(5, name='ampa', initial=x)) for x in (1, 2)]": "another initial value",
    "connect(delay=0)": "shorter than one step",
    "connect(delay=-1)": "delay=-1",
    "connect(delay=1e9)": "past the limit",
    "connect(delay=fnn.Uniform(-2, -1))": "negative",
    "net.drive(cells, fnn.PoissonDrive([1, 2], fnn.Delta(), weight=1))": "rate has shape",
    "net.drive(cells, fnn.PoissonDrive(1, fnn.Delta(), weight=1), start=5, stop=2)": "before start",
    "net.record(cells, 'vm')": "Did you mean 'v'",
    "net.record(noise, 'v')": "no variable 'v'",
    "net.record(cells, every=1)": "for state variables",
    "net.record(cells, 'v', every=0.25)": "use 0.2 or 0.3",
    "net.record(cells, start=5)": "give this one a name",
    "fnn.Izhikevich(c=40)": "c=40 must lie below v_peak",
    "fnn.AdEx(method='rk5')": "one of 'auto', 'euler'",
    "fnn.SRM(eta=3)": "must be a function",
    "fnn.NMDA(tau_decay=[1, 2])": "single number",
    "fnn.STDP(-1, 1)": "a_plus=-1",
    "fnn.STDP(1, 1, w_min=2, w_max=1)": "w_min=2 lies above w_max=1",
    "fnn.STDP(1, 1, delay='somatic')": "one of 'axonal', 'dendritic'",
    "fnn.ShortTerm(2, 10)": "u=2 .* from 0 to 1",
    "fnn.NoiseCurrent(0, 1)": "every",
    "fnn.OUCurrent(0, 1, 0)": "tau=0",
    "fnn.PoissonDrive(1, fnn.NMDA(), weight=1)": "connect a PoissonSource",
    "fnn.Distance(0.5)": "must be a function",
    "fnn.Matrix([1, 2])": "must be .source, target.",
    "fnn.Matrix([[nan]])": "=nan",
    "net.add('x', fnn.LIF(), 3, positions=np.ones((3, 4)))": "1 to 3 coordinates",
    "net.add('x', fnn.LIF(), 3, period=1)": "needs positions",
    "net.add('x', fnn.SRM(epsilon=lambda t: t * nan), 3)": "epsilon",
    "net.add('x', fnn.PoissonSource(np.ones((5, 2)), every=1), 3)": r"\(times, 3\)",
    "fnn.Network(dt=1000).add('x', fnn.PoissonSource([1, 2e8]), 2)": "spikes in one step",
    "connect(weight=None)": "needs weight=",
    "connect(rule=fnn.Distance(np.exp))": "'cells' has none",
    "connect(rule=fnn.Matrix(np.eye(3)))": r"which is \(10, 10\)",
    "connect(plasticity=fnn.STDP(1, 1, w_max=0.5))": "at most 0.5, the bounds of STDP",
    "connect(plasticity=fnn.STDP)": "is a class",
    "connect(plasticity=[fnn.STDP(1, 1), fnn.TripletSTDP()])": "one of each",
    "connect(plasticity=fnn.STDP(1, 1, delay='dendritic'), delay=1000)": "past the limit",
    "connect(synapse=fnn.GapJunction(), delay=1)": "has no delay",
    "connect(synapse=fnn.GapJunction(), source=noise)": "no v for a GapJunction",
    "connect(synapse=fnn.GapJunction(), plasticity=fnn.STDP(1, 1))": "need spikes",
    "net.drive(cells, fnn.Current([1, 2]))": "give every=",
    "net.drive(cells, fnn.Current([1, 2], every=0.25))": "use 0.2 or 0.3",
    "net.record(link, 'weight')": "how often",
    "net.record(link, 'weight', every=1)": "a name=",
    "fnn.Simulator(net, threads=0)": "threads=0",
    "fnn.Simulator(fnn.Network())": "no neurons",
    "fnn.Simulator(fnn.zoo.cuba)": "must be a Network",
    "fnn.zoo.cuba(scale=-1)": "scale=-1",
}
SIMULATING = {
    "sim.run(-1)": "duration=-1",
    "sim.run(0.25)": "use 0.2 or 0.3",
    "sim.run(nan)": "duration=nan",
    "sim.run(1).spikes['cell']": "Did you mean 'cells'",
    "sim.run(1).trials[3]": "no trial 3",
    "sim.get(cells, 'u')": "no variable or parameter 'u'",
    "sim.get(foreign, 'v')": "another network",
    "sim.get(net.add('late', fnn.LIF(), 1), 'v')": "added after",
    "sim.set(cells, v=nan)": "v=nan",
    "sim.set(cells, tau_m=0)": "tau_m=0",
    "sim.set(cells, v=[1, 2])": "v has shape",
    "sim.set(cells, refractory=0.25)": "use 0.2 or 0.3",
    "sim.set(cells, i_bais=1)": "Did you mean 'i_bias'",
    "sim.set(noise, rate=-1)": "rate=-1",
    "sim.set(link, weight=[1, 2])": "each of the 100 synapses",
    "sim.set(link, delay=1)": "no variable or parameter 'delay'",
    "sim.set(link, learning=False)": "no variable or parameter 'learning'",
    "sim.normalise(link, -1)": "flip the sign",
    "sim.synapses(foreign_link)": "another network",
    "sim.synapses(connect())": "added after",
    "sim.reset(keep=['weigth'])": "Did you mean 'weight'",
}


def scene():
    net = fnn.Network()
    cells, noise = net.add("cells", fnn.LIF(), 10), net.add("noise", fnn.PoissonSource(1), 10)
    defaults = {
        "source": cells,
        "target": cells,
        "rule": fnn.AllToAll(),
        "synapse": fnn.ExpCurrent(5, name="ampa"),
        "weight": 1,
    }
    net.record(cells)
    link = net.connect(**defaults)
    return {
        "net": net,
        "cells": cells,
        "noise": noise,
        "link": link,
        "connect": lambda **changes: net.connect(**defaults | changes),
    }


@pytest.mark.parametrize(("code", "message"), (DESCRIBING | SIMULATING).items())
def test_it_is_refused(code, message):
    other = scene()
    names = scene() | {"fnn": fnn, "np": np, "nan": np.nan, "foreign": other["cells"], "foreign_link": other["link"]}
    if code in SIMULATING:
        names["sim"] = fnn.Simulator(names["net"])
    with pytest.raises((ValueError, TypeError), match=message):
        eval(code, names)


def test_a_drawn_value_is_checked_too():
    net = fnn.Network(seed=1)
    net.add("cells", fnn.LIF(v_reset=fnn.Uniform(-60, -40)), 100)
    with pytest.raises(ValueError, match="must lie below v_threshold"):
        fnn.Simulator(net)


@pytest.mark.parametrize(
    ("size", "rule"), [(10**13, fnn.OneToOne()), (10**7, fnn.AllToAll()), (10**7, fnn.FixedInDegree(10**6))]
)
def test_a_network_that_cannot_fit_is_refused_with_the_estimate(tmp_path, size, rule):
    net = fnn.Network()
    cells = net.add("cells", fnn.LIF(), size)
    net.connect(cells, cells, rule, fnn.Delta(), weight=1)
    net.record(cells)
    with pytest.raises(MemoryError, match=r"needs about [\d,.]+ GB"):
        fnn.Simulator(net, store=tmp_path / "run.h5")
    assert not list(tmp_path.iterdir())


def test_a_trace_that_cannot_fit_is_refused_before_the_run():
    names = scene()
    names["net"].record(names["cells"], "v")
    sim = fnn.Simulator(names["net"])
    with pytest.raises(MemoryError, match="store"):
        sim.run(1e12)
    assert sim.run(1).time == 1


def test_models_are_frozen():
    with pytest.raises(AttributeError, match="replace"):
        fnn.LIF().tau_m = 3
