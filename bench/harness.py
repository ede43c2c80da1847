"""Timing fastnn, running the peers, and reporting ratios."""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

from fastnn.machine import usable_cores
from fastnn.summary import table

PEER_SCRIPTS = Path(__file__).with_name("peers")


def seconds(function):
    began = time.perf_counter()
    function()
    return time.perf_counter() - began


def median_seconds(benchmark, function, rounds):
    """pytest-benchmark keeps its statistics only when it is enabled, so the median is taken here."""
    if benchmark is None:  # a baseline; the fixture serves once in a test
        return statistics.median(seconds(function) for _ in range(rounds))
    times = []
    benchmark.pedantic(lambda: times.append(seconds(function)), rounds=rounds)
    return statistics.median(times)


def json_from(*command, stdin=None):
    done = subprocess.run(list(map(str, command)), input=stdin, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def in_new_process(*arguments):
    """What `fastnn bench` measures."""
    return json_from(sys.executable, "-m", "fastnn", "bench", *arguments, "--json")[0]


class Peers:
    """Each method gives its peer's results, and none without a Python for the peers."""

    def __init__(self, python):
        self.python = python

    def run(self, script, *arguments):
        """The JSON list that a script in `peers` prints."""
        return json_from(self.python, PEER_SCRIPTS / script, *arguments) if self.python else []

    def brian2_command(self, workload, duration, *options):
        return self.python, PEER_SCRIPTS / "run_brian2.py", workload, "--duration", str(duration), *map(str, options)

    def brian2(self, workload, duration, scale=1, dtypes=("float32", "float64"), threads=None):
        """By default on one thread and on all, in both precisions."""
        variants = [(count, dtype) for count in threads or sorted({1, usable_cores()}) for dtype in dtypes]
        options = (("--scale", scale, "--threads", count, "--dtype", dtype) for count, dtype in variants)
        return [json_from(*self.brian2_command(workload, duration, *each)) for each in options if self.python]

    def nest(self, workload, duration, warm_up=0, tables=None):
        """On all cores."""
        options = ("--duration", duration, "--warm-up", warm_up, "--threads", usable_cores())
        return (
            [json_from(self.python, PEER_SCRIPTS / "run_nest.py", workload, *options, stdin=tables)]
            if self.python
            else []
        )


class Report:
    def __init__(self):
        self._rows = [["Measure", "fastnn", "Beside", "", "Ratio", "Target", ""]]

    def ratio(self, measure, ours, theirs, against, target=None):
        """A cost, and how many times lower it is than another."""
        verdict = "" if target is None else "met" if theirs / ours >= target else "MISSED"
        self._rows.append(
            [measure, f"{ours:.4g}", against, f"{theirs:.4g}", f"{theirs / ours:.3g}", f"{target or ''}", verdict]
        )

    def against_fastest(self, measure, ours, results, target, key="seconds_per_model_second"):
        if results:
            fastest = min(results, key=lambda result: result[key])
            self.ratio(measure, ours, fastest[key], fastest["peer"], target)

    def value(self, measure, ours, limit=None):
        verdict = "" if limit is None else "met" if ours <= limit else "MISSED"
        self._rows.append([measure, f"{ours:.4g}", "", "", "", "" if limit is None else f"<= {limit}", verdict])

    def __str__(self):
        return table(self._rows)
