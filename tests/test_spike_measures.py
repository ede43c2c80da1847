"""Each measure against its definition, against other tools, and on the cases that other tools get wrong."""

import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from scipy import signal

import fastnn as fnn
import naive_spikes as naive
from fastnn import analysis, team
from fastnn.spikes import correlations, rates, trains as trains_module

STOP = 60
from_arrays = fnn.SpikeTrains.from_arrays
whole_ms = st.lists(st.integers(0, STOP), max_size=12).map(lambda times: np.sort(times).astype(float))
groups = st.lists(whole_ms, min_size=1, max_size=4)
"""On a grid, so that spikes often coincide, repeat, and lie on edges."""


def assert_close(actual, expected, tolerance=1e-9):
    assert np.shape(actual) == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


PAIR_MEASURES = {
    "correlation": (lambda s, k, **o: analysis.correlation(s, 7 * k, **o), naive.correlation, (0, STOP, 7)),
    "van_rossum": (lambda s, k, **o: analysis.van_rossum(s, 4 * k, **o), naive.van_rossum, (4,)),
    "brief van_rossum": (lambda s, k, **o: analysis.van_rossum(s, 0.1 * k, **o), naive.van_rossum, (0.1,)),
    "victor_purpura": (lambda s, k, **o: analysis.victor_purpura(s, 0.2 / k, **o), naive.victor_purpura, (0.2,)),
    "free victor_purpura": (lambda s, k, **o: analysis.victor_purpura(s, 0, **o), naive.victor_purpura, (0,)),
    "spike_distance": (lambda s, k, **o: analysis.spike_distance(s, **o), naive.spike_distance, (0, STOP)),
    "sttc": (lambda s, k, **o: analysis.sttc(s, 3 * k, **o), naive.sttc, (3, 0, STOP)),
}


@pytest.mark.parametrize("name", PAIR_MEASURES)
@given(groups, groups)
@settings(max_examples=60)
def test_pair_measures_follow_their_definitions(name, rows, columns):
    """Also on a grid of 0.1 ms that starts at 1,000.3 ms, where no time or edge is exact."""
    measure, definition, arguments = PAIR_MEASURES[name]
    for step, origin in ((1, 0), (0.1, 1000.3)):
        a, b = (
            from_arrays([origin + step * times for times in each], start=origin, stop=origin + step * STOP)
            for each in (rows, columns)
        )
        assert_close(measure(a, step), naive.pairwise(definition, rows, rows, *arguments))
        assert_close(measure(a, step, other=b), naive.pairwise(definition, rows, columns, *arguments))


@pytest.mark.parametrize("seconds_per_search", [0, 1], ids=["sparse", "dense"])
def test_both_ways_to_correlate_agree_with_numpy(monkeypatch, seconds_per_search):
    monkeypatch.setattr(correlations, "_SECONDS_PER_SEARCH", seconds_per_search)
    monkeypatch.setattr(correlations, "_SECONDS_PER_NEIGHBOUR", 0)
    monkeypatch.setattr(correlations, "_DENSE_COUNTS_AT_ONCE", 0)
    trains = fnn.generate.correlated(80, 1001, 70, correlation=0.3, seed=1)
    expected = np.corrcoef([naive.counts(times, 0, 1001, 3) for times in trains])
    assert_close(analysis.correlation(trains, 3), expected)
    assert_close(analysis.correlation(trains, 3, other=trains), expected)
    assert_close(analysis.correlation(trains[:5], 3, other=trains[5:]), expected[:5, 5:])
    assert_close(analysis.correlation(trains[:1], 3, other=trains[1:2]), expected[:1, 1:2])


def test_counts_too_large_for_float32_are_multiplied_exactly(monkeypatch):
    monkeypatch.setattr(correlations, "_SECONDS_PER_SEARCH", 1)
    counts = np.random.default_rng(0).integers(2000, 2009, (70, 7))
    trains = fnn.SpikeTrains.from_arrays([np.repeat(np.arange(7.0), each) for each in counts], stop=7)
    assert_close(analysis.correlation(trains, 1), np.corrcoef(counts), 1e-7)


