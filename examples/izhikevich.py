"""Izhikevich (2003), figure 3: alpha and gamma rhythms in a randomly coupled network."""

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

import fastnn as fnn


def figure(brief: bool = False) -> Figure:
    net = fnn.zoo.izhikevich()
    net.record(net["exc"][0], "v")
    run = fnn.Simulator(net).run(100 if brief else 1000)
    fig, (top, bottom) = plt.subplots(2, sharex=True, figsize=(9, 6), height_ratios=[3, 1], layout="constrained")
    fnn.plot.raster(run.spikes, ax=top).label_outer()
    fnn.plot.trace(run.traces["exc"]["v"], ax=bottom)
    return fig


if __name__ == "__main__":
    figure().savefig("izhikevich.png", dpi=120)
