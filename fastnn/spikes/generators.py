"""Random spike trains, and surrogates of given ones. A seed gives one result for any number of threads."""

import functools
import math
import secrets
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np

from fastnn_kernels.spikes import processes as kernels
from fastnn_kernels.spikes.layouts import Trains

from .. import checks, team
from . import bundles
from .ordering import bounds_of, sort_each
from .trains import SpikeTrains, checked

Draw = Callable[[np.random.Generator, int], np.ndarray]
FirstDraw = Callable[[np.random.Generator, slice], tuple[np.ndarray, np.ndarray]]

_BLOCK_SPIKES = 2**16
"""Trains come in blocks of about this many spikes, each with a random stream of its own."""
_GAMMA_BATCH = 256
_SHAPES = checks.Domain("from 0.001 to 1e9", low=1e-3, high=1e9)


def poisson(
    rate: Any,
    duration: float | None = None,
    size: int | None = None,
    *,
    every: float | None = None,
    dead_time: float = 0.0,
    seed: int | None = None,
) -> SpikeTrains:
    """`size` independent Poisson trains of `rate` Hz, from 0 to `duration` ms.

    The rate is a number, or one for each train. With `every=` it is (times) or (times, trains): each row lasts that
    many ms, after the last it is zero, and `duration` defaults to the end of the last. No spike follows another within
    `dead_time` ms, and the rate in between is raised so that the mean stays `rate`.
    """
    table = _RateTable(rate, duration, size, every)
    dead_time = checks.number(dead_time, "dead_time", checks.NON_NEGATIVE)
    hazards = table.per_ms
    if dead_time:
        if (dead_shares := table.per_ms * dead_time).max(initial=0) >= 1:
            raise ValueError(
                f"rate={1000 * table.per_ms.max():g} Hz cannot be reached with dead_time={dead_time:g} ms; "
                f"keep it below {1000 / dead_time:g} Hz."
            )
        hazards = hazards / (1 - dead_shares)

    def first(random: np.random.Generator, block: slice) -> tuple[np.ndarray, np.ndarray]:
        """A train is as likely to start in its dead time as to be in it later."""
        waits = np.zeros(count := block.stop - block.start)
        if dead_time:
            shares = np.broadcast_to(dead_shares[:, 0], table.size)[block]
            waits = dead_time * random.random(count) * (random.random(count) < shares)
        return waits, random.standard_exponential(count)

    draw = np.random.Generator.standard_exponential
    return table.trains(*_renew(table, hazards, dead_time, draw, first, _entropy(seed, "poisson")))


def gamma(
    rate: Any,
    duration: float | None = None,
    size: int | None = None,
    *,
    shape: float,
    every: float | None = None,
    seed: int | None = None,
) -> SpikeTrains:
    """Trains whose intervals have a gamma distribution, with a CV of 1 / sqrt(`shape`). The rest is as in `poisson`.

    They are stationary from the start. A rate that varies stretches their time.
    """
    table, shape = _RateTable(rate, duration, size, every), checks.number(shape, "shape", _SHAPES)

    def first(random: np.random.Generator, block: slice) -> tuple[np.ndarray, np.ndarray]:
        """Time 0 falls anywhere in an interval, and more often in a long one."""
        count = block.stop - block.start
        return np.zeros(count), random.random(count) * random.standard_gamma(shape + 1, count)

    def draw(random: np.random.Generator, count: int) -> np.ndarray:
        draws = np.empty(count)
        kernels.draw_gamma(random.bit_generator.random_raw() >> 1, shape, np.empty(4 * _GAMMA_BATCH), draws)
        return draws

    return table.trains(*_renew(table, table.per_ms * shape, 0.0, draw, first, _entropy(seed, "gamma")))


def correlated(
    rate: Any,
    duration: float | None = None,
    size: int = 2,
    *,
    correlation: float,
    every: float | None = None,
    seed: int | None = None,
) -> SpikeTrains:
    """Poisson trains that share spikes, so that their counts have this `correlation` in bins of any width.

    Each keeps a random share, `correlation`, of one faster train. They all have one `rate`, which may vary as in
    `poisson`; that then adds to their correlation.
    """
    table = _RateTable(rate, duration, size, every)
    share = checks.number(correlation, "correlation", checks.PROBABILITY)
    if len(table.per_ms) > 1:
        raise ValueError(f"correlated: rate has shape {np.shape(rate)}, but the trains share one; give only that.")
    if share == 0:
        return poisson(rate, duration, size, every=every, seed=seed)
    (mother,) = poisson(np.divide(rate, share), duration, 1, every=every, seed=seed)
    # The positions of the spikes that a train keeps form a train themselves, with geometric intervals.
    positions = _RateTable(1000 * share, mother.size, size, None)

    def draw(random: np.random.Generator, count: int) -> np.ndarray:
        return random.geometric(share, count).astype(np.float64)

    def first(random: np.random.Generator, block: slice) -> tuple[np.ndarray, np.ndarray]:
        return np.zeros(block.stop - block.start), draw(random, block.stop - block.start)

    counts, kept = _renew(positions, np.ones((1, 1)), 0.0, draw, first, _entropy(seed, "correlated"))
    return table.trains(counts, mother[kept.astype(np.int64) - 1])


