"""Self-organising maps: their rules, their lattices, and their life as estimators."""

import itertools
import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from sklearn import datasets
from sklearn.cluster import KMeans
from sklearn.exceptions import NotFittedError
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastnn as fnn
import naive_maps
from fastnn import machine, team
from fastnn.learn.maps import batch, direct, online, rows

IRIS, SPECIES = datasets.load_iris(return_X_y=True)
DIGITS = datasets.load_digits().data
ALGORITHMS = ["batch", "online"]
GRIDS = ["rectangular", "hexagonal"]


def with_weights(weights, **options):
    som = fnn.SOM(weights.shape[:2], max_iter=1, **options).fit(weights[0])
    som.weights_ = weights
    return som


@settings(max_examples=200)
@given(
    algorithm=st.sampled_from(ALGORITHMS),
    shape=st.sampled_from([(1, 1), (1, 9), (2, 2), (4, 7), (6, 1), (8, 5), (2, 41)]),
    grid=st.sampled_from(GRIDS),
    toroidal=st.booleans(),
    kind=st.sampled_from(["gaussian", "bubble", None]),
    metric=st.sampled_from(["euclidean", "manhattan", "cosine"]),
    features=st.sampled_from([3, 8, 19]),
    sigmas=st.sampled_from([(3.0, 1.0), (2.0, 2.0), (9.0, 0.3), (0.4, 0.1)]),
    has_gaps=st.booleans(),
    is_small=st.booleans(),
)
def test_epochs_match_the_naive_rules(
    algorithm, shape, grid, toroidal, kind, metric, features, sigmas, has_gaps, is_small
):
    random = np.random.default_rng(features)
    X, weights = random.normal(1, 2, (90, features)), random.normal(1, 2, (shape[0] * shape[1], features))
    X[:, 2:][(random.random((90, features - 2)) < 0.2) & has_gaps] = np.nan
    options = {"grid": grid, "toroidal": toroidal, "neighbourhood": kind, "metric": metric, "algorithm": algorithm}
    epochs = 2 if algorithm == "online" else 1  # a second batch epoch would meet nodes that are equal but for rounding
    som = fnn.SOM(shape, init=weights, sigma_init=sigmas[0], sigma_end=sigmas[1], max_iter=epochs, shuffle=False)
    with pytest.MonkeyPatch.context() as patch:
        if not is_small:
            patch.setattr(direct, "_plan", lambda *_: None)
            patch.setattr(rows, "_CHUNK_VALUES", 200)
        som.set_params(**options).fit(X)
    apart = naive_maps.lattice_distances(shape, grid, toroidal)
    if algorithm == "batch":
        expected = naive_maps.batch_epoch(weights, X, apart, sigmas[1], kind, metric)
        assert som.loss_curve_ == pytest.approx([naive_maps.distances(X, weights, metric).min(axis=1).mean()])
    else:
        schedules = np.geomspace(*sigmas, 180), np.geomspace(0.5, 0.01, 180)
        expected = naive_maps.online_epoch(weights, np.vstack([X, X]), apart, *schedules, kind, metric)
    np.testing.assert_allclose(som.weights_.reshape(expected.shape), expected, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
def test_the_online_loss_is_the_distance_at_which_samples_are_won(metric):
    som = fnn.SOM((4, 5), algorithm="online", metric=metric, learning_rate_init=0, learning_rate_end=0).fit(IRIS)
    assert som.loss_curve_ == pytest.approx([som.quantization_error(IRIS)] * 10)


def test_batch_winner_takes_all_is_k_means():
    som = fnn.SOM(7, neighbourhood=None, init=DIGITS[:7] + 0.1 * np.pi, max_iter=60).fit(DIGITS)
    means = KMeans(7, init=som.init, n_init=1, tol=0).fit(DIGITS)
    np.testing.assert_allclose(som.weights_[0], means.cluster_centers_, atol=1e-10)
    np.testing.assert_array_equal(som.labels_, means.labels_)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_one_seed_gives_one_map_on_any_number_of_threads(algorithm, dtype, monkeypatch):
    monkeypatch.setattr(machine, "usable_cores", lambda: 64)
    monkeypatch.setattr(team, "WORTH_WAKING_SECONDS", 0)
    monkeypatch.setattr(rows, "_LEAST_PIECE_SECONDS", 1e-9)
    monkeypatch.setattr(batch, "_WORTH_SHARING", 0)
    monkeypatch.setattr(online, "_WEIGHTS_PER_THREAD", 1)
    X = DIGITS[: 150 if algorithm == "online" else None].astype(dtype)
    X[::9, 5] = np.nan
    som = fnn.SOM((14, 17), grid="hexagonal", algorithm=algorithm, init="sample", max_iter=2, random_state=1)
    results = [(som.set_params(threads=count).fit(X).weights_.tobytes(), som.loss_curve_) for count in (1, 2, 3, 7)]
    assert results == [results[0]] * 4
    assert som.weights_.dtype == dtype
    assert som.set_params(random_state=2).fit(X).weights_.tobytes() != results[0][0]


@pytest.mark.parametrize(("shape", "pairs"), [((7, 11), 196), ((6, 11), 165)])
def test_hexagonal_neighbours_are_all_one_unit_apart(shape, pairs):
    som = with_weights(np.zeros((*shape, 2)), grid="hexagonal")
    som.weights_ = som.positions()
    assert len(som.neighbours()) == pairs
    np.testing.assert_allclose(som.u_matrix(), np.ones(shape))


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize("shape", [(1, 5), (2, 2), (4, 1), (6, 5)])
def test_neighbours_u_matrix_and_topographic_error_match_their_definitions(shape, metric):
    random = np.random.default_rng(0)
    weights, X = random.normal(size=(*shape, 3)), random.normal(size=(200, 3))
    codebook = weights.reshape(-1, 3)
    first, second = naive_maps.distances(X, codebook, metric).argsort(axis=1).T[:2]
    for grid, toroidal in itertools.product(GRIDS, (False, True)):
        som = with_weights(weights, grid=grid, toroidal=toroidal, metric=metric)
        apart = naive_maps.lattice_distances(shape, grid, toroidal)
        beside = np.isclose(apart, 1)
        assert som.neighbours().tolist() == np.argwhere(np.triu(beside)).tolist()
        expected = (naive_maps.distances(codebook, codebook, metric) * beside).sum(axis=1) / beside.sum(axis=1)
        np.testing.assert_allclose(som.u_matrix().ravel(), expected)
        assert som.topographic_error(X) == np.mean(apart[first, second] > 1.5)


@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize("shape", [(7, 11), (11, 7)])
def test_axes_are_not_swapped(shape, grid):
    som = with_weights(np.zeros((*shape, 2)), grid=grid)
    som.weights_ = som.positions()
    start, end = som.weights_.reshape(-1, 2)[som.neighbours().T]
    X = start + 0.3 * (end - start)
    assert som.quantization_error(X) == pytest.approx(0.3)
    assert som.topographic_error(X) == 0
    np.testing.assert_array_equal(som.transform(X), start)
    assert som.weights_[0, -1].tolist() == [shape[1] - 1, 0]


@pytest.mark.parametrize("schedule", ["exponential", "linear"])
@pytest.mark.parametrize("epochs", [1, 2, 7])
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_schedules_reach_their_end(algorithm, epochs, schedule):
    som = fnn.SOM((5, 6), algorithm=algorithm, sigma_init=9, sigma_end=1, max_iter=epochs, schedule=schedule)
    assert som.fit(IRIS[:1]).sigma_curve_[-1] == som.fit(IRIS).sigma_curve_[-1] == 1
    assert len(som.sigma_curve_) == len(som.loss_curve_) == som.n_iter_ == epochs
    if algorithm == "batch" and epochs > 1:
        assert som.sigma_curve_ == pytest.approx((np.linspace if schedule == "linear" else np.geomspace)(9, 1, epochs))


@pytest.mark.parametrize("X", [IRIS, DIGITS], ids=["iris", "digits"])
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_stored_winners_are_the_final_maps(algorithm, X):
    som = fnn.SOM((9, 8), algorithm=algorithm, max_iter=2, random_state=0).fit(X)
    np.testing.assert_array_equal(som.labels_, som.predict(X))
    np.testing.assert_array_equal(som.labels_, naive_maps.distances(X, som.weights_.reshape(72, -1)).argmin(axis=1))


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_scoring_builds_no_distance_matrix():
    X = np.random.default_rng(0).random((200_000, 6))
    som = fnn.SOM((50, 50), max_iter=2).fit(X[:5000])
    assert peak_bytes(lambda: (som.quantization_error(X), som.topographic_error(X), som.hits(X))) < 40e6


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_mapped_file_is_never_held_whole(algorithm, tmp_path, monkeypatch):
    monkeypatch.setattr(rows, "_CHUNK_VALUES", 2**16)
    X = np.random.default_rng(0).integers(0, 256, (100_000, 100), np.uint8)
    np.save(tmp_path / "X.npy", X)
    som = fnn.SOM((3, 4), algorithm=algorithm, max_iter=1, random_state=0, threads=1)
    expected = som.fit(X).weights_
    assert peak_bytes(lambda: som.fit(np.load(tmp_path / "X.npy", mmap_mode="r"))) < X.nbytes
    np.testing.assert_array_equal(som.weights_, expected)


@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits"])
def test_defaults_order_a_map_on_unscaled_data(name, algorithm, grid):
    X = getattr(datasets, f"load_{name}")().data
    som = fnn.SOM(grid=grid, algorithm=algorithm, random_state=0).fit(X)
    assert som.topographic_error(X) < 0.1
    assert som.quantization_error(X) < (0.6 if name == "digits" else 0.2) * np.linalg.norm(X - X.mean(0), axis=1).mean()


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_ring_goes_once_around_a_circle(algorithm):
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, 2000)
    som = fnn.SOM(30, toroidal=True, algorithm=algorithm, random_state=0).fit(np.c_[np.cos(angles), np.sin(angles)])
    points = som.weights_[0] @ [1, 1j]
    np.testing.assert_allclose(abs(np.angle(points / np.roll(points, 1))), 2 * np.pi / 30, rtol=0.35)


