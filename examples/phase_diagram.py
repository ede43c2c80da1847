"""Brunel (2000): the states of a sparse network, over the strength of inhibition and of the external input."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

import fastnn as fnn

TITLES = {"rate": "Rate (Hz)", "cv": "Irregularity (CV)", "ripple": "Swing of the population rate / its mean"}
STATES = {"SR": (3, 2), "SI fast": (6, 4), "AI": (5, 2), "SI slow": (4.5, 0.9)}


def state(g: float, eta: float, scale: float, duration: float) -> dict[str, float]:
    run = fnn.Simulator(fnn.zoo.brunel(scale, g=g, eta=eta)).run(duration)
    spikes = run.spikes["cells"].between(duration / 5, duration)
    counts, cvs = np.histogram(spikes.times, round(duration * 0.8))[0], fnn.analysis.cv(spikes)
    if not spikes.total:
        return dict.fromkeys(TITLES, np.nan)
    cv = np.nanmean(cvs) if np.isfinite(cvs).any() else np.nan
    return {"rate": spikes.rates().mean(), "cv": cv, "ripple": counts.std() / counts.mean()}


def figure(brief: bool = False) -> Figure:
    g, eta = ([3, 6], [1, 2]) if brief else (np.arange(2, 8.1, 0.5), np.linspace(0.9, 4.2, 12))
    size = {"scale": [0.02], "duration": [100]} if brief else {"scale": [1], "duration": [500]}
    table = fnn.sweep(state, {"eta": eta, "g": g, **size})
    fig, panels = plt.subplots(1, 3, sharey=True, figsize=(12, 3.6), layout="constrained")
    for ax, (column, title) in zip(panels, TITLES.items(), strict=True):
        values = table[column].reshape(table.shape[:2])
        mesh = ax.pcolormesh(g, eta, values, norm=LogNorm() if column == "rate" else None)
        fig.colorbar(mesh, cax=ax.inset_axes((1.02, 0, 0.04, 1)))
        for name, place in STATES.items():
            ax.text(*place, name, ha="center", va="center", bbox={"color": "white", "alpha": 0.7, "pad": 1})
        ax.set(title=title, xlabel="Inhibition g", ylabel="External rate / threshold rate")
        ax.label_outer()
    return fig


if __name__ == "__main__":
    figure().savefig("phase_diagram.png", dpi=120)
