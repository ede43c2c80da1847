"""Running kernels side by side."""

import sys
import weakref

import numpy as np
import pytest

from fastnn import machine, team
from fastnn_kernels import lanes
from fastnn_kernels.barrier import make_barrier, meet
from fastnn_kernels.jit import kernel


@kernel
def count_together(barrier, thread, counts, rounds):
    lagging = 0
    for done in range(1, rounds + 1):
        counts[thread] = done
        meet(barrier, thread)
        for other in range(counts.size):
            lagging += counts[other] != done
        meet(barrier, thread)
    return lagging


@kernel
def reduced(values):
    loaded = lanes.load(values, 0)
    return lanes.total(loaded), lanes.least(loaded), lanes.greatest(loaded)


def test_no_thread_passes_a_barrier_alone():
    barrier, counts = make_barrier(3), np.zeros(3, np.int64)
    assert team.side_by_side(lambda thread: count_together(barrier, thread, counts, 200), 3) == [0, 0, 0]


@pytest.mark.parametrize("seconds", [0, 0.001, 100])
@pytest.mark.parametrize("size", [0, 1, 5, 1000])
def test_pieces_cover_the_range_once_and_in_order(many_cores, size, seconds):
    assert [k for piece in team.in_pieces(range, size, seconds, threads=3) for k in piece] == list(range(size))


def test_an_error_in_any_piece_reaches_the_caller(many_cores):
    with pytest.raises(ZeroDivisionError):
        team.in_pieces(lambda start, stop: 1 / (stop < 1000), 1000, 100, threads=3)


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux lets a thread choose cores.")
def test_a_team_leaves_its_caller_one_core_and_every_choice():
    allowed, pair = machine.allowed_cores(), team.Team(2)
    for _ in range(2):  # a new thread starts on an idle core by itself
        own, others = pair.map(lambda _: machine.allowed_cores(), 2, parallel=True)
    assert own == allowed >= others
    assert len(others) == max(len(allowed) - 1, 1)


def test_a_team_keeps_nothing_of_a_finished_task():
    pair = team.Team(2)
    for _ in range(50):
        values = np.arange(2)
        assert pair.map(values.item, 2, parallel=True) == [0, 1]
        alive = weakref.ref(values)
        del values
        assert alive() is None


def test_workers_keep_to_their_share_of_the_cores(monkeypatch):
    monkeypatch.setenv("NUMBA_NUM_THREADS", "1")
    assert machine.thread_count(None) == machine.thread_count(8) == 1


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_lanes_reduce(dtype):
    assert reduced(np.array([3, -1, 4, 1, -5, 9, 2, 6], dtype)) == (19, -5, 9)


def test_a_thread_that_fails_leaves_none_waiting():
    barrier, counts = make_barrier(3), np.zeros(3, np.int64)
    with pytest.raises(ZeroDivisionError):
        team.in_step(lambda thread: count_together(barrier, thread, counts, 10 // (thread - 2) ** 2), barrier)
