"""How a plasticity rule is defined, and short-term plasticity."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

from .. import checks
from .definition import Model, Signal, parameter
from .expression import Expr, as_number, node
from .tracing import WEIGHT, Assignments, Tracer, as_assignments
from .values import Value

ELAPSED = node("state", "(elapsed)")


def pre_trace(tau: float | str, *, nearest: bool = False) -> Any:
    """Declare a trace that gains 1 at each presynaptic spike, or with `nearest` is set to 1, and decays with `tau`.

    `tau` is in ms, or the name of a parameter. A method sees the trace as it was before its own spike.
    """
    return _trace("pre", tau, nearest)


def post_trace(tau: float | str, *, nearest: bool = False) -> Any:
    """Declare a trace like `pre_trace`, of the target's spikes."""
    return _trace("post", tau, nearest)


def _trace(side: str, tau: float | str, nearest: bool) -> Signal:
    tau = tau if isinstance(tau, str) else checks.number(tau, f"{side}_trace: tau", checks.POSITIVE)
    return Signal(side, tau, checks.flag(nearest, f"{side}_trace: nearest"))


class _OneForAll(Model):
    def checked(self, name: str, value: Any) -> Value:
        return checks.number(value, f"{type(self).__name__}: {name}", self.parameters[name].domain)


class ShortTerm(_OneForAll):
    """Tsodyks-Markram short-term plasticity: a spike carries the weight times the resources that it releases.

    The first releases the share `u`. Resources recover with `tau_rec`, and the share that a spike has raised falls back
    with `tau_fac`. Both are in ms, and 0 means at once.
    """

    u: float = parameter(domain=checks.PROBABILITY)
    tau_rec: float = parameter(domain=checks.NON_NEGATIVE)
    tau_fac: float = parameter(0.0, checks.NON_NEGATIVE)


class PlasticityRule(_OneForAll):
    """A timing rule. Its methods return the new weight, or a dict with "w" and any states, which are per synapse.

    With `delay="axonal"` a presynaptic spike counts when it arrives. With "dendritic" it counts when it is fired, and
    the target's spikes count one delay later.
    """

    options: ClassVar[tuple[str, ...]] = ("delay",)
    delay: str = "axonal"

    def on_pre(self, w: Any) -> Any:
        """At a presynaptic spike, which then carries the new weight."""
        return w

    def on_post(self, w: Any) -> Any:
        """At a spike of the target."""
        return w

    def drift(self, w: Any, elapsed: Any) -> Any:
        """Over `elapsed` ms without a spike."""
        return w

    def bounds(self) -> tuple[float, float]:
        """The lowest and highest weight that a synapse may be given."""
        given: dict[str, Any] = self.parameter_values
        return given.get("w_min", -math.inf), given.get("w_max", math.inf)

    def tau_of(self, trace: str) -> Any:
        """A trace's time constant, in ms."""
        tau = self.signals[trace].tau
        return self.parameter_values[tau] if isinstance(tau, str) else tau

    def check_options(self) -> None:
        owner = type(self).__name__
        checks.one_of(self.delay, ("axonal", "dendritic"), f"{owner}: delay")
        for name, signal in self.signals.items():
            if signal.kind not in ("pre", "post"):
                raise TypeError(f"{owner}: only a neuron can have noise; leave out {name}.")
            if isinstance(signal.tau, str) and signal.tau not in self.parameters:
                raise ValueError(f"{name}: " + checks.unknown(signal.tau, self.parameters, owner, "parameter"))
            checks.number(self.tau_of(name), f"{owner}: the tau of {name}", checks.POSITIVE)
        low, high = self.bounds()
        if low > high:
            raise ValueError(f"{owner}: w_min={low:g} lies above w_max={high:g}.")


class TracedRule(NamedTuple):
    columns: tuple[Expr, ...]
    """What each synapse keeps, with the weight first."""
    pre_traces: tuple[Expr, ...]
    post_traces: tuple[Expr, ...]
    on_pre: Assignments
    on_post: Assignments
    drift: Assignments


def trace_rule(rule: PlasticityRule) -> TracedRule:
    tracer, name = Tracer(rule), type(rule).__name__
    traces = {
        side: tuple(node("state", key) for key, each in rule.signals.items() if each.kind == side)
        for side in ("pre", "post")
    }

    def as_changes(result: Any) -> Assignments:
        given = as_assignments(
            result if isinstance(result, Mapping) else {"w": as_number(result)}, ["w", *rule.states], name
        )
        renamed = ((WEIGHT if state.args[0] == "w" else state, value) for state, value in given)
        return tuple((state, value) for state, value in renamed if value is not state)

    def as_drift(result: Any) -> Assignments:
        changes = as_changes(result)
        if any(not value.leaves.isdisjoint(traces["pre"] + traces["post"]) for _, value in changes):
            raise TypeError("it cannot use a trace, which changes while the time passes")
        return changes

    return TracedRule(
        columns=(WEIGHT, *(node("state", key) for key in rule.states)),
        pre_traces=traces["pre"],
        post_traces=traces["post"],
        on_pre=tracer.call("on_pre", as_changes, WEIGHT),
        on_post=tracer.call("on_post", as_changes, WEIGHT),
        drift=tracer.call("drift", as_drift, WEIGHT, ELAPSED),
    )
