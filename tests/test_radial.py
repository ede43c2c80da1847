"""Networks of radial basis functions."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import norm
from sklearn.datasets import load_iris, make_moons
from sklearn.linear_model import BayesianRidge, Ridge
from sklearn.svm import SVC, SVR

import fastnn as fnn
from contract import broken_checks

SOLVERS = ("least-squares", "delta", "bayesian", "support-vector")


def wave(samples=300, seed=0):
    random = np.random.default_rng(seed)
    X = random.uniform(-3, 3, (samples, 2))
    return X, np.sin(X[:, 0]) * np.cos(X[:, 1]) + random.normal(0, 0.1, samples)


def gaussians(X, centres, width):
    return np.exp(-cdist(X, centres, "sqeuclidean") / (2 * width**2))


@pytest.mark.parametrize(("samples", "features", "count"), [(1, 1, 1), (45, 3, 7), (3000, 21, 101)])
def test_units_are_gaussians_even_far_from_the_origin(samples, features, count, many_cores):
    random = np.random.default_rng(0)
    X, centres = random.normal(1e6, 1, (samples, features)), random.normal(1e6, 1, (count, features))
    widths, y = random.uniform(1, 3, count), random.normal(size=(samples, 3))
    model, expected = (
        fnn.RBFRegressor(centres=centres, width=widths, alpha=0.1, threads=3).fit(X, y),
        gaussians(X, centres, widths),
    )
    assert model.activations(X) == pytest.approx(expected, rel=1e-10)
    assert model.predict(X) == pytest.approx(Ridge(0.1).fit(expected, y).predict(expected), abs=1e-8)
    assert np.array_equal(model.predict(X + 1e4)[0], model.intercept_)


def test_a_centre_on_each_sample_interpolates():
    X, y = wave(40)
    assert fnn.RBFRegressor(centres=X, width=1, alpha=0).fit(X, y).predict(X) == pytest.approx(y, abs=1e-8)


@pytest.mark.parametrize("has_intercept", [False, True])
def test_the_posterior_matches_its_closed_form(has_intercept):
    (X, y), (new, _) = wave(), wave(20, seed=1)
    options = {"weight_precision": 2, "noise_precision": 50, "fit_intercept": has_intercept}
    model = fnn.RBFRegressor(centres=X[:15], width=1.2, solver="bayesian", **options).fit(X, y)
    design, asked = (np.c_[gaussians(rows, X[:15], 1.2), np.ones((len(rows), int(has_intercept)))] for rows in (X, new))
    covariance = np.linalg.inv(np.diag([2] * 15 + [0] * has_intercept) + 50 * design.T @ design)
    mean = 50 * covariance @ design.T @ y
    assert model.coef_[0] == pytest.approx(mean[:15])
    assert model.covariance_ == pytest.approx(covariance[:15, :15])
    predicted, deviation = model.predict(new, return_std=True)
    assert predicted == pytest.approx(asked @ mean)
    assert deviation == pytest.approx(np.sqrt(1 / 50 + (asked @ covariance * asked).sum(axis=1)))


def test_the_evidence_gives_scikit_learns_precisions_and_the_true_noise():
    X, y = wave()
    model = fnn.RBFRegressor(solver="bayesian", fit_intercept=False, random_state=0).fit(X, y)
    theirs = BayesianRidge(fit_intercept=False, tol=1e-10).fit(model.activations(X), y)
    assert (model.weight_precision_, model.noise_precision_) == pytest.approx((theirs.lambda_, theirs.alpha_), rel=1e-4)
    assert model.noise_precision_**-0.5 == pytest.approx(0.1, rel=0.15)


def test_a_bayesian_classifier_is_as_sure_as_its_outputs_are_far_from_zero():
    X, y = wave()
    model = fnn.RBFClassifier(solver="bayesian", random_state=0).fit(X, y > 0)
    mean, deviation = model.outputs(X, return_std=True)
    assert model.decision_function(X) == pytest.approx(mean / deviation)
    assert model.predict_proba(X)[:, 1] == pytest.approx(norm.sf(0, mean, deviation))


def test_support_vector_learning_keeps_only_the_support_vectors():
    X, y = wave()
    model = fnn.RBFRegressor(solver="support-vector", width=1, C=3).fit(X, y)
    theirs = SVR(gamma=0.5, C=3 * y.std(), epsilon=0.1 * y.std(), tol=1e-3 * y.std()).fit(X, y)
    assert np.array_equal(model.centres_, theirs.support_vectors_)
    assert model.predict(X) == pytest.approx(theirs.predict(X), abs=1e-3)
    model = fnn.RBFClassifier(solver="support-vector", width=1).fit(X, y > 0)
    assert model.decision_function(X) == pytest.approx(SVC(gamma=0.5).fit(X, y > 0).decision_function(X), abs=1e-3)
    assert fnn.RBFRegressor(solver="support-vector", epsilon=9).fit(X, y + 5).centres_.size == 0


@pytest.mark.parametrize(
    "options", [{"solver": each} for each in SOLVERS] + [{"centres": "som"}, {"centres": fnn.SOM((7, 7))}], ids=str
)
def test_the_defaults_generalise(options):
    assert fnn.RBFRegressor(random_state=0, **options).fit(*wave()).score(*wave(seed=1)) > 0.9
    model = fnn.RBFClassifier(random_state=0, **options)
    assert (
        model.fit(*make_moons(200, noise=0.15, random_state=0)).score(*make_moons(200, noise=0.15, random_state=1))
        > 0.95
    )
    X, y = load_iris(return_X_y=True)
    assert model.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9


def test_a_trained_map_gives_its_nodes_and_is_saved_as_them(tmp_path):
    X, y = wave()
    som = fnn.SOM((3, 4)).fit(X[:50])
    model = fnn.RBFRegressor(centres=som).fit(X, y)
    assert np.array_equal(model.centres_, som.weights_.reshape(12, 2))
    fnn.save(model, tmp_path / "rbf.h5")
    assert np.array_equal(fnn.load(tmp_path / "rbf.h5").fit(X, y).predict(X), model.predict(X))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"solver": "svm"}, "must be one of"),
        ({"centres": np.ones((3, 5))}, r"must be \(centres, 2\)"),
        ({"width": 0}, "positive"),
        ({"centres": np.eye(2), "width": [1, 2, 3]}, "each of the 2 centres"),
        ({"solver": "support-vector", "n_centres": 5}, "picks its own centres"),
        ({}, "solver='bayesian'"),
    ],
)
def test_bad_input(options, message):
    X, y = wave(20)
    with pytest.raises(ValueError, match=message):
        fnn.RBFRegressor(**options).fit(X, y).predict(X, return_std=True)


@pytest.mark.parametrize(
    ("kind", "solver"), list(zip([fnn.RBFRegressor, fnn.RBFClassifier] * 2, SOLVERS[::-1], strict=True))
)
def test_scikit_learns_contract(kind, solver):
    assert broken_checks(kind(solver=solver, max_iter=50)) == {}


def test_centres_and_widths_from_pandas_are_saved(tmp_path):
    X, y = wave(20)
    model = fnn.RBFRegressor(centres=pd.DataFrame(X[:2]), width=pd.Series([1.0, 2.0])).fit(X, y)
    fnn.save(model, tmp_path / "model.h5")
    np.testing.assert_array_equal(fnn.load(tmp_path / "model.h5").fit(X, y).predict(X), model.predict(X))


def test_data_too_small_to_square_are_refused():
    X, y = wave(20)
    with pytest.raises(ValueError, match="scale X"):
        fnn.RBFRegressor(centres=X * 1e-200).fit(X * 1e-200, y)


@pytest.mark.parametrize("unit", [1e-4, 1e4])
def test_support_vectors_fit_values_of_any_size(unit):
    X = np.linspace(-3, 3, 100)[:, None]
    y = unit * np.sin(X[:, 0])
    assert fnn.RBFRegressor(solver="support-vector").fit(X, y).score(X, y) > 0.98
