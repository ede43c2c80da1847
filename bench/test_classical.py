"""The classical networks beside scikit-learn, artlib and vectorised NumPy, on small and large inputs.

Each job has the name of its peer's in `peers/run_classical.py`, and gives the work and a check of its result.
"""

import functools
import json

import numpy as np
import pytest
from sklearn import datasets
from sklearn.metrics.pairwise import rbf_kernel

import fashion
import fastnn as fnn
from harness import median_seconds, seconds
from threshold_logic import even_parity

TARGET = 2


def perceptron(X, y, epochs):
    model = fnn.Perceptron(max_iter=epochs, tol=None, random_state=0)
    return lambda: model.fit(X, y), lambda _: model.score(X, y) > 0.6


def delta(X, y, epochs):
    options = {"learning_rate": "constant", "learning_rate_init": 1e-3, "max_iter": epochs, "tol": None}
    model = fnn.Perceptron("delta", targets="values", random_state=0, **options)
    return lambda: model.fit(X, y), lambda _: model.score(X, y) > 0.9


def perceptron_predict(X, y):
    model = fnn.Perceptron(max_iter=20, tol=None, random_state=0).fit(X[:500], y[:500])
    return lambda: model.predict(X), lambda labels: (labels[:500] == y[:500]).mean() > 0.6


def rbf(X, centres, coef, width):
    model = fnn.RBFRegressor(centres=centres, width=width, fit_intercept=False).fit(centres, coef)
    model.coef_ = coef[None]
    expected = rbf_kernel(X[:50], centres, 0.5 / width**2) @ coef
    return lambda: model.predict(X), lambda outputs: np.allclose(outputs[:50], expected, atol=1e-4)


def rbm(X, hidden, batch, epochs):
    model = fnn.RBM(hidden, batch_size=batch, max_iter=epochs, random_state=0)
    return lambda: model.fit(X), lambda _: model.loss_curve_[-1] < 0.1


def rbm_transform(X, hidden):
    model = fnn.RBM(hidden, max_iter=1).fit(X[:20])
    return lambda: model.transform(X), lambda outputs: 0 < outputs.mean() < 1


def art1(X, vigilance):
    model = fnn.ART1(vigilance, max_iter=1)
    return lambda: model.fit(X), lambda _: (model.templates_[model.labels_] <= X).all()


def fuzzy_art(X, vigilance):
    model = fnn.FuzzyART(vigilance, max_iter=1)
    return lambda: model.fit(X), lambda _: (model.boxes()[0][model.labels_] <= X).all()


def parity(X):
    network = even_parity(X.shape[1])
    return lambda: network.predict(X), lambda outputs: (outputs != X.sum(axis=1) % 2).all()


def hebbian(X, units, epochs, rule):
    model = fnn.Hebbian(rule if rule == "sanger" else lambda w, x, y: y * (x - y * w), units, center=True)
    model.set_params(max_iter=epochs, random_state=0)
    return lambda: model.fit(X), lambda _: abs(np.linalg.norm(model.components_[0]) - 1) < 0.1


def hopfield(patterns, cues, update):
    model = fnn.Hopfield(update=update, random_state=0).fit(patterns)
    return lambda: model.recall(cues), lambda states: (states == np.resize(patterns, cues.shape)).mean() > 0.98


def gibbs(weights, chains, sweeps):
    model = fnn.BoltzmannMachine.from_weights(weights, random_state=0)
    return lambda: model.sample(chains, sweeps=sweeps), lambda states: model.energy(states).mean() < -weights.sum() / 8


def perturbation(X, y, hidden, trials, iterations):
    options = {"hidden_layer_sizes": hidden, "n_trials": trials, "max_iter": iterations, "random_state": 0}
    model = fnn.PerturbationLearner(X.shape[1], vectorized=True, **options)

    def score(population):
        return -((population.on_shared(X)[..., 0] - y) ** 2).mean(axis=1)

    return lambda: model.fit(score), lambda _: model.score_curve_[-1] > model.score_curve_[0]


def policy(X, hidden):
    model = fnn.PerturbationLearner(X.shape[1], hidden_layer_sizes=hidden, max_iter=1).fit(lambda network: 0)
    network = model.network()
    return lambda: [network(x) for x in X], lambda outputs: np.allclose(outputs, model.predict(X))


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape)


