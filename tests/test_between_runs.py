"""get, set, reset, and interrupting a run."""

import gc
import signal
import threading

import numpy as np
import psutil
import pytest

import fastnn as fnn
from networks import COUNTER, QUIET, REGULAR, assert_same_bits, busy, contents, one_input, source


def test_get_and_set_follow_the_order_of_a_selection():
    net = fnn.Network(dtype="float64")
    cells = net.add("cells", QUIET, 200, v=np.arange(200) / 100, tau_m=np.arange(1, 201))
    sim = fnn.Simulator(net, threads=2)
    sim.set(cells[[150, 3]], v=[7, 8], i_bias=[1, 2])
    assert sim.get(cells[[3, 4, 150]], "v").tolist() == [8, 0.04, 7]
    assert sim.get(cells[::-1][:2], "tau_m").tolist() == [200, 199]
    assert sim.get(cells[np.arange(200) % 147 == 3], "i_bias").tolist() == [2, 1]


@pytest.mark.parametrize("name", ["v_rest", "v_threshold", "v_reset", "refractory", "tau_m", "c_m", "i_bias"])
def test_setting_a_parameter_equals_building_with_it(name):
    values = REGULAR.parameter_values[name] + np.linspace(0.1, 2, 70)

    def network(**changes):
        net = fnn.Network()
        net.record(net.add("other", REGULAR, 9))
        net.record(net.add("cells", REGULAR, 70, v=0, **changes))
        return net

    sim = fnn.Simulator(network())
    sim.set(sim.network["cells"], **{name: values})
    changed = contents(sim.run(200))
    assert_same_bits(changed, contents(fnn.Simulator(network(**{name: values})).run(200)))
    assert not np.array_equal(changed["cells.times"], contents(fnn.Simulator(network()).run(200))["cells.times"])


def test_a_refused_change_changes_nothing():
    net = one_input([], fnn.Delta(), 1, 1)
    sim = fnn.Simulator(net)
    with pytest.raises(ValueError, match="must lie below"):
        sim.set(net["cell"], v=5, i_bias=3, v_reset=30)
    assert [sim.get(net["cell"], name)[0] for name in ("v", "i_bias", "v_reset")] == [0, 0, 0]


def test_named_synapses_are_shared_only_by_name():
    net = fnn.Network(dtype="float64")
    cue, cells = source(net, [0]), net.add("cells", QUIET, 3)
    for name, weight, initial in (("a", 1, None), ("a", 2, None), ("b", 10, [100, 200]), (None, 1000, None)):
        net.connect(cue, cells[1:], fnn.AllToAll(), fnn.ExpCurrent(1e12, name=name, initial=initial), weight=weight)
    sim = fnn.Simulator(net)
    sim.set(cells[0], a=5)
    sim.run(1)
    np.testing.assert_allclose([sim.get(cells, "a"), sim.get(cells, "b")], [[5, 3, 3], [0, 110, 210]])


def test_synapse_parameters_may_differ_between_targets():
    net = fnn.Network(dtype="float64")
    cells = net.add("cells", QUIET, 5)
    net.connect(source(net, [0]), cells[[4, 1]], fnn.AllToAll(), fnn.ExpCurrent([1, 2], name="i"), weight=1)
    sim = fnn.Simulator(net)
    sim.run(1.1)
    np.testing.assert_allclose(sim.get(cells, "i"), [0, np.exp(-0.5), 0, 0, np.exp(-1)])


def test_rates_of_drives_and_sources_can_be_set():
    net = fnn.Network(seed=1, dtype="float64")
    cells, noise = net.add("cells", COUNTER, 2), net.add("noise", fnn.PoissonSource(0), 2)
    drive = net.drive(cells, fnn.PoissonDrive(0, fnn.Delta(), weight=1))
    net.record(noise)
    sim = fnn.Simulator(net)
    sim.run(100)
    sim.set(drive, rate=[0, 100_000], weight=2)
    sim.set(noise[0], rate=100_000)
    assert sim.run(100).spikes["noise"].counts() == pytest.approx([10_000, 0], rel=0.04)
    assert sim.get(cells, "v") == pytest.approx([0, 20_000], rel=0.04)
    assert sim.get(drive, "rate").tolist() == [0, 100_000]


