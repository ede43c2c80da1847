"""Training and prediction beside JAX, PyTorch, snnTorch and scikit-learn: float32, Adam, shuffled."""

import contextlib
import functools
import json
import math
import os
import statistics
import subprocess
import sys
from time import perf_counter
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn import datasets, neural_network
from sklearn.model_selection import cross_val_score

import fashion
import fastnn as fnn
import yinyang
from harness import PEER_SCRIPTS
from peers import learning
from turns import compare, timer_of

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
    "mlp-32, no zeros, logistic": (without_zeros, "dense", [256], 32, {"activation": "logistic"}, 2),
    "mlp-online": (lambda full: noise(5000 if full else 200, 4, 3), "dense", [30], 1, {}, 2),
    "mlp-online-784": (lambda full: [part[:3000] for part in images(full)], "dense", [100], 1, {}, 2),
    "mlp-default": (lambda full: noise(20_000 if full else 400, 20, 5), "dense", [100], 200, {}, 2),
    "mlp-deep": (lambda full: noise(20_000 if full else 200, 100, 10), "dense", [512, 512, 512], 128, {}, 2),
    "snn": (shd_sized, "spiking", [256], 64, {}, 12),
    "snn-recurrent": (shd_sized, "spiking", [256], 64, {"recurrent": True}, 2),
    "snn-small": (lambda full: rasters(5000 if full else 100, 30, 5, 3, 1 / 30), "spiking", [120], 32, {}, 2),
    "elman-small": (lambda full: series(2048 if full else 64, 50, 1), "elman", [32], 32, {}, 2),
    "elman-large": (lambda full: series(2048 if full else 64, 50, 32), "elman", [256], 64, {}, 2),
}
VARIANTS = {"mlp-256, no zeros, tanh", "mlp-32, no zeros, logistic", "mlp-online-784", "snn-recurrent"}
"""These meet only JAX, which is the fastest peer on the workloads that they vary."""


def count_products(model, X, learns):
    """The job's multiply-adds, with and without those by zero. The units' responses and the optimiser are left out."""
    sample, counts = X[:1000], {}
    for name, count in {"share of the FMA peak": np.count_nonzero, "the same, counting zeros": np.size}.items():
        layers = zip(model.activations(sample), model.intercepts_, strict=False)
        first, *rest = (count(taken) * biases.size * len(X) / len(sample) for taken, biases in layers)
        counts[name] = 2 * first + 3 * sum(rest) if learns else first + sum(rest)
    return counts


PEER_IMPORTS = {
    "run_jax.py": ["jax.numpy"],
    "run_torch.py": ["snntorch", "torch._dynamo"],
    "run_sklearn.py": ["sklearn.neural_network"],
}


