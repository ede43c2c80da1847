"""The winner search beside FAISS, and maps beside XPySom and MiniSom. Every time includes all preparation."""

import copy

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn import datasets

import fashion
import fastnn as fnn
from harness import median_seconds


def images(full):
    return fashion.load()[0] if full else datasets.load_digits().data.astype(np.float32)


def blobs(full, count=1_000_000, features=6):
    return datasets.make_blobs(count if full else 2000, features, centers=20, random_state=0)[0].astype(np.float32)


def trained(rows, side):
    return fnn.SOM((side, side)).fit(rows[:100_000]).weights_.reshape(side * side, -1)


def noise(rows, side):
    return np.random.default_rng(0).uniform(rows.min(), rows.max(), (side * side, rows.shape[1])).astype(np.float32)


SEARCHES = {
    "winners-784": (images, trained, 32, 6),
    "winners-784, noise": (images, noise, 32, 1),
    "winners-6": (blobs, trained, 50, 2),
    "winners-6, noise": (blobs, noise, 50, 1),
    "20 features": (lambda full: blobs(full, 200_000, 20), trained, 30, 2),
    "20 features, noise": (lambda full: blobs(full, 200_000, 20), noise, 30, 1),
    "winners-6, 200x200": (lambda full: blobs(full)[:100_000], trained, 200, 2),
}


@pytest.mark.parametrize("name", SEARCHES)
def test_winners(name, benchmark, full, peers, report, tmp_path):
    make_rows, make_codebook, side, target = SEARCHES[name]
    rows = make_rows(full)
    codebook = make_codebook(rows, side if full else 12)
    checked = slice(None, None, max(1, len(rows) // 1000))
    assert (fnn.winners(rows, codebook)[checked] == cdist(rows[checked], codebook).argmin(axis=1)).all()
    ours = median_seconds(benchmark, lambda: fnn.winners(rows, codebook), 7 if full else 1)
    np.savez(tmp_path / "input.npz", rows=rows, codebook=codebook)
    theirs = peers.run("run_maps.py", "faiss", tmp_path / "input.npz", "--rounds", 3)
    report.against_fastest(f"{name}, s", ours, theirs, target, key="seconds")


MAPS = {  # rows, side, algorithm, epochs, the peer's rounds, target
    "som": (images, 32, "batch", 10, 1, 15),
    "som-online": (lambda full: images(full)[:1000], 32, "online", 1, 3, 15),
    "som, iris": (lambda full: datasets.load_iris().data, 10, "batch", 10, 101, 2),
    "som-online, iris": (lambda full: datasets.load_iris().data, 10, "online", 10, 21, 2),
    "som, 200x200": (lambda full: blobs(full)[:10_000], 200, "batch", 10, 1, 2),
}


@pytest.mark.parametrize("name", MAPS)
def test_som(name, benchmark, full, peers, report, tmp_path):
    make_rows, side, algorithm, epochs, rounds, target = MAPS[name]
    rows, side = make_rows(full), side if full else 10
    som = fnn.SOM((side, side), algorithm=algorithm, max_iter=epochs, random_state=1).fit(rows)
    ours = median_seconds(benchmark, lambda: som.fit(rows), max(5, rounds) if full else 1)
    assert som.quantization_error(rows) < (3.97 if full and name == "som" else som.loss_curve_[0])
    np.savez(tmp_path / "input.npz", rows=rows)
    options = "--side", side, "--epochs", epochs, "--rounds", rounds, "--weights", tmp_path / "weights.npy"
    peer = "xpysom" if algorithm == "batch" else "minisom"
    for theirs in peers.run("run_maps.py", peer, tmp_path / "input.npz", *options):
        report.ratio(f"{name}, s", ours, theirs["seconds"], theirs["peer"], target)
        other = copy.copy(som)
        other.weights_ = np.load(tmp_path / "weights.npy")
        errors = [each.quantization_error(rows) for each in (som, other)]
        report.ratio(f"{name}, quantization error", *errors, theirs["peer"], 1 if name == "som" else None)
        report.value(f"{name}, topographic error", som.topographic_error(rows))
        report.value(f"{name}, topographic error of {theirs['peer']}", other.topographic_error(rows))
