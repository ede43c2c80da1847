"""Composing a neuron and its synapses into one step's arithmetic."""

import functools
from dataclasses import dataclass

from ..model.algebra import affine, linear_factor, substitute
from ..model.expression import ONE, ZERO, Expr, node
from ..model.functions import where
from ..model.tracing import CURRENT, POTENTIAL, Assignments, TracedNeuron, TracedSynapse
from .integration import RESTING, Equations, System, integrate


@dataclass(frozen=True, eq=False)
class Dynamics:
    """The k-th synapse's parameters and states are named `k.name`."""

    rows: dict[str, int]
    inputs: list[tuple[int, bool]]
    """For each synapse, the row that takes its weights, and whether they are added after the update."""
    noises: list[tuple[int, str]]
    stepped: Equations
    held: tuple[Expr, ...]
    watched: list[Expr]
    """The states in which any NaN or infinity shows."""
    fires: Expr
    reset: Equations


def _numbered(synapse: TracedSynapse, k: int) -> TracedSynapse:
    parts = (synapse.current, *synapse.states, *(value for _, value in synapse.derivatives + synapse.jumps))
    leaves = frozenset[Expr]().union(*(part.leaves for part in parts))
    names = {leaf: node(leaf.op, f"{k}.{leaf.args[0]}") for leaf in leaves if not leaf.args[0].startswith("(")}
    names[POTENTIAL] = node("state", "v")

    def renamed(assignments: Assignments) -> Assignments:
        return tuple((names[state], substitute(value, names)) for state, value in assignments)

    states, cleared = (tuple(names[state] for state in group) for group in (synapse.states, synapse.cleared))
    return TracedSynapse(
        states, cleared, renamed(synapse.derivatives), renamed(synapse.jumps), substitute(synapse.current, names)
    )


@functools.cache
def dynamics(neuron: TracedNeuron, synapses: tuple[TracedSynapse, ...]) -> Dynamics:
    linear: Equations = {symbol: ZERO for symbol, _ in neuron.noises}
    nonlinear: Equations = {}
    current = ZERO
    cleared: list[Expr] = []
    receivers: list[tuple[Expr, bool]] = []
    jumps: list[tuple[Expr, Expr]] = []
    for k, traced in enumerate(synapses):
        synapse = _numbered(traced, k)
        slopes = dict.fromkeys(synapse.states, ZERO) | dict(synapse.derivatives)
        (linear if all(affine(slope, slopes) is not None for slope in slopes.values()) else nonlinear).update(slopes)
        current, cleared = current + synapse.current, [*cleared, *synapse.cleared]
        if len(synapse.jumps) == 1 and synapse.jumps[0][1] is ONE:  # the weights can go straight into the state
            receivers.append((synapse.jumps[0][0], not synapse.cleared))
        else:
            inbox = node("state", f"{k}.(inbox)")
            receivers.append((inbox, False))
            cleared.append(inbox)
            jumps += [(state, factor * inbox) for state, factor in synapse.jumps or [(neuron.receives, ONE)]]

    own = {state: substitute(slope, {CURRENT: current}) for state, slope in neuron.derivatives}
    linear |= {state: ZERO for state in neuron.states if state not in own}
    system = System(own | nonlinear, linear, frozenset(neuron.held), neuron.fires if neuron.reset else None)
    # With noise that multiplies a state, methods differ in what they converge to. The default is Stratonovich's sense.
    multiplies = any(linear_factor(slope, symbol).varies for slope in own.values() for symbol, _ in neuron.noises)
    integrated, means = integrate(system, "midpoint" if multiplies and neuron.method == "auto" else neuron.method)
    stepped = {state: integrated[state] for state in neuron.states} | integrated
    # A model's own step sees the input that it receives, but input to v comes after, as with any other neuron.
    _add(stepped, [jump for jump in jumps if jump[0].args[0] != "v"])
    if neuron.step:
        stepped |= {state: where(RESTING, state, stepped[state]) for state in neuron.held}
    now = stepped | {CURRENT: substitute(current, means | {state: stepped[state] for state in neuron.states})}
    stepped |= {state: substitute(value, now) for state, value in neuron.step}
    _add(stepped, [jump for jump in jumps if jump[0].args[0] == "v"])
    stepped |= dict.fromkeys(cleared, ZERO)

    rows = {state.args[0]: row for row, state in enumerate(stepped)}
    return Dynamics(
        rows=rows,
        inputs=[(rows[receiver.args[0]], late) for receiver, late in receivers],
        noises=[(rows[symbol.args[0]], kind) for symbol, kind in neuron.noises],
        stepped={state: value for state, value in stepped.items() if value is not state},
        held=neuron.held,
        watched=[state for state in (*neuron.states, *nonlinear) if stepped[state] is not state],
        fires=neuron.fires,
        reset=dict(neuron.reset),
    )


def _add(stepped: Equations, jumps: list[tuple[Expr, Expr]]) -> None:
    for state, amount in jumps:
        stepped[state] += amount
