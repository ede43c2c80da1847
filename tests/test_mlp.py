"""Multilayer perceptrons against scikit-learn's, central differences and published accuracy."""

import functools
import itertools

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given, settings, strategies as st
from sklearn import neural_network
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils.estimator_checks import check_estimator

import fastnn as fnn
import yinyang
from fastnn.learn import feedforward
from naive_learning import UNITS, central_differences, flat, unconverged, use_every_thread, weights

pytestmark = unconverged
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(120, 7))
TARGETS = {
    "classes": RANDOM.integers(0, 3, 120),
    "binary": RANDOM.integers(0, 2, 120),
    "labels": RANDOM.integers(0, 2, (120, 3)),
    "value": np.sin(X).sum(axis=1),
    "values": RANDOM.random((120, 2)),
    "counts": RANDOM.poisson(1.5, 120) * 1.0,
}
CLASSES = TARGETS["classes"]


def pair(target, **options):
    name = "MLPClassifier" if target in ("classes", "binary", "labels") else "MLPRegressor"
    options = {"hidden_layer_sizes": (20, 9), "max_iter": 5, "shuffle": False, "random_state": 1} | options
    return getattr(fnn, name)(**options), getattr(neural_network, name)(**options)


@pytest.mark.parametrize("name", ["MLPClassifier", "MLPRegressor"])
def test_every_parameter_of_scikit_learn_is_here_with_its_default(name):
    assert getattr(neural_network, name)().get_params().items() <= getattr(fnn, name)().get_params().items()


@pytest.mark.parametrize(
    ("target", "options"),
    [
        *((target, {}) for target in TARGETS if target != "counts"),
        *(("classes", {"activation": activation}) for activation in UNITS),
        ("counts", {"loss": "poisson"}),
        ("classes", {"hidden_layer_sizes": (), "alpha": 2}),
        ("classes", {"hidden_layer_sizes": 70, "batch_size": 1, "max_iter": 2}),
        ("values", {"hidden_layer_sizes": (3, 17, 9), "activation": "logistic", "batch_size": 1, "alpha": 0.01}),
        ("binary", {"hidden_layer_sizes": (), "solver": "sgd", "batch_size": 1}),
        ("classes", {"hidden_layer_sizes": (320, 320), "solver": "sgd", "batch_size": 1, "max_iter": 1}),
        ("classes", {"beta_1": 0.5, "beta_2": 0.8, "epsilon": 1e-3}),
        ("classes", {"shuffle": True, "max_iter": 1}),
        ("value", {"solver": "sgd"}),
        ("value", {"solver": "sgd", "nesterovs_momentum": False, "momentum": 0.5}),
        ("value", {"solver": "sgd", "learning_rate": "invscaling", "power_t": 0.3}),
        ("value", {"solver": "sgd", "learning_rate": "adaptive", "tol": 1, "n_iter_no_change": 2, "max_iter": 99}),
        ("classes", {"tol": 0.01, "n_iter_no_change": 3, "max_iter": 99}),
        ("classes", {"solver": "lbfgs", "activation": "tanh"}),
    ],
    ids=str,
)
def test_training_follows_scikit_learn(target, options):
    if "loss" in options and "loss" not in neural_network.MLPRegressor().get_params():
        pytest.skip("scikit-learn has had the Poisson loss since 1.7")
    ours, theirs = (model.fit(X, TARGETS[target]) for model in pair(target, **{"batch_size": 50} | options))
    np.testing.assert_allclose(weights(ours), weights(theirs), atol=1e-9)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-8)
    for name in ("n_iter_", "n_layers_", "n_outputs_", "out_activation_"):
        assert getattr(ours, name) == getattr(theirs, name)
    if target != "values":  # there scikit-learn reports a mean over the outputs, but descends on their sum
        np.testing.assert_allclose(ours.loss_, theirs.loss_)
        np.testing.assert_allclose(ours.loss_curve_, getattr(theirs, "loss_curve_", ours.loss_curve_))


