"""The networks of bench/test_models.py in Brian2: cuba's wiring, with one thing changed in each."""

import functools

import brian2 as b2
import numpy as np
from brian2 import ms

SYNAPSES = """
    dexc/dt = -exc / (5 * ms) : 1
    dinh/dt = -inh / (10 * ms) : 1"""


def sparse_pair(cells, on_exc, on_inh, delay, **excitatory):
    split = len(cells) * 4 // 5
    links = [
        b2.Synapses(cells[:split], cells, on_pre=on_exc, delay=delay and delay * ms, **excitatory),
        b2.Synapses(cells[split:], cells, on_pre=on_inh, delay=delay and delay * ms),
    ]
    for link in links:
        link.connect(p=min(1, 80 / len(cells)))
    return links


def leaky(scale, current="exc + inh", more="", synapses=SYNAPSES):
    equations = f"dv/dt = (-49 - v + ({current}) / 10) / (20 * ms) : 1 (unless refractory)\n{synapses}\n{more}"
    cells = b2.NeuronGroup(
        round(4000 * scale), equations, threshold="v > -50", reset="v = -60", refractory=5 * ms, method="euler"
    )
    cells.v = "-60 + 10 * rand()"
    return cells


def plain_links(cells):
    return sparse_pair(cells, "exc += 16.2", "inh -= 90", 0.8)


def izhikevich(scale):
    equations = "dv/dt = (0.04 * v * v + 5 * v + 148 - u + exc + inh) / ms : 1\ndu/dt = 0.02 * (0.2 * v - u) / ms : 1"
    cells = b2.NeuronGroup(
        round(4000 * scale), equations + SYNAPSES, threshold="v > 30", reset="v = -65; u += 8", method="euler"
    )
    cells.v, cells.u = "-70 + 15 * rand()", "-13 + 8 * rand()"
    return cells, sparse_pair(cells, "exc += 0.1", "inh -= 1", 0.8)


def adex(scale):
    equations = """
        dv/dt = (30 * (-70.6 - v) + 60 * exp((v + 50.4) / 2) - w + 900 + exc + inh) / (281 * ms) : 1
        dw/dt = (4 * (v + 70.6) - w) / (144 * ms) : 1"""
    cells = b2.NeuronGroup(
        round(4000 * scale), equations + SYNAPSES, threshold="v > 0", reset="v = -70.6; w += 80.5", method="euler"
    )
    cells.v = "-70 + 20 * rand()"
    return cells, plain_links(cells)


def srm(scale):
    equations = """
        dpsp/dt = (bias - psp / 10 + 0.635 * inflow) / ms : 1
        dinflow/dt = -inflow / (2.5 * ms) : 1
        dafter/dt = -after / (10 * ms) : 1
        bias : 1 (constant)
        before : 1"""
    cells = b2.NeuronGroup(
        round(4000 * scale),
        equations,
        threshold="psp + after > 25 and psp + after > before",
        reset="after = -34.9",
        refractory=10 * ms,
        method="euler",
    )
    cells.run_regularly("before = psp + after", when="start")
    cells.bias = "2.5 + rand()"
    return cells, sparse_pair(cells, "inflow += 0.2", "inflow -= 2", 0.8)


def rate_unit(scale):
    cells = b2.NeuronGroup(round(4000 * scale), "inflow : 1\noutput : 1", threshold="False")
    cells.run_regularly("output = 1 / (1 + exp(-inflow))", when="end")
    link = b2.Synapses(cells, cells, "w : 1 (constant)\ninflow_post = w * output_pre : 1 (summed)")
    link.connect(p=80 / len(cells))
    link.w = "0.3 * randn()"
    return cells, [link]


def double_exp(scale):
    synapses = """
        dexc/dt = (1.495 * rise - exc / 5) / ms : 1
        drise/dt = -rise / ms : 1
        dinh/dt = -inh / (10 * ms) : 1"""
    cells = leaky(scale, "-exc * v + inh", synapses=synapses)
    return cells, sparse_pair(cells, "rise += 0.2", "inh -= 90", 0.8)


def nmda(scale):
    """With a jump for each spike as in fastnn, which is far cheaper than summing every gate in every step."""
    synapses = """
        dexc/dt = (rise / 2 - exc / 100) / ms : 1
        drise/dt = -rise / (2 * ms) : 1
        dinh/dt = -inh / (10 * ms) : 1"""
    cells = leaky(scale, "-exc * v / (1 + exp(-0.062 * v) / 3.57) + inh", synapses=synapses)
    on_pre = "opened = 0.632 * (1 - s); s += opened; rise += 0.3 * opened"
    return cells, sparse_pair(cells, on_pre, "inh -= 90", 0.8, model="ds/dt = -s / (100 * ms) : 1 (event-driven)")


def gap_junctions(scale):
    cells = leaky(scale, "exc + inh + gap", "gap : 1")
    link = b2.Synapses(cells, cells, "gap_post = 0.2 * (v_pre - v_post) : 1 (summed)")
    link.connect(p=10 / len(cells))
    return cells, [*plain_links(cells), link]


def ou_current(scale):
    cells = leaky(scale, "exc + inh + noise", "dnoise/dt = -noise / (5 * ms) + 30 * sqrt(2 / (5 * ms)) * xi : 1")
    return cells, plain_links(cells)


def per_neuron(scale):
    equations = "dv/dt = (rest - v + tau * (exc + inh) / 200) / (tau * ms) : 1 (unless refractory)"
    equations += SYNAPSES + "".join(f"\n{name} : 1 (constant)" for name in ("tau", "rest", "theta"))
    cells = b2.NeuronGroup(
        round(4000 * scale), equations, threshold="v > theta", reset="v = -60", refractory=5 * ms, method="euler"
    )
    cells.v, cells.tau = "-60 + 10 * rand()", "15 + 10 * rand()"
    cells.rest, cells.theta = "-50 + 2 * rand()", "-51 + 2 * rand()"
    return cells, plain_links(cells)