def test_new_trains_replace_the_old_from_this_instant_on():
    net = fnn.Network()
    cue, cell = source(net, [10, 15, 18], [1, 0, 2]), net.add("cell", COUNTER, 1)
    net.connect(cue, cell, fnn.AllToAll(), fnn.Delta(), weight=1)
    net.record(cue)
    sim = fnn.Simulator(net)
    before = sim.run(10)
    sim.set(cue[:2], trains=fnn.SpikeTrains([10, 10, 10, 12], [0, 1, 1, 1]))  # train 1 has fired once at 10 already
    after = sim.run(10).spikes["source"]
    assert list(zip(after.times, after.ids, strict=True)) == [(10, 0), (10, 1), (10, 1), (12, 1), (18, 2)]
    assert before.spikes["source"].ids.tolist() == [1]
    assert sim.get(cell, "v") == 5


def test_spikes_set_in_the_past_are_not_dropped_silently():
    net = one_input([1], fnn.Delta(), 25, 1)
    sim = fnn.Simulator(net)
    sim.run(10)
    sim.set(net["source"], trains=fnn.SpikeTrains([3, 14]))
    with pytest.warns(UserWarning, match="1 of the spikes"):
        assert sim.run(10).spikes["cell"].times.tolist() == [2, 15]
    sim.set(net["source"], trains=fnn.SpikeTrains([5]))
    sim.reset()
    assert sim.run(10).spikes["cell"].times.tolist() == [6]


def test_reset_clears_spikes_in_flight_synapses_and_refractory_counts():
    net = one_input([1, 9], fnn.Delta(), 25, 5, QUIET.replace(refractory=50))
    net.connect(net["source"], net["cell"], fnn.AllToAll(), fnn.ExpCurrent(100, name="i"), weight=1)
    sim = fnn.Simulator(net)
    sim.run(10)
    sim.reset()
    assert (sim.time, sim.get(net["cell"], "i")) == (0, 0)
    sim.set(net["source"], trains=fnn.SpikeTrains([15]))
    assert sim.run(30).spikes["cell"].times.tolist() == [20]


def test_reset_keeps_what_was_set_or_named():
    net = busy()
    sim = fnn.Simulator(net)
    initial = sim.get(net["exc"], "v")
    sim.set(net["exc"], i_bias=77)
    sim.set(net["ee"], weight=2)
    sim.run(20)
    ampa = sim.get(net["exc"], "ampa")
    sim.reset(keep=("weight", "ampa"))
    np.testing.assert_array_equal(sim.get(net["exc"], "v"), initial)
    np.testing.assert_array_equal(sim.get(net["exc"], "ampa"), ampa)
    assert (set(sim.get(net["exc"], "i_bias")), set(sim.get(net["ee"], "weight"))) == ({77}, {2})


def test_each_trial_has_its_own_noise_and_can_be_run_again():
    sim = fnn.Simulator(busy())
    first = sim.run(30)
    sim.reset()
    second = sim.run(30)
    assert not np.array_equal(first.spikes["noise"].ids, second.spikes["noise"].ids)
    assert_same_bits(contents(second.trials[0]), contents(first))
    sim.reset(trial=0)
    assert_same_bits(contents(sim.run(30)), contents(first))
    fresh = fnn.Simulator(busy())
    fresh.reset(trial=1)
    assert_same_bits(contents(fresh.run(30)), contents(second))
    assert ([run.trial for run in second.trials], len(first.trials), second.trials[-1].trial) == ([0, 1], 1, 1)


def test_new_values_compile_nothing_and_leak_nothing():
    def simulate(k):
        net = fnn.Network(seed=k)
        cells = net.add("cells", fnn.LIF(tau_m=10 + k / 7, i_bias=fnn.Normal(200 + k, 5) if k % 2 else 300), 2000 + k)
        net.connect(
            cells, cells, fnn.Bernoulli(0.02), fnn.ExpCurrent(1 + k / 9), weight=k / 50, delay=0.1 * (1 + k % 9)
        )
        net.record(cells)
        sim = fnn.Simulator(net)
        sim.set(cells[:5], c_m=100 + k)
        return sim.run(10).timings.compile

    simulate(1)
    gc.collect()
    before = psutil.Process().memory_info().rss
    assert [simulate(k) for k in range(200)] == [0] * 200
    assert psutil.Process().memory_info().rss - before < 50e6


def test_ctrl_c_stops_at_a_step_and_the_run_goes_on(tmp_path):
    sim = fnn.Simulator(fnn.zoo.cuba(0.5), store=tmp_path / "run.h5")
    sim.run(1)
    threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        sim.run(1e9)
    assert fnn.load(tmp_path / "run.h5").time == sim.time
    resumed = sim.run(10)
    assert_same_bits(contents(resumed), contents(fnn.Simulator(fnn.zoo.cuba(0.5)).run(sim.time)))
