"""The order of events within a step, and the clock."""

import numpy as np
import pytest

import fastnn as fnn
from fastnn.clock import Clock
from fastnn.engine import state
from networks import COUNTER, QUIET, REGULAR, one_input, source

both_precisions = pytest.mark.parametrize("dtype", ["float32", "float64"])


def regular_cell(dtype="float32"):
    net = fnn.Network(dtype=dtype)
    net.record(net.add("cell", REGULAR, 1))
    return net


@both_precisions
def test_the_refractory_period_lasts_its_steps(dtype):
    assert fnn.Simulator(regular_cell(dtype)).run(110).spikes["cell"].times.tolist() == [32.2, 66.4, 100.6]


def test_the_clock_does_not_stall_past_two_to_the_24_steps():
    times = fnn.Simulator(regular_cell()).run(1_700_000).spikes["cell"].times
    assert times[-1] * 10 > 2**24
    assert set(np.diff(np.rint(times * 10))) == {342}


def test_refractory_counts_survive_a_change_of_epoch(monkeypatch):
    monkeypatch.setattr(state, "_EPOCH_STEPS", 7)
    sim = fnn.Simulator(regular_cell())
    for _ in range(110):
        run = sim.run(1)
    assert run.spikes["cell"].times.tolist() == [32.2, 66.4, 100.6]


@pytest.mark.parametrize("as_array", [False, True])
@pytest.mark.parametrize("steps", [1, 10, 255, 256, 3000, 70_000])
def test_a_delta_input_fires_its_target_on_arrival(steps, as_array):
    net = one_input([10], fnn.Delta(), 25, [steps / 10] if as_array else steps / 10, dtype="float32")
    assert fnn.Simulator(net).run(20 + steps / 10).spikes["cell"].times.tolist() == [(100 + steps) / 10]


@both_precisions
@pytest.mark.parametrize("tau", [10, 10 + 1e-12, 10 - 1e-7])
def test_equal_time_constants_are_integrated_exactly(dtype, tau):
    cell = QUIET.replace(v_rest=-70, v_reset=-70)
    trace = fnn.Simulator(one_input([10], fnn.ExpCurrent(tau), 240, 1, cell, dtype)).run(40).traces["cell"]["v"]
    rise = trace.values[:, 0].astype(float) + 70
    assert trace.times[np.flatnonzero(rise)[0]] == 11.1
    assert trace.times[rise.argmax()] == 21.0
    assert rise.max() == pytest.approx(3.531643, abs=1e-6 if dtype == "float64" else 5e-5)


@pytest.mark.parametrize(
    ("duration", "steps"), [(0.3, 3), (0.7, 7), (2.3, 23), (150, 1500), (np.float32(2.3), 23), (0.1 + 0.2, 3)]
)
def test_durations_are_not_truncated(duration, steps):
    assert Clock(0.1).steps(duration, "duration") == steps


def test_a_delay_off_the_grid_is_refused_with_the_two_nearest():
    with pytest.raises(ValueError, match=r"delay=0.25 ms is not a multiple of dt=0.1 ms; use 0.2 or 0.3."):
        one_input([1], fnn.Delta(), 1, 0.25)


def test_delay_arrays_round_to_at_least_one_step():
    net = fnn.Network()
    cells = net.add("cells", QUIET, 4)
    link = net.connect(cells, cells, fnn.OneToOne(), fnn.Delta(), weight=1, delay=[0.01, 0.14, 0.26, 2.3])
    assert fnn.Simulator(net).synapses(link).delay.tolist() == [0.1, 0.1, 0.3, 2.3]


def test_a_refractory_cell_drops_delta_input_but_its_synapses_go_on():
    net = one_input([1, 2.5, 3.0, 3.1], fnn.Delta(), 25, 1, QUIET.replace(refractory=2))
    net.connect(source(net, [2], name="late"), net["cell"], fnn.AllToAll(), fnn.ExpCurrent(5, name="i"), weight=100)
    net.record(net["cell"], "i")
    run = fnn.Simulator(net).run(5)
    current = run.traces["cell"]["i"].between(2.0, 5)
    assert run.spikes["cell"].times.tolist() == [2.0, 4.1]
    assert not run.traces["cell"]["v"].values.any()
    np.testing.assert_allclose(current.values[:, 0], 100 * np.exp(-(current.times - 2.1) / 5))


