"""Measuring how fast a network builds and runs."""

import statistics
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

from .engine.ranks import ALONE, Ranks
from .engine.simulator import Simulator
from .model.network import Network
from .store.run import Run


@dataclass(frozen=True)
class Measurement:
    ranks: int
    threads: int
    neurons: int
    synapses: int
    build_seconds: float
    compile_seconds: float
    seconds_per_model_second: float
    events_per_second: float
    peak_memory_gb: float
    """That of the largest rank."""
    rates_hz: dict[str, float]


def peak_memory() -> int:
    """The most bytes that this process has held."""
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    if sys.platform == "linux":  # getrusage would count what the parent held when it started this process
        status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
        return int(status["VmHWM"].split()[0]) * 1024
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def go_on(sim: Simulator, duration: float) -> Run:
    """Run, and read the new spikes, so that recording is paid for in full."""
    start, run = sim.time, sim.run(duration)
    for trains in run.spikes.values():
        _ = trains.between(start, run.time).times
    return run


def measure(
    network: Network,
    duration: float,
    warm_up: float,
    threads: int | None,
    repeats: int = 1,
    ranks: Ranks = ALONE,
    device: str = "cpu",
) -> Measurement:
    """Time `duration` ms after `warm_up` ms, with the spikes read back, and take the median of the repeats."""
    network.clock.positive_steps(duration, "duration")
    sim = Simulator(network, threads=threads, comm=ranks.comm, device=device)
    before = run = sim.run(warm_up)
    seconds = []
    for _ in range(repeats):
        began = time.perf_counter()
        run = go_on(sim, duration)
        seconds.append(time.perf_counter() - began)
    windows = {name: trains.between(warm_up, run.time) for name, trains in run.spikes.items() if len(trains)}
    return Measurement(
        ranks=ranks.count,
        threads=sim.threads,
        neurons=sum(run.populations.values()),
        synapses=run.synapses,
        build_seconds=run.timings.build,
        compile_seconds=run.timings.compile,
        seconds_per_model_second=statistics.median(seconds) / duration * 1000,
        events_per_second=(run.timings.synaptic_events - before.timings.synaptic_events) / sum(seconds),
        rates_hz={name: float(trains.rates().mean()) for name, trains in windows.items()},
        peak_memory_gb=max(ranks.gather(peak_memory())) / 1e9,
    )
