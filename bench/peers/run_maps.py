"""Time FAISS, PyTorch, XPySom or MiniSom on arrays in a file, and print the results as JSON."""

import argparse
import contextlib
import functools
import itertools
import json
import statistics
import sys
import time

import numpy as np

from learning import TURN_SECONDS


def median_seconds(work, rounds):
    """Of so many calls, or as many more as fill a turn."""
    times, end = [], time.perf_counter() + TURN_SECONDS
    while len(times) < rounds or time.perf_counter() < end:
        began = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - began)
    return statistics.median(times), result


def faiss(arrays, options):
    import faiss

    def search():
        index = faiss.IndexFlatL2(rows.shape[1])
        index.add(codebook)
        return index.search(rows, 1)

    rows, codebook, results = arrays["rows"], arrays["codebook"], []
    for threads in sorted({1, faiss.omp_get_max_threads()}, reverse=True):
        faiss.omp_set_num_threads(threads)
        results.append({"peer": "FAISS flat", "seconds": median_seconds(search, options.rounds)[0]})
    return results


def torch(arrays, options):
    """From arrays in ordinary memory to indices there, in float32. Two ways are timed, at three block sizes."""
    import torch

    def by_products(block, nodes):
        return torch.addmm(nodes.square().sum(dim=1), block, nodes.T, alpha=-2)

    def search(distances, height):
        rows, nodes = (torch.from_numpy(arrays[name]).to(options.device) for name in ("rows", "codebook"))
        return torch.cat([distances(block, nodes).argmin(dim=1) for block in rows.split(height)]).cpu().numpy()

    results = []
    for distances, values in itertools.product((by_products, torch.cdist), (2**23, 2**26, 2**29)):
        work = functools.partial(search, distances, max(1, values // len(arrays["codebook"])))
        work()
        results.append({"peer": "PyTorch", "seconds": median_seconds(work, options.rounds)[0]})
    return results


def xpysom(arrays, options):
    from xpysom import XPySom

    def train():
        som = XPySom(options.side, options.side, rows.shape[1], random_seed=1)
        som.train(rows, options.epochs)
        return som

    rows = arrays["rows"]
    return [trained("XPySom", *median_seconds(train, options.rounds), options)]


def minisom(arrays, options):
    from minisom import MiniSom

    def train():
        som = MiniSom(options.side, options.side, rows.shape[1], sigma=options.side / 4, random_seed=1)
        som.train(rows, options.epochs * len(rows))
        return som

    rows = arrays["rows"]
    return [trained("MiniSom", *median_seconds(train, options.rounds), options)]


def minisom_stream(arrays, options):
    """Seconds a row, for one at a time."""
    from minisom import MiniSom

    def feed():
        for step, row in enumerate(rows):
            som.update(row, som.winner(row), step, len(rows))

    rows = arrays["rows"]
    som = MiniSom(options.side, options.side, rows.shape[1], sigma=options.side / 4, random_seed=1)
    return [{"peer": "MiniSom", "seconds": median_seconds(feed, options.rounds)[0] / len(rows)}]


def trained(peer, seconds, som, options):
    """The weights go to a file, so that one measure judges every map."""
    np.save(options.weights, som.get_weights())
    return {"peer": peer, "seconds": seconds}


if __name__ == "__main__":
    peers = {peer.__name__: peer for peer in (faiss, torch, xpysom, minisom, minisom_stream)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=peers)
    parser.add_argument("arrays", help="an .npz file with rows, and for a search a codebook")
    parser.add_argument("--weights", help="where to save the trained map")
    parser.add_argument("--device", default="cuda", help="for PyTorch")
    for name, default in (("rounds", 1), ("side", 32), ("epochs", 10)):
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    with contextlib.redirect_stdout(sys.stderr):  # XPySom prints as it is imported
        results = peers[options.peer](dict(np.load(options.arrays)), options)
    print(json.dumps(results))
