"""A Hopfield network recalls pictures from noisy cues, and goes on doing so as its units are knocked out."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure
from scipy.ndimage import gaussian_filter

import fastnn as fnn

SIDE, PICTURES, NOISE = 48, 20, 0.25


def figure(brief: bool = False) -> Figure:
    random = np.random.default_rng(0)
    blots = gaussian_filter(random.normal(size=(PICTURES, SIDE, SIDE)), (0, 2.5, 2.5), mode="wrap")
    pictures = np.where(blots > 0, 1, -1).reshape(PICTURES, -1)
    memory = fnn.Hopfield("pseudo-inverse", random_state=0).fit(pictures)
    wanted = np.tile(pictures, (1 if brief else 20, 1))
    cues = np.where(random.random(wanted.shape) < NOISE, -wanted, wanted)
    frailty, losses = random.random(SIDE**2), np.linspace(0, 0.98, 4 if brief else 30)
    right = [(memory.recall(cues, alive=frailty >= lost) == wanted)[:, frailty >= lost].mean() for lost in losses]
    shown = {"Stored": pictures[0], "Cue": cues[0]}
    shown |= {f"Recalled, {lost:.0%} lost": memory.recall(cues[0], alive=frailty >= lost) for lost in (0, 0.5)}
    fig, (*views, ax) = plt.subplots(1, 5, figsize=(13, 2.9), layout="constrained")
    for view, (title, state) in zip(views, shown.items(), strict=True):
        view.imshow(state.reshape(SIDE, SIDE), cmap="gray")
        view.set(title=title, xticks=[], yticks=[])
    ax.plot(losses, right)
    ax.set(xlabel="Share of units lost", ylabel="Living units that are right")
    return fig


if __name__ == "__main__":
    figure().savefig("damaged_recall.png", dpi=120)
