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


def median_seconds(work):
    """After one call to warm up: three calls, or more if they fit in half a second."""
    work()
    times = []
    while len(times) < 3 or sum(times) < 0.5:
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def report(works):
    print(json.dumps([{"peer": name, "seconds": median_seconds(work)} for name, work in works.items()]))
