"""A slow, plain simulator of leaky integrate-and-fire cells that shares no code with the engine."""

import numpy as np
from scipy.linalg import expm

KINDS = ("delta", "exp", "alpha")


def simulate(cells, taus, synapses, given_spikes, steps, dt):
    """`synapses` has rows (source, target, kind, weight, delay in steps); sources past the cells are the given ones.

    Return the spikes as (step, cell), and v after every step.
    """
    size = len(cells["v"])
    propagators = np.array([_propagator(cells, taus, cell, dt) for cell in range(size)])
    state = np.zeros((size, 5))  # v, exponential current, alpha current, its source, and 1
    state[:, 0], state[:, 4] = cells["v"], 1
    inbox = np.zeros((steps + max((row[4] for row in synapses), default=0) + 1, len(KINDS), size))
    resting = np.zeros(size, int)
    spikes, trace = [], []

    def send(step, sender):
        for source, target, kind, weight, delay in synapses:
            if source == sender:
                inbox[step + delay, KINDS.index(kind), target] += weight

    for step, sender in given_spikes:
        if step <= steps:
            send(step, size + sender)
    for step in range(1, steps + 1):
        before = state[:, 0].copy()
        state = np.einsum("nij,nj->ni", propagators, state)
        state[:, 0] = np.where(resting > 0, before, state[:, 0] + inbox[step, 0])
        state[:, 1] += inbox[step, 1]
        state[:, 3] += inbox[step, 2] * np.e / taus["alpha"]
        fired = (resting == 0) & (state[:, 0] >= cells["v_threshold"])
        resting = np.maximum(resting - 1, 0)
        for cell in np.flatnonzero(fired):
            state[cell, 0], resting[cell] = cells["v_reset"][cell], round(cells["refractory"][cell] / dt)
            spikes.append((step, cell))
            send(step, cell)
        trace.append(state[:, 0].copy())
    return spikes, np.array(trace)


def _propagator(cells, taus, cell, dt):
    tau_m, c_m = cells["tau_m"][cell], cells["c_m"][cell]
    matrix = np.zeros((5, 5))
    matrix[0] = -1 / tau_m, 1 / c_m, 1 / c_m, 0, cells["v_rest"][cell] / tau_m + cells["i_bias"][cell] / c_m
    matrix[1, 1] = -1 / taus["exp"]
    matrix[2, 2:4] = -1 / taus["alpha"], 1
    matrix[3, 3] = -1 / taus["alpha"]
    return expm(matrix * dt)
