"""XOR and even parity, which no single threshold unit can compute, from two layers of them."""

import itertools

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

import fastnn as fnn

XOR = fnn.TLUNetwork([[fnn.TLU([1, -1], 1), fnn.TLU([-1, 1], 1)], fnn.TLU([1, 1], 1)])


def even_parity(inputs: int) -> fnn.TLUNetwork:
    """Hidden unit k fires if at least k inputs do, and the output adds those up with alternating signs."""
    counters = [fnn.TLU(np.ones(inputs), at_least) for at_least in range(1, inputs + 1)]
    return fnn.TLUNetwork([counters, fnn.TLU(np.resize([-1, 1], inputs), 0)])


def figure(brief: bool = False) -> Figure:
    fig, panels = plt.subplots(1, 2, figsize=(9, 3), layout="constrained", width_ratios=(1, 3))
    for ax, (name, network, inputs) in zip(panels, (("XOR", XOR, 2), ("Even parity", even_parity(4), 4)), strict=True):
        cases = np.array(list(itertools.product((0, 1), repeat=inputs)))
        ax.imshow(np.column_stack([cases, *network.activations(cases)]).T, cmap="Blues", vmax=1.3, aspect="auto")
        units = [f"{layer} {k + 1}" for layer in ("Input", "Hidden") for k in range(inputs)]
        ax.set(title=name, xlabel="Case (dark units fire)", xticks=[])
        ax.set_yticks(range(2 * inputs + 1), [*units, "Output"])
        ax.hlines([inputs - 0.5, 2 * inputs - 0.5], -0.5, len(cases) - 0.5, color="black")
    return fig


if __name__ == "__main__":
    figure().savefig("threshold_logic.png", dpi=120)
