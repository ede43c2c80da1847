"""Brette et al. (2007), benchmark 3: irregular firing in a network of Hodgkin-Huxley cells."""

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

import fastnn as fnn


def figure(brief: bool = False) -> Figure:
    net = fnn.zoo.cobahh(0.1 if brief else 1)
    net.record(net["cells"][:2], "v")
    run = fnn.Simulator(net).run(500)
    fig, (top, bottom) = plt.subplots(2, sharex=True, figsize=(9, 6), layout="constrained")
    fnn.plot.raster(run.spikes["cells"][:250], ax=top).label_outer()
    fnn.plot.trace(run.traces["cells"]["v"], ax=bottom)
    return fig


if __name__ == "__main__":
    figure().savefig("cobahh.png", dpi=120)
