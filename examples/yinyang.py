"""The Yin-Yang data set (Kriener, Göltz and Petrovici 2021), and a spiking network that learns it."""

import math

import numpy as np
from sklearn.pipeline import make_pipeline

import fastnn as fnn


def _label(x: float, y: float) -> int:
    left, right = math.hypot(x - 0.25, y - 0.5), math.hypot(x - 0.75, y - 0.5)
    if left < 0.1 or right < 0.1:
        return 2
    return int(left <= 0.25 or (y > 0.5 and right > 0.25))


def points(count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows of (x, y, 1 - x, 1 - y), and their classes. The paper trains on (5000, 42) and tests on (1000, 40)."""
    random, rows, labels = np.random.RandomState(seed), [], []
    for _ in range(count):
        labels.append(random.randint(3))
        x, y = random.rand(2)
        while math.hypot(x - 0.5, y - 0.5) > 0.5 or _label(x, y) != labels[-1]:
            x, y = random.rand(2)
        rows.append((x, y, 1 - x, 1 - y))
    return np.array(rows, np.float32), np.array(labels)


def spiking_model(epochs: int = 60):
    """Each coordinate becomes the time of one spike."""
    return make_pipeline(
        fnn.LatencyEncoder(steps=60, value_range=(0, 1), silence=None),
        fnn.SpikingClassifier(128, tau_syn=5, learning_rate_init=0.005, max_iter=epochs, random_state=0),
    )
