"""Spike-train measures and generators beside Elephant, PySpike and pynapple."""

import functools
import statistics
import tracemalloc

import matplotlib.pyplot as plt
import numpy as np
import pytest

import fastnn as fnn
from fastnn import analysis, generate
from harness import median_seconds, seconds


@functools.cache
def wave(stop):
    """Made once, as the peer's is."""
    return 10 + 10 * np.sin(np.arange(stop / 10) / 10)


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
    "triggered average": lambda s, signal: analysis.spike_triggered_average(s, signal, (-50, 11), every=1),
}
GENERATORS = {
    "Poisson": lambda s, _: generate.poisson(10, s.stop, len(s)),
    "dead time": lambda s, _: generate.poisson(10, s.stop, len(s), dead_time=5),
    "varying Poisson": lambda s, _: generate.poisson(wave(s.stop), size=len(s), every=10),
    "gamma": lambda s, _: generate.gamma(10, s.stop, len(s), shape=3),
    "correlated": lambda s, _: generate.correlated(10, s.stop, len(s), correlation=0.2),
    "jitter": lambda s, _: generate.jitter(s, 20),
    "shuffled intervals": lambda s, _: generate.shuffle_intervals(s),
}
EVERYTHING = MEASURES | GENERATORS
TARGETS = {"correlation": 3, "van Rossum": 20, "Victor-Purpura": 100, "SPIKE-distance": 3, "correlograms": 30}
PAIR_MEASURES = [*TARGETS, "wide correlation", "STTC"]
POOR_ORACLES = ["STTC"]
"""Elephant's window widens by 1e-5 of each spike's time. The tests compare with it on short trains."""
SLOW_IN_PEERS = ["Victor-Purpura", "STTC"]
WORKLOADS = {
    "200 trains, 100 s": (200, 100_000, [name for name in EVERYTHING if name not in SLOW_IN_PEERS]),
    "20 trains, 100 s": (20, 100_000, SLOW_IN_PEERS),
    "10 trains, 10 s": (10, 10_000, list(EVERYTHING)),
    "4 trains, 10,000 s": (4, 10_000_000, [name for name in EVERYTHING if name not in SLOW_IN_PEERS]),
    "2,000 trains, 10 s": (2000, 10_000, ["correlation", "wide correlation", "CV", "counts", "PSTH", "Poisson"]),
}
ROUNDS, PATIENCE = 101, 0.3
"""As for the peers: so many rounds, or as many as fit in these seconds."""
AS_ARRAY = {
    "correlograms": lambda counts: counts[np.triu_indices(len(counts), 1)],
    "intervals": np.concatenate,
    "spectrum": lambda spectrum: spectrum.power,
    "aligned trials": lambda groups: np.concatenate([times for trials in groups for times in trials]),
    "triggered average": lambda average: average.values * average.counts[:, None],
}
"""The layout in which a result is compared, where that is not its own."""


def poisson_arrays(random, size, stop):
    """Times are odd multiples of 4 µs, so that no spike or lag is on a bin's edge, where peers round differently."""
    slots = (random.integers(125 * stop, size=random.poisson(stop / 100)) for _ in range(size))
    return [(2 * np.unique(each) + 1) / 250 for each in slots]


def assert_agrees(name, ours, peer, stop):
    theirs, what = list(np.load(peer["file"]).values()), f"{name} by {peer['peer']}"
    if name in GENERATORS:  # random, so the trains can only be alike, within their sampling error
        trains = fnn.SpikeTrains.from_arrays([times.clip(0, stop) for times in theirs], stop=stop)
        described = [[each.total, np.nanmean(analysis.cv(each))] for each in (ours, trains)]
        independent = ours.total / len(ours) if name == "correlated" else ours.total
        np.testing.assert_allclose(*described, rtol=0.01 + 6 / np.sqrt(independent), err_msg=what)
    elif name not in POOR_ORACLES:
        margin = max(1e-9, 2 * np.spacing(float(stop)) * (name == "intervals"))  # late times are no finer than this
        np.testing.assert_allclose(AS_ARRAY.get(name, np.asarray)(ours), *theirs, rtol=1e-9, atol=margin, err_msg=what)


@pytest.mark.parametrize("workload", WORKLOADS)
def test_measures(workload, benchmark, full, peers, report, tmp_path):
    size, stop, measures = WORKLOADS[workload]
    size, stop = (size, stop) if full else (3, 2000)
    random = np.random.default_rng(0)
    arrays = poisson_arrays(random, size, stop)
    # pynapple pads the signal for spikes near its ends, and fastnn leaves them out: with zeros there, the sums agree.
    signal, trains = np.pad(random.normal(size=stop - 200), 100), fnn.SpikeTrains.from_arrays(arrays, stop=stop)

    def median_of(name):
        """Like the peers, fastnn gets an array for each train. New trains have kept nothing from an earlier call."""
        work, times = EVERYTHING[name], []
        work(trains, signal)  # compiles
        while len(times) < (ROUNDS if full else 1) and sum(times) < PATIENCE:
            times.append(seconds(functools.partial(work, fnn.SpikeTrains.from_arrays(arrays, stop=stop), signal)))
        return statistics.median(times)

    ours = benchmark.pedantic(lambda: {name: median_of(name) for name in measures})
    assert trains.rates().mean() == pytest.approx(10, rel=0.3)
    given = {"times": np.concatenate(arrays), "counts": trains.counts(), "signal": signal, "events": events(trains)}
    np.savez(tmp_path / "trains.npz", stop=stop, **given)
    theirs = peers.run("run_spikes.py", tmp_path / "trains.npz", *measures)
    for name in measures:
        target = TARGETS.get(name, 2) if stop == 100_000 else 2
        results = [result for result in theirs if result["measure"] == name]
        report.against_fastest(f"{name}, {workload}, s", ours[name], results, target, key="seconds")
    if "intervals" in measures:
        copy = median_seconds(None, np.concatenate(arrays).copy, ROUNDS)
        report.value(f"intervals, {workload}: share of a plain copy's bandwidth", copy / ours["intervals"])
    for result in theirs:
        assert_agrees(result["measure"], EVERYTHING[result["measure"]](trains, signal), result, stop)


@pytest.mark.parametrize("name", PAIR_MEASURES)
def test_memory_of_pair_measures(name, benchmark, full, report):
    """Kernels never allocate, so Python sees every byte."""
    size = (500 if name == "correlograms" else 3000) if full else 30
    trains = generate.poisson(10, 2000, size, seed=1)
    MEASURES[name](trains[:20], None)  # compiles
    tracemalloc.start()
    result = benchmark.pedantic(MEASURES[name], (trains, None))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.shape[:2] == (size, size)
    report.value(f"{name}, {size:,} trains, peak memory over the result's", peak / result.nbytes, limit=1.25)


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
