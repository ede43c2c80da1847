"""Hopfield networks."""

import numpy as np
import pytest

import fastnn as fnn

STORAGES = ("hebbian", "pseudo-inverse")


def signs(count, units, seed=0):
    return np.random.default_rng(seed).choice([-1, 1], (count, units))


def damaged(patterns, share, seed=1):
    return np.where(np.random.default_rng(seed).random(patterns.shape) < share, -patterns, patterns)


def naive_weights(patterns, storage):
    weights = patterns.T @ patterns / patterns.shape[1] if storage == "hebbian" else np.linalg.pinv(patterns) @ patterns
    return weights - np.diag(np.diag(weights))


def naive_recall(weights, cues, update, sweeps):
    states = cues.copy()
    for _ in range(sweeps):
        for units in [slice(None)] if update == "synchronous" else range(len(weights)):
            states[:, units] *= np.where(states @ weights[:, units] * states[:, units] < -1e-10, -1, 1)
    return states


@pytest.mark.parametrize("update", ["cyclic", "synchronous"])
@pytest.mark.parametrize(("count", "units"), [(2, 6), (12, 100), (40, 53)])
@pytest.mark.parametrize("storage", STORAGES)
def test_recall_and_energy_match_the_whole_matrix(storage, count, units, update):
    patterns, cues = signs(count, units), signs(150, units, seed=2)
    model, weights = fnn.Hopfield(storage, update=update).fit(patterns), naive_weights(patterns, storage)
    assert model.weights_ == pytest.approx(weights, abs=1e-12)
    assert model.energy(cues) == pytest.approx(-0.5 * ((cues @ weights) * cues).sum(axis=1), abs=1e-9)
    for sweeps in (1, 30, 31):  # a cycle of two ends where the last sweep would leave it
        assert np.array_equal(model.recall(cues, max_iter=sweeps), naive_recall(weights, cues, update, sweeps))
    alive = np.arange(units) % 3 > 0
    assert np.array_equal(model.recall(cues, alive=alive), naive_recall(weights, cues * alive, update, 100))


@pytest.mark.parametrize("storage", STORAGES)
def test_asynchronous_energy_never_rises(storage):
    model, cues = fnn.Hopfield(storage, random_state=0).fit(signs(30, 200)), signs(100, 200, seed=3)
    path = model.trajectory(cues)
    energies = np.array([model.energy(states) for states in path])
    assert len(path) > 3
    assert (np.diff(energies, axis=0) <= 1e-9).all()
    assert np.array_equal(path[-1], model.recall(cues))
    assert (path[-1] @ model.weights_ * path[-1] >= -1e-9).all()


@pytest.mark.parametrize(
    ("storage", "load", "low", "high"),
    [("hebbian", 0.1, 0.99, 1), ("hebbian", 0.2, 0, 0.6), ("pseudo-inverse", 0.4, 1, 1)],
)
def test_capacity(storage, load, low, high):
    patterns = signs(round(1000 * load), 1000)
    recalled = fnn.Hopfield(storage, random_state=0).fit(patterns).recall(damaged(patterns[:60], 0.05))
    assert low <= (recalled * patterns[:60]).mean() <= high


def test_a_cues_fate_does_not_depend_on_its_company_or_the_threads(many_cores):
    model, cues = fnn.Hopfield(random_state=4, threads=3).fit(signs(40, 300)), signs(500, 300, seed=5)
    together = model.recall(cues)
    assert np.array_equal(model.set_params(threads=1).recall(cues[::-1].astype(np.float32)), together[::-1])
    assert model.recall(cues[77].tolist()).tolist() == together[77].tolist()
    assert model.energy(cues[77]) == model.energy(cues)[77]
    assert not np.array_equal(fnn.Hopfield(random_state=5).fit(signs(40, 300)).recall(cues), together)


def test_few_patterns_on_many_units_need_no_matrix():
    patterns = signs(3, 300_000)
    model = fnn.Hopfield().fit(patterns[0]).partial_fit(patterns[1:])
    assert np.array_equal(model.recall(damaged(patterns, 0.3)), patterns)


def test_the_pseudo_inverse_takes_repeated_patterns():
    patterns = signs(5, 40)[[0, 1, 2, 3, 4, 0, 1]]
    assert fnn.Hopfield("pseudo-inverse").fit(patterns).weights_ == pytest.approx(naive_weights(patterns[:5], ""))


def test_bad_input():
    model = fnn.Hopfield().fit(signs(2, 8))
    with pytest.raises(ValueError, match=r"patterns\[0, 1\]=0 is not allowed; it must be ±1"):
        model.fit([[1, 0, 1]])
    with pytest.raises(ValueError, match=r"cues\[0, 0\]=0.5"):
        model.recall(np.full(8, 0.5))
    with pytest.raises(ValueError, match="expecting 8 features"):
        model.energy(signs(2, 7))
    with pytest.raises(ValueError, match="each of the 8 units"):
        model.recall(signs(2, 8), alive=[1, 2])
    with pytest.raises(ValueError, match="update='sync' must be one of"):
        model.recall(signs(2, 8), update="sync")
    with pytest.raises(ValueError, match="not fitted"):
        fnn.Hopfield().recall([1, -1])
