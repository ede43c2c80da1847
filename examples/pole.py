"""Balancing a pole on a cart, by weight perturbation. The network is told only how long the pole stayed up."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

import fastnn as fnn

DT, STEPS = 0.02, 1500  # s
CART, POLE, HALF_LENGTH, GRAVITY, FORCE = 1.0, 0.1, 0.5, 9.8, 10.0  # Barto, Sutton and Anderson 1983, in SI units
LIMITS = np.array([2.4, np.inf, np.radians(12), np.inf])
STARTS = np.random.default_rng(0).uniform(-1, 1, (8, 4)) * [1, 0.3, 0.12, 0.3]
"""Position, speed, angle and spin."""


def step(state: np.ndarray, push: np.ndarray) -> np.ndarray:
    _, speed, angle, spin = np.moveaxis(state, -1, 0)
    sin, cos, mass = np.sin(angle), np.cos(angle), CART + POLE
    drive = (FORCE * push + POLE * HALF_LENGTH * spin**2 * sin) / mass
    turning = (GRAVITY * sin - cos * drive) / (HALF_LENGTH * (4 / 3 - POLE * cos**2 / mass))
    return state + DT * np.stack([speed, drive - POLE * HALF_LENGTH * turning * cos / mass, spin, turning], axis=-1)


def seconds_up(population) -> np.ndarray:
    """Each member's mean over the starts."""
    state = np.tile(STARTS, (len(population), 1, 1))
    is_up, steps = np.ones(state.shape[:2], bool), np.zeros(len(population))
    for _ in range(STEPS):
        state = np.where(is_up[..., None], step(state, population(state)[..., 0]), state)
        is_up &= (abs(state) < LIMITS).all(axis=-1)
        steps += is_up.sum(axis=1)
        if not is_up.any():
            break
    return steps / len(STARTS) * DT


def learn(iterations: int = 200) -> fnn.PerturbationLearner:
    shape = {"hidden_layer_sizes": (8,), "output_activation": "tanh"}
    learner = fnn.PerturbationLearner(
        4, 1, max_iter=iterations, target_score=STEPS * DT, vectorized=True, random_state=0, **shape
    )
    return learner.fit(seconds_up)


def figure(brief: bool = False) -> Figure:
    learner = learn(2) if brief else learn()
    network, states = learner.network(), [STARTS]
    for _ in range(20 if brief else STEPS):
        states.append(step(states[-1], network(states[-1])[:, 0]))
    fig, (left, right) = plt.subplots(1, 2, figsize=(9, 3.3), layout="constrained")
    left.plot(learner.score_curve_)
    left.set(title="Learning", xlabel="Iteration", ylabel="Time up (s)")
    right.plot(DT * np.arange(len(states)), np.degrees(np.array(states)[..., 2]))
    right.set(title="The trained network, from each start", xlabel="Time (s)", ylabel="Angle (degrees)")
    return fig


if __name__ == "__main__":
    figure().savefig("pole.png", dpi=120)
