"""Hebbian learning compresses digits from 64 numbers to 12, and separates three signals from their mixtures."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_digits

import fastnn as fnn


def figure(brief: bool = False) -> Figure:
    options = {"max_iter": 2 if brief else None, "random_state": 0}
    digits = load_digits().data
    coder = fnn.Hebbian("sanger", 12, **options).fit(digits)
    pictures = {
        "Digits": digits[:12],
        "Sanger's 12 components": coder.components_,
        "Digits rebuilt from them": coder.inverse_transform(coder.transform(digits[:12])),
    }
    random, t = np.random.default_rng(0), np.arange(3000)
    sources = np.column_stack([np.sin(t / 8), np.sign(np.sin(t / 19)), t % 67 / 33 - 1])
    mixed = sources @ random.normal(size=(3, 3))
    signals = {
        "Sources": sources,
        "Mixtures": mixed,
        "Separated": fnn.Hebbian("nonlinear", 3, **options).fit_transform(mixed),
    }
    fig, panels = plt.subplots(3, 2, figsize=(11, 5), layout="constrained")
    for ax, (title, rows) in zip(panels[:, 0], pictures.items(), strict=True):
        ax.imshow(np.hstack(rows.reshape(-1, 8, 8)), cmap="gray")
        ax.set(title=title, xticks=[], yticks=[])
    for ax, (title, columns) in zip(panels[:, 1], signals.items(), strict=True):
        ax.plot(columns[:400] / columns.std(axis=0) + [0, 4, 8])
        ax.set(title=title, xticks=[], yticks=[])
    return fig


if __name__ == "__main__":
    figure().savefig("hebbian_coding.png", dpi=120)
