"""The Yin-Yang data set (Kriener, Göltz and Petrovici 2021), and a spiking network that learns it."""

import math
import warnings

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import Pipeline, make_pipeline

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


def dense_model(seed: int, epochs: int = 300) -> fnn.MLPClassifier:
    """The paper's 4-30-3 network."""
    options = {"learning_rate_init": 0.01, "batch_size": 20, "n_iter_no_change": math.inf}
    return fnn.MLPClassifier(30, max_iter=epochs, random_state=seed, **options)


def spiking_model(epochs: int = 60) -> Pipeline:
    """Each coordinate becomes the time of one spike."""
    return make_pipeline(
        fnn.LatencyEncoder(steps=60, value_range=(0, 1), silence=None),
        fnn.SpikingClassifier(128, tau_syn=5, learning_rate_init=0.005, max_iter=epochs, random_state=0),
    )


def figure(brief: bool = False) -> Figure:
    train, (X, y) = points(300 if brief else 5000, 42), points(1000, 40)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = spiking_model(2 if brief else 60).fit(*train)
    encoder, classifier = model
    is_wrong = model.predict(X) != y

    # The trained network is an ordinary one to the simulator.
    net = classifier.to_network(encoder.transform(X[:1])[0])
    run = fnn.Simulator(net).run(encoder.steps)

    fig, axes = plt.subplot_mosaic("ABC;ABD", figsize=(14, 4.6), layout="constrained")
    fnn.plot.learning_curve(model, ax=axes["A"])
    axes["B"].scatter(*X[:, :2].T, c=[f"C{label}" for label in y], s=10)
    axes["B"].plot(*X[is_wrong, :2].T, "kx", label="Wrong")
    axes["B"].plot(*X[0, :2], "k*", markersize=14, label="Simulated")
    axes["B"].set(aspect="equal", title=f"Test accuracy {1 - is_wrong.mean():.1%}")
    axes["B"].legend(loc="lower left", frameon=False)
    fnn.plot.raster(run.spikes["hidden0"], ax=axes["C"]).set_title("Hidden spikes and output voltages for one point")
    fnn.plot.trace(run.traces["output"]["v"], ax=axes["D"])
    return fig


if __name__ == "__main__":
    figure().savefig("yinyang.png", dpi=100)