def plain(scale):
    cells = leaky(scale)
    return cells, plain_links(cells)


def drawn_delays(low, high, scale):
    cells = leaky(scale)
    links = sparse_pair(cells, "exc += 16.2", "inh -= 90", None)
    for link in links:
        link.delay = f"({low} + {high - low} * rand()) * ms"
    return cells, links


def bursts(scale):
    cells = leaky(scale)
    cells.v = -60
    return cells, sparse_pair(cells, "exc += 0.01", "inh -= 0.01", 0.8)


def fast_firing(scale):
    cells = leaky(scale, "exc + inh + 1000")
    return cells, sparse_pair(cells, "exc += 1", "inh -= 5", 0.8)


def recorded(scale, stride=1):
    cells = leaky(scale)
    return cells, [*plain_links(cells), b2.StateMonitor(cells, "v", record=np.arange(0, len(cells), stride))]


def with_sources(cells, sources):
    link = b2.Synapses(sources, cells, on_pre="exc += 5")
    link.connect(p=20 / len(cells))
    return cells, [*plain_links(cells), sources, link]


def poisson_sources(scale):
    cells = leaky(scale)
    return with_sources(cells, b2.PoissonGroup(len(cells), np.random.default_rng(0).uniform(0, 40, len(cells)) * b2.Hz))


def given_spikes(scale):
    cells = leaky(scale)
    size, rounds = len(cells), 100 if len(cells) < 10_000 else 10
    steps = np.random.default_rng(0).integers(500, size=(rounds, size)) + 500 * np.arange(rounds)[:, None]
    return with_sources(cells, b2.SpikeGeneratorGroup(size, np.tile(np.arange(size), rounds), steps.ravel() / 10 * ms))


def tabled_current(scale):
    cells = leaky(scale, "exc + inh + table(t, i)")
    cells.namespace["table"] = b2.TimedArray(np.random.default_rng(0).uniform(0, 40, (500, len(cells))), 10 * ms)
    return cells, plain_links(cells)


def waveform(scale):
    cells = leaky(scale, "exc + inh + table(t)")
    cells.namespace["table"] = b2.TimedArray(20 * np.sin(np.arange(50_000) / 100), 0.1 * ms)
    return cells, plain_links(cells)


def learning(traces, on_pre, on_post, scale, more=""):
    cells = leaky(scale)
    model = "\n".join(
        ["w : 1", more, *(f"d{name}/dt = -{name} / ({tau} * ms) : 1 (event-driven)" for name, tau in traces.items())]
    )
    links = sparse_pair(cells, on_pre, "inh -= 90", 0.8, model=model, on_post=on_post)
    links[0].w = 16.2
    return cells, links


_PAIR = {"x": 20, "y": 20}
# The weight is brought up to date at each spike, as in fastnn, instead of in every step.
_DRIFT = (
    "fade = exp((moment - t) / (1000 * ms)); moment = t; w = clip(w + 1e-3 * 1000 * c * (1 - fade), 0, 32); c *= fade"
)
_RULES = {
    "stdp": (_PAIR, "w = clip(w - 0.1 * y, 0, 32); x += 1; exc += w", "w = clip(w + 0.1 * x, 0, 32); y += 1"),
    "weight_dependent": (_PAIR, "w -= 0.1 * w / 32 * y; x += 1; exc += w", "w += 0.1 * (1 - w / 32) * x; y += 1"),
    "power_law": ({"x": 15, "y": 30}, "w -= 0.00513 * w * y; x += 1; exc += w", "w += 0.1 * w**0.4 * x; y += 1"),
    "triplet": (
        {"x": 16.8, "y": 33.7, "slow_x": 101, "slow_y": 125},
        "w = clip(w - y * (7e-3 + 2.3e-4 * slow_x), 0, 32); x += 1; slow_x += 1; exc += w",
        "w = clip(w + x * (5e-10 + 6.2e-3 * slow_y), 0, 32); y += 1; slow_y += 1",
    ),
    "inhibitory": (
        _PAIR,
        "w = clip(w + 0.01 * (y - 0.12), 0, 32); x += 1; exc += w",
        "w = clip(w + 0.01 * x, 0, 32); y += 1",
    ),
    "short_term": (
        {"share": 50, "used": 100},
        "share += 0.5 * (1 - share); released = share * (1 - used); used += released; exc += 2 * w * released",
        None,
    ),
}
WORKLOADS = {
    each.__name__: each for each in (izhikevich, adex, srm, rate_unit, double_exp, nmda, gap_junctions, ou_current)
}
WORKLOADS |= {each.__name__: each for each in (per_neuron, plain, bursts, recorded, poisson_sources, tabled_current)}
WORKLOADS |= {"float64": plain, "given_spikes": given_spikes, "fast_firing": fast_firing, "waveform": waveform}
WORKLOADS["recorded_thirds"] = functools.partial(recorded, stride=3)
WORKLOADS["mixed_delays"] = functools.partial(drawn_delays, 0.1, 20)
WORKLOADS["long_delays"] = functools.partial(drawn_delays, 50, 100)
WORKLOADS |= {name: functools.partial(learning, *rule) for name, rule in _RULES.items()}
WORKLOADS["reward"] = functools.partial(
    learning,
    _PAIR,
    f"{_DRIFT}; c -= 0.1 * y; x += 1; exc += w",
    f"{_DRIFT}; c += 0.1 * x; y += 1",
    more="c : 1\nmoment : second",
)
