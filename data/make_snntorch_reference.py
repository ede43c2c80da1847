"""Write snntorch_reference.npz: spikes, loss and gradients of small networks in snnTorch 1.0, in float64."""

import itertools
import json
import math
from pathlib import Path

import numpy as np
import snntorch
import torch
from snntorch import surrogate

SIZES, TAU_M, TAU_SYN = (12, 10, 8, 3), 10, 4
CASES = [
    {},
    {"reset": "rest", "surrogate": "fast_sigmoid", "surrogate_slope": 25},
    {"readout": "count", "threshold": 0.5},
    {"tau_syn": TAU_SYN},
    {"recurrent": True},
]


def neurons(case, fires):
    slope = case.get("surrogate_slope")
    options = {
        "beta": torch.tensor(math.exp(-1 / TAU_M)),
        "threshold": case.get("threshold", 1.0),
        "spike_grad": surrogate.fast_sigmoid(slope) if slope else None,
        "reset_mechanism": {"subtract": "subtract", "rest": "zero"}[case.get("reset", "subtract")] if fires else "none",
    }
    if "tau_syn" in case:
        return snntorch.Synaptic(alpha=torch.tensor(math.exp(-1 / TAU_SYN)), **options)
    return snntorch.Leaky(**options)


def run(case, X, y, random):
    coefs = [torch.tensor(random.normal(0.05, 0.3, shape), requires_grad=True) for shape in itertools.pairwise(SIZES)]
    # snnTorch's biases pass through the synapse and ours do not, so they agree on gradients only without one.
    biases = [torch.tensor(random.normal(0, 0.05, n) * ("tau_syn" not in case), requires_grad=True) for n in SIZES[1:]]
    loops = [
        torch.tensor(random.normal(0, 0.3, (n, n)), requires_grad=True) for n in SIZES[1:-1] if "recurrent" in case
    ]
    below, found = torch.tensor(X * 1.0).unbind(1), {}
    for k, (coef, bias) in enumerate(zip(coefs, biases, strict=True)):
        fires = k < len(coefs) - 1 or "readout" in case
        cells, outputs = neurons(case, fires), []
        for spikes in below:
            echo = outputs[-1] @ loops[k] if outputs and k < len(loops) else 0
            state = cells(spikes @ coef + echo + bias * fires)
            outputs.append(state[0].double() if fires else (state[-1] + bias) / len(below))
        below, found[f"spikes{k}"] = outputs, torch.stack(outputs, 1).detach().numpy() == 1
    loss = torch.nn.functional.cross_entropy(sum(below), torch.tensor(y))
    loss.backward()
    parameters = [*coefs, *biases, *loops]
    return found | {
        "loss": loss.item(),
        "weights": torch.cat([each.detach().ravel() for each in parameters]).numpy(),
        "gradients": torch.cat([each.grad.ravel() for each in parameters]).numpy(),
    }


if __name__ == "__main__":
    torch.set_default_dtype(torch.float64)
    random = np.random.default_rng(0)
    X, y = random.random((6, 25, SIZES[0])) < 0.2, np.arange(6) % 3
    results = {f"{name}_{k}": value for k, case in enumerate(CASES) for name, value in run(case, X, y, random).items()}
    np.savez_compressed(
        Path(__file__).with_name("snntorch_reference.npz"), X=X, y=y, cases=json.dumps(CASES), **results
    )
