"""Time one spike-train measure on each peer that has it: run_spikes.py INPUT.npz MEASURE... Prints a JSON list."""

import json
import statistics
import sys
import time

import numpy as np

from spike_measures import MEASURES, Inputs

ROUNDS = 5
PATIENCE = 1.0


def median_seconds(work, inputs):
    """A slow peer gets fewer rounds."""
    times = []
    while len(times) < ROUNDS and sum(times) < PATIENCE:
        began = time.perf_counter()
        work(inputs)
        times.append(time.perf_counter() - began)
    return statistics.median_low(times)


def main(path, *measures):
    given = np.load(path)
    seconds, stop = np.split(given["times"] / 1000, np.cumsum(given["counts"])[:-1]), float(given["stop"]) / 1000
    rest = stop, given["signal"], given["events"] / 1000
    inputs, few = Inputs(seconds, *rest), Inputs([times[:50] for times in seconds[:2]], *rest)
    results = []
    for measure in measures:
        for peer, work in MEASURES[measure].items():
            work(few)  # pynapple compiles
            results.append({"measure": measure, "peer": peer, "seconds": median_seconds(work, inputs)})
    print(json.dumps(results))


if __name__ == "__main__":
    main(*sys.argv[1:])
