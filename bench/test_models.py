"""Every other model and rule, and what the published networks never vary, beside Brian2.

Each is in cuba's wiring, as a small network and a large one.
"""

import functools
import statistics

import numpy as np
import pytest

import fastnn as fnn
from fastnn.measure import go_on
from harness import seconds

LEAKY = fnn.LIF(v_rest=-49, v_threshold=-50, v_reset=-60, refractory=5)
EXC, INH = fnn.ExpCurrent(5), fnn.ExpCurrent(10)


def sparse(size, cell=LEAKY, exc=(EXC, 16.2), inh=(INH, -90), rule=None, delay=0.8, dtype="float32", **initial):
    net = fnn.Network(seed=1, dtype=dtype)
    cells = net.add("cells", cell, size, **initial or {"v": fnn.Uniform(-60, -50)})
    for senders, (synapse, weight), plasticity in (
        (cells[: size * 4 // 5], exc, rule),
        (cells[size * 4 // 5 :], inh, None),
    ):
        net.connect(
            senders, cells, fnn.Bernoulli(80 / size), synapse, weight=weight, delay=delay, plasticity=plasticity
        )
    net.record(cells)
    return net


def rate_unit(size):
    net = fnn.Network(seed=1)
    units = net.add("cells", fnn.RateUnit(softness=1), size)
    net.connect(units, units, fnn.Bernoulli(80 / size), fnn.Delta(), weight=fnn.Normal(0, 0.3))
    net.record(units)
    return net


def gap_junctions(size):
    net = sparse(size)
    cells = net["cells"]
    net.connect(cells, cells, fnn.Bernoulli(5 / size), fnn.GapJunction(), weight=0.2)  # each acts both ways
    return net


def ou_current(size):
    net = sparse(size)
    net.drive(net["cells"], fnn.OUCurrent(0, 30, 5))
    return net


RULES = {
    "stdp": fnn.STDP(0.1, 0.1, w_max=32),
    "weight_dependent": fnn.WeightDependentSTDP(0.1, 0.1, w_max=32),
    "power_law": fnn.PowerLawSTDP(),
    "triplet": fnn.TripletSTDP(w_max=32),
    "inhibitory": fnn.InhibitorySTDP(0.01, w_max=32),
    "reward": fnn.RewardSTDP(0.1, 0.1, w_max=32, reward=1e-3),
}
NETWORKS = {
    "izhikevich": lambda size: sparse(
        size, fnn.Izhikevich(i_bias=8), (EXC, 0.1), (INH, -1), v=fnn.Uniform(-70, -55), u=fnn.Uniform(-13, -5)
    ),
    "adex": lambda size: sparse(size, fnn.AdEx(i_bias=900), v=fnn.Uniform(-70, -50)),
    "srm": lambda size: sparse(size, fnn.SRM(), (fnn.Delta(), 0.2), (fnn.Delta(), -2), i_bias=fnn.Uniform(500, 700)),
    "rate_unit": rate_unit,
    "double_exp": lambda size: sparse(size, exc=(fnn.DoubleExpConductance(1, 5, 0), 0.2)),
    "nmda": lambda size: sparse(size, exc=(fnn.NMDA(), 0.3)),
    "gap_junctions": gap_junctions,
    "ou_current": ou_current,
    "short_term": lambda size: sparse(size, exc=(EXC, 32.4), rule=fnn.ShortTerm(0.5, 100, 50)),
    **{name: lambda size, rule=rule: sparse(size, rule=rule) for name, rule in RULES.items()},
}


def recorded(size, stride=1):
    net = sparse(size)
    net.record(net["cells"][::stride], "v")
    return net


def with_sources(size, model):
    net = sparse(size)
    net.connect(net.add("sources", model, size), net["cells"], fnn.Bernoulli(20 / size), EXC, weight=5)
    return net


def given_spikes(size):
    """Each source fires once in every 50 ms, for as long as the run lasts."""
    rounds = 100 if size < 10_000 else 10
    steps = np.random.default_rng(0).integers(500, size=(rounds, size)) + 500 * np.arange(rounds)[:, None]
    return with_sources(size, fnn.SpikeSource(fnn.SpikeTrains(steps.ravel() / 10, np.tile(np.arange(size), rounds))))


def tabled_current(size):
    net = sparse(size)
    net.drive(net["cells"], fnn.Current(np.random.default_rng(0).uniform(0, 40, (500, size)), every=10))
    return net


def waveform(size):
    net = sparse(size)
    net.drive(net["cells"], fnn.Current(20 * np.sin(np.arange(50_000) / 100), every=0.1))
    return net


VARIATIONS = {
    "per_neuron": lambda size: sparse(
        size, LEAKY.replace(tau_m=fnn.Uniform(15, 25), v_rest=fnn.Uniform(-50, -48), v_threshold=fnn.Uniform(-51, -49))
    ),
    "float64": lambda size: sparse(size, dtype="float64"),
    "mixed_delays": lambda size: sparse(size, delay=fnn.Uniform(0.1, 20)),
    "long_delays": lambda size: sparse(size, delay=fnn.Uniform(50, 100)),
    "bursts": lambda size: sparse(size, exc=(EXC, 0.01), inh=(INH, -0.01), v=-60),
    "fast_firing": lambda size: sparse(size, LEAKY.replace(i_bias=1000), (EXC, 1), (INH, -5)),
    "recorded": recorded,
    "recorded_thirds": functools.partial(recorded, stride=3),
    "poisson_sources": lambda size: with_sources(size, fnn.PoissonSource(fnn.Uniform(0, 40))),
    "given_spikes": given_spikes,
    "tabled_current": tabled_current,
    "waveform": waveform,
}


def pace(net, duration):
    """Seconds per model second, and the mean rate."""
    times = []
    for _ in range(5):  # each run's recordings are let go before the next
        sim = fnn.Simulator(net)
        times.append(seconds(functools.partial(go_on, sim, duration)))
    return statistics.median(times) / duration * 1000, sim.recorded.spikes["cells"].rates().mean()


@pytest.mark.parametrize(("size", "duration"), [(1000, 5000), (50_000, 500)], ids=["small", "large"])
@pytest.mark.parametrize("name", NETWORKS | VARIATIONS)
def test_model(full, peers, report, name, size, duration):
    duration /= {"rate_unit": 10, "fast_firing": 2, "recorded": 5, "recorded_thirds": 5}.get(name, 1)
    make, dtypes = (NETWORKS | VARIATIONS)[name], ["float64" if name == "float64" else "float32"]
    ours, rate = pace(*(make(size), duration) if full else (make(100), 100))
    assert (rate > 0) != (name == "rate_unit")
    results = peers.brian2(name, duration, size / 4000, dtypes, threads=[1] if size < 10_000 else None)
    assert [result["rates_hz"][0] for result in results] == pytest.approx([rate] * len(results), rel=0.25)
    report.against_fastest(f"{name}, {size:,} neurons, s per model s", ours, results, 4 if name in NETWORKS else 2)


def test_a_tiny_network(full, peers, report):
    duration = 50_000 if full else 100
    ours, rate = pace(sparse(100), duration)
    results = peers.brian2("plain", duration, 100 / 4000, ["float32"], threads=[1])
    assert rate > 0
    report.against_fastest("100 neurons, s per model s", ours, results, 2)


class OwnLeaky(fnn.NeuronModel):
    refractory: float = 5.0
    v: float = fnn.state(-60.0)

    def derivatives(self, current):
        return {"v": (-49 - self.v) / 20 + current / 200}

    def fires(self):
        return self.v >= -50

    def reset(self):
        return {"v": -60}


class OwnCurrent(fnn.SynapseModel):
    level: float = fnn.state()

    def derivatives(self):
        return {"level": -self.level / 5}

    def on_spike(self, weight):
        return {"level": self.level + weight}

    def current(self, v):
        return self.level


class OwnSTDP(fnn.PlasticityRule):
    pre: float = fnn.pre_trace(tau=20)
    post: float = fnn.post_trace(tau=20)

    def on_pre(self, w):
        return fnn.clip(w - 0.1 * self.post, 0, 32)

    def on_post(self, w):
        return fnn.clip(w + 0.1 * self.pre, 0, 32)


@pytest.mark.parametrize(
    ("kind", "own", "built_in"),
    [
        ("neuron", {"cell": OwnLeaky()}, {}),
        ("synapse", {"exc": (OwnCurrent(), 16.2)}, {}),
        ("rule", {"rule": OwnSTDP()}, {"rule": RULES["stdp"]}),
    ],
)
def test_the_users_own(full, report, kind, own, built_in):
    size, duration = (10_000, 2000) if full else (100, 100)
    (ours, rate), (theirs, expected) = (
        pace(sparse(size, **own), duration),
        pace(sparse(size, **built_in), duration),
    )
    assert rate == pytest.approx(expected, rel=0.1)
    report.ratio(f"the user's own {kind}, s per model s", ours, theirs, "the built-in", 0.8)
