"""Training and prediction beside JAX, PyTorch, snnTorch and scikit-learn: float32, Adam, shuffled."""

import functools
import json
import math
import statistics

import numpy as np
import pytest

import fashion
import fastnn as fnn
import yinyang
from harness import median_seconds, seconds

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
MODELS = {"dense": fnn.MLPClassifier, "spiking": fnn.SpikingClassifier, "elman": fnn.ElmanRegressor}


@functools.lru_cache(1)
def images(full, part="train"):
    return fashion.load(part) if full else noise(300, 784, 10)


def noise(samples, features, classes):
    random = np.random.default_rng(0)
    return random.random((samples, features), np.float32), random.integers(0, classes, samples)


def without_zeros(full):
    X, y = images(full)
    return X - X.mean(axis=0), y


def rasters(samples, steps, inputs, classes, share):
    random = np.random.default_rng(0)
    return np.array([random.random((steps, inputs), np.float32) < share for _ in range(samples)]), np.arange(
        samples
    ) % classes


def series(sequences, steps, features):
    X = np.random.default_rng(0).normal(size=(sequences, steps, features)).astype(np.float32)
    return X, X[:, :, :1] + np.roll(X[:, :, :1], 1, axis=1)


def shd_sized(full):
    return rasters(2048 if full else 40, 100, 700, 20, 0.03)


# Each has its data, the kind of network, its hidden layers, the batch, other options, and the target.
TRAINING = {
    "mlp-small": (lambda full: yinyang.points(5000 if full else 200, 42), "dense", [30], 20, {}, 2),
    "mlp-32": (images, "dense", [256], 32, {}, 2),
    "mlp-256": (images, "dense", [256], 256, {}, 1.5),
    "mlp-256, no zeros, tanh": (without_zeros, "dense", [256], 256, {"activation": "tanh"}, 1),
    "mlp-32, no zeros, logistic": (without_zeros, "dense", [256], 32, {"activation": "logistic"}, 1),
    "mlp-online": (lambda full: noise(5000 if full else 200, 4, 3), "dense", [30], 1, {}, 2),
    "mlp-online-784": (lambda full: [part[:3000] for part in images(full)], "dense", [100], 1, {}, 2),
    "mlp-default": (lambda full: noise(20_000 if full else 400, 20, 5), "dense", [100], 200, {}, 2),
    "mlp-deep": (lambda full: noise(20_000 if full else 200, 100, 10), "dense", [512, 512, 512], 128, {}, 1),
    "snn": (shd_sized, "spiking", [256], 64, {}, 12),
    "snn-recurrent": (shd_sized, "spiking", [256], 64, {"recurrent": True}, 2),
    "snn-small": (lambda full: rasters(5000 if full else 100, 30, 5, 3, 1 / 30), "spiking", [120], 32, {}, 2),
    "elman-small": (lambda full: series(2048 if full else 64, 50, 1), "elman", [32], 32, {}, 1),
    "elman-large": (lambda full: series(2048 if full else 64, 50, 32), "elman", [256], 64, {}, 1),
}
VARIANTS = {"mlp-256, no zeros, tanh", "mlp-32, no zeros, logistic", "mlp-online-784", "snn-recurrent"}
"""These meet only JAX, which is the fastest peer on the workloads that they vary."""


def beside_peers(peers, folder, X, y, model, kind, only_jax=False):
    """The peers' seconds for the job of this fitted model: an epoch if it has a numeric batch, or else prediction."""
    if not peers.python:
        return []
    np.savez(folder / "data.npz", X=X, y=y)
    task = {
        "kind": kind,
        "sizes": [model.n_features_in_, *(bias.size for bias in model.intercepts_)],
        "activation": getattr(model, "activation", "relu"),
        "recurrent": bool(getattr(model, "recurrent_coefs_", False)),
        "batch": 0 if model.batch_size == "auto" else model.batch_size,
    }
    scripts = ["run_jax.py"] if only_jax else ["run_jax.py", "run_torch.py"] + ["run_sklearn.py"] * (kind == "dense")
    results = [result for script in scripts for result in peers.run(script, folder / "data.npz", json.dumps(task))]
    (folder / "data.npz").unlink()
    return results


def epoch_seconds(model, X, y, full, benchmark):
    """The difference between a long fit and a short one leaves out the set-up, as the peers' timings do."""

    def fit(epochs):
        return model.set_params(max_iter=epochs).fit(X, y)

    fit(1)
    short = statistics.median(seconds(lambda: fit(1)) for _ in range(3 if full else 1))
    more = math.ceil(0.3 / short) + 1 if full else 2
    long = median_seconds(benchmark, lambda: fit(1 + more), 3 if full else 1)
    assert model.loss_curve_[-1] < model.loss_curve_[0]
    return (long - short) / more


@pytest.mark.parametrize("name", TRAINING)
def test_an_epoch(name, full, peers, report, benchmark, tmp_path):
    data, kind, hidden, batch, options, target = TRAINING[name]
    X, y = data(full)
    model = MODELS[kind](hidden, batch_size=batch, n_iter_no_change=math.inf, random_state=0, **options)
    epoch = epoch_seconds(model, X, y, full, benchmark)
    results = beside_peers(peers, tmp_path, X, y, model, kind, only_jax=name in VARIANTS)
    report.against_fastest(name, epoch, results, target, "seconds")


@pytest.mark.parametrize(("kind", "rows"), [("dense", 1), ("dense", 100), ("dense", 60_000), ("spiking", 2048)])
def test_prediction(kind, rows, full, peers, report, benchmark, tmp_path):
    X, y = images(full) if kind == "dense" else shd_sized(full)
    model, X, y = MODELS[kind](256, max_iter=1, random_state=0).fit(X, y), X[:rows], y[:rows]
    np.testing.assert_array_equal(model.predict(X), model.predict_proba(X).argmax(axis=1))
    ours = median_seconds(benchmark, lambda: model.predict(X), (1001 if rows <= 100 else 7) if full else 1)
    results = beside_peers(peers, tmp_path, X, y, model.set_params(batch_size="auto"), kind)
    report.against_fastest(f"predict {rows:,}, {kind}", ours, results, 1, "seconds")


def test_fashion_mnist_reaches_87_percent(full, report):
    model = fnn.MLPClassifier(256, batch_size=256, max_iter=10, random_state=0).fit(*images(full))
    errors = 1 - model.score(*images(full, "t10k"))
    report.value("mlp-256 test error after 10 epochs", errors, 0.13)
    assert errors <= (0.13 if full else 0.9)


def test_yin_yang_reaches_96_percent_dense_and_95_spiking(full, report):
    train, test = yinyang.points(5000 if full else 500, 42), yinyang.points(1000, 40)
    models = {
        "dense, median of 5 seeds": ([yinyang.dense_model(seed, 300 if full else 5) for seed in range(5)], 0.04),
        "spiking": ([yinyang.spiking_model(60 if full else 5)], 0.05),
    }
    for name, (tries, limit) in models.items():
        errors = statistics.median(1 - model.fit(*train).score(*test) for model in tries)
        report.value(f"Yin-Yang test error, {name}", errors, limit)
        assert errors <= (limit if full else 0.6)
