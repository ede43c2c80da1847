"""After Morrison, Aertsen and Diesmann (2007): the first 300 ms of power-law STDP in a balanced network."""

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

import fastnn as fnn


def figure(brief: bool = False) -> Figure:
    net = fnn.zoo.plastic(0.01 if brief else 1)
    sim = fnn.Simulator(net)
    run = sim.run(50 if brief else 300)
    fig, (left, right) = plt.subplots(1, 2, figsize=(11, 4), width_ratios=[2, 1], layout="constrained")
    fnn.plot.raster(run.spikes["exc"][:500], ax=left)
    right.hist(sim.get(net["plastic"], "weight")[::100], 80)
    right.set(xlabel="Weight (pA)", ylabel="Synapses, of every hundredth")
    return fig


if __name__ == "__main__":
    figure().savefig("plastic.png", dpi=120)