@pytest.mark.parametrize(("scale", "shift"), [(2.0**-100, 0), (2.0**100, 0), (1, 2.0**16)])
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_the_map_follows_the_datas_unit_and_origin_in_float32(algorithm, scale, shift):
    som, X = fnn.SOM((8, 8), algorithm=algorithm, random_state=0), DIGITS.astype(np.float32)
    expected, moved = som.fit(X).quantization_error(X), X * np.float32(scale) + np.float32(shift)
    assert som.fit(moved).quantization_error(moved) / scale == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_saved_map_goes_on_as_the_original_does(algorithm, tmp_path):
    X = pd.DataFrame(IRIS, columns=list("abcd")).mask(IRIS == 3)
    som = fnn.SOM((4, 6), grid="hexagonal", toroidal=True, algorithm=algorithm).partial_fit(X)
    fnn.save(som, tmp_path / "map.h5")
    copies = fnn.load(tmp_path / "map.h5"), pickle.loads(pickle.dumps(som))
    for each in (som, *copies):
        each.partial_fit(X[:20]).partial_fit(X[:3]).partial_fit(X)
    for copy in copies:
        np.testing.assert_equal(vars(copy), vars(som))
        np.testing.assert_array_equal(copy.u_matrix(), som.u_matrix())


def test_a_map_of_the_first_format_opens_whole():
    data = Path(__file__).parents[1] / "data"
    som, expected = fnn.load(data / "som_v1.h5"), dict(np.load(data / "som_v1.npz"))
    made = fnn.SOM((4, 5), grid="hexagonal", toroidal=True, max_iter=3, random_state=1)
    assert (som.get_params(), som.n_iter_, list(som.feature_names_in_)) == (made.get_params(), 3, ["a", "b", "é"])
    for name in ("weights_", "labels_", "loss_curve_", "sigma_curve_"):
        np.testing.assert_array_equal(getattr(som, name), expected[name])
    X = pd.DataFrame(expected["rows"], columns=som.feature_names_in_)
    np.testing.assert_array_equal(som.predict(X), expected["labels_"])
    np.testing.assert_allclose(som.u_matrix(), expected["u_matrix"])
    np.testing.assert_allclose(som.partial_fit(X[:10]).weights_, expected["continued"])


