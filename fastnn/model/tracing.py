"""Running a model's methods on symbols, with errors that point to the user's own line."""

import difflib
import inspect
import traceback
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from .. import checks
from .algebra import affine
from .definition import Model, NeuronModel, SynapseModel
from .expression import ONE, Expr, as_condition, as_number, node

CURRENT, POTENTIAL, WEIGHT = (node("state", name) for name in ("(current)", "(potential)", "(weight)"))
Assignments = tuple[tuple[Expr, Expr], ...]
"""Pairs of a state and an expression. Unlike a dict, they can be a key."""
_MISSPELT = 0.85
"""How alike two names are, by difflib's ratio, if one is taken for a slip: `fire` for `fires`, but not `fired`."""
_PACKAGE = Path(__file__).parents[1]


class TracedNeuron(NamedTuple):
    states: tuple[Expr, ...]
    held: tuple[Expr, ...]
    noises: tuple[tuple[Expr, str], ...]
    derivatives: Assignments
    step: Assignments
    fires: Expr
    reset: Assignments
    receives: Expr
    method: str


class TracedSynapse(NamedTuple):
    states: tuple[Expr, ...]
    cleared: tuple[Expr, ...]
    derivatives: Assignments
    jumps: Assignments
    """What each state gains for each unit of weight."""
    current: Expr


class Tracer:
    def __init__(self, model: Model) -> None:
        self._name, self._model = type(model).__name__, model.symbolic()

    def call(self, method: str, convert: Callable[[Any], Any], *arguments: Expr) -> Any:
        function = getattr(self._model, method)
        if not callable(function):
            raise TypeError(f"{self._name}.{method} is {function!r}, and must be a method: def {method}(self, ...).")
        self._check_spelling(method)
        try:
            return convert(function(*arguments))
        except Exception as error:
            frames = [each for each in traceback.extract_tb(error.__traceback__) if _is_users(each.filename)]
            code = inspect.unwrap(function).__code__
            where = frames[-1] if frames else traceback.FrameSummary(code.co_filename, code.co_firstlineno, method)
            cause = (str(error) if isinstance(error, TypeError) else f"{type(error).__name__}: {error}").rstrip(".")
            message = (
                f'{self._name}.{method} cannot be compiled: {cause}.\n  File "{where.filename}", line {where.lineno}'
            )
            raise TypeError(f"{message}\n    {where.line}".rstrip()) from error

    def _check_spelling(self, method: str) -> None:
        """A misspelt method would leave the inherited one in force, without a word."""
        for owner in type(self._model).__mro__:
            if method in vars(owner):
                return
            own = [name for name, each in vars(owner).items() if inspect.isfunction(each) and name[0] != "_"]
            for name in difflib.get_close_matches(method, own, n=1, cutoff=_MISSPELT):
                raise TypeError(
                    f"{owner.__name__} has {name}() but no {method}(). Rename it: to _{name}, if it is a helper."
                )

    def assignments(self, method: str, *arguments: Expr) -> Assignments:
        return self.call(method, lambda result: as_assignments(result, self._model.states, self._name), *arguments)


def _is_users(filename: str) -> bool:
    return _PACKAGE not in Path(filename).parents and Path(filename).parent.parent.name != "numpy"


def as_assignments(result: Any, states: Collection[str], owner: str) -> Assignments:
    if not isinstance(result, Mapping):
        raise TypeError(f"it must return a dict from states' names to values, not {result!r}")
    for name in result.keys() - states:
        raise TypeError(checks.unknown(name, states, owner, "state"))
    return tuple((node("state", name), as_number(result[name])) for name in states if name in result)


def _symbols(names: Collection[str]) -> tuple[Expr, ...]:
    return tuple(node("state", name) for name in names)


def trace_neuron(model: NeuronModel) -> TracedNeuron:
    tracer, name = Tracer(model), type(model).__name__
    derivatives, step = tracer.assignments("derivatives", CURRENT), tracer.assignments("step", CURRENT)
    if not (derivatives or step):
        raise TypeError(f"{name} never changes; declare states with fnn.state, and give it derivatives() or step().")
    fires, reset = tracer.call("fires", as_condition), tracer.assignments("reset")
    if reset and type(model).fires is NeuronModel.fires:
        raise TypeError(f"{name} has reset() but no fires(), so it would never spike; give it fires().")
    is_refractory = "refractory" in model.parameters
    if is_refractory and reset and all(key != "v" and spec.hold is None for key, spec in model.states.items()):
        raise TypeError(
            f"{name} has no state v to hold while it is refractory. Name its potential v, or declare it with "
            "fnn.state(..., hold=True), or hold=False to let it go on."
        )
    held = [key for key, spec in model.states.items() if spec.hold or (spec.hold is None and key == "v")]
    used = fires.leaves.union(*(value.leaves for _, value in derivatives + step + reset))
    noises = {node("state", key): each.kind for key, each in model.signals.items()}
    return TracedNeuron(
        states=_symbols(model.states),
        held=_symbols(held if is_refractory else []),
        noises=tuple((symbol, kind) for symbol, kind in noises.items() if symbol in used),
        derivatives=derivatives,
        step=step,
        fires=fires,
        reset=reset,
        receives=node("state", model.receives),
        method=model.method,
    )


def trace_synapse(model: SynapseModel) -> TracedSynapse:
    tracer, name = Tracer(model), type(model).__name__
    if model.signals:
        raise TypeError(f"{name}: only a neuron can have noise; leave out {', '.join(model.signals)}.")

    def as_jumps(result: Any) -> Assignments:
        jumps = []
        for state, value in as_assignments(result, model.states, name):
            terms = affine(value, [WEIGHT]) or {}
            if terms.get(ONE) is not state or WEIGHT not in terms or terms[WEIGHT].varies:
                raise TypeError(
                    f"it must give self.{state.args[0]} plus a fixed multiple of the weight, as spikes are summed"
                )
            jumps.append((state, terms[WEIGHT]))
        if model.states and not jumps:
            raise TypeError("it must add the weight to a state")
        return tuple(jumps)

    return TracedSynapse(
        states=_symbols(model.states),
        cleared=_symbols(model.cleared),
        derivatives=tracer.assignments("derivatives"),
        jumps=tracer.call("on_spike", as_jumps, WEIGHT),
        current=tracer.call("current", as_number, POTENTIAL),
    )
