"""How a model is defined: a small frozen class, with no loop, index or thread in sight."""

import copy
import inspect
import numbers
from collections.abc import Mapping
from dataclasses import dataclass, is_dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from .. import checks
from . import values
from .distributions import Distribution
from .expression import DT, node
from .functions import sqrt
from .values import Value

METHODS = ("auto", "euler", "exponential", "midpoint", "rk4")


@dataclass(frozen=True)
class Parameter:
    default: Any
    domain: checks.Domain


@dataclass(frozen=True)
class State:
    initial: float | str
    unit: str = ""
    hold: bool | None = None
    domain: checks.Domain = checks.FINITE


@dataclass(frozen=True)
class Signal:
    """A value that the engine supplies: noise, or a trace of spikes."""

    kind: str
    tau: float | str = 0.0
    nearest: bool = False


def parameter(
    default: float | None = None,
    domain: checks.Domain = checks.FINITE,
    *,
    low: float | None = None,
    high: float | None = None,
) -> Any:
    """Declare a parameter that must lie from `low` to `high`. Without a default it is required."""
    if low is not None or high is not None:
        limits = [f"at least {low}"] * (low is not None) + [f"at most {high}"] * (high is not None)
        domain = checks.Domain(
            " and ".join(limits), domain.low if low is None else low, domain.high if high is None else high
        )
    return Parameter(default, domain)


def state(initial: float | str = 0.0, *, unit: str = "", hold: bool | None = None) -> Any:
    """Declare a state variable, which starts at a number or at the parameter of that name.

    `hold` says whether it stands still while the neuron is refractory. By default only `v` does.
    """
    return State(initial if isinstance(initial, str) else checks.number(initial, "state: initial"), unit, hold)


def noise(kind: str = "white") -> Any:
    """Declare a random value that is new for each neuron in each step.

    "white" is Gaussian white noise in 1 / sqrt(ms), for derivatives. "normal" is a standard normal, and "uniform" lies
    between 0 and 1.
    """
    return Signal(checks.one_of(kind, ("white", "normal", "uniform"), "noise: kind"))


def _plain_parameter(name: str, default: Any) -> Parameter:
    if name == "refractory":
        return Parameter(default, checks.NON_NEGATIVE)
    return Parameter(default, checks.POSITIVE if name.split("_")[0] == "tau" else checks.FINITE)


def _signature(model: type["Model"]) -> inspect.Signature:
    """What `help` and a notebook's completion show in place of the constructor's *ordered and **named."""
    argument = inspect.Parameter
    listed: list[inspect.Parameter] = []
    kind: Any = argument.POSITIONAL_OR_KEYWORD
    for name, each in model.parameters.items():
        if each.default is None and listed and listed[-1].default is not argument.empty:
            kind = argument.KEYWORD_ONLY  # no signature has a required positional argument after an optional one
        listed.append(argument(name, kind, default=argument.empty if each.default is None else each.default))
    listed += [argument(name, argument.KEYWORD_ONLY, default=getattr(model, name)) for name in model.options]
    return inspect.Signature(listed)


