import pickle

import numpy as np
import pytest
from hypothesis import given, strategies as st

import fastnn as fnn
from fastnn.spikes import ordering


@pytest.fixture
def trains():
    return fnn.SpikeTrains([500, 0, 20, 20, 1000], [0, 2, 2, 0, 0], size=4, stop=1000, labels=list("abcd"))


def test_spikes_are_sorted_by_time_and_then_id(trains):
    assert (trains.times.tolist(), trains.ids.tolist()) == ([0, 20, 20, 500, 1000], [2, 0, 2, 0, 0])


def test_silent_trains_count(trains):
    assert (len(trains), trains.rates().tolist()) == (4, [3, 0, 2, 0])
    assert [train.tolist() for train in trains] == [[20, 500, 1000], [], [0, 20], []]


@pytest.mark.parametrize(
    ("key", "labels", "ids"),
    [
        (slice(2, None), "cd", [0, 0]),
        ([2, 0], "ca", [0, 0, 1, 1, 1]),
        ([True, True, False, False], "ab", [0, 0, 0]),
        ([], "", []),
    ],
)
def test_selected_trains_keep_their_labels(trains, key, labels, ids):
    assert (trains[key].labels.tolist(), trains[key].ids.tolist(), trains[key].stop) == (list(labels), ids, 1000)


def test_between_is_open_at_its_start(trains):
    window = trains.between(20, 520)
    assert (window.times.tolist(), window.start, window.stop, window.rates()[0]) == ([500], 20, 520, 2)


def test_defaults_just_hold_the_spikes():
    assert (len(fnn.SpikeTrains([3, 7], [0, 4])), fnn.SpikeTrains([3, 7]).stop, len(fnn.SpikeTrains([]))) == (5, 7, 1)
    assert np.isnan(fnn.SpikeTrains([]).rates()).all()


def test_the_callers_arrays_stay_the_callers():
    times = np.array([1.0, 2.0])
    trains = fnn.SpikeTrains(times)
    times[0] = 9
    assert trains[-1].tolist() == [1, 2]


def test_a_float32_time_may_lie_on_the_end():
    assert fnn.SpikeTrains(np.float32([0.3]), stop=0.3).times.tolist() == [0.3]


@given(st.lists(st.tuples(st.floats(0, 1e12) | st.sampled_from([1.0, 1 + 2e-16, 1 + 4e-16]), st.integers(0, 3))))
def test_any_spikes_are_put_in_both_orders(spikes):
    trains = fnn.SpikeTrains([time for time, _ in spikes], [train for _, train in spikes], size=4)
    arrays = [[time for time, train in spikes if train == k] for k in range(4)]
    for each in (trains, fnn.SpikeTrains.from_arrays(arrays)):
        assert list(zip(each.times, each.ids, strict=True)) == sorted(spikes)
        assert [times.tolist() for times in each] == list(map(sorted, arrays))


def test_many_spikes_are_sorted_and_grouped_on_several_threads(many_cores, monkeypatch):
    monkeypatch.setattr(ordering, "_SPIKES_PER_THREAD", 5000)
    monkeypatch.setattr(ordering, "_SLICE_SPIKES", 1000)
    monkeypatch.setattr(ordering, "_WORTH_SLICING", 2000)
    random = np.random.default_rng(1)
    times, ids = random.integers(0, 9000, 30_000) / 10, random.integers(0, 50, 30_000)
    trains = fnn.SpikeTrains(times, ids)
    np.testing.assert_equal(trains.ids, ids[np.lexsort((ids, times))])
    np.testing.assert_equal(list(trains), [np.sort(times[ids == k]) for k in range(50)])


def test_a_mappings_keys_label_its_trains():
    trains = fnn.SpikeTrains.from_arrays({"a": [3, 1], "b": []})
    assert (trains.labels.tolist(), trains[0].tolist(), trains.stop) == (["a", "b"], [1, 3], 3)


def test_shifting_moves_the_interval_too(trains):
    moved, apart = trains.shift(-20), trains.shift([1, 0, -5, 0])
    assert (moved.times.tolist(), moved.start, moved.stop) == ([-20, 0, 0, 480, 980], -20, 980)
    assert (apart.times.tolist(), apart.start, apart.stop) == ([-5, 15, 21, 501, 1001], -5, 1001)


def test_stacked_trains_keep_labels_that_tell_them_apart(trains):
    joined = fnn.SpikeTrains.stack([trains[2:], trains[:1]])
    assert (joined.labels.tolist(), joined.ids.tolist()) == (list("cda"), [0, 0, 2, 2, 2])
    assert fnn.SpikeTrains.stack({"x": trains[:1], "y": trains[:2]}).labels.tolist() == ["x/a", "y/a", "y/b"]


def test_trains_survive_pickling(trains):
    copy = pickle.loads(pickle.dumps(trains[[2, 0]]))
    assert (copy[1].tolist(), copy.labels.tolist(), copy.stop) == ([20, 500, 1000], ["c", "a"], 1000)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda s: fnn.SpikeTrains.stack([s, s.shift(1)]), "one interval"),
        (lambda s: fnn.SpikeTrains.stack([]), "at least one"),
        (lambda s: s.shift([1, 2]), "one a train"),
        (lambda s: fnn.SpikeTrains.from_arrays([1, 2]), "flat array for each"),
        (lambda s: fnn.SpikeTrains.from_arrays([[1, np.nan]]), "nan"),
    ],
)
def test_a_wrong_argument_is_named(trains, call, message):
    with pytest.raises(ValueError, match=message):
        call(trains)
