"""What the peers of the learning benchmarks share.

Each script takes a .npz file with X and y, and a task as JSON: `kind`, the `sizes` of all layers, `activation`,
`recurrent` and `batch`. It times an epoch of Adam, or prediction if `batch` is 0.
"""

import json
import statistics
import sys
import time

import numpy as np


def arguments():
    with np.load(sys.argv[1]) as data:
        return json.loads(sys.argv[2]), data["X"], data["y"]


def median_seconds(work, least):
    """After one call to warm up: so many calls, or more if they fit in a third of a second."""
    work()
    times = []
    while len(times) < least or sum(times) < 1 / 3:
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def report(works, least=1):
    print(json.dumps([{"peer": name, "seconds": median_seconds(work, least)} for name, work in works.items()]))