def test_correlation_in_fine_bins_needs_no_table_of_them():
    trains, bins = from_arrays([[1, 5e8, 5e8 + 1], [1.5, 5e8 + 2]], stop=1e9), 1e9
    expected = (bins - 6) / np.sqrt((3 * bins - 9) * (2 * bins - 4))
    assert_close(analysis.correlation(trains, 1), [[1, expected], [expected, 1]])


@given(groups, groups, st.sampled_from([(1, 0), (0.1, 0), (0.1, 86_400_000.3)]))
@settings(max_examples=60)
def test_correlograms_count_every_lag(rows, columns, clock):
    step, origin = clock
    a, b = (from_arrays([origin + step * times for times in each], start=origin) for each in (rows, columns))
    own = naive.pairwise(naive.correlogram, rows, rows, 2, 9)
    own[..., 4] -= np.diag(a.counts())
    assert_close(analysis.correlograms(a, 2 * step, 9 * step), own)
    assert_close(
        analysis.correlograms(a, 2 * step, 9 * step, other=b), naive.pairwise(naive.correlogram, rows, columns, 2, 9)
    )
    assert_close(analysis.lags(2 * step, 9 * step), step * np.arange(-8, 9, 2))


@given(groups, st.sampled_from([6, 7, 60]))
@settings(max_examples=80)
def test_measures_of_single_trains_follow_their_definitions(arrays, width):
    trains, table = from_arrays(arrays, stop=STOP), np.array([naive.counts(times, 0, STOP, width) for times in arrays])
    assert [each.tolist() for each in analysis.isi(trains)] == [np.diff(times).tolist() for times in arrays]
    measured = [measure(trains) for measure in (analysis.cv, analysis.lv, analysis.cv2)]
    assert_close(measured, np.transpose([naive.variation(times) for times in arrays]))
    assert_close(analysis.counts(trains, width), table)
    assert_close(analysis.bin_edges(trains, width), np.arange(0, STOP + 1, width))
    assert_close(analysis.psth(trains, width), table.mean(axis=0) * 1000 / width)
    with np.errstate(invalid="ignore"):
        assert_close(analysis.fano(trains), trains.counts().var() / trains.counts().mean())
        assert_close(analysis.fano(trains, width), table.var(axis=1) / table.mean(axis=1))
        assert_close(analysis.synchrony(trains, width), np.sqrt(table.mean(axis=0).var() / table.var(axis=1).mean()))


@pytest.mark.parametrize("products", [0, 1e9], ids=["fourier", "direct"])
@pytest.mark.parametrize("sigma", [4, 300])
def test_smoothed_rates_are_convolved_counts(monkeypatch, products, sigma):
    monkeypatch.setattr(rates, "_PRODUCTS_PER_FOURIER_SAMPLE", products)
    trains = fnn.generate.poisson([0, 50, 900], 401, seed=1)
    table, lags = analysis.counts(trains, 2), np.subtract.outer(np.arange(0, 400, 2), np.arange(0, 400, 2))
    gaussian = np.exp(-0.5 * (lags / sigma) ** 2) * (abs(lags) <= 5 * sigma) * 1000 / sigma / np.sqrt(2 * np.pi)
    causal = np.exp(-abs(lags) / sigma) * (lags >= 0) * (1 - np.exp(-2 / sigma)) * 500
    for kernel, weights in {"gaussian": gaussian, "exponential": causal}.items():
        assert_close(analysis.smoothed_rates(trains, sigma, width=2, kernel=kernel), table @ weights.T, 1e-8)
        regular = fnn.SpikeTrains(np.arange(1, 400, 2), stop=400)
        corrected = analysis.smoothed_rates(regular, sigma, width=2, kernel=kernel, correct_edges=True)
        assert_close(corrected, np.full((1, 200), 500))


@pytest.mark.parametrize(("segment", "length"), [(None, 500), (202, 101)])
def test_the_spectrum_is_welchs_and_finds_a_rhythm(segment, length):
    trains = fnn.generate.poisson(20 + 20 * np.sin(2 * np.pi * 0.04 * np.arange(5000)), size=50, every=1, seed=1)
    frequencies, power = analysis.spectrum(trains, 2, segment=segment)
    assert_close([frequencies, power], signal.welch(analysis.psth(trains, 2), 500, nperseg=length))
    assert frequencies[power.argmax()] == pytest.approx(40, abs=1)


