import numpy as np
import pytest

import fastnn as fnn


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
