"""Spike-train measures and generators beside Elephant, PySpike and pynapple."""

import statistics

import matplotlib.pyplot as plt
import numpy as np
import pytest

import fastnn as fnn
from fastnn import analysis, generate
from harness import seconds


def wave(s):
    return 10 + 10 * np.sin(np.arange(s.stop / 10) / 10)


def events(s):
    return np.arange(500, s.stop - 500, max(1000, s.stop / 100))


MEASURES = {
    "correlation": lambda s, _: analysis.correlation(s, 2),
    "wide correlation": lambda s, _: analysis.correlation(s, 100),
    "van Rossum": lambda s, _: analysis.van_rossum(s, 10),
    "Victor-Purpura": lambda s, _: analysis.victor_purpura(s, 0.1),
    "SPIKE-distance": lambda s, _: analysis.spike_distance(s),
    "correlograms": lambda s, _: analysis.correlograms(s, 1, 50),
    "STTC": lambda s, _: analysis.sttc(s, 5),
    "rates": lambda s, _: s.rates(),
    "intervals": lambda s, _: analysis.isi(s),
    "CV": lambda s, _: analysis.cv(s),
    "LV": lambda s, _: analysis.lv(s),
    "CV2": lambda s, _: analysis.cv2(s),
    "Fano factor": lambda s, _: analysis.fano(s),
    "counts": lambda s, _: analysis.counts(s, 10),
    "PSTH": lambda s, _: analysis.psth(s, 10),
    "smoothed rates": lambda s, _: analysis.smoothed_rates(s, 50, width=10),
    "spectrum": lambda s, _: analysis.spectrum(s),
    "aligned trials": lambda s, _: analysis.align(s, events(s), (-100, 400)),
    "triggered average": lambda s, signal: analysis.spike_triggered_average(s, signal, (-50, 10), every=1),
    "Poisson": lambda s, _: generate.poisson(10, s.stop, len(s)),
    "dead time": lambda s, _: generate.poisson(10, s.stop, len(s), dead_time=5),
    "varying Poisson": lambda s, _: generate.poisson(wave(s), size=len(s), every=10),
    "gamma": lambda s, _: generate.gamma(10, s.stop, len(s), shape=3),
    "correlated": lambda s, _: generate.correlated(10, s.stop, len(s), correlation=0.2),
    "jitter": lambda s, _: generate.jitter(s, 20),
    "shuffled intervals": lambda s, _: generate.shuffle_intervals(s),
}
TARGETS = {"correlation": 3, "van Rossum": 20, "Victor-Purpura": 100, "SPIKE-distance": 3, "correlograms": 30}
SLOW_IN_PEERS = ["Victor-Purpura", "STTC"]
WORKLOADS = {
    "200 trains, 100 s": (200, 100_000, [name for name in MEASURES if name not in SLOW_IN_PEERS]),
    "20 trains, 100 s": (20, 100_000, SLOW_IN_PEERS),
    "10 trains, 10 s": (10, 10_000, list(MEASURES)),
    "4 trains, 10,000 s": (4, 10_000_000, [name for name in MEASURES if name not in SLOW_IN_PEERS]),
    "2,000 trains, 10 s": (2000, 10_000, ["correlation", "wide correlation", "CV", "counts", "PSTH", "Poisson"]),
}


@pytest.mark.parametrize("workload", WORKLOADS)
def test_measures(workload, benchmark, full, peers, report, tmp_path):
    size, stop, measures = WORKLOADS[workload]
    size, stop = (size, stop) if full else (3, 2000)
    random = np.random.default_rng(0)
    arrays = [np.sort(random.uniform(0, stop, random.poisson(stop / 100))) for _ in range(size)]
    signal, trains = random.normal(size=stop), fnn.SpikeTrains.from_arrays(arrays, stop=stop)

    def time_once(measure):
        """Like the peers, fastnn gets an array for each train. New trains have kept nothing from an earlier call."""
        fresh = fnn.SpikeTrains.from_arrays(arrays, stop=stop)
        return seconds(lambda: MEASURES[measure](fresh, signal))

    def time_all():
        return {name: statistics.median(time_once(name) for _ in range(9 if full else 1)) for name in measures}

    ours = benchmark.pedantic(time_all)
    assert trains.rates().mean() == pytest.approx(10, rel=0.3)
    given = {"times": np.concatenate(arrays), "counts": trains.counts(), "signal": signal, "events": events(trains)}
    np.savez(tmp_path / "trains.npz", stop=stop, **given)
    theirs = peers.run("run_spikes.py", tmp_path / "trains.npz", *measures)
    for name in measures:
        target = TARGETS.get(name, 2) if stop == 100_000 else 2
        results = [result for result in theirs if result["measure"] == name]
        report.against_fastest(f"{name}, {workload}, s", ours[name], results, target, key="seconds")


def test_a_hundred_million_spikes(benchmark, full, report):
    made = generate.poisson(10, 1_000_000 if full else 10_000, 10_000 if full else 100, seed=1)
    trains = fnn.SpikeTrains(made.times, made.ids, stop=made.stop)
    del made
    analysis.cv(generate.poisson(10, 10_000, 200).between(0, 10_000))  # compiles
    results = []
    elapsed = benchmark.pedantic(seconds, (lambda: results.extend([trains.rates(), analysis.cv(trains)]),))
    assert np.mean(results, axis=1) == pytest.approx([10, 1], rel=0.05)
    report.value("rates and CV of 100 million spikes, s", elapsed, limit=5)


def test_a_raster_of_ten_million_spikes(benchmark, full, report, tmp_path):
    trains = generate.poisson(10, 100_000 if full else 2000, 10_000, seed=1)
    elapsed = benchmark.pedantic(seconds, (lambda: fnn.plot.raster(trains).figure.savefig(tmp_path / "raster.png"),))
    plt.close("all")
    assert plt.imread(tmp_path / "raster.png").std() > 0
    report.value("a raster of 10 million spikes, s", elapsed, limit=5)
