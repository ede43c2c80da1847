"""Time spike-train measures on each peer that has them: run_spikes.py INPUT.npz MEASURE... Prints a JSON list.

Each result is saved beside the input, in the file that the list names.
"""

import json
import statistics
import sys
import time
from pathlib import Path

import numpy as np

from spike_measures import GENERATORS, MEASURES, Inputs, as_array, in_ms

ROUNDS = 101
PATIENCE = 0.3


def timed(work, inputs):
    """The median seconds, and the result. A slow peer gets fewer rounds."""
    times = []
    while len(times) < ROUNDS and sum(times) < PATIENCE:
        began = time.perf_counter()
        result = work(inputs)
        times.append(time.perf_counter() - began)
    return statistics.median_low(times), result


def main(path, *measures):
    given = np.load(path)
    seconds, stop = np.split(given["times"] / 1000, np.cumsum(given["counts"])[:-1]), float(given["stop"]) / 1000
    inputs = Inputs(seconds, stop, given["signal"], given["events"] / 1000)
    few = Inputs([times[times < 5] for times in seconds[:2]], 5.0, given["signal"][:5000], np.array([1.0]))
    results = []
    for measure in measures:
        for peer, work in (MEASURES | GENERATORS)[measure].items():
            work(few)  # pynapple compiles
            elapsed, result = timed(work, inputs)
            file = Path(path).with_name(f"{measure} by {peer}.npz")
            np.savez(file, *(in_ms(result) if measure in GENERATORS else [as_array(measure, peer, result, inputs)]))
            results.append({"measure": measure, "peer": peer, "seconds": elapsed, "file": str(file)})
    print(json.dumps(results))


if __name__ == "__main__":
    main(*sys.argv[1:])
