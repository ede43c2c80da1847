"""Hebbian learning."""

import math

import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.decomposition import PCA

import fastnn as fnn
from contract import broken_checks
from fastnn.learn.classical import hebbian


def cloud(samples=2000, scale=1):
    random = np.random.default_rng(0)
    axes = np.linalg.qr(random.normal(size=(10, 10)))[0]
    return (random.normal(size=(samples, 10)) * [4, 3, 2, 1.3, 0.5, 0.4, 0.3, 0.2, 0.1, 0.1] @ axes + 7) * scale


def odd_rule(w, x, y):
    return fnn.where(x > 0, fnn.tanh(y) * x, 0.1) - fnn.clip(w, -math.inf, 0.2) * y**2 + x / x


def nearest(W, x):
    return np.eye(len(W))[((W - x) ** 2).sum(axis=1).argmin()]


NAIVE = {
    "hebb": lambda W, x, y: np.outer(y, x),
    "oja": lambda W, x, y: np.outer(y, x - y @ W),
    "sanger": lambda W, x, y: np.outer(y, x) - np.tril(np.outer(y, y)) @ W,
    "kohonen-grossberg": lambda W, x, y: nearest(W, x)[:, None] * (x - W),
    odd_rule: lambda W, x, y: odd_rule(W, x, y[:, None]),
}


@pytest.mark.parametrize(("features", "real", "normalize"), [(5, "f8", False), (70, "f8", True), (70, "f4", False)])
@pytest.mark.parametrize("rule", NAIVE)
def test_each_rule_is_the_textbooks(rule, features, real, normalize, monkeypatch):
    monkeypatch.setattr(hebbian, "CALL_SECONDS", 1e-6)
    random = np.random.default_rng(1)
    X, W = random.normal(size=(30, features)).astype(real), random.normal(0, 0.1, (3, features))
    options = {"learning_rate_init": 0.002, "halving": 50, "max_iter": 3, "shuffle": False, "center": False}
    model = fnn.Hebbian(rule, 3, init=W, normalize=normalize, **options).fit(X)
    for t, x in enumerate(np.tile(X, (3, 1))):
        W = W + 0.002 / (1 + t / 50) * NAIVE[rule](W, x, W @ x)
        W /= np.linalg.norm(W, axis=1, keepdims=True) if normalize else 1
    assert model.components_ == pytest.approx(W, abs=1e-5 if real == "f4" else 1e-12)
    expected = [nearest(W, x) for x in X] if rule == "kohonen-grossberg" else X @ W.T
    assert model.transform(X) == pytest.approx(np.array(expected), abs=1e-4)
    assert len(model.power_curve_) == 3


@pytest.mark.parametrize("scale", [1e-4, 1, 1e4])
def test_oja_and_sanger_find_the_principal_components_at_any_scale(scale):
    X = cloud(scale=scale)
    pca = PCA(4).fit(X)
    sanger, oja, subspace = (
        fnn.Hebbian(*each, random_state=0).fit(X) for each in (("sanger", 4), ("oja", 1), ("oja", 4))
    )
    assert abs(sanger.components_ @ pca.components_.T) == pytest.approx(np.eye(4), abs=0.05)
    assert abs(oja.components_[0] @ pca.components_[0]) == pytest.approx(1, abs=0.002)
    best = np.mean((pca.inverse_transform(pca.transform(X)) - X) ** 2)
    assert np.mean((subspace.inverse_transform(subspace.transform(X)) - X) ** 2) < 1.02 * best


def test_a_stream_of_single_samples_finds_them_too():
    X, model = cloud(1500), fnn.Hebbian("oja", halving=100, random_state=0)
    for x in X:
        model.partial_fit(x[None])
    assert abs(model.components_[0] @ PCA(1).fit(X).components_[0]) > 0.98
    assert model.mean_ == pytest.approx(X.mean(axis=0))


def test_plain_hebb_grows_along_the_first_component():
    X = cloud() - 7
    w = fnn.Hebbian("hebb", random_state=0).fit(X).components_[0]
    assert 2 < np.linalg.norm(w) < 1e5
    assert (
        abs(fnn.Hebbian("hebb", normalize=True, random_state=0).fit(X).components_ @ PCA(1).fit(X).components_[0])
        > 0.99
    )


def test_kohonen_grossberg_units_settle_on_the_means_of_clusters():
    X, y = make_blobs(600, centers=[[0, 0], [9, 0], [0, 9], [9, 9]], random_state=0)
    model = fnn.Hebbian("kohonen-grossberg", 4, random_state=0).fit(X)
    assert model.inverse_transform(model.transform(X)) == pytest.approx(
        np.array([X[y == k].mean(axis=0) for k in y]), abs=0.1
    )


@pytest.mark.parametrize("seed", range(4))
def test_the_nonlinear_rule_separates_flat_and_peaked_signals(seed):
    random, t = np.random.default_rng(seed), np.arange(4000)
    sources = np.c_[np.sin(t / 9), np.sign(np.sin(t / 23)), random.laplace(size=(4000, 2))]
    found = fnn.Hebbian("nonlinear", 4, random_state=seed).fit_transform(sources @ random.normal(size=(4, 6)) + 3)
    assert abs(np.corrcoef(sources.T, found.T)[:4, 4:]).max(axis=1).min() > 0.99


def test_an_own_rule_is_saved_as_data_and_goes_on_learning(tmp_path):
    X = cloud(50) / 20
    model = fnn.Hebbian(odd_rule, 2, max_iter=2, random_state=0).fit(X)
    fnn.save(model, tmp_path / "rule.h5")
    loaded = fnn.load(tmp_path / "rule.h5")
    assert model.rule is odd_rule
    with pytest.raises(TypeError, match="a file cannot keep"):
        fnn.save(fnn.Hebbian(odd_rule), tmp_path / "unfitted.h5")
    assert loaded.rule(0.3, 2.0, -1.0) == pytest.approx(odd_rule(0.3, 2.0, -1.0))
    assert loaded.partial_fit(X).components_ == pytest.approx(model.partial_fit(X).components_, rel=1e-12)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (fnn.Hebbian("ojah"), "must be one of 'hebb'"),
        (fnn.Hebbian("sanger", 11), "n_components=11 is more than n_features=10"),
        (fnn.Hebbian(lambda w, x, y: x if y > 0 else w), "cannot be compiled.*fnn.where"),
        (fnn.Hebbian(lambda w, x: x), "one weight w, its input x"),
        (fnn.Hebbian("hebb", learning_rate_init=0.1), "diverged.*normalize=True"),
        (fnn.Hebbian(init=np.ones((2, 10))), r"must be \(1, 10\)"),
        (fnn.Hebbian("nonlinear", 6), "varies in only 4 directions"),
    ],
)
def test_bad_input(model, message):
    with pytest.raises((ValueError, TypeError), match=message):
        model.fit(cloud(5))


@pytest.mark.parametrize("rule", ["sanger", "hebb", "kohonen-grossberg", "nonlinear"])
def test_scikit_learns_contract(rule):
    assert broken_checks(fnn.Hebbian(rule, max_iter=5)) == {}


def test_replaced_components_need_the_features():
    model = fnn.Hebbian(max_iter=1).fit(np.eye(4))
    model.components_, model.mean_ = np.ones((2, 2)), np.zeros(2)
    with pytest.raises(ValueError, match=r"give \(units, 4\)"):
        model.transform(np.eye(4))
