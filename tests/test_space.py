"""Wiring by distance, and from and to matrices."""

import numpy as np
import pytest
from scipy import sparse, stats

import fastnn as fnn


def spatial(positions, rule, period=None, threads=None, **values):
    net = fnn.Network(seed=1, dtype="float64")
    cells = net.add("cells", fnn.LIF(), positions=positions, period=period)
    link = net.connect(cells, cells, rule, fnn.Delta(), **{"weight": lambda d: d} | values)
    return fnn.Simulator(net, threads=threads).synapses(link)


def all_distances(positions, period):
    offsets = positions[:, None] - positions
    return np.linalg.norm(offsets if period is None else (offsets + period / 2) % period - period / 2, axis=-1)


@pytest.mark.parametrize("period", [None, 1.0])
@pytest.mark.parametrize("axes", [1, 2, 3])
def test_a_hard_radius_gives_exactly_the_neighbours(axes, period):
    positions = np.random.default_rng(axes).uniform(-0.5, 0.5, (700, axes))
    wired = spatial(positions, fnn.Distance(lambda d: d < 0.17, autapses=False), period, delay=lambda d: 1 + 10 * d)
    lengths = all_distances(positions, period)
    np.testing.assert_array_equal([wired.source, wired.target], np.nonzero((lengths < 0.17) & (lengths > 0)))
    np.testing.assert_allclose(wired.weight, lengths[wired.source, wired.target], atol=1e-12)
    np.testing.assert_array_equal(wired.delay, np.rint(10 + 100 * wired.weight) / 10)


@pytest.mark.parametrize(
    "profile",
    [
        lambda d: 0.6 * np.exp(-(d**2) / 0.02),
        lambda d: 1e-3 / d**2,
        lambda d: 0.3 * np.exp(-((d - 0.3) ** 2) / 0.01),
        lambda d: 0.05,
    ],
    ids=["gaussian", "power", "ring", "flat"],
)
def test_pairs_are_wired_with_the_profiles_probability(profile):
    positions = np.random.default_rng(0).random((1500, 2))
    wired = spatial(positions, fnn.Distance(profile, autapses=False), 1.0)
    lengths = all_distances(positions, 1.0)[~np.eye(1500, dtype=bool)]
    chances, edges = np.minimum(np.broadcast_to(profile(lengths), lengths.shape), 1), np.linspace(0, 0.5, 11)
    expected, variance = (np.histogram(lengths, edges, weights=each)[0] for each in (chances, chances * (1 - chances)))
    assert stats.chi2.sf(((np.histogram(wired.weight, edges)[0] - expected) ** 2 / (variance + 1)).sum(), 10) > 1e-3
    assert np.unique(wired.source * 1500 + wired.target).size == wired.source.size


def test_a_lattice_can_be_wired_at_one_exact_spacing():
    wired = spatial(fnn.grid((30, 20), 0.5), fnn.Distance(lambda d: np.isclose(d, 0.5)), period=(15, 10))
    assert set(np.bincount(wired.target, minlength=600)) == {4}


def test_the_cost_follows_the_synapses():
    wired = spatial(np.arange(300_000), fnn.Distance(lambda d: d == 1))  # 9e10 pairs
    assert wired.source.size == 2 * 299_999


def test_threads_draw_the_same_synapses(many_cores):
    positions, rule = np.random.default_rng(0).random((500, 3)), fnn.Distance(lambda d: np.exp(-5 * d))
    one, three = (spatial(positions, rule, threads=threads, weight=fnn.Normal(0, 1)) for threads in (1, 3))
    np.testing.assert_array_equal(one, three)


def test_any_rule_can_take_its_weights_from_distance():
    wired = spatial(np.arange(50.0), fnn.FixedInDegree(4))
    np.testing.assert_array_equal(wired.weight, np.abs(wired.source - wired.target))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, sparse.coo_matrix, sparse.csc_array])
def test_a_matrix_goes_in_and_comes_back(form):
    random = np.random.default_rng(0)
    weights = random.normal(size=(30, 70)) * (random.random((30, 70)) < 0.2)
    net = fnn.Network(dtype="float64")
    cells = net.add("cells", fnn.LIF(), 100)
    link = net.connect(
        cells[:30], cells[:29:-1], fnn.Matrix(form(weights)), fnn.Delta(), delay=form(np.ceil(abs(weights)))
    )
    sim = fnn.Simulator(net)
    np.testing.assert_array_equal(sim.matrix(link).toarray(), weights)
    wired = sim.synapses(link)
    assert wired.source.size == np.count_nonzero(weights)
    np.testing.assert_array_equal(wired.delay, np.ceil(abs(wired.weight)))
