"""The zoo shows its papers' results, and the examples draw them."""

import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

import fastnn as fnn


def test_cobahh_has_the_benchmark_rate():
    assert 31 < fnn.Simulator(fnn.zoo.cobahh()).run(1000).spikes["cells"].rates().mean() < 39


def test_izhikevichs_network_fires_at_about_8_hz_with_an_alpha_rhythm():
    trains = fnn.Simulator(fnn.zoo.izhikevich()).run(5000).spikes["exc"]
    counts = np.bincount(trains.times.astype(int), minlength=5001)[:5000]
    assert 6 < trains.rates().mean() < 10
    assert 6 < np.abs(np.fft.rfft(counts - counts.mean())).argmax() / 5 < 13


def test_songs_weights_split_into_two_peaks():
    sim = fnn.Simulator(fnn.zoo.song())
    sim.run(1_000_000)
    shares = np.histogram(sim.get(sim.network["plastic"], "weight") / 0.15, 10, (0, 1.001))[0]
    assert min(shares[0], shares[-1]) > 3 * shares[2:8].mean()


def test_vogels_rate_settles_near_its_target():
    trains = fnn.Simulator(fnn.zoo.vogels(0.25)).run(40_000).spikes["exc"]
    assert trains.between(0, 100).rates().mean() > 30
    assert 3 < trains.between(30_000, 40_000).rates().mean() < 5


@pytest.mark.parametrize(("coherence", "winner", "loser"), [(0.256, "A", "B"), (-0.256, "B", "A")])
def test_wangs_network_chooses_the_stronger_input_and_remembers(coherence, winner, loser):
    spikes = fnn.Simulator(fnn.zoo.wang(coherence=coherence)).run(2500).spikes
    before, after = (
        {name: spikes[name].between(*span).rates().mean() for name in "AB"} for span in ((200, 500), (2000, 2500))
    )
    assert max(*before.values(), after[loser]) < 5
    assert after[winner] > 10


EXAMPLES = sorted(path for path in (Path(__file__).parents[1] / "examples").glob("*.py") if path.stem != "fashion")


@pytest.mark.parametrize("script", EXAMPLES, ids=lambda path: path.stem)
def test_each_example_draws_its_figure(script):
    figure = runpy.run_path(str(script))["figure"](brief=True)
    assert all(ax.has_data() for ax in figure.axes)
    plt.close(figure)
