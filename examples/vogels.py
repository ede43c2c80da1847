"""Vogels et al. (2011), figure 4: inhibitory plasticity brings a synchronous network to a low, irregular rate."""

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

import fastnn as fnn


def figure(brief: bool = False) -> Figure:
    run = fnn.Simulator(fnn.zoo.vogels(0.05 if brief else 1)).run(500 if brief else 40_000)
    trains = run.spikes["exc"]
    fig, panels = plt.subplot_mosaic([["early", "late"], ["rate", "rate"]], figsize=(9, 6), layout="constrained")
    fnn.plot.raster(trains.between(0, 200)[:400], ax=panels["early"]).set_title("Before")
    fnn.plot.raster(trains.between(run.time - 200, run.time)[:400], ax=panels["late"]).set_title("After")
    fnn.plot.rate(trains, 100, ax=panels["rate"]).set(ylim=(1, 200), yscale="log")
    panels["rate"].axhline(3, color="grey", linestyle="--", label="target")
    panels["rate"].legend(frameon=False)
    return fig


if __name__ == "__main__":
    figure().savefig("vogels.png", dpi=120)