@settings(max_examples=25)
@given(
    sizes=st.lists(st.sampled_from([1, 3, 8, 16, 17, 48, 49, 100, 130]), min_size=2, max_size=4),
    rows=st.sampled_from([5, 13, 64, 301, 700]),
    dtype=st.sampled_from([np.float32, np.float64]),
    density=st.sampled_from([0.05, 1]),
)
def test_any_shape_takes_the_same_step_as_scikit_learn(sizes, rows, dtype, density):
    random = np.random.default_rng(rows)
    inputs = (random.normal(size=(rows, sizes[0])) * (random.random((rows, sizes[0])) < density)).astype(dtype)
    y = random.normal(size=(rows, sizes[-1])).squeeze().astype(dtype)
    options = {"hidden_layer_sizes": sizes[1:-1], "solver": "sgd", "batch_size": rows, "max_iter": 2}
    ours, theirs = (model.fit(inputs, y) for model in pair("values", activation="tanh", **options))
    assert ours.coefs_[0].dtype == ours.predict(inputs).dtype == dtype
    np.testing.assert_allclose(weights(ours), weights(theirs), atol=50 * np.finfo(dtype).eps)


@pytest.mark.parametrize("activation", UNITS)
@pytest.mark.parametrize(("dtype", "batch"), [(np.float32, 110), (np.float64, 200), (np.float32, 590)])
def test_narrow_layers_in_slices_follow_scikit_learn(activation, dtype, batch):
    options = {"hidden_layer_sizes": (21, 7, 18, 2), "solver": "sgd", "learning_rate_init": 0.1, "batch_size": batch}
    rows, y = np.tile(X, (5, 1)).astype(dtype), np.tile(CLASSES, 5)
    ours, theirs = (model.fit(rows, y) for model in pair("classes", activation=activation, **options))
    np.testing.assert_allclose(weights(ours), weights(theirs), atol=200 * np.finfo(dtype).eps)


@pytest.mark.parametrize(("dtype", "activation"), list(itertools.product([np.float32, np.float64], UNITS)))
def test_the_same_weights_give_scikit_learns_outputs_for_one_row_or_many(dtype, activation, monkeypatch):
    use_every_thread(monkeypatch)
    wide = np.random.default_rng(1).normal(size=(600, 1100)).astype(dtype) * 3
    wide[:100, 300:] = 0
    ours, theirs = (model.fit(wide, CLASSES.repeat(5)) for model in pair("classes", activation=activation, max_iter=1))
    ours.coefs_ = [np.asfortranarray(coef[::-1]) for coef in theirs.coefs_]
    theirs.coefs_ = [coef[::-1] for coef in theirs.coefs_]
    ours.intercepts_ = theirs.intercepts_
    together = ours.predict_proba(wide)
    np.testing.assert_allclose(together, theirs.predict_proba(wide), atol=200 * np.finfo(dtype).eps)
    for count in (600, 90, 7, 2):
        np.testing.assert_array_equal(np.vstack(list(map(ours.predict_proba, np.array_split(wide, count)))), together)


@pytest.mark.parametrize("classes", [3, 8, 16, 17, 70])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_class_is_the_first_with_the_greatest_sum(classes, dtype):
    sums = np.random.default_rng(classes).integers(-9, 1, (1000, classes)).astype(dtype)
    model = fnn.MLPClassifier((), max_iter=1).fit(sums, np.arange(1000) % classes)
    model.coefs_, model.intercepts_ = [np.eye(classes, dtype=dtype)], [np.zeros(classes, dtype)]
    np.testing.assert_array_equal(model.predict(sums), sums.argmax(axis=1))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("hidden", "activation"), [(9, "relu"), (17, "relu"), (48, "tanh"), ((3, 100), "identity")])
def test_few_outputs_follow_scikit_learn_in_training_and_prediction(hidden, activation, dtype):
    rows = X.astype(dtype)
    for outputs in range(1, 10):
        y = np.sin(rows[:, :1] * np.arange(1, outputs + 1, dtype=dtype)).squeeze()
        models = pair("values", hidden_layer_sizes=hidden, activation=activation, solver="sgd", batch_size=120)
        ours, theirs = (model.fit(rows, y) for model in models)
        np.testing.assert_allclose(ours.predict(rows), theirs.predict(rows), atol=200 * np.finfo(dtype).eps)
        np.testing.assert_array_equal(ours.predict(rows[-1:]), ours.predict(rows)[-1:])


def test_activations_run_from_the_input_to_the_output():
    model = pair("classes", activation="tanh")[0].fit(X, CLASSES)
    given, first, second, output = model.activations(X)
    np.testing.assert_array_equal(given, X)
    np.testing.assert_allclose(second, np.tanh(first @ model.coefs_[1] + model.intercepts_[1]), atol=1e-14)
    np.testing.assert_array_equal(output, model.predict_proba(X))


