"""Steering from a 30x32 picture of the road, as ALVINN did (Pomerleau 1991): 5 hidden units, and 30 for directions."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

import fastnn as fnn

DIRECTIONS = np.linspace(-1, 1, 30)


def roads(count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Noisy pictures of bending roads, and where each road's middle is some way ahead."""
    random = np.random.default_rng(seed)
    offset, bend, light = random.uniform((-0.5, -0.9, 0.5), (0.5, 0.9, 1), (count, 3)).T[..., None, None]
    far, across = np.linspace(1, 0, 30)[:, None], np.linspace(-1, 1, 32)
    middle = offset * (1 - far) + bend * far**2
    pictures = light * (abs(across - middle) < 0.55 - 0.45 * far) + random.normal(0, 0.2, (count, 30, 32))
    return pictures.reshape(count, -1).astype(np.float32), 1.4 * middle[:, 8, 0]


def drive(samples: int, epochs: int) -> fnn.MLPRegressor:
    """The outputs learn a hill of activity around the right direction."""
    pictures, turns = roads(samples, seed=0)
    model = fnn.MLPRegressor(
        5, activation="tanh", output_activation="logistic", learning_rate_init=0.003, batch_size=32, random_state=0
    )
    hills = np.exp(-0.5 * ((DIRECTIONS - turns[:, None]) / 0.15) ** 2)
    for _ in range(epochs):
        model.partial_fit(pictures, hills)
    return model


def steer(model: fnn.MLPRegressor, pictures: np.ndarray) -> np.ndarray:
    """The centre of mass of the hill's upper half."""
    hills = model.predict(pictures)
    tops = (hills - hills.max(axis=1, keepdims=True) / 2).clip(0)
    return tops @ DIRECTIONS / tops.sum(axis=1)


def figure(brief: bool = False) -> Figure:
    pictures, turns = roads(300, seed=1)
    steered = steer(drive(300, 2) if brief else drive(4000, 60), pictures)
    fig, (*views, ax) = plt.subplots(1, 4, figsize=(12, 3.2), layout="constrained")
    for view, picture, turn in zip(views, pictures, steered, strict=False):
        view.imshow(picture.reshape(30, 32), cmap="gray", extent=(-1, 1, 0, 2))
        view.annotate("", (turn / 1.4, 1.45), (0, 0), arrowprops={"color": "tab:red", "width": 2})
        view.set(xticks=[], yticks=[])
    ax.plot(turns, steered, ".")
    ax.set(title=f"New roads: error {np.std(steered - turns):.3f}", xlabel="Right direction", ylabel="Steered")
    return fig


if __name__ == "__main__":
    figure().savefig("steering.png", dpi=120)