def test_hits_and_labels_are_counted_by_node():
    som = with_weights(np.arange(6.0).reshape(2, 3, 1))
    X, y = [[0], [0], [0], [2], [2], [4.1]], ["b", "c", "c", "z", "a", "b"]
    assert som.hits(X).tolist() == [[3, 0, 2], [0, 1, 0]]
    assert som.node_labels(X, y).tolist() == [["c", None, "a"], [None, "b", None]]
    with pytest.raises(ValueError, match="one label for each of 6 samples"):
        som.node_labels(X, y[1:])


DEGENERATE = {
    "a constant column": np.c_[IRIS, np.full(150, 1e6 + 0.1)],
    "fewer samples than nodes": IRIS[::50],
    "one sample": IRIS[:1],
    "one feature": IRIS[:, :1],
    "all zero": np.zeros((50, 20)),
    "two far points": np.repeat([[0.0, 0], [1e9, 1]], 40, axis=0),
    "a missing column": np.c_[IRIS, np.full(150, np.nan)],
    "the largest float32": np.float32([[3.4e38, 1], [-3.4e38, 2], [0, 3]]),
}


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("name", DEGENERATE)
def test_degenerate_data_gives_a_finite_map(name, algorithm):
    X = DEGENERATE[name]
    for shape, kind, metric in itertools.product(
        [None, (3, 70)], ["gaussian", "bubble", None], ["euclidean", "cosine"]
    ):
        som = fnn.SOM(shape, algorithm=algorithm, neighbourhood=kind, metric=metric, random_state=0).fit(X)
        assert np.isfinite([*som.weights_.flat, *som.u_matrix().flat, *som.loss_curve_, som.score(X)]).all()
        if name == "a constant column" and metric == "euclidean":
            assert (som.weights_[..., -1] == X[0, -1]).all()


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize(("value", "message"), [(np.inf, "row 77 holds inf"), (np.nan, "row 77 has nothing but")])
def test_an_unusable_row_is_named_and_leaves_the_map_as_it_was(value, message, algorithm):
    som, X = fnn.SOM((3, 3), algorithm=algorithm).fit(IRIS), IRIS.copy()
    X[77], before = value, pickle.dumps(som)
    for method in (som.fit, som.partial_fit, som.predict, som.topographic_error, lambda X: som.fit(X[:, :2])):
        with pytest.raises(ValueError, match=message):
            method(X)
        assert pickle.dumps(som) == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shape": (0, 3)}, r"shape=\(0, 3\)"),
        ({"shape": (2, 3, 4)}, r"must be \(rows, columns\)"),
        ({"shape": "10x10"}, r"must be \(rows, columns\)"),
        ({"shape": (10**5, 10**5)}, "use at most 16,777,216"),
        ({"shape": (7, 8), "grid": "hexagonal", "toroidal": True}, "use 6 or 8 rows"),
        ({"grid": "hex"}, "grid='hex' must be one of"),
        ({"toroidal": "yes"}, "True or False"),
        ({"neighbourhood": "mexican"}, "neighbourhood"),
        ({"metric": "chebyshev"}, "metric='chebyshev'"),
        ({"init": "random"}, "'pca', 'sample'"),
        ({"shape": (2, 3), "init": np.zeros((3, 2, 4))}, r"it must be \(2, 3, 4\)"),
        ({"init": np.full((2, 2, 4), np.nan)}, r"init\[0, 0, 0\]=nan"),
        ({"sigma_init": -1}, "sigma_init=-1"),
        ({"sigma_end": 0}, "schedule='linear'"),
        ({"learning_rate_init": 2}, "learning_rate_init=2 is not allowed"),
        ({"max_iter": 0}, "max_iter=0"),
        ({"random_state": "one"}, "random_state='one'"),
        ({"threads": -1}, "threads=-1"),
    ],
)
def test_wrong_parameters_are_explained(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fnn.SOM(**options).fit(IRIS)


def test_wrong_use_is_explained():
    with pytest.raises(NotFittedError):
        fnn.SOM().u_matrix()
    with pytest.raises(ValueError, match="use fit for a new map"):
        fnn.SOM((2, 3)).fit(IRIS).set_params(shape=(3, 2)).partial_fit(IRIS)
    with pytest.raises(MemoryError, match="smaller shape"):
        fnn.SOM((4000, 4000)).fit(np.ones((2, 100_000)))


@parametrize_with_checks([fnn.SOM(), fnn.SOM((4, 3), grid="hexagonal", algorithm="online")])
def test_scikit_learns_contract(estimator, check):
    check(estimator)


def test_a_map_learnt_online_is_not_forgotten_by_a_batch_of_one_row():
    X = datasets.load_iris().data
    som = fnn.SOM((3, 3), algorithm="online", random_state=0).fit(X)
    before = som.quantization_error(X)
    assert som.set_params(algorithm="batch").partial_fit(X[:1]).quantization_error(X) < 1.5 * before


def test_weights_may_be_given_without_a_fit_but_must_have_the_features():
    som = fnn.SOM((1, 2))
    som.weights_ = np.array([[[0.0, 0], [1, 0]]])
    assert som.quantization_error(np.array([[0.3, 0]])) == pytest.approx(0.3)
    som.fit(np.eye(2)).weights_ = np.zeros((1, 2, 70))
    for method in (som.predict, som.partial_fit):
        with pytest.raises(ValueError, match=r"must be \(rows, columns, 2\)"):
            method(np.eye(2))
