"""Each neuron and synapse against a tight integration or a direct sum."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.special import exprel

import fastnn as fnn
from networks import assert_same_bits, contents, one_input, source


def izhikevich(t, y, current):
    v, u = y
    return [0.04 * v * v + 5 * v + 140 - u + current(t, v), 0.02 * (0.2 * v - u)]


def adex(t, y, current):
    v, w = y
    return [
        (30 * (-70.6 - v) + 60 * np.exp(min((v + 50.4) / 2, 25)) - w + current(t, v)) / 281,
        (4 * (v + 70.6) - w) / 144,
    ]


def hodgkin_huxley(t, y, current):
    v, m, h, n = y
    u = v + 63
    ionic = 10 * (-60 - v) + 20_000 * m**3 * h * (50 - v) + 6000 * n**4 * (-90 - v)
    return [
        (ionic + current(t, v)) / 200,
        1.28 / exprel((13 - u) / 4) * (1 - m) - 1.4 / exprel((u - 40) / 5) * m,
        0.128 * np.exp((17 - u) / 18) * (1 - h) - 4 / (1 + np.exp((40 - u) / 5)) * h,
        0.16 / exprel((15 - u) / 5) * (1 - n) - 0.5 * np.exp((10 - u) / 40) * n,
    ]


TIGHT = {"method": "DOP853", "rtol": 1e-13, "atol": 1e-13}
SMOOTH = {
    "izhikevich": (fnn.Izhikevich(), izhikevich, [-65, -13], 0.03, 0.1),
    "adex": (fnn.AdEx(), adex, [-70.6, 0], 12, 0.2),
    "hodgkin-huxley": (fnn.HodgkinHuxley(), hodgkin_huxley, [-60, 0, 0, 0], 10, 0.005),
}


@pytest.mark.parametrize(("method", "order"), [("midpoint", 2), ("euler", 1), ("exponential", 1), ("rk4", 4)])
@pytest.mark.parametrize("name", SMOOTH)
def test_methods_converge_at_their_order(name, method, order):
    model, slopes, initial, peak, dt = SMOOTH[name]
    times = np.arange(1.0, 13)
    exact = solve_ivp(
        slopes, (0, 12), initial, t_eval=times, args=[lambda t, v: -peak * np.exp(-t / 5) * v], **TIGHT
    ).y[0]
    errors = []
    for step in (dt, dt / 2):
        net = one_input([], fnn.ExpConductance(5, 0, initial=peak), 0, 1, model.replace(method=method), dt=step)
        trace = fnn.Simulator(net).run(12).traces["cell"]["v"]
        errors.append(np.abs(trace.values[np.searchsorted(trace.times, times), 0] - exact).max())
    assert np.log2(errors[0] / errors[1]) == pytest.approx(order, abs=0.35)


def spike_times(slopes, state, current, threshold, reset, duration):
    def crossing(t, y, _):
        return y[0] - threshold

    crossing.terminal, crossing.direction = reset is not None, 1
    times, now = [], 0
    while now < duration:
        solved = solve_ivp(
            slopes,
            (now, duration),
            state,
            events=crossing,
            args=[lambda t, v: current],
            method="LSODA",
            rtol=1e-9,
            atol=1e-9,
        )
        times += list(solved.t_events[0])
        now, state = solved.t[-1], reset and reset(*solved.y[:, -1])
    return times


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("name", "bias", "threshold", "reset"),
    [
        ("izhikevich", 10, 30, lambda v, u: [-65, u + 8]),
        ("adex", 1000, -20, lambda v, w: [-70.6, w + 80.5]),
        ("hodgkin-huxley", 300, -20, None),
    ],
)
def test_spike_times_match_a_tight_integration(name, bias, threshold, reset, dtype):
    model, slopes, initial, *_ = SMOOTH[name]
    expected = spike_times(slopes, initial, bias, threshold, reset, 200)
    assert len(expected) >= 4
    for dt, within in ((0.1, 0.05), (0.01, 0.005)):
        net = fnn.Network(dt=dt, dtype=dtype)
        net.record(net.add("cell", model, 1, i_bias=bias))
        times = fnn.Simulator(net).run(220).spikes["cell"].times
        assert times[: len(expected)] == pytest.approx(expected, rel=within, abs=3 * dt)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_hodgkin_huxley_rates_have_no_zero_over_zero(dtype):
    net = fnn.Network(dtype=dtype)
    cells = net.add("cells", fnn.HodgkinHuxley(), 6, v=[-50, -48, -23, -50.0001, -48.0001, -23.0001])
    sim = fnn.Simulator(net)
    sim.run(0.1)
    for gate in "mhn":
        np.testing.assert_allclose(*sim.get(cells, gate).reshape(2, 3), rtol=1e-4)


@pytest.mark.parametrize("weight", [1e5, 1e9])
@pytest.mark.parametrize(
    "model", [fnn.Izhikevich(), fnn.AdEx(), fnn.HodgkinHuxley(), fnn.SRM()], ids=lambda model: type(model).__name__
)
def test_every_neuron_stays_stable_under_a_huge_conductance(model, weight):
    v = (
        fnn.Simulator(one_input([1], fnn.ExpConductance(5, -80), weight, 1, model, "float32"))
        .run(10)
        .traces["cell"]["v"]
        .values
    )
    assert -80.01 < v.min() < -79


def test_a_sharp_adex_fires_like_a_leaky_cell():
    net = fnn.Network()
    net.record(net.add("sharp", fnn.AdEx(delta_t=1e-3, a=0, b=0, i_bias=900), 1))
    net.record(
        net.add(
            "leaky",
            fnn.LIF(v_rest=-70.6, v_reset=-70.6, v_threshold=-50.4, refractory=0, tau_m=281 / 30, c_m=281, i_bias=900),
            1,
        )
    )
    spikes = fnn.Simulator(net).run(1000).spikes
    assert spikes["sharp"].total == pytest.approx(spikes["leaky"].total, rel=0.02)


def default_epsilon(t):
    def shape(t):
        return np.exp(-t / 10) - np.exp(-t / 2.5)

    return shape(t) / shape(10 * 2.5 / 7.5 * np.log(4))


def default_eta(t):
    return np.where(t < 1.5, 75 - 105 * t / 1.5, -30 * np.exp((1.5 - t) / 10))


def box_epsilon(t):
    return np.where(t < 7.95, t / 8 + 0.1, 0)


def own_eta(t):
    return 50 * np.exp(-t) - 10 * np.exp(-t / 30)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(
    "kernels", [{}, {"epsilon": box_epsilon, "epsilon_length": 9}, {"eta": own_eta}], ids=["default", "epsilon", "eta"]
)
def test_the_spike_response_model_is_a_sum_of_kernels(many_cores, kernels, threads):
    random, steps = np.random.default_rng(0), np.arange(1, 1501)
    inputs, weights = random.integers(0, 1400, 150), random.normal(3.5, 3, (150, 70))
    net = fnn.Network(dtype="float64")
    cells = net.add("cells", fnn.SRM(**kernels), 70)
    net.connect(source(net, inputs / 10, np.arange(150)), cells, fnn.AllToAll(), fnn.Delta(), weight=weights, delay=1)
    net.record(cells)
    net.record(cells, "v")
    run = fnn.Simulator(net, threads=threads).run(150)
    ages, eta = (steps[:, None] - inputs - 10) / 10, kernels.get("eta", default_eta)
    drive = -65 + np.where(ages >= 0, kernels.get("epsilon", default_epsilon)(ages.clip(0)), 0) @ weights
    assert run.spikes["cells"].total > 70
    for cell in (0, 37, 69):
        last, trace, spikes = None, [-65], []
        for step in steps:
            v = drive[step - 1, cell] + (0 if last is None else eta((step - last) / 10))
            if v >= -40 and v > trace[-1] and (last is None or step - last > 100):
                last, v = step, drive[step - 1, cell] + eta(0.0)
                spikes.append(step / 10)
            trace.append(v)
        assert run.spikes["cells"][cell].tolist() == spikes
        np.testing.assert_allclose(run.traces["cells"]["v"].values[:, cell], trace[1:], atol=1e-9)


def test_the_default_spike_response_is_the_textbook_cell():
    run = fnn.Simulator(one_input([5], fnn.Delta(), 26, 1, fnn.SRM(), "float32")).run(100)
    v = run.traces["cell"]["v"].values[:, 0]
    assert (run.spikes["cell"].total, v[0], v.max()) == (1, -65, pytest.approx(35, abs=1))
    assert 1 <= (v > -40).sum() / 10 <= 2
    assert v.min() < -66
    assert fnn.Simulator(one_input([5], fnn.Delta(), 24.9, 1, fnn.SRM())).run(100).spikes["cell"].total == 0


def test_escape_noise_fires_at_its_rate():
    net = fnn.Network(seed=1)
    flat = fnn.SRM(escape=True, eta=lambda t: 0 * t, refractory=0, escape_rate=50)
    net.record(net.add("cells", flat, 200, v_rest=np.repeat([-40, -44], 100)))
    rates = fnn.Simulator(net).run(10_000).spikes["cells"].rates().reshape(2, 100)
    assert rates.mean(axis=1) == pytest.approx([50, 50 / np.e**2], rel=0.04)
    assert rates[0].var() == pytest.approx(5, rel=0.4)


@pytest.mark.parametrize("taus", [(0.5, 4), (3, 3), (3, 3 + 1e-9)])
@pytest.mark.parametrize("kind", ["current", "conductance"])
def test_a_double_exponential_peaks_at_its_weight(kind, taus):
    synapse = (
        fnn.DoubleExpCurrent(*taus, name="x") if kind == "current" else fnn.DoubleExpConductance(*taus, 0, name="x")
    )
    net = one_input([0], synapse, 7, 0.01, dt=0.01)
    net.record(net["cell"], "x")
    trace = fnn.Simulator(net).run(20).traces["cell"]["x"]
    t = trace.times - 0.01
    shape = np.exp(-t / 4) - np.exp(-t / 0.5) if taus[0] < 1 else t * np.exp(-t / 3)
    np.testing.assert_allclose(trace.values[:, 0], 7 * shape / shape.max(), rtol=1e-5, atol=1e-12)


def nmda_conductance(times, ids):
    net = fnn.Network(dtype="float64")
    cell = net.add("cell", fnn.LIF(), 1)
    net.connect(source(net, times, ids), cell, fnn.AllToAll(), fnn.NMDA(name="g"), weight=2, delay=1)
    net.record(cell, "g", every=1)
    return fnn.Simulator(net).run(300).traces["cell"]["g"].values[:, 0]


def test_nmda_follows_wangs_saturating_gate():
    times = np.array([9, 29, 39, 49, 59, 150])

    def slope(t, s):
        return -s / 100 + 0.5 * np.exp((times[times + 1 <= t] + 1 - t) / 2).sum() * (1 - s)

    gate = solve_ivp(slope, (0, 300), [0], t_eval=np.arange(1, 301), max_step=0.1).y[0]
    ours = nmda_conductance(times, None) / 2
    assert ours.mean() == pytest.approx(gate.mean(), rel=0.015)
    assert np.abs(ours - gate).max() < 0.08


def test_nmda_saturates_for_each_source_and_not_across_them():
    assert 1.8 < nmda_conductance(np.arange(100), None).max() < 2
    assert nmda_conductance(np.ones(5), np.arange(5)) == pytest.approx(5 * nmda_conductance([1], None))


@pytest.mark.parametrize(("method", "within"), [("auto", 0.3), ("midpoint", 2e-3)])
def test_magnesium_blocks_nmda_as_v_falls(method, within):
    def current(t, v):
        return 80 * np.exp(-t / 100) * -v / (1 + 1.2 * np.exp(-0.062 * v) / 3.57)

    net = one_input([], fnn.NMDA(magnesium=1.2, initial=80), 0, 1, fnn.LIF(v_threshold=np.inf, method=method))
    trace = fnn.Simulator(net).run(60).traces["cell"]["v"]
    exact = solve_ivp(lambda t, v: (-65 - v) / 20 + current(t, v) / 200, (0, 60), [-65], t_eval=trace.times, **TIGHT).y[
        0
    ]
    assert exact.max() > -45
    np.testing.assert_allclose(trace.values[:, 0], exact, atol=within)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("softness", [0, 0.7])
def test_rate_units_threshold_their_weighted_input(many_cores, softness, threads):
    random = np.random.default_rng(1)
    weights, delays, rest = (
        random.normal(0, 0.3, (150, 150)),
        random.integers(1, 40, (150, 150)),
        random.normal(0, 1, 150),
    )
    net = fnn.Network(dt=1, dtype="float64")
    units = net.add("units", fnn.RateUnit(v_rest=rest, threshold=0.2, softness=softness), 150)
    net.connect(units[::-1], units, fnn.AllToAll(), fnn.Delta(), weight=weights[::-1], delay=delays[::-1])
    net.drive(units, fnn.Current(0.5), start=50)
    net.record(units, "output")
    outputs = np.zeros((141, 150))
    for step in range(1, 101):
        v = rest + (weights * outputs[step - delays, np.arange(150)[:, None]]).sum(axis=0) + 0.5 * (step > 50)
        outputs[step] = 1 / (1 + np.exp((0.2 - v) / softness)) if softness else v >= 0.2
    np.testing.assert_allclose(
        fnn.Simulator(net, threads=threads).run(100).traces["units"]["output"].values, outputs[1:101], atol=1e-9
    )


def coupled(dt, weight=None):
    net = fnn.Network(dt=dt, seed=1, dtype="float64")
    cell = fnn.LIF(v_rest=0, v_reset=0, v_threshold=np.inf)
    first, second = net.add("first", cell, 70, v=np.linspace(0, 10, 70)), net.add("second", cell, 5, i_bias=100)
    net.connect(first, first, fnn.FixedTotal(100), fnn.GapJunction(), weight=fnn.Uniform(0, 9), name="within")
    net.connect(first[3:], second, fnn.FixedInDegree(9), fnn.GapJunction(), weight=weight or 4, name="across")
    return net


def gap_error(sim):
    net, laplacian = sim.network, np.zeros((75, 75))
    for name, offset in (("within", 0), ("across", 70)):
        for i, j, weight, _ in zip(*sim.synapses(net[name]), strict=True):
            np.add.at(
                laplacian,
                ([i, j + offset, i, j + offset], [i, j + offset, j + offset, i]),
                [weight, weight, -weight, -weight],
            )
    start, bias = (
        np.concatenate([sim.get(net[name], "v") for name in ("first", "second")]),
        np.repeat([0, 100], [70, 5]),
    )
    exact = solve_ivp(lambda t, v: -v / 20 + (bias - laplacian @ v) / 200, (0, 10), start, **TIGHT).y[:, -1]
    sim.run(10)
    return np.abs(np.concatenate([sim.get(net[name], "v") for name in ("first", "second")]) - exact).max()


def test_gap_junctions_couple_both_ways_at_first_order():
    coarse, fine = (gap_error(fnn.Simulator(coupled(dt))) for dt in (0.1, 0.05))
    assert (coarse, coarse / fine) == (pytest.approx(0, abs=0.02), pytest.approx(2, rel=0.1))


def test_gap_junctions_follow_what_is_set(many_cores):
    sim = fnn.Simulator(coupled(0.01), threads=2)
    sim.run(1)
    sim.set(sim.network["across"], weight=np.arange(45))
    sim.set(sim.network["first"][:9], v=50)
    assert gap_error(sim) < 0.02
    sim.reset()
    assert gap_error(sim) < 0.02


def test_strong_gap_junctions_stay_stable():
    sim = fnn.Simulator(coupled(0.1, weight=1e7))
    sim.run(50)
    assert 0 <= sim.get(sim.network["first"], "v").min() <= sim.get(sim.network["first"], "v").max() <= 10


def menagerie():
    net = fnn.Network(seed=4)
    models = [fnn.Izhikevich(i_bias=3), fnn.AdEx(i_bias=600), fnn.HodgkinHuxley(), fnn.SRM(escape=True, i_bias=400)]
    groups = [net.add(type(model).__name__, model, 130) for model in models]
    units = net.add("units", fnn.RateUnit(softness=1), 70)
    for cells, following, scale in zip(groups, [*groups[1:], groups[0]], (0.01, 1, 1, 1), strict=True):
        net.connect(following, cells, fnn.Bernoulli(0.1), fnn.NMDA(), weight=0.3 * scale, delay=fnn.Uniform(1, 2))
        net.connect(cells, cells, fnn.FixedInDegree(2), fnn.GapJunction(), weight=fnn.Uniform(0, scale))
        net.connect(cells, units, fnn.Bernoulli(0.1), fnn.ExpCurrent(5), weight=fnn.Normal(0, 1))
        net.connect(units, cells, fnn.FixedInDegree(3), fnn.ExpCurrent(1), weight=scale, delay=fnn.Uniform(0, 5))
        net.drive(cells, fnn.OUCurrent(0, 100 * scale, 5))
        net.record(cells)
        net.record(cells[3:], "v", mean=True)
    return net


@pytest.mark.parametrize("threads", [2, 3, 7])
def test_every_kind_of_neuron_gives_the_same_bits_on_any_number_of_threads(many_cores, threads):
    sim = fnn.Simulator(menagerie(), threads=threads)
    sim.run(33.3)
    recorded = contents(sim.run(66.7))
    assert min(array.size for array in recorded.values()) > 0
    assert_same_bits(recorded, contents(fnn.Simulator(menagerie(), threads=1).run(100)))


def test_a_conductance_shunts_the_users_epsilon_like_the_default():
    def trace(**kernels):
        net = one_input([1], fnn.Delta(), 20, 1, fnn.SRM(**kernels))
        net.connect(net["source"], net["cell"], fnn.AllToAll(), fnn.ExpConductance(50, -65), weight=100)
        return fnn.Simulator(net).run(50).traces["cell"]["v"].values

    assert trace().max() < -55
    np.testing.assert_allclose(trace(epsilon=default_epsilon), trace(), atol=0.3)


def test_the_spike_response_model_starts_from_its_given_v():
    net = fnn.Network(dtype="float64")
    cell = net.add("cell", fnn.SRM(), 1, v=-50)
    sim = fnn.Simulator(net)
    sim.run(10)
    assert sim.get(cell, "v") == pytest.approx([-65 + 15 / np.e])


@pytest.mark.parametrize("dt", [0.1, 0.5, 1])
def test_inhibition_never_makes_an_izhikevich_cell_fire(dt):
    cell = fnn.Izhikevich()
    net = one_input([5], fnn.Delta(), -400, 1, cell, dt=dt)
    net.record(net.add("held down", cell, 3, i_bias=[-60, -300, -5000]))
    assert [trains.total for trains in fnn.Simulator(net).run(200).spikes.values()] == [0, 0]
