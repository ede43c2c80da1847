"""Each measure as Elephant, PySpike and pynapple offer it. Every function takes `Inputs`, and works in seconds."""

import functools
import warnings

import neo
import numpy as np
import pynapple as nap
import pyspike
import quantities as pq
from elephant import (
    kernels,
    spectral,
    spike_train_correlation as correlation,
    spike_train_dissimilarity as dissimilarity,
    spike_train_generation as generation,
    spike_train_surrogates as surrogates,
    sta,
    statistics,
)
from elephant.conversion import BinnedSpikeTrain

warnings.simplefilter("ignore")


class Inputs:
    """The same trains in each peer's own form, which is made before any timing."""

    def __init__(self, seconds, stop, signal, events):
        self.seconds, self.stop, self.events = seconds, stop, nap.Ts(events)
        self.neo = [neo.SpikeTrain(times, units="s", t_stop=stop) for times in seconds]
        self.pyspike = [pyspike.SpikeTrain(times, (0, stop)) for times in seconds]
        self.group = self.make_group()
        self.analog = neo.AnalogSignal(signal, units="mV", sampling_period=0.001 * pq.s)
        self.series = nap.Tsd(np.arange(signal.size) / 1000, signal)
        self.wave = neo.AnalogSignal(10 + 10 * np.sin(np.arange(stop * 100) / 10), "Hz", sampling_period=10 * pq.ms)

    def make_group(self):
        support = nap.IntervalSet(0, self.stop)
        trains = {k: nap.Ts(times, time_support=support) for k, times in enumerate(self.seconds)}
        return nap.TsGroup(trains, time_support=support, bypass_check=True)


def correlations(width):
    return {
        "Elephant": lambda x: correlation.correlation_coefficient(BinnedSpikeTrain(x.neo, width * pq.s)),
        "pynapple": lambda x: np.corrcoef(x.group.count(width).values.T),
    }


def elephant_spectrum(x):
    rate = statistics.time_histogram(x.neo, 1 * pq.ms, output="rate").rescale("Hz").magnitude[:, 0]
    return spectral.welch_psd(rate, fs=1000, len_segment=1000)[1]


def elephant_sttc(x):
    half = np.zeros((len(x.neo), len(x.neo)))
    for i, j in zip(*np.triu_indices(len(x.neo), 1), strict=True):
        half[i, j] = correlation.spike_time_tiling_coefficient(x.neo[i], x.neo[j], 0.005 * pq.s)
    return half + half.T + np.eye(len(x.neo))


def generated(process, x, *arguments, **options):
    return process(*arguments, **options).generate_n_spiketrains(len(x.seconds), as_array=True)


def steady(process, x, **options):
    return generated(process, x, 10 * pq.Hz, t_stop=x.stop * pq.s, **options)


def of_intervals(measure, x):
    """On plain arrays, which is quicker than on Neo's."""
    return [measure(statistics.isi(times)) for times in x.seconds]


