"""From a neuron model and its synapses to one step's arithmetic.

Linear dynamics are integrated exactly. With conductances the synapses still are, and the neuron takes an implicit,
second-order step with each synaptic variable at its mean over the step.
"""

import functools
from dataclasses import dataclass

from ..model.definition import NeuronModel, SynapseModel
from ..model.expression import DT, ONE, ZERO, Expr, affine, combine, lift, node, substitute

Equations = dict[Expr, Expr]
_LONGEST_STRETCH = 1e4
"""Past this a step all but reaches its equilibrium, and the limit keeps float32 from overflowing."""


@dataclass(frozen=True, eq=False)
class Dynamics:
    """One step of a neuron with its synapses. The k-th synapse's parameters and states are named `k.name`."""

    rows: dict[str, int]
    inputs: list[tuple[int, bool]]
    """For each synapse, the row that takes its weights, and whether they are added after the update."""
    stepped: Equations
    held: list[Expr]
    watched: list[Expr]
    """The states in which any NaN or infinity shows."""
    fires: Expr
    reset: Equations


@functools.cache
def dynamics(neuron_class: type[NeuronModel], synapse_classes: tuple[type[SynapseModel], ...]) -> Dynamics:
    neuron = neuron_class.symbolic()
    own = [node("state", name) for name in neuron_class.states]
    v = node("state", "v")
    kinetics: Equations = {}
    current, receivers, jumps = ZERO, [], []
    for k, synapse_class in enumerate(synapse_classes):
        synapse = synapse_class.symbolic(f"{k}.")
        if not synapse_class.states:
            jumps.append(node("state", f"{k}.jump"))
            receivers.append(jumps[-1])
            continue
        current += synapse.current(v)
        kinetics |= _equations(synapse.derivatives(), synapse_class, f"{k}.")
        (receiver,) = synapse.on_spike(node("parameter", "weight"))
        receivers.append(node("state", f"{k}.{receiver}"))
    stepped = _integrate(_equations(neuron.derivatives(current), neuron_class), kinetics)
    for jump in jumps:
        stepped[v], stepped[jump] = stepped[v] + jump, ZERO
    rows = {state.args[0]: row for row, state in enumerate(stepped)}
    holds = (name == "v" if spec.hold is None else spec.hold for name, spec in neuron_class.states.items())
    return Dynamics(
        rows=rows,
        inputs=[(rows[receiver.args[0]], receiver in kinetics) for receiver in receivers],
        stepped=stepped,
        held=[state for state, is_held in zip(own, holds, strict=True) if is_held],
        watched=own,
        fires=neuron.fires(),
        reset={node("state", name): lift(value) for name, value in neuron.reset().items()},
    )


def _equations(derivatives: dict[str, Expr], model: type[NeuronModel | SynapseModel], prefix: str = "") -> Equations:
    return {node("state", prefix + name): lift(derivatives.get(name, 0)) for name in model.states}


def _integrate(neuron: Equations, kinetics: Equations) -> Equations:
    system = neuron | kinetics
    if all(affine(slope, system) is not None for slope in system.values()):
        return _exact(system)[0]
    stepped, means = _exact(kinetics)
    return {state: _implicit(state, substitute(slope, means), system) for state, slope in neuron.items()} | stepped


def _exact(system: Equations) -> tuple[Equations, Equations]:
    """For dx/dt = A x + b, the state after a step, and its mean over the step where b is 0.

    With F the integral of exp(A t) over the step, x gains F (A x + b). As an increment it keeps a resting cell exactly
    at rest in float32, and it has no special case for equal time constants.
    """
    slopes = {state: affine(slope, system) or {} for state, slope in system.items()}
    integral = node("integral", *(slopes[row].get(column, ZERO) * DT for row in system for column in system))
    stepped, means = {}, {}
    for i, state in enumerate(system):
        reached = _influences(state, slopes)
        weights = {other: node("entry", integral, i, j) for j, other in enumerate(system) if other in reached}
        gain: Equations = {}
        for other, weight in weights.items():
            for term, factor in slopes[other].items():
                gain[term] = gain.get(term, ZERO) + weight * DT * factor
        stepped[state], means[state] = state + combine(gain), combine(weights)
    return stepped, means


def _influences(state: Expr, slopes: dict[Expr, Equations]) -> set[Expr]:
    reached = {state}
    for _ in slopes:
        reached |= {term for other in reached for term in slopes[other] if term is not ONE}
    return reached


def _implicit(state: Expr, slope: Expr, system: Equations) -> Expr:
    """A step of dx/dt = (gain - decay * x) / dt, with exp(-decay) taken as 1 / (1 + decay + c * decay**2).

    That never overshoots, however large the decay, and c is fitted so that the step is exact without conductances.
    """
    terms = affine(slope, [state])
    if terms is None:
        raise TypeError(f"The derivative of {state.args[0]} must be linear in {state.args[0]}.")
    scaled = (terms.get(state, ZERO) * -DT, terms.get(ONE, ZERO) * DT)
    decay_terms, gain_terms = (affine(part, system) or {ONE: ZERO, part: ONE} for part in scaled)
    decay, gain = combine(decay_terms), combine(gain_terms)
    stretch = node("minimum", 1 + node("curvature", decay_terms.get(ONE, ZERO)) * decay, lift(_LONGEST_STRETCH))
    return state + (gain - decay * state) * (stretch / (1 + stretch * decay))