def test_trials_are_cut_around_events_with_both_edges():
    trains = from_arrays([[0.7, 1.0, 1.3, 1.5], []], stop=2)
    first, silent = analysis.align(trains, [1.0, 0.3, 1.2], (-0.3, 0.3))
    assert [times.round(9).tolist() for times in first] == [[-0.3, 0, 0.3], [], [-0.2, 0.1, 0.3]]
    assert (first.start, first.stop, silent.counts().tolist()) == (-0.3, 0.3, [0, 0, 0])


def test_trials_late_in_a_recording_keep_their_bins():
    events = 86_400_000.3 + 10 * np.arange(50)
    trains = fnn.SpikeTrains(np.add.outer(events, 0.1 * np.arange(20)).ravel(), stop=9e7)
    assert (analysis.counts(analysis.align(trains, events, (0, 2))[0], 0.1) == 1).all()


def test_the_triggered_average_leaves_out_spikes_near_the_ends():
    trains, ramp = from_arrays([[0.1, 0.3, 0.75, 0.9], [0.9], []], stop=1), np.arange(10.0)
    average = analysis.spike_triggered_average(trains, ramp, (-0.3, 0.2), every=0.1)
    assert_close(average.lags, [-0.3, -0.2, -0.1, 0, 0.1])
    assert_close(average.values, [[2, 3, 4, 5, 6], [np.nan] * 5, [np.nan] * 5])
    assert average.counts.tolist() == [2, 0, 0]
    each = analysis.spike_triggered_average(trains.shift(5), np.outer(ramp, [1, -1, 0]), (0, 0.1), every=0.1, start=5)
    assert_close(each.values, [[5], [-9], [np.nan]])


def test_the_triggered_average_of_a_trace_shows_the_reset():
    net = fnn.Network(seed=1)
    cells = net.add("cells", fnn.LIF(v_reset=-70, v_threshold=-50, i_bias=np.array([400, 600])), 2)
    net.record(cells)
    net.record(cells, "v")
    run = fnn.Simulator(net).run(300)
    average = analysis.spike_triggered_average(run.spikes["cells"], run.traces["cells"]["v"], (-0.1, 0.1))
    np.testing.assert_allclose(average.values, [[-50, -70]] * 2, atol=0.3)


def test_measures_match_elephant_pyspike_and_pynapple():
    stored = np.load(Path(__file__).parents[1] / "data/spike_measures.npz")
    s, edge = (
        from_arrays(np.split(1000 * stored[f"{name}times"], stored[f"{name}sizes"].cumsum()[:-1]), stop=2000)
        for name in ("", "edge ")
    )
    above = np.triu_indices(len(s), 1)
    ours = {
        "correlation": analysis.correlation(s, 2),
        "wide correlation": analysis.correlation(s, 100),
        "correlograms": (analysis.correlograms(s, 1, 50) * 1000 / s.counts()[:, None, None])[above].T,
        "STTC": analysis.sttc(s, 5),
        "rates": s.rates(),
        "CV": analysis.cv(s),
        "LV": analysis.lv(s),
        "CV2": analysis.cv2(s),
        "Fano factor": analysis.fano(s),
        "counts": analysis.counts(s, 10),
        "PSTH": analysis.psth(s, 10)[:, None],
        "smoothed rates": analysis.smoothed_rates(s, 50, width=10).T,
        "spectrum": analysis.spectrum(s).power,
        "triggered average": analysis.spike_triggered_average(s, stored["signal"], (-50, 11), every=1).values,
        "aligned trials": np.concatenate(list(analysis.align(s, 1000 * stored["events"], (-100, 400))[0])) / 1000,
    }
    for name, trains in {"": s, "edge ": edge}.items():
        ours[f"{name}van Rossum"] = analysis.van_rossum(trains, 10)
        ours[f"{name}Victor-Purpura"] = analysis.victor_purpura(trains, 0.1)
        ours[f"{name}SPIKE-distance"] = analysis.spike_distance(trains)
    for name, values in ours.items():
        np.testing.assert_allclose(values, stored[name], rtol=1e-9, atol=1e-9, err_msg=name)