@functools.cache
def images():
    return dict(zip("Xy", fashion.load()[:2], strict=True))


def digits():
    X, y = datasets.load_digits(return_X_y=True)
    return {"X": X / 16, "y": y}


def iris():
    X, y = datasets.load_iris(return_X_y=True)
    return {"X": (X - X.min(axis=0)) / np.ptp(X, axis=0), "y": y}


def plane(rows, features, has_classes=False):
    X = normal(rows, features)
    return {"X": X, "y": X[:, 0] > X[:, 1] if has_classes else X[:, 0] - X[:, 1]}


def largest(rows, features, classes, real):
    X = normal(rows, features).astype(real)
    return {"X": X, "y": X[:, :classes].argmax(axis=1)}


def binary(rows, features):
    return {"X": 1 * (normal(rows, features) > 0)}


def by_columns(rows, features):
    """As a frame stores them."""
    return {name: np.asfortranarray(array) for name, array in plane(rows, features, has_classes=True).items()}


def blobs(rows, features):
    X = datasets.make_blobs(rows, features, centers=30, random_state=0)[0]
    return {"X": (X - X.min()) / np.ptp(X)}


def rows_of(table, count=None):
    return {"X": table["X"][:count]}


def coded(table, count):
    """With its complement each pattern has the same number of ones, so both vigilance tests mean the same."""
    return {"X": np.hstack([table["X"][:count] > 0.3, table["X"][:count] <= 0.3])}


def gaussians(rows, features, centres):
    return {"X": normal(rows, features), "centres": normal(centres, features), "coef": normal(centres)}


def memory(patterns, units, cues):
    stored = np.sign(normal(patterns, units)).astype(np.float32)
    clean = np.resize(stored, (cues, units))
    return {"patterns": stored, "cues": np.where(normal(cues, units) > 1.28, -clean, clean)}


def couplings(units):
    upper = np.triu(normal(units, units), 1) * 2 / units**0.5
    return {"weights": upper + upper.T}


