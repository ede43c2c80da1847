"""Time scikit-learn, artlib or vectorised NumPy on a classical network, and print the results as JSON.

Each job takes the arrays and options of a case, and gives one function for each way that a peer can do it.
"""

import json
import statistics
import sys
import time
import warnings

import numpy as np
from threadpoolctl import threadpool_limits

_ENOUGH_SECONDS = 0.3


def perceptron(X, y, epochs):
    from sklearn.linear_model import Perceptron

    def fit(jobs):
        return lambda: Perceptron(max_iter=epochs, tol=None, random_state=0, n_jobs=jobs).fit(X, y)

    return {"scikit-learn": fit(1), "scikit-learn, all cores": fit(-1)}


def delta(X, y, epochs):
    from sklearn.linear_model import SGDRegressor

    model = SGDRegressor(penalty=None, learning_rate="constant", eta0=1e-3, max_iter=epochs, tol=None, random_state=0)
    return {"scikit-learn": lambda: model.fit(X, y)}


def perceptron_predict(X, y):
    from sklearn.linear_model import Perceptron

    model = Perceptron(max_iter=1, tol=None).fit(X[:500], y[:500])
    return {"scikit-learn": lambda: model.predict(X)}


def rbf(X, centres, coef, width):
    from sklearn.metrics.pairwise import rbf_kernel

    def predict(rows):
        return lambda: [rbf_kernel(X[k : k + rows], centres, 0.5 / width**2) @ coef for k in range(0, len(X), rows)]

    return {"scikit-learn": predict(len(X)), "scikit-learn, in pieces": predict(2000)}


def rbm(X, hidden, batch, epochs):
    from sklearn.neural_network import BernoulliRBM

    return {"scikit-learn": lambda: BernoulliRBM(hidden, batch_size=batch, n_iter=epochs, random_state=0).fit(X)}


def rbm_transform(X, hidden):
    from sklearn.neural_network import BernoulliRBM

    model = BernoulliRBM(hidden, n_iter=1).fit(X[:20])
    return {"scikit-learn": lambda: model.transform(X)}


def art1(X, vigilance):
    """artlib measures a match against the pattern's length, so its vigilance is scaled by the share of ones."""
    from artlib.optimized.backends.cpp.ART1 import ART1

    rows = X.astype(np.int16)
    return {"artlib, C++": lambda: ART1(vigilance * float(X.mean()), 1.001).fit(rows)}


def fuzzy_art(X, vigilance):
    from artlib.optimized.backends.cpp.FuzzyART import FuzzyART

    return {"artlib, C++": lambda: FuzzyART(vigilance, 0.001, 1.0).fit(np.hstack([X, 1 - X]))}


def parity(X):
    count = X.shape[1]
    first, thresholds = np.ones((count, count), np.float32), np.arange(1, count + 1, dtype=np.float32)
    second = np.resize(np.array([-1, 1], np.float32), count)
    return {
        "NumPy": lambda: ((X.astype(np.float32) @ first >= thresholds).astype(np.float32) @ second >= 0).astype(int)
    }


def hebbian(X, units, epochs, rule):
    def fit():
        random, rows = np.random.default_rng(0), X - X.mean(axis=0)
        W = random.standard_normal((units, X.shape[1]), X.dtype) / X.shape[1] ** 0.5
        rate, lower = 0.1 / float((rows**2).sum(axis=1).max()), np.tri(units, dtype=X.dtype)
        for _ in range(epochs):
            for x in rows[random.permutation(len(rows))]:
                y = W @ x
                rest = x - ((lower * y) @ W if rule == "sanger" else y[:, None] * W)
                W += (rate * y)[:, None] * rest

    return {"NumPy": fit}


def hopfield(patterns, cues, update):
    """Through the overlaps with the patterns, or the whole matrix. Cues that have settled drop out."""
    factor = np.ascontiguousarray(patterns.T, np.float32)
    units, count = factor.shape
    matrix = factor @ factor.T - count * np.eye(units, dtype=np.float32)

    def at_once(states, is_whole):
        fields = states @ matrix if is_whole else states @ factor @ factor.T - count * states
        fields += states / 2  # fields are whole, so this settles only ties
        return np.copysign(np.float32(1), fields, out=fields)

    def in_turn(states, is_whole):
        states, overlaps = states.T.copy(), None if is_whole else factor.T @ states.T
        for unit in np.random.default_rng(0).permutation(units):
            fields = matrix[unit] @ states if is_whole else factor[unit] @ overlaps - count * states[unit]
            if (flips := (fields * states[unit] < 0).nonzero()[0]).size:
                states[unit, flips] *= -1
                if not is_whole:
                    overlaps[:, flips] += factor[unit, :, None] * (2 * states[unit, flips])
        return states.T

    def recall(is_whole):
        states, moving = cues.astype(np.float32), np.arange(len(cues))
        for _ in range(100):
            before = states[moving]
            states[moving] = after = (at_once if update == "synchronous" else in_turn)(before, is_whole)
            if not (moving := moving[(after != before).any(axis=1)]).size:
                break

    return {"NumPy, factored": lambda: recall(False), "NumPy, whole matrix": lambda: recall(True)}


def gibbs(weights, chains, sweeps):
    def sample():
        random, single = np.random.default_rng(0), weights.astype(np.float32)
        states = random.integers(2, size=(len(weights), chains)).astype(np.float32)
        for _ in range(sweeps):
            chance = random.random(states.shape, np.float32)
            thresholds = np.log(chance / (1 - chance))
            for unit, row in enumerate(single):
                states[unit] = row @ states > thresholds[unit]

    return {"NumPy": sample}


def perturbation(X, y, hidden, trials, iterations):
    """All trials at once, scored by their squared error."""

    def fit():
        random, inputs = np.random.default_rng(0), X.shape[1]
        weights = random.normal(0, 0.1, (inputs + 2) * hidden + 1)
        for _ in range(iterations):
            signs = random.integers(2, size=(trials // 2, len(weights)), dtype=np.int8) * 0.2 - 0.1
            members = np.concatenate([weights + signs, weights - signs])
            first, biases, second, bias = np.split(members, np.cumsum([inputs * hidden, hidden, hidden]), axis=1)
            sums = X @ first.reshape(trials, inputs, hidden)
            sums += biases[:, None]
            outputs = np.tanh(sums, out=sums) @ second[:, :, None] + bias[:, None]
            scores = -((outputs[..., 0] - y) ** 2).mean(axis=1)
            gains = scores[: trials // 2] - scores[trials // 2 :]
            weights += 0.5 / np.linalg.norm(gains) * gains @ signs

    return {"NumPy": fit}


def policy(X, hidden):
    """One input at a time, as a controller gets them."""
    random = np.random.default_rng(0)
    first, biases, second, bias = (
        random.normal(size=shape) for shape in ((X.shape[1], hidden), hidden, (hidden, 1), 1)
    )
    return {"NumPy": lambda: [np.tanh(x @ first + biases) @ second + bias for x in X]}


def median_seconds(work):
    """A quick job is repeated, and its first run left out."""
    times = []
    while sum(times) < _ENOUGH_SECONDS:
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return statistics.median(times[1:] or times)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    job, file, options = sys.argv[1:]
    results = []
    for name, work in globals()[job](**np.load(file), **json.loads(options)).items():
        for threads in (None,) if job in ("perceptron", "delta", "art1", "fuzzy_art") else (1, None):
            with threadpool_limits(threads):
                results.append({"peer": name, "seconds": median_seconds(work)})
    print(json.dumps(results))