MEASURES = {
    "correlation": correlations(0.002),
    "wide correlation": correlations(0.1),
    "van Rossum": {"Elephant": lambda x: dissimilarity.van_rossum_distance(x.neo, 10 * pq.ms)},
    "Victor-Purpura": {"Elephant": lambda x: dissimilarity.victor_purpura_distance(x.neo, 100 * pq.Hz)},
    "SPIKE-distance": {"PySpike": lambda x: pyspike.spike_distance_matrix(x.pyspike)},
    "correlograms": {"pynapple": lambda x: nap.compute_crosscorrelogram(x.group, 0.001, 0.05, norm=False)},
    "STTC": {"Elephant": elephant_sttc},
    "rates": {
        "Elephant": lambda x: [statistics.mean_firing_rate(times, 0, x.stop) for times in x.seconds],
        "pynapple": lambda x: x.make_group().rates,  # a group works them out when it is made
    },
    "intervals": {"Elephant": functools.partial(of_intervals, np.asarray)},
    "CV": {"Elephant": functools.partial(of_intervals, statistics.cv)},
    "LV": {"Elephant": functools.partial(of_intervals, statistics.lv)},
    "CV2": {"Elephant": functools.partial(of_intervals, statistics.cv2)},
    "Fano factor": {"Elephant": lambda x: statistics.fanofactor(x.neo)},
    "counts": {
        "Elephant": lambda x: BinnedSpikeTrain(x.neo, 10 * pq.ms).to_array(),
        "pynapple": lambda x: x.group.count(0.01),
    },
    "PSTH": {
        "Elephant": lambda x: statistics.time_histogram(x.neo, 10 * pq.ms, output="rate").rescale("Hz"),
        "PySpike": lambda x: pyspike.psth(x.pyspike, 0.01),
        "pynapple": lambda x: x.group.count(0.01).values.mean(axis=1),
    },
    "smoothed rates": {
        "Elephant": lambda x: statistics.instantaneous_rate(x.neo, 10 * pq.ms, kernels.GaussianKernel(50 * pq.ms)),
        "pynapple": lambda x: x.group.count(0.01).smooth(0.05, size_factor=10),
    },
    "spectrum": {"Elephant": elephant_spectrum},
    "aligned trials": {"pynapple": lambda x: nap.compute_perievent(x.group, x.events, (-0.1, 0.4))},
    "triggered average": {
        "pynapple": lambda x: nap.compute_event_triggered_average(x.series, x.group, 0.001, (0.05, 0.01))
    },
}
GENERATORS = {
    "Poisson": {
        "Elephant": functools.partial(steady, generation.StationaryPoissonProcess),
        "PySpike": lambda x: [pyspike.generate_poisson_spikes(10, x.stop) for _ in x.seconds],
    },
    "dead time": {
        "Elephant": functools.partial(steady, generation.StationaryPoissonProcess, refractory_period=5 * pq.ms)
    },
    "varying Poisson": {"Elephant": lambda x: generated(generation.NonStationaryPoissonProcess, x, x.wave)},
    "gamma": {"Elephant": functools.partial(steady, generation.StationaryGammaProcess, shape_factor=3)},
    "correlated": {
        "Elephant": lambda x: generation.single_interaction_process(
            10 * pq.Hz, 2 * pq.Hz, x.stop * pq.s, len(x.seconds), coincidences="stochastic"
        )
    },
    "jitter": {
        "Elephant": lambda x: [surrogates.dither_spikes(train, 20 * pq.ms) for train in x.neo],
        "pynapple": lambda x: nap.jitter_timestamps(x.group, 0.02),
    },
    "shuffled intervals": {
        "Elephant": lambda x: [surrogates.shuffle_isis(train) for train in x.neo],
        "pynapple": lambda x: nap.shuffle_ts_intervals(x.group),
    },
}


def _totals(x, until=np.inf):
    return np.array([np.sum(times <= until) for times in x.seconds])


def _trials(groups, _):
    return 1000 * np.concatenate([trial.t for group in groups.values() for trial in group.values()])


GAUSSIAN_AREA = np.exp(-0.5 * (np.arange(-25, 26) / 5) ** 2).sum() / (5 * np.sqrt(2 * np.pi))
CONVERSIONS = {
    ("correlograms", "pynapple"): lambda table, x: table.values.T * _totals(x)[[i for i, _ in table], None] / 1000,
    ("intervals", "Elephant"): lambda intervals, _: 1000 * np.concatenate(intervals),
    ("counts", "pynapple"): lambda counts, _: counts.values.T,
    ("PSTH", "Elephant"): lambda rate, _: rate.magnitude[:, 0],
    ("PSTH", "PySpike"): lambda counts, x: 100 * counts.y / len(x.seconds),
    ("PSTH", "pynapple"): lambda means, _: 100 * means,
    ("smoothed rates", "Elephant"): lambda rates, _: rates.magnitude.T,
    ("smoothed rates", "pynapple"): lambda means, _: 100 * GAUSSIAN_AREA * means.values.T,
    ("aligned trials", "pynapple"): _trials,
    ("triggered average", "pynapple"): lambda means, x: means.values.T * _totals(x, x.series.t[-1])[:, None],
}
"""From a peer's result to the layout and units in which the benchmark compares it, where they differ."""


def as_array(measure, peer, result, x):
    return np.asarray(CONVERSIONS.get((measure, peer), lambda same, _: same)(result, x), float)


def in_ms(trains):
    """Generated trains of any peer, as plain arrays."""
    if isinstance(trains, nap.TsGroup):
        return [1000 * train.t for train in trains.values()]
    trains = [each[0] if isinstance(each, list) else getattr(each, "spikes", each) for each in trains]
    return [each.rescale("ms").magnitude if isinstance(each, pq.Quantity) else 1000 * each for each in trains]


def elephant_triggered_average(x):
    """An oracle only: it takes about a millisecond for each spike."""
    return [sta.spike_triggered_average(x.analog, train, (-0.05 * pq.s, 0.0105 * pq.s))[:, 0] for train in x.neo]
