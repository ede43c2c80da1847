"""Reinforcement by weight perturbation."""

import numpy as np
import pytest

import fastnn as fnn

X = np.linspace(-2, 2, 40)[:, None]


def closeness(network):
    return -np.mean((network(X) - np.sin(2 * X)) ** 2)


def test_a_score_alone_teaches_a_curve_whatever_its_scale():
    model = fnn.PerturbationLearner(max_iter=400, random_state=0).fit(closeness)
    assert model.score_curve_[-1] == closeness(model.predict) > -0.01
    assert len(model.score_curve_) == 401
    scaled = fnn.PerturbationLearner(max_iter=5, shrink=1, random_state=0).fit(
        lambda network: 1e200 * closeness(network)
    )
    plain = fnn.PerturbationLearner(max_iter=3, shrink=1, random_state=0, warm_start=True).fit(closeness)
    assert scaled.coefs_[0] == pytest.approx(plain.set_params(max_iter=2).fit(closeness).coefs_[0])
    assert len(plain.score_curve_) == 6


def test_scoring_all_trials_at_once_learns_the_same():
    options = {"max_iter": 20, "random_state": 0}
    together = fnn.PerturbationLearner(vectorized=True, **options)
    together.fit(lambda population: -np.mean((population.on_shared(X) - np.sin(2 * X)) ** 2, axis=(1, 2)))
    assert together.coefs_[0] == pytest.approx(fnn.PerturbationLearner(**options).fit(closeness).coefs_[0])


@pytest.mark.parametrize("rows", [(), (3,), (300,)])
def test_each_member_is_its_own_network(rows, many_cores):
    def check(population):
        inputs = np.random.default_rng(0).normal(size=(len(population), *rows, 5))
        for given, outputs in (
            (inputs, population(inputs)),
            ([inputs[0]] * len(inputs), population.on_shared(inputs[0])),
        ):
            for k, x in enumerate(given):
                (a, b, c), (p, q, r) = (
                    [each[k] for each in group] for group in (population.coefs, population.intercepts)
                )
                assert outputs[k] == pytest.approx(np.tanh(np.maximum(np.maximum(x @ a + p, 0) @ b + q, 0) @ c + r))
        return np.zeros(len(population))

    shape = {"hidden_layer_sizes": (20, 9), "activation": "relu", "output_activation": "tanh"}
    model = fnn.PerturbationLearner(5, 2, n_trials=6, max_iter=1, vectorized=True, threads=3, **shape).fit(check)
    assert model.score_curve_ == [0, 0]


def test_training_stops_at_the_target():
    model = fnn.PerturbationLearner(target_score=-0.3, random_state=0).fit(closeness)
    assert model.score_curve_[-2] < -0.3 <= closeness(model.network())
    assert model.n_iter_ == len(model.score_curve_) - 1


@pytest.mark.parametrize(
    ("options", "score", "message"),
    [
        ({}, X, "takes a function"),
        ({}, lambda network: None, "returned None; it must return a finite number"),
        ({}, lambda network: -np.inf, "returned -inf"),
        ({}, lambda network: network(X), "must return a finite number"),
        ({}, lambda network: network([1, 2]), "give 1 inputs"),
        ({"vectorized": True}, lambda population: 1.0, "33 finite numbers"),
        ({"vectorized": True}, closeness, "on_shared"),
        ({"n_trials": 5}, closeness, "use 6"),
    ],
)
def test_bad_input(options, score, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fnn.PerturbationLearner(**options).fit(score)
