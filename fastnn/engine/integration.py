"""Integration methods, as expressions for the state after one step.

Linear dynamics are integrated exactly. Where the neuron is not linear its synapses mostly still are, and it sees each
of their variables at its exact mean over the step. A nonlinear neuron with a reset takes a first-order step by default,
since resetting on the grid is of first order anyway.
"""

from dataclasses import dataclass

from ..model.algebra import affine, combine, linear_factor, regroup, substitute
from ..model.expression import DT, ONE, ZERO, Expr, node
from ..model.functions import exprel, maximum, minimum, where

Equations = dict[Expr, Expr]
RESTING = node("<", node("state", "(resting)"), ZERO)
"""Stands for whether the neuron is refractory."""
_LONGEST_STRETCH = 1e4
"""Past this a step all but reaches its equilibrium, and the limit keeps float32 from overflowing."""


@dataclass(frozen=True)
class System:
    slopes: Equations
    linear: Equations
    """The slopes of variables that are linear and follow nothing in `slopes`: synapses, and what is constant."""
    held: frozenset[Expr]
    escapes: Expr | None
    """The condition beyond which the equations no longer hold, because the neuron is reset there."""

    @property
    def whole(self) -> Equations:
        return self.slopes | self.linear


def integrate(system: System, method: str) -> tuple[Equations, Equations]:
    """Every variable after the step, and the linear ones' means over it."""
    stepped, means = _exact(system.linear)
    slopes = {state: regroup(substitute(slope, means), system.slopes) for state, slope in system.slopes.items()}
    if method == "auto" and all(affine(slope, system.whole) is not None for slope in system.slopes.values()):
        return _exact_with_holds(system), means
    if method == "auto" and len(slopes) == 1 and all(affine(slope, slopes) is not None for slope in slopes.values()):
        own = {state: _implicit(state, slope, system.whole) for state, slope in slopes.items()}
    elif method == "euler":
        own = {state: state + slope * DT for state, slope in slopes.items()}
    elif method == "exponential" or (method == "auto" and system.escapes is not None):
        own = _exponential_euler(slopes, DT)
    elif method == "rk4":
        own = _runge_kutta(system)
    else:
        own = _exponential_midpoint(system, slopes)
    return own | stepped, means


def _exact(system: Equations, span: Expr = DT) -> tuple[Equations, Equations]:
    """For dx/dt = A x + b, the state after a span of time, and its mean over it.

    With F the integral of exp(A t) over the span, x gains F (A x + b). As an increment it keeps a resting cell exactly
    at rest in float32, and it has no special case for equal time constants. The 1 that b multiplies is one more state.
    """
    slopes = {state: affine(slope, system) or {} for state, slope in system.items()}
    slopes[ONE] = {}
    slopes = {
        state: {term: factor for term, factor in terms.items() if factor is not ZERO} for state, terms in slopes.items()
    }
    stepped, means = {}, {}
    for state in system:
        reached = _influences(state, slopes)
        weights = _mean_weights(state, [each for each in reached if each is not ONE], slopes, span)
        gain: Equations = {}
        for other, weight in weights.items():
            for term, factor in slopes[other].items():
                gain[term] = gain.get(term, ZERO) + weight * span * factor
        stepped[state], means[state] = state + combine(gain), combine(_mean_weights(state, reached, slopes, span))
    return stepped, means


def _mean_weights(state: Expr, order: list[Expr], slopes: dict[Expr, Equations], span: Expr) -> Equations:
    """The state's row of the mean of exp(A t) over the span, with A taken over these variables, the state first."""
    if len(order) == 1:
        return {state: exprel(slopes[state].get(state, ZERO) * span)}
    mean = node("integral", *(slopes[row].get(column, ZERO) * span for row in order for column in order))
    return {other: node("entry", mean, 0, k) for k, other in enumerate(order)}


