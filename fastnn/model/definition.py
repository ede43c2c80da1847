"""How a neuron or synapse model is defined: a small frozen class, with no loop, index or thread in sight."""

import copy
import inspect
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from .. import checks
from . import values
from .expression import Expr, node
from .values import Value


@dataclass(frozen=True)
class Parameter:
    default: float | None
    domain: checks.Domain


@dataclass(frozen=True)
class State:
    initial: float | str
    unit: str
    hold: bool | None
    domain: checks.Domain


def parameter(default: float | None = None, domain: checks.Domain = checks.FINITE) -> Any:
    """Declare a parameter that takes only some values. Without a default it is required."""
    return Parameter(default, domain)


def state(
    initial: float | str, *, unit: str = "", hold: bool | None = None, domain: checks.Domain = checks.FINITE
) -> Any:
    """Declare a state variable, which starts at a number or at the parameter of that name.

    `hold` says whether it stands still while the neuron is refractory. By default only `v` does.
    """
    return State(initial, unit, hold, domain)


class Model:
    """Annotated class attributes are parameters, unless made with `state`. Instances hold the parameters' values."""

    parameters: ClassVar[dict[str, Parameter]] = {}
    states: ClassVar[dict[str, State]] = {}

    def __init_subclass__(cls) -> None:
        cls.parameters, cls.states = dict(cls.parameters), dict(cls.states)
        for name, annotation in inspect.get_annotations(cls).items():
            declared = vars(cls).get(name)
            if isinstance(declared, State):
                cls.states[name] = declared
            elif "ClassVar" not in str(annotation):
                cls.parameters[name] = declared if isinstance(declared, Parameter) else parameter(declared)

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
            if name not in self.parameters:
                raise TypeError(checks.unknown(name, self.parameters, owner, "parameter"))
            vars(self)[name] = values.checked(value, f"{owner}: {name}", self.parameters[name].domain)
        if missing := [name for name in self.parameters if name not in vars(self)]:
            raise TypeError(f"{owner} needs a value for {' and '.join(missing)}.")
        self.check(self.values)

    @property
    def values(self) -> dict[str, Value]:
        return {name: vars(self)[name] for name in self.parameters}

    def replace(self, **changes: Any) -> Self:
        """A copy with some parameters changed."""
        changed = copy.copy(self)
        changed._assign(changes)
        return changed

    @classmethod
    def check(cls, given: Mapping[str, Value]) -> None:
        """Raise ValueError if the parameters do not go together."""

    @classmethod
    def symbolic(cls, prefix: str = "") -> Self:
        """An instance whose parameters and states are symbols, for tracing its methods."""
        model = object.__new__(cls)
        symbols: dict[str, Expr] = {name: node("parameter", prefix + name) for name in cls.parameters}
        vars(model).update(symbols | {name: node("state", prefix + name) for name in cls.states})
        return model

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"{type(self).__name__} is frozen; use .replace({name}=...), or sim.set between runs.")

    def __repr__(self) -> str:
        given = (f"{name}={values.shown(value)}" for name, value in vars(self).items() if value is not None)
        return f"{type(self).__name__}({', '.join(given)})"


class NeuronModel(Model, ABC):
    """A neuron. A parameter named `refractory` is its refractory period in ms, and `v` is its membrane potential."""

    @abstractmethod
    def derivatives(self, current: Any) -> dict[str, Any]:
        """Each state's change per ms, given all synaptic current at this v, in pA."""

    @abstractmethod
    def fires(self) -> Any:
        """The condition for a spike."""

    def reset(self) -> dict[str, Any]:
        """The states that a spike changes, with their new values."""
        return {}


class SynapseModel(Model, ABC):
    """Synaptic kinetics, shared by all synapses onto a neuron that have the same.

    With `name=` the first state variable can be recorded, read and set by that name, and is shared only under it.
    `initial=` starts that variable.
    """

    weights: ClassVar[checks.Domain] = checks.FINITE

    def __init__(self, *ordered: Any, name: str | None = None, initial: Any = None, **named: Any) -> None:
        owner = type(self).__name__
        super().__init__(*ordered, **named)
        if not self.states and (name is not None or initial is not None):
            raise TypeError(f"{owner} has no variable to give a name or an initial value to; leave them out.")
        self.name: str | None
        self.initial: Value | None
        vars(self)["name"] = None if name is None else checks.name(name, f"{owner}: name")
        vars(self)["initial"] = None if initial is None else values.checked(initial, f"{owner}: initial", self.weights)

    @abstractmethod
    def derivatives(self) -> dict[str, Any]:
        """Each state's change per ms."""

    @abstractmethod
    def on_spike(self, weight: Any) -> dict[str, Any]:
        """The state that an arriving spike adds its weight to, with its new value."""

    @abstractmethod
    def current(self, v: Any) -> Any:
        """The current in pA at the membrane potential v."""