def everything(s):
    pairs = [measure(s, 1) for measure, _, _ in PAIR_MEASURES.values()]
    single = [analysis.cv(s), analysis.lv(s), analysis.counts(s, 0.7), analysis.psth(s, 0.1), analysis.fano(s, 3)]
    binned = [analysis.synchrony(s, 2), analysis.smoothed_rates(s, 5), analysis.spectrum(s).power]
    return [*pairs, *single, *binned, analysis.correlograms(s, 0.2, 5), analysis.van_rossum(s[:3], 5, other=s)]


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    path = tmp_path_factory.mktemp("run") / "run.h5"
    net = fnn.Network(seed=1)
    net.record(net.add("cells", fnn.PoissonSource(60), 40))
    fnn.Simulator(net, store=path).run(500)
    return lambda: fnn.load(path).spikes["cells"]


@pytest.mark.parametrize(("origin", "tolerance"), [(-250, 1e-9), (12_345.6, 1e-9), (86_400_000.1, 1e-6)])
def test_no_measure_depends_on_the_clocks_origin(stored, origin, tolerance):
    """A day on, the times themselves are only good to 1e-8 ms."""
    for moved in (stored().shift(origin), stored().shift(origin).shift(-origin)):
        for actual, expected in zip(everything(moved), everything(stored()), strict=True):
            assert_close(actual, expected, tolerance)


def test_threads_change_no_bit(stored, monkeypatch, many_cores):
    monkeypatch.setattr(team, "WORTH_WAKING_SECONDS", 1e9)
    alone = everything(stored())
    monkeypatch.setattr(team, "WORTH_WAKING_SECONDS", 0)
    np.testing.assert_equal(everything(stored()), alone)


