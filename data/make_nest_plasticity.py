"""Write nest_plasticity.json: one pair of spike trains, and the weights that NEST's plastic synapses make of it.

Run it with the peers' Python: .peers/bin/python data/make_nest_plasticity.py
"""

import json
import os
from pathlib import Path

import numpy as np

os.environ["PYNEST_QUIET"] = "1"
import nest

DELAY, WEIGHT = 2.0, 20.0
PAIR = {"tau_plus": 15.0, "lambda": 0.01, "alpha": 1.1, "Wmax": 50.0}
TRIPLET = {"Aplus": 0.05, "Aplus_triplet": 0.06, "Aminus": 0.07, "Aminus_triplet": 0.02, "Wmax": 50.0}
# Without dopamine, a baseline b acts as a steady reward of -b.
REWARD = {"A_plus": 0.5, "A_minus": 0.4, "tau_plus": 15.0, "tau_c": 200.0, "b": -0.002, "Wmax": 50.0}
RULES = {
    "reward": ("stdp_dopamine_synapse", REWARD),
    "additive": ("stdp_synapse", PAIR | {"mu_plus": 0.0, "mu_minus": 0.0}),
    "weight-dependent": ("stdp_synapse", PAIR | {"mu_plus": 0.6, "mu_minus": 1.0}),
    "power-law": ("stdp_pl_synapse_hom", {"tau_plus": 15.0, "lambda": 0.1, "alpha": 0.0513, "mu": 0.4}),
    "triplet": ("stdp_triplet_synapse", TRIPLET | {"tau_plus": 15.0, "tau_plus_triplet": 101.0}),
    "inhibitory": ("vogels_sprekeler_synapse", {"tau": 30.0, "eta": 0.05, "alpha": 0.3, "Wmax": 50.0}),
    "short-term": ("tsodyks2_synapse", {"U": 0.2, "u": 0.2, "x": 1.0, "tau_rec": 150.0, "tau_fac": 40.0}),
}


def carried_weights(model: str, parameters: dict[str, float], pre: np.ndarray, post: np.ndarray) -> list[float]:
    """The weight that each presynaptic spike carries."""
    nest.ResetKernel()
    cells = nest.Create("parrot_neuron", 2, {"tau_minus": 30.0, "tau_minus_triplet": 125.0})
    for cell, times in zip(cells, (pre, post), strict=True):
        nest.Connect(nest.Create("spike_generator", params={"spike_times": times - 1}), cell, syn_spec={"delay": 1.0})
    recorder = nest.Create("weight_recorder")
    if "b" in parameters:
        parameters = parameters | {"volume_transmitter": nest.Create("volume_transmitter")}
    nest.SetDefaults(model, parameters | {"weight_recorder": recorder})
    nest.Connect(
        cells[0], cells[1], syn_spec={"synapse_model": model, "weight": WEIGHT, "delay": DELAY, "receptor_type": 1}
    )
    nest.Simulate(pre[-1] + 10)
    return [float(weight) for weight in recorder.events["weights"]]


if __name__ == "__main__":
    nest.verbosity = nest.VerbosityLevel.ERROR
    random = np.random.default_rng(2000)
    pre, post = (np.unique(random.integers(10, 1000, 40)).astype(float) for _ in range(2))
    post = np.union1d(post, [*pre[::7] - DELAY, *pre[3::9]])  # ties, at the synapse and at the cells
    pre = np.append(pre, 1010.0)
    weights = {name: carried_weights(*rule, pre, post) for name, rule in RULES.items()}
    result = {"nest": nest.__version__, "pre": pre.tolist(), "post": post.tolist(), "weights": weights}
    Path(__file__).with_name("nest_plasticity.json").write_text(json.dumps(result) + "\n")
