"""What makes a locust's auditory receptor fire (Rokem et al. 2006)? The recording comes with the nitime package."""

import importlib.metadata

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

import fastnn as fnn


def recording() -> tuple[fnn.SpikeTrains, np.ndarray]:
    """The spikes, and the sound's amplitude every 0.05 ms."""
    folder = importlib.metadata.distribution("nitime").locate_file("nitime/data")
    spikes = fnn.read_spikes(f"{folder}/grasshopper_spike_times1.txt", unit="us", stop=10_000)
    return spikes, np.loadtxt(f"{folder}/grasshopper_stimulus1.txt", usecols=1)


def figure(brief: bool = False) -> Figure:
    spikes, sound = recording()
    fig, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
    chance = fnn.SpikeTrains.stack(fnn.generate.jitter(spikes, 50, seed=k) for k in range(5 if brief else 500))
    lags, controls, _ = fnn.analysis.spike_triggered_average(chance, sound, (-20, 10), every=0.05)
    average = fnn.analysis.spike_triggered_average(spikes, sound, (-20, 10), every=0.05)
    left.fill_between(lags, *np.quantile(controls, [0.005, 0.995], axis=0), color="0.8", label="99% of jittered trains")
    left.plot(lags, average.values[0], label=f"{average.counts[0]} spikes")
    left.set(xlabel="Time from the spike (ms)", ylabel="Mean amplitude of the sound", xlim=(-20, 10))
    left.legend(frameon=False)
    fnn.plot.intervals(spikes, ax=right).set_title(f"CV {fnn.analysis.cv(spikes)[0]:.2f}")
    return fig


if __name__ == "__main__":
    figure().savefig("grasshopper.png", dpi=120)
