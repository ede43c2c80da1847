"""Write nest_reference.npz: one recurrent network's wiring, and NEST's spikes for three kinds of synapse.

Run it with the peers' Python: .peers/bin/python data/make_nest_reference.py
"""

import os
from pathlib import Path

import numpy as np

os.environ["PYNEST_QUIET"] = "1"
import nest

CELLS, EXCITATORY, INPUTS, SYNAPSES, DURATION = 300, 240, 10, 6000, 500.0
MODELS = {"delta": ("iaf_psc_delta", 0.6), "exp": ("iaf_psc_exp", 60.0), "alpha": ("iaf_psc_alpha", 25.0)}
TAU_EXC, TAU_INH = 2.0, 10.0  # the second equals tau_m


def describe() -> dict[str, np.ndarray]:
    random = np.random.default_rng(2007)
    source = random.integers(CELLS + INPUTS, size=SYNAPSES)
    inhibits = (source >= EXCITATORY) & (source < CELLS)
    return {
        "source": source.astype(np.int16),
        "target": random.integers(CELLS, size=SYNAPSES).astype(np.int16),
        "strength": (random.uniform(0.5, 1.5, SYNAPSES) * np.where(inhibits, -2, 1)).astype(np.float32),
        "delay_steps": random.integers(1, 40, SYNAPSES).astype(np.int16),
        "v": random.uniform(-65, -50, CELLS),
        "i_bias": random.uniform(340, 460, CELLS),
        "refractory_steps": random.integers(0, 30, CELLS),
        "input_steps": np.sort(random.integers(1, 4900, (INPUTS, 25))),
    }


def simulate(wiring: dict[str, np.ndarray], model: str, unit: float) -> np.ndarray:
    nest.ResetKernel()
    nest.resolution = 0.1
    shared = {"E_L": -65.0, "V_th": -50.0, "V_reset": -62.0, "tau_m": 10.0, "C_m": 250.0}
    kinetics = {} if model == "iaf_psc_delta" else {"tau_syn_ex": TAU_EXC, "tau_syn_in": TAU_INH}
    cells = nest.Create(model, CELLS, shared | kinetics)
    cells.set(V_m=wiring["v"], I_e=wiring["i_bias"], t_ref=wiring["refractory_steps"] / 10)
    inputs = [nest.Create("spike_generator", params={"spike_times": steps / 10}) for steps in wiring["input_steps"]]
    senders = [*cells, *inputs]
    for source, target, strength, delay in zip(
        *(wiring[key] for key in ("source", "target", "strength", "delay_steps")), strict=True
    ):
        nest.Connect(
            senders[source], cells[int(target)], syn_spec={"weight": float(strength) * unit, "delay": float(delay) / 10}
        )
    recorder = nest.Create("spike_recorder")
    nest.Connect(cells, recorder)
    nest.Simulate(DURATION)
    steps, ids = np.rint(np.array(recorder.events["times"]) * 10), np.array(recorder.events["senders"]) - 1
    return np.stack([steps, ids])[:, np.lexsort((ids, steps))].astype(np.int16)


if __name__ == "__main__":
    nest.verbosity = nest.VerbosityLevel.ERROR
    wiring = describe()
    spikes = {f"spikes_{kind}": simulate(wiring, *model) for kind, model in MODELS.items()}
    units = {f"unit_{kind}": unit for kind, (_, unit) in MODELS.items()}
    np.savez_compressed(
        Path(__file__).with_name("nest_reference.npz"), nest=nest.__version__, **wiring, **spikes, **units
    )
    print({name: each.shape[1] for name, each in spikes.items()})
