"""Current drives, input that changes over time, and recorded means."""

import numpy as np
import pytest
from scipy import stats

import fastnn as fnn
from networks import COUNTER, REGULAR

AMMETER = COUNTER.replace(c_m=0.1)
"""Each step adds the current to v."""


def driven(size, *drives, cell=AMMETER, **window):
    net = fnn.Network(seed=1, dtype="float64")
    cells = net.add("cells", cell, size)
    for index, drive in enumerate(drives):
        net.drive(cells, drive, name=f"drive{index}", **window)
    net.record(cells, "v")
    return fnn.Simulator(net)


def gains(sim, duration):
    return np.diff(sim.run(duration).traces["cells"]["v"].values, axis=0, prepend=0)


def test_a_constant_current_is_a_bias():
    net = fnn.Network()
    cell = net.add("cell", REGULAR.replace(i_bias=0), 1)
    net.drive(cell, fnn.Current(250), start=10)
    net.record(cell)
    assert fnn.Simulator(net).run(120).spikes["cell"].times.tolist() == [42.2, 76.4, 110.6]


def test_currents_add_and_keep_to_their_window():
    sim = driven(2, fnn.Current([1, 2]), fnn.Current(10), start=0.2, stop=0.4)
    np.testing.assert_allclose(gains(sim, 0.5), [[0, 0], [0, 0], [11, 12], [11, 12], [0, 0]])


def test_a_waveform_begins_at_its_start_and_is_zero_after_its_end():
    sim = driven(3, fnn.Current([1, 2, 3], every=0.2), start=0.1)
    np.testing.assert_allclose(gains(sim, 0.9).T, [[0, 1, 1, 2, 2, 3, 3, 0, 0]] * 3)
    sim.reset()
    sim.run(0.4)
    sim.set(sim.network["drive0"], values=[5, 6, 7, 8])
    np.testing.assert_allclose(gains(sim, 0.6)[:, 0], [0, 1, 1, 2, 6, 7, 7, 8, 8, 0])


@pytest.mark.parametrize("chosen", [slice(5, 170), slice(170, 4, -1), [0, 9, 2], [70], slice(None, None, 3)])
def test_a_shared_waveform_reaches_only_the_chosen_neurons(many_cores, chosen):
    net, expected = fnn.Network(dtype="float64"), np.zeros((4, 200))
    cells = net.add("cells", AMMETER, 200)
    net.drive(cells[chosen], fnn.Current([1, 2, 3], every=0.1))
    net.record(cells, "v")
    expected[:3, chosen] = [[1], [2], [3]]
    np.testing.assert_allclose(gains(fnn.Simulator(net, threads=3), 0.4), expected)


def test_each_neuron_can_have_its_own_waveform(many_cores):
    table, net = np.random.default_rng(0).random((20, 100)), fnn.Network(dtype="float64")
    cells = net.add("cells", AMMETER, 200)
    net.drive(cells[::-2], fnn.Current(table, every=0.1))
    net.record(cells, "v")
    found = gains(fnn.Simulator(net, threads=3), 2)
    np.testing.assert_allclose(found[:, ::-2], table)
    assert not found[:, ::2].any()


def test_a_noise_current_is_normal_and_held():
    found = gains(driven(200, fnn.NoiseCurrent(5, np.repeat([2, 0], 100), every=0.3)), 600)
    np.testing.assert_allclose(found[::3], found[2::3], atol=1e-9)
    np.testing.assert_allclose(found[:, 100:], 5)
    assert stats.kstest(found[::3, :100].ravel(), stats.norm(5, 2).cdf).pvalue > 1e-3
    assert np.abs(np.corrcoef(found[::3, :100].T) - np.eye(100)).max() < 0.11
    assert np.abs(np.corrcoef((found[::3, :100].T - 5) ** 2) - np.eye(100)).max() < 0.13


def test_an_ou_current_is_stationary_from_the_start_with_its_correlation_time():
    found = gains(driven(20_000, fnn.OUCurrent(5, 2, 3)), 10)
    for step in (0, 99):
        assert stats.kstest(found[step], stats.norm(5, 2).cdf).pvalue > 1e-3
    assert np.corrcoef(found[10], found[40])[0, 1] == pytest.approx(1 / np.e, abs=0.02)


@pytest.mark.parametrize("per_neuron", [False, True])
def test_poisson_rates_can_vary_over_time_and_by_neuron(many_cores, per_neuron):
    rates = np.array([1e5, 0, 4e5])[:, None] * (np.linspace(0.5, 1, 70) if per_neuron else np.ones(70))
    table, net = rates if per_neuron else rates[:, 0], fnn.Network(seed=1, dtype="float64")
    cells = net.add("cells", COUNTER, 70)
    net.drive(cells, fnn.PoissonDrive(table, fnn.Delta(), weight=1, every=100))
    net.record(net.add("noise", fnn.PoissonSource(table / 4, every=100), 70))
    net.record(cells, "v", every=100)
    sim, expected = fnn.Simulator(net, threads=2), np.vstack([rates / 10, np.zeros(70)])
    np.testing.assert_allclose(gains(sim, 400), expected, rtol=0.06, atol=1e-6)
    trains = sim.run(0).spikes["noise"]
    np.testing.assert_allclose(
        [trains.between(start, start + 100).counts() for start in range(0, 400, 100)], expected / 4, rtol=0.12
    )


def test_a_populations_mean_is_recorded():
    net = fnn.zoo.cuba(0.1)
    for mean in (False, True):
        net.record(net["cells"][390:7:-3], "v", every=2, mean=mean)
    traces = fnn.Simulator(net).run(50).traces["cells"]
    np.testing.assert_allclose(traces["mean_v"].values, traces["v"].values.mean(axis=1, keepdims=True), rtol=1e-6)
