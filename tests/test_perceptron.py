"""Threshold units, and the three rules of a perceptron."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.base import clone, is_regressor
from sklearn.datasets import load_iris, make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import cross_val_score

import fastnn as fnn
from contract import broken_checks
from fastnn.learn.classical import perceptron

RULES = ("error-correction", "delta", "generalized-delta")
CORNERS = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])


def xor():
    return fnn.TLUNetwork([[fnn.TLU([1, -1], 1), fnn.TLU([-1, 1], 1)], fnn.TLU([1, 1], 1)])


def test_a_unit_fires_when_its_sum_reaches_the_threshold():
    assert fnn.TLU([1, 1], 2).predict(CORNERS).tolist() == [0, 0, 0, 1]
    assert fnn.TLU([0.7, 0.1], 0.8)([1, 1]) == 1
    assert fnn.TLU([0.7, 0.1], 0.8 + 1e-12)([True, True]) == 0
    assert xor()(CORNERS).tolist() == [0, 1, 1, 0]
    assert [layer.tolist() for layer in xor().activations([0, 1])] == [[0, 1], [1]]
    assert xor()(np.empty((0, 2))).shape == (0,)


@pytest.mark.parametrize("rows", [1, 8, 33, 5000])
def test_layers_of_units_match_numpy(rows, many_cores):
    random = np.random.default_rng(rows)
    layers = [
        (random.integers(-3, 4, shape), random.integers(-2, 3, shape[1])) for shape in ((19, 70), (70, 9), (9, 3))
    ]
    expected = X = random.integers(0, 2, (rows, 19))
    for weights, thresholds in layers:
        expected = expected @ weights >= thresholds
    assert np.array_equal(fnn.TLUNetwork(layers).predict(X), expected)
    assert np.array_equal(fnn.TLUNetwork(layers).predict(np.asfortranarray(X, np.float32)), expected)


@pytest.mark.parametrize(
    ("weights", "threshold", "last_row"),
    [
        ([2, -3, 1], 0.5, [1, 1, -1]),
        ([2, -3, 1], -1 + 1e-9, [1, 1, -1]),
        ([2, -3, 1], 1, [0, 0, 1 - 1e-12]),
        ([1, -1, 0], 1, [2**24 + 1, 2**24, 0]),
        ([2**24 + 1, -(2**24), 0], 1, [1, 1, 0]),
        ([1 - 1e-12, 0, 0], 1, [1, 0, 0]),
    ],
)
def test_whole_numbers_are_no_less_exact(weights, threshold, last_row):
    X = np.r_[np.random.default_rng(0).integers(-1, 2, (1000, 3)), [last_row]]
    for table in (X, X > 0):
        assert np.array_equal(fnn.TLU(weights, threshold)(table), table @ weights >= threshold)


def test_changed_units_never_answer_with_their_old_weights():
    unit = fnn.TLU([1, 1], 2)
    assert unit([0, 1]) == 0
    assert unit.set_params(threshold=1)([0, 1]) == 1
    unit.weights = [1, 0]
    for each in (unit, clone(unit), pickle.loads(pickle.dumps(unit))):
        assert each([0, 1]) == 0
        with pytest.raises(ValueError, match="read-only"):
            each.weights[1] = 5


def naive(rule, X, targets, rate, epochs, batch):
    X, weights = np.c_[X, np.ones(len(X))], np.zeros((targets.shape[1], X.shape[1] + 1))
    for _, first in itertools.product(range(epochs), range(0, len(X), batch)):
        x, d = X[first : first + batch], targets[first : first + batch]
        sums = x @ weights.T
        f = {"error-correction": 1.0 * (sums >= 0), "delta": sums, "generalized-delta": expit(sums)}[rule]
        weights += rate / batch * ((d - f) * (f * (1 - f) if rule == "generalized-delta" else 1)).T @ x
    return weights


@pytest.mark.parametrize(("features", "batch", "real"), [(3, 1, "f8"), (77, 1, "f8"), (150, 1, "f4"), (16, 7, "f8")])
@pytest.mark.parametrize("rule", RULES)
def test_each_rule_is_the_textbooks(rule, features, batch, real, monkeypatch):
    monkeypatch.setattr(perceptron, "CALL_SECONDS", 5e-7)  # calls then end in the middle of epochs
    random = np.random.default_rng(1)
    X, y = random.normal(size=(40, features)).astype(real), random.integers(0, 2, (40, 3))
    options = {"learning_rate": "constant", "learning_rate_init": 0.004, "shuffle": False, "tol": None}
    model = fnn.Perceptron(rule, max_iter=5, batch_size=batch, **options).fit(X, y)
    expected = naive(rule, X, 2 * y - 1 if rule == "delta" else y, 0.004, 5, batch)
    assert model.coef_.dtype == real
    assert np.c_[model.coef_, model.intercept_] == pytest.approx(expected, abs=1e-6 if real == "f4" else 1e-13)
    assert model.decision_function(X) == pytest.approx(X @ model.coef_.T + model.intercept_, abs=1e-5)
    assert model.n_iter_ == len(model.loss_curve_) == 5


@pytest.mark.parametrize("real", ["f4", "f8"])
@pytest.mark.parametrize("features", [1, 4, 5, 8, 9, 16, 17, 100])
def test_a_unit_learns_alone_what_it_learns_in_a_layer(features, real):
    random = np.random.default_rng(3)
    X, y = random.normal(size=(50, features)).astype(real), random.integers(0, 2, (50, 2))
    for rule in RULES:
        model = fnn.Perceptron(rule, learning_rate="constant", whiten=False, max_iter=3, tol=None, random_state=0)
        alone, layer = clone(model).fit(X, y[:, 0]), model.fit(X, y)
        assert np.array_equal(np.c_[alone.coef_, alone.intercept_], np.c_[layer.coef_, layer.intercept_][:1])


@pytest.mark.parametrize("real", ["f4", "f8"])
@pytest.mark.parametrize("features", [3, 37, 150])
def test_prediction_rounds_as_learning_does(features, real):
    """With this bias the sum is exactly 0, and with the next below it is negative."""
    random = np.random.default_rng(4)
    x, coef = random.normal(size=(2, 1, features)).astype(real)
    model = fnn.Perceptron().partial_fit(x, [1], classes=[0, 1])
    model.coef_, model.intercept_ = coef, np.zeros(1, real)
    tie = -model.decision_function(x)
    for label, model.intercept_ in enumerate([np.nextafter(tie, -np.inf), tie]):
        assert model.predict(x) == label
        assert (model.predict(np.asfortranarray(x.repeat(100, axis=0))) == label).all()
        assert model.partial_fit(x, [label]).loss_curve_[-1] == 0


def test_error_correction_learns_every_separable_function_and_says_that_xor_is_not():
    for table in list(itertools.product((0, 1), repeat=4))[1:-1]:
        model = fnn.Perceptron(random_state=0)
        if table in ((0, 1, 1, 0), (1, 0, 0, 1)):
            with pytest.warns(ConvergenceWarning, match="not be linearly separable"):
                assert not model.fit(CORNERS, table).converged_
        else:
            assert model.fit(CORNERS, table).converged_
            assert model.loss_curve_[-1] == 0
            assert tuple(model.predict(CORNERS)) == tuple(model.to_tlu()(CORNERS)) == table


@pytest.mark.parametrize("rule", RULES)
def test_each_rule_converges_on_named_classes(rule):
    X, y = make_blobs(150, centers=[[0, 2], [2, -1], [-2, -1]], cluster_std=0.4, random_state=0)
    names = np.array(["ash", "elm", "oak"])[y]
    model = fnn.Perceptron(rule, random_state=0).fit(X, names)
    assert model.converged_
    assert model.score(X, names) == 1
    assert fnn.Perceptron(rule, random_state=0).fit(CORNERS, [0, 0, 0, 1]).predict(CORNERS).tolist() == [0, 0, 0, 1]


@pytest.mark.parametrize(("samples", "batch", "real"), [(200, 1, "f8"), (200, "full", "f8"), (50_000, 1, "f4")])
def test_the_delta_rule_reaches_least_squares(samples, batch, real):
    random = np.random.default_rng(2)
    X = random.normal(size=(samples, 5)).astype(real)
    y = X @ random.normal(size=(5, 2)) + 3 + random.normal(size=(samples, 2))
    model = fnn.Perceptron("delta", targets="values", batch_size=batch, whiten=False, random_state=0).fit(X, y)
    assert model.converged_
    best = np.linalg.lstsq(np.c_[X, np.ones(samples)], y)[0]
    assert np.c_[model.coef_, model.intercept_] == pytest.approx(best.T, abs=2e-3)


@pytest.mark.parametrize("has_intercept", [True, False])
def test_it_does_so_on_features_that_are_correlated_repeated_constant_and_of_any_scale(has_intercept):
    flowers = load_iris().data
    X, y = (
        np.c_[flowers[:, :3] * [1e4, 1, 1e-4], flowers[:, 1], np.full(150, 0.1 * has_intercept)],
        flowers[:, 3] + 1000,
    )
    model = fnn.Perceptron("delta", targets="values", fit_intercept=has_intercept, random_state=0)
    model.fit(X, y, coef_init=[0, 1, 2, 3, 4])
    best = X @ np.linalg.lstsq(X, y)[0]
    assert model.predict(X) == pytest.approx(best, abs=0.003 if has_intercept else 0.5)


def test_partial_fits_add_up_and_a_start_is_used():
    X, y = make_blobs(60, 4, random_state=1)
    whole = fnn.Perceptron(max_iter=3, tol=None, shuffle=False).fit(X, y)
    parts = fnn.Perceptron(shuffle=False)
    for first in [0, 20, 40] * 3:
        parts.partial_fit(X[first : first + 20], y[first : first + 20], classes=[0, 1, 2])
    assert np.array_equal(parts.coef_, whole.coef_)
    assert fnn.Perceptron().fit(CORNERS, [0, 0, 0, 1], coef_init=[1, 1], intercept_init=-1.5).n_iter_ == 1


def test_divergence_is_named_and_leaves_the_model_as_it_was():
    X, y = make_blobs(60, 4, random_state=1)
    model = fnn.Perceptron("delta", tol=None, max_iter=5).fit(X, y)
    before = model.coef_
    with pytest.raises(ValueError, match=r"diverged.*Lower the learning rate"):
        model.set_params(learning_rate_init=1e6).fit(X, y)
    assert model.coef_ is before


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fnn.TLU([[1, 1]], 1), "flat list"),
        (lambda: fnn.TLU([1, np.nan], 1), r"weights\[1\]=nan"),
        (lambda: fnn.TLU([1, 1], "2"), "threshold='2'"),
        (lambda: fnn.TLU([1, 1], 1)([1, 0, 1]), "give 2 inputs"),
        (lambda: fnn.TLU([1, 1], 1)(["a", "b"]), "array of numbers"),
        (lambda: fnn.TLU([1, 0], 1)([1, np.nan]), r"X\[1\]=NaN"),
        (lambda: fnn.TLU([1, 0], 1)(np.full((9000, 2), np.inf)), r"X\[0, 0\]=inf"),
        (lambda: fnn.TLUNetwork([fnn.TLU([1, 1], 1)] * 2), "takes 2 inputs, but the layer before has 1"),
        (lambda: fnn.TLUNetwork([([[1, 1]], [1, 2, 3])]), r"\(inputs, units\)"),
        (lambda: fnn.Perceptron("hebb").fit(CORNERS, [0, 0, 0, 1]), "rule='hebb' must be one of"),
        (lambda: fnn.Perceptron().fit(CORNERS, [0, 0.5, 0.2, 1]), "rule='delta'"),
        (lambda: fnn.Perceptron("delta").fit(CORNERS, [0, 0.5, 0.2, 1]), "targets='values'"),
        (lambda: fnn.Perceptron(RULES[2], targets="values").fit(CORNERS, [0, 2, 0, 1]), r"in \[0, 1\]"),
        (lambda: fnn.Perceptron().fit(CORNERS, [1, 1, 1, 1]), "only one class"),
        (lambda: fnn.Perceptron().partial_fit(CORNERS, [0, 1, 2, 1], classes=[0, 1]), "y holds 2"),
        (lambda: fnn.Perceptron().fit(np.ma.masked_equal(CORNERS, 1), [0, 0, 0, 1]), r"X\[1, 1\]=NaN"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


@pytest.mark.parametrize(
    "options", [{"rule": rule} for rule in RULES] + [{"rule": "delta", "targets": "values"}], ids=str
)
def test_scikit_learns_contract(options):
    assert broken_checks(fnn.Perceptron(max_iter=200, **options)) == {}


def test_replaced_weights_need_a_unit_for_each_output():
    model = fnn.Perceptron().fit(CORNERS, [0, 0, 0, 1])
    model.coef_, model.intercept_ = np.zeros((50, 2)), np.zeros(50)
    with pytest.raises(ValueError, match="y has 1 outputs, and the model has 50"):
        model.partial_fit(CORNERS, [0, 0, 0, 1])


def test_the_kind_of_estimator_does_not_depend_on_y():
    """Scikit-learn chooses its folds and scores before any fit."""
    X, labels = np.eye(40).repeat(3, axis=0), np.arange(40).repeat(3)
    assert cross_val_score(fnn.Perceptron("delta", random_state=0), X, labels, cv=3).tolist() == [1, 1, 1]
    assert is_regressor(fnn.Perceptron("delta", targets="values"))


@pytest.mark.parametrize("features", [3, 37, 100, 300])
@pytest.mark.parametrize("real", ["f4", "f8"])
def test_sums_do_not_depend_on_how_the_table_is_stored(features, real):
    X = np.random.default_rng(0).random((1003, features)).astype(real)
    model = fnn.Perceptron(max_iter=1, tol=None).fit(X, X[:, :3].argmax(axis=1))
    sums = model.decision_function(X)
    np.testing.assert_allclose(sums, X @ model.coef_.T + model.intercept_, atol=0.01)
    np.testing.assert_array_equal(model.predict(X), sums.argmax(axis=1))
    for rows in range(1, 7):
        np.testing.assert_array_equal(model.decision_function(X[:rows]), sums[:rows])
        np.testing.assert_array_equal(model.predict(X[:rows]), sums[:rows].argmax(axis=1))
    machine = fnn.RBM(5, max_iter=1).fit(X)
    for table in (np.asfortranarray(X), pd.DataFrame(X), X.repeat(2, axis=1)[:, ::2]):
        np.testing.assert_array_equal(model.decision_function(table), sums)
        np.testing.assert_array_equal(model.predict(table), sums.argmax(axis=1))
        np.testing.assert_allclose(machine.transform(table), machine.transform(X), atol=1e-6)
    X[-1, 2] = np.nan
    for table in (X, np.asfortranarray(X)):
        with pytest.raises(ValueError, match="NaN"):
            model.predict(table)


def test_a_frame_must_have_the_fitted_columns():
    frame = pd.DataFrame(CORNERS, columns=["a", "b"])
    model = fnn.Perceptron().fit(frame, [0, 0, 0, 1])
    assert model.predict(frame.astype({"a": "Int64", "b": bool})).tolist() == [0, 0, 0, 1]
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame[["b", "a"]])
    assert not hasattr(model.fit(np.array(CORNERS), [0, 0, 0, 1]), "feature_names_in_")
