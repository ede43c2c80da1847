"""Maps that learn from pieces, down to single rows."""

import collections
import itertools

import numpy as np
import pytest
from sklearn import datasets

import fastnn as fnn
from fastnn.learn.maps import online, stream
from fastnn.learn.maps.settings import Settings

IRIS, SPECIES = datasets.load_iris(return_X_y=True)
DIGITS = datasets.load_digits().data


@pytest.mark.parametrize(("pieces", "is_sorted"), [(1, False), (6, False), (300, False), (10, True)])
def test_a_batch_map_learnt_in_pieces_is_nearly_as_good(pieces, is_sorted):
    X = DIGITS[datasets.load_digits().target.argsort()] if is_sorted else DIGITS
    som = fnn.SOM((8, 8))
    for piece in np.array_split(X, pieces):
        som.partial_fit(piece)
    np.testing.assert_array_equal(som.labels_, som.predict(piece))
    assert som.quantization_error(X) < 1.1 * fnn.SOM((8, 8)).fit(X).quantization_error(X)
    assert som.topographic_error(X) < 0.15


def test_one_more_sample_hardly_moves_a_batch_map():
    som = fnn.SOM((8, 8), max_iter=30).fit(DIGITS)
    before = som.weights_
    assert 0 < np.linalg.norm(som.partial_fit(DIGITS[:1]).weights_ - before) < 0.02 * np.linalg.norm(before)


def test_online_epochs_one_at_a_time_give_the_same_map():
    som = fnn.SOM((5, 6), algorithm="online", max_iter=3, random_state=0)
    som.partial_fit(IRIS).partial_fit(IRIS).partial_fit(IRIS)
    np.testing.assert_array_equal(som.weights_, som.fit(IRIS).weights_)
    assert som.partial_fit(IRIS).sigma_curve_[-2:] == [0.6, 0.6]


@pytest.mark.parametrize("size", [1, 7])
def test_an_online_map_fed_a_few_rows_at_a_time_is_as_good_as_an_epoch_on_all(size):
    X = np.random.default_rng(0).permutation(DIGITS)
    som, whole = (
        fnn.SOM((10, 10), algorithm="online"),
        fnn.SOM((10, 10), algorithm="online", max_iter=1, random_state=0),
    )
    for start in range(0, len(X), size):
        som.partial_fit(X[start : start + size])
    assert som.sigma_curve_[500 // size] == pytest.approx((2.5 * 0.6) ** 0.5, rel=0.02)
    assert som.quantization_error(X) < 1.1 * whole.fit(X).quantization_error(X)
    assert som.topographic_error(X) < 0.1


@pytest.mark.parametrize("size", [1, 15, 50])
def test_a_schedule_ends_after_the_calls_that_max_iter_names(size):
    som = fnn.SOM((10, 10), algorithm="online", max_iter=len(IRIS) // size)
    for start in range(0, len(IRIS), size):
        som.partial_fit(IRIS[start : start + size])
    assert som.sigma_curve_[-2] > som.sigma_curve_[-1] == pytest.approx(0.6)


@pytest.mark.parametrize(
    ("real", "options"),
    [
        ("f4", {"grid": "hexagonal", "toroidal": True}),
        ("f8", {"metric": "cosine", "shuffle": False, "max_iter": 30}),
        ("f8", {"metric": "manhattan", "neighbourhood": "bubble"}),
        ("f8", {"neighbourhood": None}),
    ],
)
def test_a_few_rows_are_learnt_as_many_are(real, options, monkeypatch):
    X = np.random.default_rng(0).normal(size=(200, 19)).astype(real)
    X[::7, 3], X[50], X[90] = np.nan, 0, X[90] * 1e18
    quick, plain = (fnn.SOM((6, 7), algorithm="online", random_state=0, **options).partial_fit(X[:40]) for _ in "ab")
    for piece in np.split(X[40:91], [1, 2, 4, 9, 10, 11, 27, 28, 29, 40, 41, 50]):
        before, kept = quick.weights_, quick.weights_.copy()
        quick.partial_fit(np.asfortranarray(piece))
        with monkeypatch.context() as patch:
            patch.setattr(stream, "FEW_ROWS", 0)
            plain.partial_fit(piece)
        np.testing.assert_array_equal(before, kept)
        np.testing.assert_array_equal(quick.labels_, quick.predict(piece))
        for name in ("weights_", "loss_curve_", "sigma_curve_", "n_iter_", "_schedule_done"):
            np.testing.assert_allclose(vars(quick)[name], vars(plain)[name], 1e-4, 1e-5, err_msg=name)


def test_a_stream_of_single_rows_notices_changes_and_bad_values():
    som = fnn.SOM((3, 3), algorithm="online").partial_fit(IRIS).partial_fit(IRIS[:1])
    som.set_params(learning_rate_init=1, learning_rate_end=1, neighbourhood=None).weights_[:] = 0
    expected = np.pad(IRIS[:1], [(0, 8), (0, 0)]).reshape(3, 3, 4)
    np.testing.assert_array_equal(som.partial_fit(IRIS[:1]).weights_, expected)
    with pytest.raises(ValueError, match="row 1 holds inf"):
        som.partial_fit(IRIS[50:52] * [[1], [np.inf]])
    with pytest.raises(TypeError, match="shuffle=1"):
        som.set_params(shuffle=1).partial_fit(IRIS[:1])
    with pytest.raises(ValueError, match="differs from this map's"):
        som.set_params(shuffle=True, shape=(1, 9)).partial_fit(IRIS[:1])
    np.testing.assert_array_equal(som.weights_, expected)
    assert som.n_iter_ == len(som.loss_curve_) == 3


def test_a_few_rows_come_in_every_order_equally_often():
    settings = Settings(fnn.SOM())
    orders = collections.Counter(tuple(online.order_of(3, settings, 7, epoch)) for epoch in range(3000))
    assert set(orders) == set(itertools.permutations(range(3)))
    assert list(orders.values()) == pytest.approx([500] * 6, abs=80)