def _influences(state: Expr, slopes: dict[Expr, Equations]) -> list[Expr]:
    reached = {state: None}
    for _ in slopes:
        reached |= {term: None for other in reached for term in slopes[other]}
    return list(reached)


def _exact_with_holds(system: System) -> Equations:
    free = _exact(system.whole)[0]
    resting = _exact(system.whole | {state: ZERO for state in system.slopes if state in system.held})[0]
    return {
        state: value if state in system.held else where(RESTING, resting[state], value) for state, value in free.items()
    }


def _implicit(state: Expr, slope: Expr, variables: Equations) -> Expr:
    """A step of dx/dt = (gain - decay * x) / dt, with exp(-decay) taken as 1 / (1 + decay + c * decay**2).

    That is of second order, never overshoots however large the decay, and needs no exponential. c is fitted so that the
    step is exact without conductances.
    """
    terms = affine(slope, {state}) or {}
    scaled = (terms.get(state, ZERO) * -DT, terms.get(ONE, ZERO) * DT)
    decay_terms, gain_terms = (affine(part, variables) or {ONE: ZERO, part: ONE} for part in scaled)
    decay, gain = combine(decay_terms), combine(gain_terms)
    stretch = minimum(1 + node("curvature", decay_terms.get(ONE, ZERO)) * decay, _LONGEST_STRETCH)
    return state + (gain - decay * state) * (stretch / (1 + stretch * decay))


def _damping(state: Expr, slope: Expr) -> Expr:
    """The rate at which the variable relaxes, which the exponential methods take implicitly, and so stay stable."""
    rate = -linear_factor(slope, state)
    rate = combine(affine(rate, {state}) or {ONE: rate})
    return rate if affine(slope, {state}) is not None else maximum(rate, 0)


def _rational_exprel(x: Expr) -> Expr:
    """exprel(x) with exp(x) taken as 1 over the series of exp(-x): of fourth order, stable, and far cheaper."""
    if not x.varies:
        return exprel(x)
    stretch = minimum(1 + x * (-1 / 2 + x * (1 / 6 + x * (-1 / 24))), _LONGEST_STRETCH)
    return stretch / (1 - stretch * x)


def _exponential_euler(slopes: Equations, span: Expr) -> Equations:
    stepped = {}
    for state, slope in slopes.items():
        damping = _damping(state, slope)
        # A decay that follows only the variable itself is a linearisation, for which backward Euler will do.
        if {leaf for leaf in damping.leaves if leaf.varies} == {state}:
            stepped[state] = state + slope / (1 / span + damping)
        else:
            stepped[state] = state + slope * (_rational_exprel(damping * -span) * span)
    return stepped


def _stage(system: System, values: Equations) -> Equations:
    """Values within the step at which slopes may be taken. In the step of a spike, those at its start."""
    values = {state: where(RESTING, state, value) if state in system.held else value for state, value in values.items()}
    if system.escapes is None:
        return values
    escaped = substitute(system.escapes, values)
    return {state: where(escaped, state, value) for state, value in values.items()}


def _exponential_midpoint(system: System, slopes: Equations) -> Equations:
    middle, stepped = _stage(system, _exponential_euler(slopes, DT / 2)), {}
    for state, slope in slopes.items():
        damping = substitute(_damping(state, slope), middle)
        at_start = substitute(slope, middle) + damping * (middle[state] - state)
        stepped[state] = state + at_start * (_rational_exprel(damping * -DT) * DT)
    return stepped


def _runge_kutta(system: System) -> Equations:
    slopes = total = system.slopes
    for span, weight in ((DT / 2, 2), (DT / 2, 2), (DT, 1)):
        values = _stage(system, {state: state + slope * span for state, slope in slopes.items()})
        values |= _exact(system.linear, span)[0]
        slopes = {state: substitute(slope, values) for state, slope in system.slopes.items()}
        total = {state: total[state] + slope * weight for state, slope in slopes.items()}
    return {state: state + slope * (DT / 6) for state, slope in total.items()}