SMALL = {  # the job, its arrays, and its options
    "perceptron, iris, 20 epochs": (perceptron, iris, {"epochs": 20}),
    "perceptron, iris, 1,000 epochs": (perceptron, iris, {"epochs": 1000}),
    "delta rule, 200x5": (delta, lambda: plane(200, 5), {"epochs": 20}),
    "perceptron predict, iris": (perceptron_predict, iris, {}),
    "TLU parity, 256x8": (parity, lambda: binary(256, 8), {}),
    "RBF predict, 100x2 on 30": (rbf, lambda: gaussians(100, 2, 30), {"width": 1}),
    "Sanger, iris": (hebbian, lambda: rows_of(iris()), {"units": 2, "epochs": 10, "rule": "sanger"}),
    "own Hebbian rule, iris": (hebbian, lambda: rows_of(iris()), {"units": 2, "epochs": 10, "rule": "own"}),
    "ART1, 100 digits": (art1, lambda: coded(digits(), 100), {"vigilance": 0.7}),
    "Fuzzy ART, iris": (fuzzy_art, lambda: rows_of(iris()), {"vigilance": 0.8}),
    "Hopfield, 8 in 100, 10 cues": (hopfield, lambda: memory(8, 100, 10), {"update": "asynchronous"}),
    "Hopfield synchronous, 8 in 100, 10 cues": (hopfield, lambda: memory(8, 100, 10), {"update": "synchronous"}),
    "Gibbs, 10 units, 100 chains": (gibbs, lambda: couplings(10), {"chains": 100, "sweeps": 100}),
    "RBM, digits": (rbm, lambda: rows_of(digits()), {"hidden": 64, "batch": 10, "epochs": 5}),
    "RBM transform, 100 digits": (rbm_transform, lambda: rows_of(digits(), 100), {"hidden": 64}),
    "perturbation, 4-16-1": (perturbation, lambda: plane(50, 4), {"hidden": 16, "trials": 32, "iterations": 50}),
    "perturbation, 7-9-1": (perturbation, lambda: plane(300, 7), {"hidden": 9, "trials": 10, "iterations": 20}),
    "policy, 4-16-1, 1,000 calls": (policy, lambda: {"X": normal(1000, 4)}, {"hidden": 16}),
}
LARGE = {
    "perceptron, Fashion-MNIST": (perceptron, images, {"epochs": 2}),
    "perceptron, 500,000x20": (perceptron, lambda: plane(500_000, 20, has_classes=True), {"epochs": 5}),
    "delta rule, 100,000x200": (delta, lambda: plane(100_000, 200), {"epochs": 5}),
    "delta rule, 20,000x3": (delta, lambda: plane(20_000, 3), {"epochs": 20}),
    "perceptron predict, 100,000x20": (perceptron_predict, lambda: plane(100_000, 20, has_classes=True), {}),
    "perceptron predict, 20,000x100, 40 classes": (perceptron_predict, lambda: largest(20_000, 100, 40, "f4"), {}),
    "perceptron predict, Fashion-MNIST": (perceptron_predict, images, {}),
    "perceptron predict, 20,000x37 by columns": (perceptron_predict, lambda: by_columns(20_000, 37), {}),
    "TLU parity, 500,000x20": (parity, lambda: binary(500_000, 20), {}),
    "TLU parity, 2,000x100": (parity, lambda: binary(2000, 100), {}),
    "RBF predict, 100,000x16 on 500": (rbf, lambda: gaussians(100_000, 16, 500), {"width": 4}),
    "RBF predict, 10,000x784 on 500": (rbf, lambda: gaussians(10_000, 784, 500), {"width": 30}),
    "Sanger, 20,000 images": (hebbian, lambda: rows_of(images(), 20_000), {"units": 16, "epochs": 1, "rule": "sanger"}),
    "own Hebbian rule, 20,000 images": (
        hebbian,
        lambda: rows_of(images(), 20_000),
        {"units": 16, "epochs": 1, "rule": "own"},
    ),
    "ART1, 3,000 images": (art1, lambda: coded(images(), 3000), {"vigilance": 0.6}),
    "Fuzzy ART, 50,000x16": (fuzzy_art, lambda: blobs(50_000, 16), {"vigilance": 0.85}),
    "Hopfield, 100 in 2,000, 1,000 cues": (hopfield, lambda: memory(100, 2000, 1000), {"update": "asynchronous"}),
    "Hopfield synchronous, 100 in 2,000, 1,000 cues": (
        hopfield,
        lambda: memory(100, 2000, 1000),
        {"update": "synchronous"},
    ),
    "Gibbs, 500 units, 1,000 chains": (gibbs, lambda: couplings(500), {"chains": 1000, "sweeps": 20}),
    "RBM, 10,000 images, batch 10": (rbm, lambda: rows_of(images(), 10_000), {"hidden": 256, "batch": 10, "epochs": 1}),
    "RBM, 20,000 images, batch 200": (
        rbm,
        lambda: rows_of(images(), 20_000),
        {"hidden": 256, "batch": 200, "epochs": 1},
    ),
    "RBM transform, Fashion-MNIST": (rbm_transform, lambda: rows_of(images()), {"hidden": 256}),
    "perturbation, 32-128-1": (perturbation, lambda: plane(500, 32), {"hidden": 128, "trials": 128, "iterations": 10}),
}


@pytest.mark.parametrize("name", SMALL | LARGE, ids=lambda name: f"{'large' if name in LARGE else 'small'} {name}")
def test_classical(name, benchmark, full, peers, report, tmp_path):
    if name in LARGE and not full:
        pytest.skip("the small case runs the same code")
    job, make_arrays, options = (SMALL | LARGE)[name]
    arrays = make_arrays()
    work, is_right = job(**arrays, **options)
    assert is_right(work())
    ours = median_seconds(benchmark, work, int(np.clip(0.3 / seconds(work), 3, 1000)) if full else 1)
    if peers.python:
        np.savez(file := tmp_path / "input.npz", **arrays)
        theirs = peers.run("run_classical.py", job.__name__, file, json.dumps(options))
        file.unlink()
        report.against_fastest(f"{name}, s", ours, theirs, TARGET, key="seconds")