class Model:
    """Annotated numbers in the class are parameters, and those named `tau` or `tau_...` must be positive.

    An instance holds the parameters' values. In its methods `self.dt` is the step in ms.
    """

    parameters: ClassVar[dict[str, Parameter]] = {}
    states: ClassVar[dict[str, State]] = {}
    signals: ClassVar[dict[str, Signal]] = {}
    options: ClassVar[tuple[str, ...]] = ()
    """Class attributes that an instance may override by keyword. They shape the model, and are not data."""
    dt: ClassVar[Any] = DT
    __signature__: ClassVar[inspect.Signature | None] = None

    def __init_subclass__(cls) -> None:
        for table in ("parameters", "states", "signals"):
            inherited = (getattr(base, table, {}) for base in reversed(cls.__bases__))
            setattr(cls, table, {name: each for declared in inherited for name, each in declared.items()})
        annotations = inspect.get_annotations(cls)
        for name in [*annotations, *(name for name in vars(cls) if name not in annotations)]:
            if name in cls.options or "ClassVar" in str(annotations.get(name)):
                continue
            declared: Any = vars(cls).get(name)
            is_value = isinstance(declared, numbers.Real | np.ndarray | list | Distribution)
            if is_value and name in cls.parameters:
                declared = replace(cls.parameters[name], default=declared)
            elif is_value and name in cls.states:
                declared = replace(cls.states[name], initial=checks.number(declared, f"{cls.__name__}: {name}"))
            elif (name in annotations or name == "refractory") and (is_value or name not in vars(cls)):
                declared = _plain_parameter(name, declared)
            cls._declare(name, declared)
        for name, spec in cls.states.items():
            if isinstance(spec.initial, str) and spec.initial not in cls.parameters:
                raise ValueError(f"{name}: " + checks.unknown(spec.initial, cls.parameters, cls.__name__, "parameter"))
        cls.__signature__ = _signature(cls) if cls.__init__ is Model.__init__ else None

    @classmethod
    def _declare(cls, name: str, declared: Any) -> None:
        tables: dict[type, dict[str, Any]] = {Parameter: cls.parameters, State: cls.states, Signal: cls.signals}
        if type(declared) not in tables:
            return
        inherited = (vars(base)[name] for base in cls.__mro__[1:] if name in vars(base))
        if hasattr(Model, name) or any(map(callable, inherited)):
            raise TypeError(f"{cls.__name__}: the name {name!r} has a meaning of its own in a model; choose another.")
        for kind, table in tables.items():
            if kind is not type(declared):
                table.pop(name, None)
        tables[type(declared)][name] = declared

    def __init__(self, *ordered: Any, **named: Any) -> None:
        owner = type(self).__name__
        positional = dict(zip(self.parameters, ordered, strict=False))
        if len(positional) < len(ordered) or positional.keys() & named.keys():
            raise TypeError(f"{owner} got too many values; it takes {', '.join(self.parameters) or 'none'}, once each.")
        defaults = {name: each.default for name, each in self.parameters.items() if each.default is not None}
        self._assign(defaults | positional | named)

    def _assign(self, given: Mapping[str, Any]) -> None:
        owner = type(self).__name__
        for name, value in given.items():
            if name in self.options:
                vars(self)[name] = value
            elif name in self.parameters:
                vars(self)[name] = self.checked(name, value)
            elif name in self.states:
                raise TypeError(f"{owner} has no parameter {name!r}; start that state with net.add(..., {name}=...).")
            else:
                raise TypeError(checks.unknown(name, [*self.parameters, *self.options], owner, "parameter"))
        if missing := [name for name in self.parameters if name not in vars(self)]:
            raise TypeError(f"{owner} needs a value for {' and '.join(missing)}.")
        self.check_options()
        self.check(self.parameter_values)

    def checked(self, name: str, value: Any) -> Value:
        """The value as it is kept, if the parameter may have it."""
        return values.checked(value, f"{type(self).__name__}: {name}", self.domain(name))

    def domain(self, name: str) -> checks.Domain:
        """The values that a parameter may have."""
        return self.parameters[name].domain

    @property
    def parameter_values(self) -> dict[str, Value]:
        """Each parameter's number, array or distribution, by name."""
        return {name: vars(self)[name] for name in self.parameters}

    def replace(self, **changes: Any) -> Self:
        """A copy with some parameters changed."""
        changed = copy.copy(self)
        changed._assign(changes)
        return changed

    @classmethod
    def check(cls, given: Mapping[str, Value]) -> None:
        """Raise ValueError if the parameters do not go together."""

    def check_options(self) -> None:
        """Raise an error if an option is wrong."""

    def symbolic(self) -> Self:
        """A copy whose parameters and states are symbols, for tracing its methods."""
        model = copy.copy(self)
        vars(model).update({name: node("parameter", name) for name in self.parameters})
        vars(model).update({name: node("state", name) for name in self.states | self.signals})
        vars(model).update(
            {name: node("state", name) / sqrt(DT) for name, each in self.signals.items() if each.kind == "white"}
        )
        return model

    def __setattr__(self, name: str, value: Any) -> None:
        if is_dataclass(self):
            raise TypeError(f"{type(self).__name__} is a model, which makes its own constructor; leave out @dataclass.")
        raise AttributeError(
            f"{type(self).__name__} is frozen: methods return new values; .replace() or sim.set changes a parameter."
        )

    def __repr__(self) -> str:
        ordered = self.parameter_values | vars(self)
        given = (f"{name}={values.shown(value)}" for name, value in ordered.items() if value is not None)
        return f"{type(self).__name__}({', '.join(given)})"


class NeuronModel(Model):
    """A neuron. Give it `derivatives`, a discrete `step`, or both; and `fires` and `reset` if it spikes.

    A parameter named `refractory` is its refractory period in ms, and `v` is its membrane potential. A neuron that has
    a state named `output` is graded: in every step its synapses carry that value times their weight.
    """

    options: ClassVar[tuple[str, ...]] = ("method",)
    method: str = "auto"
    """How derivatives are integrated: "auto", "euler", "exponential", "midpoint" or "rk4"."""
    receives: ClassVar[str] = "v"
    """The state that `Delta` input is added to."""

    def derivatives(self, current: Any) -> dict[str, Any]:
        """Each state's change per ms, given all synaptic and injected current at this v, in pA."""
        return {}

    def step(self, current: Any) -> dict[str, Any]:
        """The states that change in every step, after any derivatives are integrated, with their new values."""
        return {}

    def fires(self) -> Any:
        """The condition for a spike."""
        return False

    def reset(self) -> dict[str, Any]:
        """The states that a spike changes, with their new values."""
        return {}

    def response(self, dt: float) -> Any:
        """Samples, one for each step, that `Delta` input is convolved with before it is received; or None."""

    def check_options(self) -> None:
        checks.one_of(self.method, METHODS, f"{type(self).__name__}: method")


class SynapseModel(Model):
    """Synaptic kinetics, shared by all synapses onto a neuron that have the same.

    With `name=` the first state variable can be recorded, read and set by that name, and is shared only under it.
    `initial=` starts that variable.
    """

    options: ClassVar[tuple[str, ...]] = ("name", "initial")
    name: str | None = None
    initial: Any = None
    weights: ClassVar[checks.Domain] = checks.FINITE
    cleared: ClassVar[tuple[str, ...]] = ()
    """States that hold the input of one step only."""

    def derivatives(self) -> dict[str, Any]:
        """Each state's change per ms."""
        return {}

    def on_spike(self, weight: Any) -> dict[str, Any]:
        """The states that an arriving spike changes, with their new values: each gains a multiple of the weight."""
        return {}

    def current(self, v: Any) -> Any:
        """The current in pA at the membrane potential v."""
        return 0.0

    def release(self) -> Any:
        """The `ShortTerm` that scales each source's spikes, or None."""

    def check_options(self) -> None:
        owner = type(self).__name__
        if not self.states and (self.name is not None or self.initial is not None):
            raise TypeError(f"{owner} has no variable to give a name or an initial value to; leave them out.")
        if self.name is not None:
            checks.name(self.name, f"{owner}: name")
        if self.initial is not None:
            vars(self)["initial"] = values.checked(
                self.initial, f"{owner}: initial", next(iter(self.states.values())).domain
            )
