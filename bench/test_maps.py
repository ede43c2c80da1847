"""The winner search beside FAISS, and maps beside XPySom and MiniSom. Every time includes all preparation."""

import copy

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn import datasets

import fastnn as fnn
from harness import median_seconds
from map_workloads import SEARCHES, blobs, images, time_search
from turns import compare, peak_seconds, timer_of


def turn_of(peers, name, *arguments):
    """A peer's timer for `compare`. Each turn has a process of its own, and the fastest variant counts."""
    if not peers.python:
        return {}
    return {name: lambda: min(result["seconds"] for result in peers.run("run_maps.py", *arguments))}


def report_share_of_peak(report, name, file, seconds, full):
    """Above 1, the search has left products out or made them narrower than float32."""
    with np.load(file) as given:
        products = len(given["rows"]) * given["codebook"].size
    report.value(f"{name}: brute force's share of the FMA peak", products * peak_seconds(full) / seconds)


@pytest.mark.parametrize("name", SEARCHES)
def test_winners(name, benchmark, full, peers, report, tmp_path):
    ours = time_search(name, "cpu", benchmark, full, tmp_path / "input.npz")
    if name.endswith("noise"):
        report_share_of_peak(report, name, tmp_path / "input.npz", ours, full)
    theirs = peers.run("run_maps.py", "faiss", tmp_path / "input.npz", "--rounds", 3)
    report.against_fastest(f"{name}, s", ours, theirs, SEARCHES[name][-1], key="seconds")


FEW = {  # all rows, the map's side, how many are searched
    "iris": (lambda full: datasets.load_iris().data.astype(np.float32), 10, (1, 150)),
    "images": (lambda full: images(full)[:10_000], 32, (1, 10, 200)),
}


@pytest.mark.parametrize(("name", "count"), [(name, count) for name in FEW for count in FEW[name][2]])
def test_few_rows(name, count, full, peers, report, tmp_path):
    make_rows, side, _ = FEW[name]
    som = fnn.SOM((side, side)).fit(rows := make_rows(full))
    rows, codebook = rows[:count], som.weights_.reshape(side * side, -1)
    assert (som.predict(rows) == cdist(rows, codebook).argmin(axis=1)).all()
    np.savez(tmp_path / "input.npz", rows=rows, codebook=codebook)
    theirs = turn_of(peers, "FAISS flat", "faiss", tmp_path / "input.npz", "--rounds", 51)
    products = {"brute force's share of the FMA peak": count * codebook.size} if count == 200 else None
    for way, call in {"winners": lambda: fnn.winners(rows, codebook), "SOM.predict": lambda: som.predict(rows)}.items():
        compare(report, f"{way}, {count} of {name}, s", timer_of(call, full), theirs, 2, full, products)


@pytest.mark.parametrize(("name", "size"), [("iris", 1), ("iris", 2), ("iris", 30), ("images", 1)])
def test_stream(name, size, benchmark, full, peers, report, tmp_path):
    make_rows, side, _ = FEW[name]
    rows, rounds = make_rows(full)[:150], (21 if name == "iris" else 3) if full else 1
    som = fnn.SOM((side, side), algorithm="online", random_state=1)

    def feed():
        for start in range(0, len(rows), size):
            som.partial_fit(rows[start : start + size])

    feed()
    ours = median_seconds(benchmark, feed, rounds) / len(rows)
    assert som.labels_.tolist() == som.predict(rows[-size:]).tolist()
    np.savez(tmp_path / "input.npz", rows=rows)
    theirs = peers.run("run_maps.py", "minisom_stream", tmp_path / "input.npz", "--side", side, "--rounds", rounds)
    report.against_fastest(f"online partial_fit, {size} of {name} a call, s a row", ours, theirs, 2, key="seconds")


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
        if name == "som, iris":  # near its target, and short enough for turns
            again = turn_of(peers, theirs["peer"], peer, tmp_path / "input.npz", *options)
            compare(report, f"{name}, s", timer_of(lambda: som.fit(rows), full), again, target, full)
        else:
            report.ratio(f"{name}, s", ours, theirs["seconds"], theirs["peer"], target)
        other = copy.copy(som)
        other.weights_ = np.load(tmp_path / "weights.npy")
        errors = [each.quantization_error(rows) for each in (som, other)]
        report.ratio(f"{name}, quantization error", *errors, theirs["peer"], 1 if name == "som" else None)
        report.value(f"{name}, topographic error", som.topographic_error(rows))
        report.value(f"{name}, topographic error of {theirs['peer']}", other.topographic_error(rows))
