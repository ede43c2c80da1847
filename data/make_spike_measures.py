"""Make spike_measures.npz: random trains, and what Elephant 1.2.1, PySpike 0.9.0 and pynapple 0.11.4 measure in them.

Run it with the Python that has the peers. Times are in seconds.
"""

import runpy
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
peers = runpy.run_path(str(HERE.parent / "bench/peers/spike_measures.py"))
random, stop = np.random.default_rng(1), 2.0
seconds = [np.sort(random.uniform(0, stop, count)) for count in (40, 25, 60, 8, 33)]
signal, events = random.normal(size=2000), np.array([0.2, 0.5, 1.5])
inputs = peers["Inputs"](seconds, stop, signal, events)
edge_cases = [[], [0.0], [stop], [0.7], [0.0, 0.7, stop], [0.7, 0.7, 1.9], [0.1, 1.2]]
edge_inputs = peers["Inputs"]([*map(np.array, edge_cases), seconds[3]], stop, signal, events)


def first_peer(measure, given=inputs):
    return next(iter(peers["MEASURES"][measure].values()))(given)


DISTANCES = ["van Rossum", "Victor-Purpura", "SPIKE-distance"]
OTHERS = ["correlation", "wide correlation", "correlograms", "STTC", "rates", "CV", "LV", "CV2", "Fano factor"]
OTHERS += ["counts", "PSTH", "smoothed rates", "spectrum"]
results = {measure: np.asarray(first_peer(measure)) for measure in DISTANCES + OTHERS}
results |= {f"edge {measure}": first_peer(measure, edge_inputs) for measure in DISTANCES}
results["triggered average"] = np.array(peers["elephant_triggered_average"](inputs))[..., 0]
results["aligned trials"] = np.concatenate([trial.t for trial in first_peer("aligned trials")[0].values()])
for name, given in {"": inputs, "edge ": edge_inputs}.items():
    results |= {f"{name}times": np.concatenate(given.seconds), f"{name}sizes": list(map(len, given.seconds))}
np.savez_compressed(HERE / "spike_measures.npz", signal=signal, events=events, **results)
