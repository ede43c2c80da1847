"""Wang (2002), figure 2: two pools compete for a stimulus, and the winner stays active after it ends."""

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

import fastnn as fnn


def figure(brief: bool = False) -> Figure:
    run = fnn.Simulator(fnn.zoo.wang(0.1 if brief else 1, coherence=0.256)).run(200 if brief else 3000)
    pools = {name: run.spikes[name] for name in "AB"}
    fig, (top, bottom) = plt.subplots(2, sharex=True, figsize=(9, 6), layout="constrained")
    fnn.plot.raster(pools, ax=top).label_outer()
    fnn.plot.rate(pools, 50, ax=bottom).axvspan(500, 1500, color="grey", alpha=0.15)
    return fig


if __name__ == "__main__":
    figure().savefig("wang.png", dpi=120)