@pytest.mark.parametrize(
    ("target", "options"),
    [
        *((target, {}) for target in TARGETS),
        *(("classes", {"activation": activation}) for activation in UNITS),
        *(("values", {"output_activation": output}) for output in (*UNITS, "exp")),
        *(("classes", {"loss": "squared_error", "output_activation": output}) for output in ("softmax", "logistic")),
        ("classes", {"output_activation": "logistic"}),
        ("binary", {"output_activation": "softmax"}),
        ("counts", {"loss": "poisson"}),
        ("values", {"loss": "log_loss"}),
    ],
    ids=str,
)
def test_gradients_match_central_differences(target, options):
    y, importance = TARGETS[target], np.linspace(0, 3, len(X))
    model = pair(target, hidden_layer_sizes=(4, 3), alpha=0.7)[0].set_params(**options).fit(X, y)
    expected = central_differences(model, lambda: model.objective(X, y, importance))
    np.testing.assert_allclose(flat(model.gradients(X, y, importance)), expected, atol=1e-8)


def test_the_textbooks_network_learns_xor_online():
    corners, y = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0, 1, 1, 0])
    options = {"solver": "sgd", "batch_size": 1, "learning_rate_init": 0.5, "alpha": 0, "max_iter": 1500, "tol": 0}
    model = fnn.MLPClassifier(4, "logistic", loss="squared_error", n_iter_no_change=np.inf, random_state=0, **options)
    assert model.fit(corners, y).predict(corners).tolist() == y.tolist()
    assert model.objective(corners, y) == pytest.approx(np.mean((model.predict_proba(corners)[:, 1] - y) ** 2) / 2)


def test_yin_yang_reaches_96_percent():
    (train, labels), test = yinyang.points(5000, 42), yinyang.points(1000, 40)
    assert (np.bincount(labels).tolist(), np.bincount(test[1]).tolist()) == ([1681, 1702, 1617], [350, 316, 334])
    scores = [yinyang.dense_model(seed).fit(train, labels).score(*test) for seed in range(5)]
    assert np.median(scores) >= 0.96


@pytest.mark.parametrize("options", [{}, {"batch_size": 1}, {"solver": "sgd"}, {"solver": "lbfgs"}], ids=str)
def test_masked_connections_stay_out(options, tmp_path):
    masks = [np.random.default_rng(0).random((7, 20)) < 0.4, None, scipy.sparse.eye(9, 3)]
    model = pair("classes", warm_start=True, **options)[0].fit(X, CLASSES)
    before = model.coefs_
    model.set_params(masks=masks).fit(X, CLASSES)
    for found in (model.coefs_, model.gradients(X, CLASSES)[0]):
        np.testing.assert_array_equal(found[0] != 0, masks[0])
        np.testing.assert_array_equal(found[2] != 0, masks[2].toarray())
    assert (model.coefs_[0] != before[0]).all()
    fnn.save(model, tmp_path / "masked.h5")
    np.testing.assert_array_equal(
        weights(fnn.load(tmp_path / "masked.h5").fit(X, CLASSES)), weights(model.fit(X, CLASSES))
    )


def test_a_samples_weight_counts_like_repeats_even_online():
    repeats = np.arange(len(X)) % 3
    weighted = pair("classes", batch_size="full", alpha=1)[0].fit(X, CLASSES, repeats)
    repeated = pair("classes", batch_size="full", alpha=1)[0].fit(X.repeat(repeats, axis=0), CLASSES.repeat(repeats))
    np.testing.assert_allclose(weights(weighted), weights(repeated), atol=1e-12)
    online = fnn.MLPRegressor((), solver="sgd", batch_size=1, max_iter=20, random_state=0)
    online.fit(np.ones((200, 1)), np.arange(200) % 2, sample_weight=1 + np.arange(200) % 2 * 8)
    assert online.predict([[1]]) == pytest.approx(0.9, abs=0.05)


@pytest.mark.parametrize("form", [scipy.sparse.csr_array, scipy.sparse.coo_matrix, np.asfortranarray, pd.DataFrame])
def test_other_forms_of_the_same_rows_give_the_same_model(form):
    rows = X * (X > 0.5)
    plain, other = (pair("classes")[0].fit(given, CLASSES) for given in (rows, form(rows)))
    np.testing.assert_array_equal(other.predict_proba(form(rows)), plain.predict_proba(rows))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("share_of_zeros", [0, 0.9])
