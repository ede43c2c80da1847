"""The rows and codebooks that the winner search is timed on, on every device."""

import numpy as np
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


SEARCHES = {  # rows, codebook, side, target beside FAISS
    "winners-784": (images, trained, 32, 6),
    "winners-784, noise": (images, noise, 32, 2),
    "winners-6": (blobs, trained, 50, 2),
    "winners-6, noise": (blobs, noise, 50, 2),
    "20 features": (lambda full: blobs(full, 200_000, 20), trained, 30, 2),
    "20 features, noise": (lambda full: blobs(full, 200_000, 20), noise, 30, 2),
    "winners-6, 200x200": (lambda full: blobs(full)[:100_000], trained, 200, 2),
}


def time_search(name, device, benchmark, full, file):
    """The seconds that a checked search takes. Its input is left in `file`, for a peer."""
    make_rows, make_codebook, side, _ = SEARCHES[name]
    rows = make_rows(full)
    codebook = make_codebook(rows, side if full else 12)
    checked = slice(None, None, max(1, len(rows) // 1000))
    assert (fnn.winners(rows, codebook, device=device)[checked] == cdist(rows[checked], codebook).argmin(axis=1)).all()
    seconds = median_seconds(benchmark, lambda: fnn.winners(rows, codebook, device=device), 7 if full else 1)
    np.savez(file, rows=rows, codebook=codebook)
    return seconds