@pytest.mark.parametrize("synapse", [fnn.AlphaCurrent(2, name="x"), fnn.AlphaConductance(2, 0, name="x")])
def test_an_alpha_synapse_peaks_at_its_weight_after_tau(synapse):
    net = one_input([1], synapse, 7, 1)
    net.record(net["cell"], "x")
    trace = fnn.Simulator(net).run(10).traces["cell"]["x"]
    assert (trace.times[trace.values.argmax()], trace.values.max()) == (4, pytest.approx(7, rel=1e-12))


def test_an_idle_conductance_leaves_the_leak_exact():
    net = one_input([], fnn.ExpConductance(5, 0), 1, 1, REGULAR.replace(v_threshold=99), dt=1)
    trace = fnn.Simulator(net).run(50).traces["cell"]["v"]
    np.testing.assert_allclose(trace.values[:, 0], -25 * np.expm1(-trace.times / 20), rtol=1e-12)


@pytest.mark.parametrize("threads", [1, 3])
def test_spikes_are_routed_exactly(many_cores, threads):
    """Each source carries one bit, so a target's sum says exactly which sources reached it."""
    net = fnn.Network(seed=5, dtype="float64")
    senders, cells = source(net, np.arange(40) % 3, np.arange(40)), net.add("cells", COUNTER, 700)
    weights = 2.0 ** np.arange(40)[:, None]
    link = net.connect(senders, cells, fnn.Bernoulli(0.5), fnn.Delta(), weight=weights, delay=fnn.Uniform(0.1, 40))
    sim = fnn.Simulator(net, threads=threads)
    run, wired = sim.run(43), sim.synapses(link)
    np.testing.assert_array_equal(sim.get(cells, "v"), np.bincount(wired.target, 2.0**wired.source, 700))
    assert run.timings.synaptic_events == wired.source.size


@pytest.mark.parametrize("threads", [1, 2])
def test_a_burst_loses_nothing(many_cores, threads):
    net = fnn.Network(seed=1)
    storm = net.add("storm", QUIET.replace(i_bias=1e9), 20_000)
    cells = net.add("cells", COUNTER, 200)
    link = net.connect(storm, cells, fnn.FixedOutDegree(5), fnn.Delta(), weight=1, delay=fnn.Uniform(0.1, 5))
    net.record(storm)
    sim = fnn.Simulator(net, threads=threads)
    sim.run(6)
    sim.set(storm, i_bias=0)
    run = sim.run(6)
    assert set(run.spikes["storm"].counts()) == {60}
    np.testing.assert_array_equal(sim.get(cells, "v"), 60 * np.bincount(sim.synapses(link).target))


@both_precisions
def test_a_silent_synapse_reaches_zero_instead_of_staying_subnormal(dtype):
    net = one_input([1], fnn.ExpCurrent(0.5, name="i"), 100, 1, dtype=dtype)
    sim = fnn.Simulator(net)
    sim.run(500)
    assert sim.get(net["cell"], "i") == 0


@pytest.mark.parametrize("threads", [1, 2])
def test_a_state_that_overflows_stops_the_run(many_cores, tmp_path, threads):
    net = fnn.Network()
    net.add("calm", QUIET, 100)
    wild = net.add("wild", QUIET, 100)
    net.connect(source(net, [4, 4]), wild[70], fnn.AllToAll(), fnn.Delta(), weight=-3e38, delay=1)
    net.record(wild, "v")
    sim = fnn.Simulator(net, threads=threads, store=tmp_path / "run.h5")
    with pytest.raises(FloatingPointError, match=r"'wild' \(neuron 70\) turned NaN or infinite at 5 ms"):
        sim.run(50)
    assert fnn.load(tmp_path / "run.h5").traces["wild"]["v"].times[-1] == 5
    with pytest.raises(RuntimeError, match="reset"):
        sim.run(1)
    sim.reset()
    assert sim.run(4).time == 4