def test_any_slice_gives_the_bits_of_its_copy_in_stretches_on_any_threads(order, share_of_zeros, monkeypatch):
    random = np.random.default_rng(0)
    table = np.asarray(random.random((2500, 600)) * (random.random((2500, 600)) > share_of_zeros), order=order)
    model = fnn.MLPRegressor(70, max_iter=1, threads=1).fit(table[:50, :300], table[:50, -1])
    slices = [table[rows, columns] for rows in np.s_[:, 7:8, 3:20, ::3, ::-1] for columns in np.s_[:300, 300:, ::2]]
    slices += [np.broadcast_to(table[0, :300], (9, 300)), scipy.sparse.csr_array(table[:, :300])]
    expected = [model.predict(rows.copy()) for rows in slices]
    use_every_thread(monkeypatch)
    monkeypatch.setattr(feedforward, "CALL_SECONDS", 0)
    for threads in (1, 3):
        for rows, outputs in zip(slices, expected, strict=True):
            np.testing.assert_array_equal(model.set_params(threads=threads).predict(rows), outputs)


@pytest.mark.parametrize(("hidden", "batch"), [(5, 1), (150, 30), ((), 200), (40, "full")])
@pytest.mark.parametrize("density", [0, 0.03, 0.5])
def test_wide_sparse_rows_in_any_order_give_the_bits_of_dense_ones(hidden, batch, density):
    random = np.random.default_rng(0)
    rows, y = random.random((600, 200)) * (random.random((600, 200)) < density), CLASSES.repeat(5)
    sparse = scipy.sparse.csr_array(rows[:, ::-1])
    sparse = scipy.sparse.csr_array((sparse.data, 199 - sparse.indices, sparse.indptr), sparse.shape)
    make = functools.partial(fnn.MLPClassifier, hidden, batch_size=batch, max_iter=2, random_state=0)
    plain, other = make().fit(rows, y), make().fit(sparse, y)
    np.testing.assert_allclose(weights(other), weights(plain), rtol=0, atol=1e-12 * (batch == 1))
    np.testing.assert_array_equal(other.predict_proba(sparse), other.predict_proba(rows))


@pytest.mark.parametrize(
    "form", [scipy.sparse.csr_array, pd.DataFrame, lambda rows: pd.DataFrame(rows).add_prefix("c")]
)
def test_nan_is_found_in_every_form(form):
    model, rows = pair("classes")[0].fit(form(X), CLASSES), X.copy()
    rows[-1, -1] = np.nan
    for call in (model.predict, functools.partial(model.fit, y=CLASSES)):
        with pytest.raises(ValueError, match="Input X contains NaN"):
            call(form(rows))


def test_frames_keep_their_column_names_and_labels_their_text():
    frame, names = pd.DataFrame(X, columns=list("abcdefg")), pd.Series(np.array(["low", "mid", "high"])[CLASSES])
    model = fnn.MLPClassifier(solver="lbfgs", random_state=0).fit(frame, names)
    assert model.predict(frame).tolist() == names.tolist()
    with pytest.raises(ValueError, match="feature names should match"):
        model.predict(frame[list("gfedcba")])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "model",
    [
        fnn.MLPClassifier(max_iter=100),
        fnn.MLPRegressor(solver="lbfgs", max_iter=30),
        fnn.MLPRegressor(),
        fnn.RateEncoder(),
        fnn.LatencyEncoder(),
    ],
    ids=repr,
)
def test_scikit_learns_contract(model):
    assert [each for each in check_estimator(model, on_fail=None) if each["status"] == "failed"] == []


@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
def test_running_out_of_iterations_warns(solver):
    with pytest.warns(ConvergenceWarning) as caught:
        fnn.MLPClassifier(solver=solver, max_iter=2).fit(X, CLASSES)
    assert caught[0].filename == __file__


@pytest.mark.parametrize(("target", "activation"), list(itertools.product(["classes", "binary", "value"], UNITS)))
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_divergence_is_called_divergence(target, activation, dtype):
    model = pair(target, solver="sgd", learning_rate_init=1e6, activation=activation, max_iter=200)[0]
    with pytest.raises(ValueError, match=r"training diverged.*Lower the learning rate"):
        model.fit(X.astype(dtype), TARGETS[target])
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_a_large_loss_that_comes_from_the_data_is_not_divergence():
    assert fnn.MLPRegressor(max_iter=3).fit(X, TARGETS["value"] * 1e6).loss_ > 1e11


