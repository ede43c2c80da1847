"""Song, Miller and Abbott (2000), figure 2: STDP splits the weights, and faster input leaves fewer of them strong."""

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

import fastnn as fnn


def figure(brief: bool = False) -> Figure:
    fig, panels = plt.subplots(1, 2, sharey=True, figsize=(9, 3.5), layout="constrained")
    for ax, rate in zip(panels, (10, 40), strict=True):
        net = fnn.zoo.song(rate=rate)
        sim = fnn.Simulator(net)
        sim.run(1000 if brief else 1_000_000)
        ax.hist(sim.get(net["plastic"], "weight") / 0.15, 20, range=(0, 1.001))
        ax.set(title=f"Input at {rate} Hz", xlabel="Weight / limit", ylabel="Synapses")
        ax.label_outer()
    return fig


if __name__ == "__main__":
    figure().savefig("song.png", dpi=120)
