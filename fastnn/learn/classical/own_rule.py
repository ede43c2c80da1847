"""The user's own Hebbian rule, traced and compiled as a neuron model is."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from fastnn_kernels.classical.hebbian import Learner
from fastnn_kernels.generated import define
from fastnn_kernels.jit import callback

from ...engine.constants import evaluate
from ...engine.writer import PREAMBLE, Writer, indented
from ...model.expression import OPERATIONS, Expr, apply, as_number, node
from .layout import strip_width

_SYMBOLS = tuple(node("state", name) for name in "wxy")
_TEMPLATE = """

def change(learner, unit):
    weights, inputs, is_input, constants = learner.weights, learner.x, learner.is_input, learner.constants
    like = load(inputs, 0)
    y, rate = splat(like, learner.outputs[unit]), learner.rate
    for k in range(0, inputs.size, WIDTH):
        w, x = load(weights, unit * inputs.size + k), load(inputs, k)
{body}
        store(weights, unit * inputs.size + k, select(load(is_input, k) > 0, fma({result}, rate, w), 0))
"""


def trace(rule: Callable[..., Any]) -> Expr:
    try:
        return as_number(rule(*_SYMBOLS))
    except Exception as error:
        raise TypeError(
            f"Hebbian: rule={getattr(rule, '__name__', rule)} cannot be compiled: {str(error).rstrip('.')}. It takes "
            "one weight w, its input x and its unit's output y, and returns the change."
        ) from error


def steps_of(expr: Expr) -> list[list[Any]]:
    """The expression as plain data. A step is a leaf and its value, or an operation on earlier steps' results."""
    steps: list[list[Any]] = []

    @functools.cache
    def number_of(part: Expr) -> int:
        steps.append([part.op, *(number_of(each) if isinstance(each, Expr) else each for each in part.args)])
        return len(steps) - 1

    number_of(expr)
    return steps


class LoadedRule:
    """A rule as `steps_of` gave it. Like the function that it was, it works on numbers and arrays too."""

    def __init__(self, steps: list[list[Any]]) -> None:
        self._steps = steps

    def __call__(self, w: Any, x: Any, y: Any) -> Any:
        results: list[Any] = []
        for op, *arguments in self._steps:
            if op in ("state", "number"):
                results.append({"w": w, "x": x, "y": y}[arguments[0]] if op == "state" else arguments[0])
            else:
                operands = [results[k] for k in arguments]
                results.append(apply(op, *operands) if isinstance(w, Expr) else OPERATIONS[op](*operands))
        return results[-1]

    def __repr__(self) -> str:
        return "<loaded rule>"


def attach(learner: Learner, expr: Expr) -> None:
    constants: dict[Expr, int] = {}
    writer = Writer(lambda state: state.args[0], lambda k: f"splat(like, constants[{k}])", constants)
    result = writer.name(expr)
    source = PREAMBLE.format(width=strip_width(learner.real)) + _TEMPLATE.format(
        body=indented(writer.lines, 2), result=result
    )
    learner.constants = np.array([evaluate(each, {}, {}) for each in constants], learner.real)
    learner.own_rule = callback(define(source, "change"), learner._numba_type_).address
