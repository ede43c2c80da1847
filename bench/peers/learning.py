"""What the peers of the learning benchmarks share.

Each script takes a .npz file with X and y, and a task as JSON: `kind`, the `sizes` of all layers, `activation`,
`recurrent` and `batch`. It times an epoch of Adam, or prediction if `batch` is 0.
"""

import json
import statistics
import sys
import time

import numpy as np

TURN_SECONDS = 0.1


def arguments():
    with np.load(sys.argv[1]) as data:
        return json.loads(sys.argv[2]), data["X"], data["y"]


def median_seconds(work):
    """Of as many calls as fill a turn. It returns once this process's threads have stopped spinning."""
    times, end = [], time.perf_counter() + TURN_SECONDS
    while (began := time.perf_counter()) < end or not times:
        work()
        times.append(time.perf_counter() - began)
    for _ in range(100):
        used = time.process_time()
        time.sleep(0.005)
        if time.process_time() - used < 0.001:
            break
    return statistics.median(times)


def take_turns(works):
    """Warm up and print the works' names. Then print the seconds of each that is asked for, until an empty line."""
    for work in works.values():
        median_seconds(work)
    print(json.dumps(list(works)), flush=True)
    while name := input():
        print(median_seconds(works[name]), flush=True)


def report(works):
    """Time each work in one turn, after one to warm up."""
    turns = {name: [median_seconds(work) for _ in range(2)] for name, work in works.items()}
    print(json.dumps([{"peer": name, "seconds": taken[-1]} for name, taken in turns.items()]))
