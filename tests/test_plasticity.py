"""Plasticity against sums over pairs of spikes, and against NEST."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import fastnn as fnn
from networks import COUNTER, assert_same_bits, contents, source

PUPIL = fnn.LIF(v_rest=0, v_reset=0, v_threshold=1e9, refractory=0)


class Multiplicative(fnn.PlasticityRule):
    rate: float = 0.01
    pre: float = fnn.pre_trace(tau=20)
    post: float = fnn.post_trace(tau=20)

    def on_pre(self, w):
        return w - self.rate * w * self.post

    def on_post(self, w):
        return w + self.rate * (1 - w) * self.pre


class Nearest(fnn.PlasticityRule):
    pre: float = fnn.pre_trace(tau=10, nearest=True)
    post: float = fnn.post_trace(tau=10, nearest=True)

    def on_pre(self, w):
        return w - 0.01 * self.post

    def on_post(self, w):
        return w + 0.02 * self.pre


def paired(pre, post, rule, *, synapse=None, wiring=None, dtype="float64", **options):
    """Sources that fire the trains `pre`, onto cells that are made to fire the trains `post`."""
    net = fnn.Network(seed=1, dtype=dtype)
    senders, teachers = (
        source(
            net,
            np.concatenate(trains) - shift,
            np.repeat(np.arange(len(trains)), list(map(len, trains))),
            name,
            size=len(trains),
        )
        for name, trains, shift in (("pre", pre, 0), ("teacher", post, 0.1))
    )
    cells = net.add("cells", PUPIL, len(post))
    net.connect(teachers, cells, fnn.OneToOne(), fnn.Delta(), weight=1e10)
    synapse = synapse or fnn.ExpCurrent(1e15, name="received")
    net.connect(
        senders,
        cells,
        wiring or fnn.AllToAll(),
        synapse,
        plasticity=rule,
        name="link",
        **{"weight": 0.5, "delay": 1} | options,
    )
    return net


def weights_after(net, duration, **options):
    sim = fnn.Simulator(net, **options)
    sim.run(duration)
    return sim.get(net["link"], "weight")


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("delay", "change"), [("axonal", 0.0063763), ("dendritic", 0.0057695)])
def test_a_weight_is_up_to_date_without_another_spike(delay, change, dtype):
    net = paired([[10]], [[20]], fnn.STDP(0.01, 0.01, 20, 20, w_max=1, delay=delay), dtype=dtype)
    assert weights_after(net, 30) - 0.5 == pytest.approx([change], abs=1e-7)


@pytest.mark.parametrize("synapse", [fnn.Delta(), fnn.ExpCurrent(1)])
@pytest.mark.parametrize(("delay", "post", "change"), [("axonal", 11, 0.01), ("dendritic", 9, 0)])
def test_ties_potentiate_with_axonal_delay_and_count_for_nothing_with_dendritic(delay, post, change, synapse):
    net = paired([[10]], [[post]], fnn.STDP(0.01, 0.02, delay=delay), synapse=synapse)
    assert weights_after(net, 11) - 0.5 == pytest.approx([change])


def total(times, now, tau):
    return sum(math.exp((time - now) / tau) for time in times)


def latest(times, now):
    return math.exp((times[-1] - now) / 10) if times else 0


# For each rule, what a presynaptic and a postsynaptic spike do to w, given the earlier spikes that they pair with.
RULES = {
    "additive": (
        fnn.STDP(0.03, 0.04, 7, 13, w_min=0.1, w_max=0.9),
        lambda w, t, pre, post: max(w - 0.04 * total(post, t, 13), 0.1),
        lambda w, t, pre, post: min(w + 0.03 * total(pre, t, 7), 0.9),
    ),
    "weight-dependent": (
        fnn.WeightDependentSTDP(0.03, 0.04, 7, 13, w_min=0.1, w_max=2.1, mu_plus=0.7),
        lambda w, t, pre, post: max(w - 0.04 * (w - 0.1) / 2 * total(post, t, 13), 0.1),
        lambda w, t, pre, post: min(w + 0.03 * ((2.1 - w) / 2) ** 0.7 * total(pre, t, 7), 2.1),
    ),
    "power-law": (
        fnn.PowerLawSTDP(0.01, 0.9, 0.4, 15, 30),
        lambda w, t, pre, post: max(w - 0.009 * w * total(post, t, 30), 0),
        lambda w, t, pre, post: w + 0.01 * w**0.4 * total(pre, t, 15),
    ),
    "triplet": (
        fnn.TripletSTDP(1e-3, 2e-4, 2e-3, 3e-4, w_max=5),
        lambda w, t, pre, post: max(w - total(post, t, 33.7) * (2e-3 + 3e-4 * total(pre, t, 101)), 0),
        lambda w, t, pre, post: min(w + total(pre, t, 16.8) * (1e-3 + 2e-4 * total(post, t, 125)), 5),
    ),
    "inhibitory": (
        fnn.InhibitorySTDP(0.002, 50, 20, w_max=3),
        lambda w, t, pre, post: np.clip(w + 0.002 * (total(post, t, 20) - 2), 0, 3),
        lambda w, t, pre, post: min(w + 0.002 * total(pre, t, 20), 3),
    ),
    "the user's": (
        Multiplicative(),
        lambda w, t, pre, post: w - 0.01 * w * total(post, t, 20),
        lambda w, t, pre, post: w + 0.01 * (1 - w) * total(pre, t, 20),
    ),
    "nearest": (
        Nearest(),
        lambda w, t, pre, post: w - 0.01 * latest(post, t),
        lambda w, t, pre, post: w + 0.02 * latest(pre, t),
    ),
}


def brute_force(on_pre, on_post, pre, post, delay, is_dendritic):
    """The last weight, and the sum of those that were carried. Times are in steps."""
    events = [(step + delay * (not is_dendritic), is_dendritic, "pre") for step in pre]
    events += [(step + delay * is_dendritic, not is_dendritic, "post") for step in post]
    w, carried, earlier = 0.5, 0, {"pre": [], "post": []}
    for step, _, side in sorted(events):
        now = step / 10
        if side == "pre":
            w = on_pre(w, now, earlier["pre"], [time for time in earlier["post"] if time < now])
            carried += w
        else:
            w = on_post(w, now, earlier["pre"], earlier["post"])
        earlier[side].append(now)
    return w, carried


@pytest.mark.parametrize("name", RULES)
@settings(max_examples=8)
@given(
    seed=st.integers(0, 2**32), is_dendritic=st.booleans(), threads=st.integers(1, 2), busiest=st.sampled_from([5, 250])
)
def test_rules_match_a_sum_over_pairs(many_cores, name, seed, is_dendritic, threads, busiest):
    random, (rule, on_pre, on_post) = np.random.default_rng(seed), RULES[name]
    pre = [np.sort(random.integers(0, 400, random.integers(12))) for _ in range(3)]
    post = [np.unique(random.integers(1, 400, random.integers(busiest if cell % 33 == 0 else 9))) for cell in range(70)]
    pairs, delays = (
        fnn.Pairs(*random.integers(0, [[3], [70]], (2, 150))),
        random.integers(1, random.choice([2, 4, 20]), 150),
    )
    rule = rule.replace(delay="dendritic" if is_dendritic else "axonal")
    net = paired([each / 10 for each in pre], [each / 10 for each in post], rule, wiring=pairs, delay=delays / 10)
    sim = fnn.Simulator(net, threads=threads)
    for duration in (13.7, 0.1, 31.2):
        sim.run(duration)
        synapses = sim.synapses(net["link"])
    rows = zip(synapses.source, synapses.target, np.rint(synapses.delay * 10), strict=True)
    weights, carried = np.transpose(
        [brute_force(on_pre, on_post, pre[i], post[j], delay, is_dendritic) for i, j, delay in rows]
    )
    np.testing.assert_allclose(synapses.weight, weights, rtol=1e-10, atol=1e-12)
    np.testing.assert_allclose(
        sim.get(net["cells"], "received"), np.bincount(synapses.target, carried, 70), rtol=1e-9, atol=1e-12
    )


def test_rows_longer_than_a_tile_learn_too():
    post = [np.arange(1, 1 + cell % 5) * 3.0 for cell in range(1300)]
    rule, on_pre, on_post = RULES["triplet"]
    expected = [brute_force(on_pre, on_post, [0, 50, 200], np.rint(each * 10), 10, False)[0] for each in post]
    np.testing.assert_allclose(weights_after(paired([[0, 5, 20]], post, rule), 30, threads=1), expected, rtol=1e-12)


NEST_RULES = {
    "reward": fnn.RewardSTDP(0.5, 0.4, 15, 30, w_max=50, tau_eligibility=200, reward=0.002),
    "additive": fnn.STDP(0.5, 0.55, 15, 30, w_max=50),
    "weight-dependent": fnn.WeightDependentSTDP(0.5, 0.55, 15, 30, w_max=50, mu_plus=0.6),
    "power-law": fnn.PowerLawSTDP(0.1, 0.0513, 0.4, 15, 30),
    "triplet": fnn.TripletSTDP(0.05, 0.06, 0.07, 0.02, tau_plus=15, tau_minus=30, w_max=50),
    "inhibitory": fnn.InhibitorySTDP(0.05, target_rate=5, tau=30, w_max=50),
    "short-term": fnn.ShortTerm(0.2, 150, 40),
}


@pytest.mark.parametrize("name", NEST_RULES)
def test_each_spike_carries_nests_weight(name):
    nest = json.loads((Path(__file__).parents[1] / "data" / "nest_plasticity.json").read_text())
    rule = NEST_RULES[name] if name == "short-term" else NEST_RULES[name].replace(delay="dendritic")
    net = paired([nest["pre"]], [nest["post"]], rule, weight=20, delay=2)
    net.record(net["cells"], "received")
    trace = fnn.Simulator(net).run(1020).traces["cells"]["received"]
    received = trace.values[np.searchsorted(trace.times, np.add(nest["pre"], 2)), 0]
    np.testing.assert_allclose(np.diff(received, prepend=0), nest["weights"][name], atol=1e-9)


def test_short_term_plasticity_scales_what_a_timing_rule_has_learnt():
    net = paired([[10, 30]], [[20]], [fnn.STDP(0.1, 0.05), fnn.ShortTerm(0.5, 100, 0)])
    sim = fnn.Simulator(net)
    sim.run(40)
    weight = 0.5 + 0.1 * math.exp(-9 / 20) - 0.05 * math.exp(-11 / 20)
    assert sim.get(net["link"], "weight") == pytest.approx([weight])
    assert sim.get(net["cells"], "received") == pytest.approx([0.25 + weight * 0.5 * (1 - 0.5 * math.exp(-0.2))])
    sim.reset()
    sim.run(12)
    assert sim.get(net["cells"], "received") == pytest.approx([0.25])


def test_short_term_plasticity_follows_each_source_through_mixed_delays():
    net = fnn.Network(seed=1, dtype="float64")
    cells = net.add("cells", COUNTER, 100)
    rule = fnn.ShortTerm(0.5, 10, 0)
    net.connect(
        source(net, [0, 10, 5], [0, 0, 1]),
        cells,
        fnn.AllToAll(),
        fnn.Delta(),
        weight=1,
        delay=fnn.Uniform(0, 9),
        plasticity=rule,
    )
    sim = fnn.Simulator(net)
    assert sim.run(20).timings.synaptic_events == 300
    np.testing.assert_allclose(sim.get(cells, "v"), 1.5 - 0.25 / math.e)


@pytest.mark.parametrize("delay", ["axonal", "dendritic"])
def test_reward_turns_eligibility_into_weight(delay):
    pre, post, rewards = [10, 45, 80], [20, 42, 60, 61, 62], [(30, 0), (25, 0.02), (15, -0.01), (30, 0.005)]
    net = paired([pre], [post], fnn.RewardSTDP(0.1, 0.12, 20, 20, tau_eligibility=50, delay=delay))
    sim = fnn.Simulator(net)
    for duration, reward in rewards:
        sim.set(net["link"], reward=reward)
        sim.run(duration)
    # A dendritic synapse handles both kinds of spike one delay late.
    pairs = [(a + 1, b + 2 * (delay == "dendritic")) for a in pre for b in post]
    kicks = [(max(a, b), (0.1 if b > a else -0.12) * math.exp(-abs(a - b) / 20)) for a, b in pairs]
    edges, change = np.cumsum([0, *(duration for duration, _ in rewards)]), 0
    for (_, reward), start, stop in zip(rewards, edges, edges[1:], strict=False):
        change += sum(
            reward * size * 50 * (math.exp(min(time - start, 0) / 50) - math.exp(min(time - stop, 0) / 50))
            for time, size in kicks
        )
    assert sim.get(net["link"], "eligibility") == pytest.approx(
        [sum(size * math.exp((time - 100) / 50) for time, size in kicks)]
    )
    assert sim.get(net["link"], "weight") - 0.5 == pytest.approx([change], rel=1e-9)


def test_inhibitory_plasticity_strengthens_negative_weights_downward():
    rule = fnn.InhibitorySTDP(0.1, target_rate=0, w_max=-9)
    assert weights_after(paired([[10]], [[11]], rule, weight=-1), 20) == pytest.approx([-1.1])


def test_no_rule_makes_a_conductance_negative():
    net = paired([[10]], [[10]], Nearest(), synapse=fnn.ExpConductance(1, 0), weight=0.001)
    assert weights_after(net, 20) == [0]


def test_learning_can_be_paused():
    net = paired([[10, 110, 210]], [[12, 112, 212]], fnn.STDP(0.1, 0, 1, 1))
    sim, weights = fnn.Simulator(net), []
    for learning in (True, False, True):
        sim.set(net["link"], learning=learning)
        sim.run(100)
        weights += list(sim.get(net["link"], "weight"))
    assert weights == pytest.approx(0.5 + np.array([1, 1, 2]) * 0.1 / math.e)


def test_a_weight_that_is_set_forgets_the_pairs_before():
    net = paired([[10]], [[12, 31]], fnn.STDP(0.1, 0.1))
    sim = fnn.Simulator(net)
    sim.run(20)
    sim.set(net["link"], weight=2, a_plus=1)
    sim.run(20)
    assert sim.get(net["link"], "weight") == pytest.approx([2 + 1 / math.e])


@pytest.mark.parametrize("weight", [0.5, fnn.Uniform(0, 1)])
def test_weights_go_back_on_reset_unless_kept(weight):
    net = paired([[10]], [[12]], fnn.STDP(0.1, 0.1), weight=weight)
    sim, changes = fnn.Simulator(net), []
    initial = sim.get(net["link"], "weight")
    for keep in (("weight",), (), ()):
        sim.run(13)
        sim.reset(keep=keep)
        changes += list(sim.get(net["link"], "weight") - initial)
    assert changes == pytest.approx([0.1 * math.exp(-0.05), 0, 0])


@pytest.mark.parametrize("stored", [False, True])
def test_weights_can_be_recorded(tmp_path, stored):
    net = paired([[10]], [[11], [31]], fnn.STDP(0.1, 0.1))
    net.record(net["link"], "weight", every=10, start=5, stop=40)
    net.record(net["link"], "weight", every=20, mean=True)
    run = fnn.Simulator(net, store=tmp_path / "run.h5" if stored else None).run(50)
    traces, late = (fnn.load(tmp_path / "run.h5") if stored else run).traces["link"], 0.5 + 0.1 / math.e
    assert (traces["weight"].times.tolist(), traces["weight"].unit) == ([10, 20, 30, 40], "pA")
    np.testing.assert_allclose(traces["weight"].values, [[0.5, 0.5], [0.6, 0.5], [0.6, 0.5], [0.6, late]])
    np.testing.assert_allclose(traces["mean_weight"].values, [[0.55], [(0.6 + late) / 2]])


@pytest.mark.parametrize("rule", [None, fnn.STDP(0.1, 0.1)])
def test_each_targets_weights_can_be_normalised(many_cores, rule):
    net = paired([[1]] * 9, [[3]] * 130, rule, wiring=fnn.Bernoulli(0.3), weight=fnn.Uniform(0, 1))
    sim = fnn.Simulator(net, threads=3)
    sim.run(5)
    before = sim.synapses(net["link"])
    sim.normalise(net["link"], 7)
    np.testing.assert_allclose(
        sim.get(net["link"], "weight"), 7 * before.weight / np.bincount(before.target, before.weight)[before.target]
    )


def learning_network(record_weights=False):
    net = fnn.Network(seed=2)
    cells = net.add("cells", fnn.LIF(i_bias=fnn.Normal(140, 20)), 1001, v=fnn.Uniform(-65, -50))
    rules = {
        "pair": fnn.STDP(0.5, 0.5, w_max=20),
        "power": [fnn.PowerLawSTDP(delay="dendritic"), fnn.ShortTerm(0.5, 50, 20)],
        "reward": fnn.RewardSTDP(0.1, 0.1, reward=0.01, w_max=20),
    }
    for name, rule in rules.items():
        values = {"weight": fnn.Uniform(0, 10), "delay": fnn.Uniform(0.1, 3)}
        link = net.connect(cells, cells, fnn.FixedInDegree(15), fnn.ExpCurrent(2), plasticity=rule, name=name, **values)
        if record_weights:
            net.record(link, "weight", every=7)
    net.drive(cells, fnn.PoissonDrive(2000, fnn.Delta(), weight=0.5))
    net.record(cells)
    return net


def outcome(net, pieces, threads):
    sim = fnn.Simulator(net, threads=threads)
    for duration in pieces:
        trains, weights = (
            sim.run(duration).spikes["cells"],
            {name: sim.get(net[name], "weight") for name in ("pair", "power", "reward")},
        )
    return weights | {"times": trains.times, "ids": trains.ids}


@pytest.mark.parametrize(
    ("threads", "pieces", "recorded"),
    [(2, [100], False), (3, [37.3, 62.7], False), (7, [100], True), (1, [0.5] * 200, False)],
)
def test_threads_splits_and_reads_leave_the_same_bits(many_cores, threads, pieces, recorded):
    expected = outcome(learning_network(), [100], 1)
    assert expected["ids"].size > 3000
    assert_same_bits(outcome(learning_network(recorded), pieces, threads), expected)


def test_a_plastic_trial_can_be_run_again():
    sim = fnn.Simulator(learning_network(record_weights=True))
    first = contents(sim.run(50))
    sim.reset(trial=0)
    assert_same_bits(contents(sim.run(50)), first)


def test_weights_that_were_read_can_be_set():
    net = paired([[10]], [[11]], fnn.STDP(1, 1, w_max=0.3), weight=0.1, dtype="float32")
    sim = fnn.Simulator(net)
    sim.set(net["link"], weight=weights_after(net, 20))
    assert sim.get(net["link"], "weight") == [np.float32(0.3)]
    sim.normalise(net["link"], 5)
    sim.set(net["link"], weight=sim.get(net["link"], "weight"))
    assert sim.get(net["link"], "weight") == pytest.approx([5])


def test_a_weight_that_blows_up_is_not_read_in_silence():
    class Explosive(fnn.PlasticityRule):
        def on_post(self, w):
            return w * 1e200

    with pytest.raises(FloatingPointError, match="'link'"):
        weights_after(paired([[1]], [[5, 6]], Explosive()), 10)