class _RateTable:
    """Checked rates, as spikes per ms in (trains or 1, rows)."""

    def __init__(self, rate: Any, duration: Any, size: Any, every: Any) -> None:
        check = checks.number if type(rate) in (int, float) else checks.floats  # the first is far quicker
        rates = np.asarray(check(rate, "rate", checks.NON_NEGATIVE))
        if rates.ndim not in ((0, 1) if every is None else (1, 2)) or not (every is None or len(rates)):
            raise ValueError(
                f"rate has shape {rates.shape}; give a number or one for each train, "
                "or with every= an array of (times) or (times, trains)."
            )
        self.per_ms = (rates.reshape(-1, 1) if every is None else np.atleast_2d(rates.T)) / 1000
        self.size = len(self.per_ms) if size is None else checks.whole(size, "size", high=2**31)
        if len(self.per_ms) not in (1, self.size):
            raise ValueError(
                f"rate has values for {len(self.per_ms)} trains, but size={self.size}. For rates in time, give every=."
            )
        if every is not None:
            every = checks.number(every, "every", checks.POSITIVE)
            duration = every * len(rates) if duration is None else duration
        self.duration = checks.number(duration, "duration", checks.NON_NEGATIVE)
        self.every = every or self.duration or 1.0
        whole = int(min(self.duration / self.every, self.per_ms.shape[1] - 1))  # the rows before the last in use
        last = min(self.duration - whole * self.every, self.every)
        expected = self.per_ms[:, whole] * max(last, 0)
        if whole:
            expected += self.per_ms[:, :whole].sum(axis=1) * self.every
        self.total = total = float(expected[0]) * self.size if expected.size == 1 else float(expected.sum())
        remedy = "Lower the rate, duration or size."
        bundles.require_room(2 * total + 6 * self.size, f"Making {total:.3g} spikes", remedy)
        self.expected = expected.repeat(self.size) if expected.size == 1 else expected

    def trains(self, counts: np.ndarray, times: np.ndarray) -> SpikeTrains:
        return SpikeTrains._grouped(bounds_of(counts), times, 0.0, self.duration, np.arange(self.size))


def _entropy(seed: Any, purpose: str) -> list[int]:
    """In words of 32 bits. The purpose keeps a surrogate independent of trains that were made from the same seed."""
    entropy = secrets.randbits(64) if seed is None else checks.whole(seed, "seed", high=2**64 - 1)
    return [zlib.crc32(purpose.encode()), entropy % 2**32, entropy >> 32, 0]


def _renew(
    table: _RateTable, hazards: np.ndarray, dead_time: float, draw: Draw, first: FirstDraw, entropy: list[int]
) -> tuple[np.ndarray, np.ndarray]:
    """Each train's count, and their times one train after another."""
    rows, counts, cuts = hazards.shape[1], np.zeros(table.size, np.int64), [0, table.size]
    if not table.size:
        return counts, np.empty(0)
    integrals, work = np.zeros((len(hazards), rows + 1)), table.total + table.size
    np.add.accumulate(hazards * table.every, axis=1, out=integrals[:, 1:])
    if work >= _BLOCK_SPIKES - 1:
        cuts[1:1] = (np.diff((table.expected + 1).cumsum() // _BLOCK_SPIKES).nonzero()[0] + 1).tolist()
    timing = table.every, min(table.duration, rows * table.every), dead_time

    def make(first_block: int, last_block: int) -> list[np.ndarray]:
        made = []
        for number in range(first_block, last_block):
            block = slice(*cuts[number : number + 2])
            random = np.random.Generator(np.random.PCG64(np.array([*entropy, number], np.uint32)))
            own = integrals[block] if len(hazards) > 1 else integrals
            job, train, time = kernels.Renewal(own, *timing, *first(random, block), counts[block]), 0, 0.0
            expected = table.total if len(cuts) == 2 else float(table.expected[block].sum())
            while train < job.counts.size:
                draws = draw(random, math.ceil(min(expected + 3 * math.sqrt(expected) + 100, 2 * _BLOCK_SPIKES)))
                filled, train, time = kernels.draws_to_spikes(job, draws, train, time)
                made.append(draws[:filled])
                expected = max(expected - draws.size, expected / 100)
        return made

    pieces = team.in_pieces(make, len(cuts) - 1, 6e-9 * work)
    return counts, np.concatenate([times for piece in pieces for times in piece])


def jitter(trains: SpikeTrains, amount: float, *, seed: int | None = None) -> SpikeTrains:
    """A surrogate with each spike moved by up to `amount` ms either way, uniformly.

    A spike that would leave the interval is reflected at its end, so every train keeps its count.
    """
    duration = checked(trains).stop - trains.start
    amount = checks.number(amount, "amount", checks.Domain(f"from 0 to the trains' {duration:g} ms", 0, duration))
    spikes, key, span = bundles.grouped(trains), _key(seed, "jitter"), np.array([trains.start, trains.stop], np.float64)
    moved = Trains(times=np.empty(trains.total))

    def move(first: int, last: int) -> None:
        kernels.jitter(spikes, key, amount, span, moved, first, last)
        sort_each(spikes.bounds, moved.times, first, last)

    team.in_pieces(move, len(trains), 4e-9 * trains.total)
    return _like(trains, moved.times)


def shuffle_intervals(trains: SpikeTrains, *, seed: int | None = None) -> SpikeTrains:
    """A surrogate with each train's intervals in random order, between the same first and last spike."""
    spikes, shuffled = bundles.grouped(checked(trains)), Trains(times=np.empty(trains.total))
    shuffle = functools.partial(kernels.shuffle_intervals, spikes, _key(seed, "shuffle"), shuffled)
    team.in_pieces(shuffle, len(trains), 4e-9 * trains.total)
    return _like(trains, shuffled.times)


def _key(seed: Any, purpose: str) -> int:
    return int(np.random.SeedSequence(_entropy(seed, purpose)).generate_state(1, np.uint64)[0]) >> 1


def _like(trains: SpikeTrains, times: np.ndarray) -> SpikeTrains:
    return SpikeTrains._grouped(trains._by_train[0], times, trains.start, trains.stop, trains.labels, trains._rounding)