@pytest.mark.parametrize(("value", "words"), [(np.nan, "Input X contains NaN"), (np.inf, "Input X contains infinity")])
@pytest.mark.parametrize(("rows", "features"), [(1, 3), (3000, 3), (3000, 41)])
def test_values_that_are_not_finite_are_found_wherever_they_are(value, words, rows, features):
    table = np.ones((rows, features))
    model = fnn.MLPRegressor(activation="tanh", max_iter=1).fit(table, np.ones(rows))
    table[-1, -1] = value
    fits = [functools.partial(each.fit, y=np.ones(rows)) for each in (model, fnn.MLPRegressor(batch_size=1))]
    for call in (model.predict, model.activations, *fits):
        with pytest.raises(ValueError, match=words):
            call(table)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"solver": "rmsprop"}, "solver='rmsprop' must be one of 'adam', 'sgd', 'lbfgs'"),
        ({"hidden_layer_sizes": (5, 0)}, r"hidden_layer_sizes\[1\]=0"),
        ({"hidden_layer_sizes": "big"}, "hidden_layer_sizes='big'"),
        ({"batch_size": 0}, "batch_size=0"),
        ({"learning_rate_init": 0}, "learning_rate_init=0"),
        ({"beta_2": 1}, "beta_2=1 is not allowed"),
        ({"shuffle": "no"}, "shuffle='no'"),
        ({"loss": "hinge"}, "loss='hinge'"),
        ({"output_activation": "tanh"}, "with loss='log_loss', output_activation='tanh'"),
        ({"masks": [None]}, "masks must be a list of 2"),
        ({"masks": [np.ones((100, 7)), None]}, r"masks\[0\] has shape \(100, 7\); it must be \(7, 100\)"),
        ({"masks": [np.full((7, 100), 0.5), None]}, "only True and False"),
        ({"early_stopping": True, "validation_fraction": 0}, "validation set is too small"),
        ({"dropout": 0.5}, "dropout"),
    ],
)
def test_a_wrong_option_is_refused_by_name(options, words):
    with pytest.raises((ValueError, TypeError), match=words):
        fnn.MLPClassifier(**options).fit(X, CLASSES)


def test_a_fitted_model_refuses_what_does_not_fit_it():
    model = pair("classes", warm_start=True)[0].fit(X, CLASSES)
    with pytest.raises(ValueError, match="X has 6 features, but MLPClassifier is expecting 7"):
        model.predict(X[:, 1:])
    for labels in (CLASSES + 1, CLASSES.astype(str)):
        with pytest.raises(ValueError, match="classes not in classes_"):
            model.fit(X, labels)
    with pytest.raises(ValueError, match=r"differs from the fitted \(20, 9\)"):
        model.set_params(hidden_layer_sizes=5).fit(X, CLASSES)
    model.coefs_[1] = model.coefs_[1].T
    with pytest.raises(ValueError, match="coefs_ has shapes"):
        model.predict(X)
    with pytest.raises(MemoryError, match="Use smaller layers"):
        fnn.MLPClassifier((10**7, 10**7)).fit(X, CLASSES)


def test_a_refused_fit_keeps_the_earlier_model():
    model = pair("classes")[0].fit(X, CLASSES)
    before = model.predict_proba(X)
    with pytest.raises(ValueError, match="NaN"):
        model.fit(np.full((120, 2), np.nan), TARGETS["binary"])
    np.testing.assert_array_equal(model.predict_proba(X), before)


@pytest.mark.parametrize("target", ["classes", "binary"])
def test_classes_added_without_output_units_are_refused(target):
    model = pair(target)[0].fit(X, TARGETS[target])
    model.classes_ = np.arange(40)
    with pytest.raises(ValueError, match="classes_ has 40 classes"):
        model.partial_fit(X, CLASSES + 30)


def test_a_sparse_matrix_may_hold_a_view_of_its_values():
    rows, model = scipy.sparse.csr_array(X), pair("value")[0].fit(X, TARGETS["value"])
    rows.data = rows.data.repeat(2)[::2]
    np.testing.assert_allclose(model.predict(rows), model.predict(X))
