"""Timing fastnn, its peers and the processor's peak in turns."""

import functools

import numba
import numpy as np

from fastnn import machine, team
from fastnn_kernels.lanes import IN_REGISTER, fma, loader, total
from harness import median_seconds, seconds
from peers import learning

CLOSE = 1.25
"""A ratio below so many times its target gets five rounds, and not three."""
FAR_BEHIND = 2
"""A peer that takes so many times as long as another in its first turn gets no more."""
CHAINS = 4 * IN_REGISTER
load_chains = loader(CHAINS)


@numba.njit(nogil=True)
def multiply_and_add(values, rounds):
    a, b, c = load_chains(values, 1), load_chains(values, 2), load_chains(values, 3)
    for _ in range(rounds):
        a, b, c = fma(a, values[0], values[0]), fma(b, values[0], values[0]), fma(c, values[0], values[0])
    return total(a + b + c)


def peak_seconds(full):
    """Of a fused multiply-add, in registers on all cores."""
    values, rounds, cores = np.full(CHAINS + 3, 0.5, np.float32), 3 * 10**6 if full else 10, machine.usable_cores()
    multiply_and_add(values, 1)
    taken = median_seconds(None, lambda: team.side_by_side(lambda _: multiply_and_add(values, rounds), cores), 3)
    return taken / (3 * CHAINS * rounds * cores)


def compare(report, name, ours, theirs, target, full, products=None):
    """The host's speed moves within seconds, so the sides take turns, and the round with the median ratio counts."""
    first = {peer: timer() for peer, timer in theirs.items()}
    rivals = {peer: theirs[peer] for peer in first if first[peer] < FAR_BEHIND * min(first.values())}
    timers = ({"peak": functools.partial(peak_seconds, full)} if products else {}) | {"fastnn": ours} | rivals
    rounds = [{side: timer() for side, timer in timers.items()} for _ in range(3 if full else 1)]
    if any(taken[peer] / taken["fastnn"] < CLOSE * target for taken in rounds for peer in rivals if full):
        rounds += [{side: timer() for side, timer in timers.items()} for _ in range(2)]

    def median_round(side):
        middle = sorted(rounds, key=lambda taken: taken[side] / taken["fastnn"])[len(rounds) // 2]
        return middle[side] / middle["fastnn"], middle["fastnn"], middle[side], side

    for measure, count in (products or {}).items():
        report.value(f"{name}: {measure}", count * median_round("peak")[0])
    if rivals:
        report.ratio(name, *min(map(median_round, rivals))[1:], target)


def timer_of(call, full):
    call()
    return functools.partial(learning.median_seconds if full else seconds, call)
