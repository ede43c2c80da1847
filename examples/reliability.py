"""After Mainen and Sejnowski (1995): a cell times its spikes reliably under frozen noise, but not under a step."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

import fastnn as fnn

DURATION = 800
STIMULI = {"Constant current": 0, "Frozen noise": 700}
"""The standard deviation of each, in pA."""


def responses(trials: int) -> dict[str, fnn.SpikeTrains]:
    frozen = np.outer(np.random.default_rng(1).normal(size=DURATION), list(STIMULI.values()))
    net = fnn.Network(seed=1)
    cells = net.add("cells", fnn.LIF(v_rest=-65, v_threshold=-50, v_reset=-65, tau_m=20, c_m=200), len(STIMULI))
    net.drive(cells, fnn.Current(180 + frozen, every=1))  # the same in every trial
    net.drive(cells, fnn.OUCurrent(0, 15, tau=3))  # new in every trial
    net.record(cells)
    return dict(zip(STIMULI, fnn.trials_of(fnn.repeat(net, DURATION, trials), "cells"), strict=True))


def figure(brief: bool = False) -> Figure:
    fig, panels = plt.subplots(2, 2, sharex=True, sharey="row", figsize=(11, 5.5), layout="constrained")
    for (name, trials), (top, bottom) in zip(responses(5 if brief else 40).items(), panels.T, strict=True):
        distance = fnn.analysis.spike_distance(trials)[np.triu_indices(len(trials), 1)].mean()
        fnn.plot.raster(trials, ylabel="Trial", ax=top).set_title(f"{name}: SPIKE-distance {distance:.3f}")
        fnn.plot.psth(trials, 2, ax=bottom)
    for ax in panels.flat:
        ax.label_outer()
    return fig


if __name__ == "__main__":
    figure().savefig("reliability.png", dpi=120)