@pytest.fixture(scope="module")
def server_for(request):
    """Gives the process that has already imported a script's library. None without peers."""
    python, pipes = request.config.getoption("--peers"), {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with contextlib.ExitStack() as servers:

        @functools.cache
        def start(script):
            command = [python, PEER_SCRIPTS / "serve.py", *PEER_IMPORTS[script]]
            return servers.enter_context(subprocess.Popen(command, text=True, bufsize=1, **pipes))

        yield start if python else None


def ask(server, line):
    print(line, file=server.stdin)
    return json.loads(server.stdout.readline())


@pytest.fixture
def peer_timers(server_for, request, tmp_path):
    """Gives the peers' timers for the job of a fitted model: an epoch in such batches, or for 0 prediction."""

    def start(X, y, model, kind, batch, only_jax=False):
        if not server_for:
            return {}
        np.savez(path := tmp_path / "data.npz", X=X, y=y)
        task = {
            "kind": kind,
            "sizes": [model.n_features_in_, *(bias.size for bias in model.intercepts_)],
            "activation": getattr(model, "activation", "relu"),
            "recurrent": bool(getattr(model, "recurrent_coefs_", False)),
            "batch": batch,
        }
        timers = {}
        for script in list(PEER_IMPORTS)[: 1 if only_jax else 2 + (kind == "dense")]:
            server = server_for(script)
            names = ask(server, json.dumps([str(PEER_SCRIPTS / script), str(path), json.dumps(task)]))
            request.addfinalizer(functools.partial(print, file=server.stdin))
            timers |= {name: functools.partial(ask, server, name) for name in names}
        path.unlink()
        return timers

    return start


def epoch_seconds(model, X, y, epochs):
    """The median of so many, each of which ends with a printed line. As for the peers, set-up is left out."""
    ends = []
    with contextlib.redirect_stdout(SimpleNamespace(write=lambda text: text == "\n" and ends.append(perf_counter()))):
        model.set_params(max_iter=1 + epochs, verbose=True).fit(X, y)
    assert len(ends) == 1 + epochs
    assert model.loss_curve_[-1] < model.loss_curve_[0]
    return np.median(np.diff(ends))


@pytest.mark.parametrize("name", TRAINING)
def test_an_epoch(name, full, peer_timers, report):
    data, kind, hidden, batch, options, target = TRAINING[name]
    X, y = data(full)
    model = MODELS[kind](hidden, batch_size=batch, n_iter_no_change=math.inf, random_state=0, **options)
    first = epoch_seconds(model, X, y, 2)
    ours = functools.partial(epoch_seconds, model, X, y, math.ceil(learning.TURN_SECONDS / first) if full else 2)
    products = count_products(model, X, learns=True) if kind == "dense" and batch >= 32 else None
    theirs = peer_timers(X, y, model, kind, batch, only_jax=name in VARIANTS)
    compare(report, name, ours, theirs, target, full, products)


PREDICTION = {"mlp-32": (1, 100, 60_000), "mlp-default": (20_000,), "snn": (1, 2048), "elman-small": (1, 2048)}


@pytest.mark.parametrize(("name", "rows"), [(name, rows) for name, counts in PREDICTION.items() for rows in counts])
def test_prediction(name, rows, full, peer_timers, report):
    data, kind, hidden, *_ = TRAINING[name]
    (X, y), name = data(full), f"predict {rows:,}, {name}"
    model, X, y = MODELS[kind](hidden, max_iter=1, random_state=0).fit(X, y), X[:rows], y[:rows]
    np.testing.assert_array_equal(model.predict(X[-1:])[0], model.predict(X)[-1])
    products = count_products(model, X, learns=False) if kind == "dense" and rows > 1 else None
    theirs = peer_timers(X, y, model, kind, batch=0)
    compare(report, name, timer_of(lambda: model.predict(X), full), theirs, 2, full, products)


def fitting(X, y, name="MLPClassifier", **options):
    return lambda library: functools.partial(getattr(library, name)(random_state=0, **options).fit, X, y)


def predicting(X, y, rows=None):
    def prepare(library):
        model = library.MLPClassifier(max_iter=1, random_state=0).fit(X, y)
        return functools.partial(model.predict, X[:rows])

    return prepare


def streaming(X, y):
    return lambda library: functools.partial(library.MLPClassifier().partial_fit, X[:32], y[:32], classes=np.unique(y))


def cross_validating(X, y):
    return lambda library: functools.partial(cross_val_score, library.MLPClassifier(max_iter=5, random_state=0), X, y)


def table(rows):
    """A frame of float64, which lies in Fortran's order, and labels in text."""
    X, y = noise(rows, 57, 7)
    return pd.DataFrame(X.astype(float)).add_prefix("x"), pd.Series(y).astype(str)


def documents(rows):
    return scipy.sparse.random(rows, 7 * rows, 0.002, "csr", random_state=np.random.default_rng(0)), np.arange(rows) % 5


CALLS = {
    "L-BFGS, iris": lambda n: fitting(*datasets.load_iris(return_X_y=True), solver="lbfgs", max_iter=n // 30),
    "cross_val_score, digits": lambda n: cross_validating(
        *(part[:n] for part in datasets.load_digits(return_X_y=True))
    ),
    "fit, frame, 57-131-37-7": lambda n: fitting(*table(5 * n), hidden_layer_sizes=(131, 37), max_iter=2),
    "fit, regressor, early stopping": lambda n: fitting(
        *noise(n, 13, 9), "MLPRegressor", early_stopping=True, max_iter=10
    ),
    "fit, 1,000 classes": lambda n: fitting(*noise(4 * n, 64, 1000), max_iter=1),
    "fit, sparse": lambda n: fitting(*documents(n), max_iter=1),
    "partial_fit, 32 rows": lambda n: streaming(*noise(n, 50, 5)),
    "predict, frame": lambda n: predicting(*table(5 * n)),
    "predict, one row of a frame": lambda n: predicting(*table(n), rows=1),
    "predict, sparse": lambda n: predicting(*documents(n)),
    "predict, one sparse row": lambda n: predicting(*documents(n), rows=1),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_whole_call_beside_scikit_learn(name, full, report):
    """With all checks and set-up, on the forms of data that only scikit-learn takes too."""
    prepare = CALLS[name](3000 if full else 120)
    ours, theirs = (timer_of(prepare(library), full) for library in (fnn, neural_network))
    compare(report, name, ours, {"scikit-learn": theirs}, 2, full)


FIRST_CALL = """
import sys, time, numpy as np, fastnn
name, X, y = sys.argv[1], np.eye(6), np.arange(6) % 3
model, X = getattr(fastnn, name)(max_iter=1), X if name == "MLPClassifier" else X[:, None]
began = time.perf_counter()
model.fit(X, y).predict(X)
print(time.perf_counter() - began)
"""


@pytest.mark.parametrize("kind", MODELS)
def test_the_first_fit_and_prediction(kind, full, report, tmp_path):
    command = [sys.executable, "-c", FIRST_CALL, MODELS[kind].__name__]
    environment = os.environ | ({"NUMBA_CACHE_DIR": str(tmp_path)} if full else {})
    for cache in ("empty", "filled")[not full :]:
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
        report.value(f"first call, {kind}, {cache} cache", float(done.stdout))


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