def test_a_long_stored_run_is_measured_in_windows(stored, monkeypatch):
    whole = from_arrays(stored(), stop=500)
    monkeypatch.setattr(trains_module, "_WINDOW_SPIKES", 1)
    monkeypatch.setattr("fastnn.store.views._QUICKER_THAN_OPENING", 0)
    for measure in (analysis.cv, analysis.lv, analysis.cv2, lambda s: s.rates(), lambda s: analysis.psth(s, 1)):
        trains = stored()
        assert_close(measure(trains), measure(whole))
        assert "_spikes" not in vars(trains)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_spike_on_an_edge_lands_in_the_bin_that_begins_there(dtype):
    assert analysis.counts(fnn.SpikeTrains([0.3], stop=1), 0.1).argmax() == 3
    steps = np.arange(200_000)
    times = (steps * 1e-4 * 1000).astype(dtype)
    for width in (1, 3, 7):
        expected = np.bincount(steps // width)[: steps.size // width]
        expected[-1] += steps.size % width > 0  # the last bin is closed
        np.testing.assert_array_equal(analysis.counts(fnn.SpikeTrains(times, stop=20_000), width / 10)[0], expected)


def test_a_shuffled_train_equals_its_sorted_self():
    times = np.random.default_rng(1).uniform(0, 1e6, 20_000)
    a, b = fnn.SpikeTrains(times, stop=1e6), fnn.SpikeTrains(np.sort(times), stop=1e6)
    assert [measure(a, 1, other=b).item() for measure, _, _ in list(PAIR_MEASURES.values())[1:]] == [0] * 5 + [1]


def test_van_rossum_is_exact_where_its_terms_cancel():
    times = np.arange(0, 1e5, 10.0)
    moved = times + 2.0**-30 * (np.arange(times.size) == 5000)
    distances = analysis.van_rossum(from_arrays([times, moved, [5.0], []], stop=1e5), 50)
    assert distances[0, 1] == pytest.approx(np.sqrt(-2 * np.expm1(-(2.0**-30) / 50)), rel=1e-9)
    assert (distances[2, 3], distances.diagonal().tolist()) == (1, [0] * 4)


def test_an_infinite_time_constant_compares_counts():
    assert analysis.van_rossum(from_arrays([[1, 2, 3], [900]]), np.inf)[0, 1] == 2


def test_at_infinite_cost_only_coincident_spikes_match():
    assert analysis.victor_purpura(from_arrays([[1, 2, 3], [2, 3.001]]), np.inf)[0, 1] == 3


def test_short_trains_keep_their_rows():
    trains = from_arrays([[], [500], [200, 700]], stop=1000)
    assert (trains.rates().tolist(), np.isnan(analysis.cv(trains)).tolist()) == ([0, 1, 2], [True] * 3)
    assert [each.tolist() for each in analysis.isi(trains)] == [[], [], [500]]


def test_trains_of_every_length_vary_as_defined():
    arrays = [np.random.default_rng(size).exponential(size=size).cumsum() for size in range(40)]
    measured = [measure(from_arrays(arrays)) for measure in (analysis.cv, analysis.lv, analysis.cv2)]
    assert_close(measured, np.transpose([naive.variation(times) for times in arrays]))


def test_a_regular_train_has_no_variation():
    assert analysis.cv(fnn.SpikeTrains(1e6 + 34.2 * np.arange(100_000))).item() < 1e-10


@pytest.mark.parametrize("name", PAIR_MEASURES)
def test_no_trains_give_an_empty_matrix(name):
    trains, measure = from_arrays([[1], [2]], stop=STOP), PAIR_MEASURES[name][0]
    shapes = [measure(a, 1, other=b).shape for a, b in [(trains[:0], None), (trains[:0], trains), (trains, trains[:0])]]
    assert shapes == [(0, 0), (0, 2), (2, 0)]


@pytest.mark.parametrize("name", PAIR_MEASURES)
def test_pair_measures_need_little_more_memory_than_their_result(name):
    trains, measure = fnn.generate.poisson(10, 300, 1200, seed=1), PAIR_MEASURES[name][0]
    measure(trains, 1)
    tracemalloc.start()
    size = measure(trains, 1).nbytes
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.3 * size


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda s: analysis.cv([[1, 2]]), TypeError, "from_arrays"),
        (lambda s: analysis.cv({"cells": s}), TypeError, "take one population"),
        (lambda s: analysis.counts(s, 0), ValueError, "width=0"),
        (lambda s: analysis.counts(s, 2000), ValueError, "longer than the trains"),
        (lambda s: analysis.counts(s, 1e-12), ValueError, "finer than"),
        (lambda s: analysis.counts(s.between(0, 1e11), 0.01), MemoryError, "larger width"),
        (lambda s: analysis.correlograms(s, 1e-3, 1e12), MemoryError, "fewer bins"),
        (lambda s: analysis.van_rossum(fnn.SpikeTrains([], size=10**6), 1), MemoryError, "fewer trains"),
        (lambda s: analysis.van_rossum(s, -1), ValueError, "tau=-1"),
        (lambda s: analysis.victor_purpura(s, np.nan), ValueError, "cost=nan"),
        (lambda s: analysis.sttc(s, 5, other=s.between(0, 500)), ValueError, "one interval"),
        (lambda s: analysis.correlation(s, 5, other=s.shift(1)), ValueError, "one interval"),
        (lambda s: analysis.spike_distance(s.between(5, 5)), ValueError, "later stop"),
        (lambda s: analysis.smoothed_rates(s, 0.5), ValueError, "less than width"),
        (lambda s: analysis.spectrum(s, segment=5000), ValueError, "segment=5000"),
        (lambda s: analysis.align(s, [50, 990], (-10, 20)), ValueError, "event at 990 ms"),
        (lambda s: analysis.align(s, [50], 20), ValueError, "first and a later lag"),
        (lambda s: analysis.spike_triggered_average(s, np.ones(99), (-5, 5)), TypeError, "every="),
        (lambda s: analysis.spike_triggered_average(s, np.ones((2, 99)), (-5, 5), every=1), ValueError, "samples, 2"),
        (
            lambda s: analysis.spike_triggered_average(s, np.ones(99), (-5, 5), every=1, start=2e3),
            ValueError,
            "outside",
        ),
    ],
)
def test_a_wrong_argument_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call(from_arrays([[10, 20], [500]], stop=1000))
