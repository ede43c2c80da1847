"""The functions that a model's methods may use. They work on numbers and arrays too."""

from typing import Any

from .expression import OPERATIONS, Expr, apply


def _call(op: str, *arguments: Any) -> Any:
    return apply(op, *arguments) if any(isinstance(each, Expr) for each in arguments) else OPERATIONS[op](*arguments)


def exp(x: Any) -> Any:
    return _call("exp", x)


def expm1(x: Any) -> Any:
    """exp(x) - 1, accurate near 0."""
    return _call("expm1", x)


def exprel(x: Any) -> Any:
    """(exp(x) - 1) / x, which is 1 at 0. Rate functions written with it have no 0 / 0."""
    return _call("exprel", x)


def log(x: Any) -> Any:
    return _call("log", x)


def sqrt(x: Any) -> Any:
    return _call("sqrt", x)


def tanh(x: Any) -> Any:
    return _call("tanh", x)


def sin(x: Any) -> Any:
    return _call("sin", x)


def cos(x: Any) -> Any:
    return _call("cos", x)


def minimum(x: Any, y: Any) -> Any:
    return _call("minimum", x, y)


def maximum(x: Any, y: Any) -> Any:
    return _call("maximum", x, y)


def clip(x: Any, low: Any, high: Any) -> Any:
    return minimum(maximum(x, low), high)


def where(condition: Any, chosen: Any, otherwise: Any) -> Any:
    """`chosen` where the condition holds, and `otherwise` elsewhere. Both are always worked out."""
    return _call("where", condition, chosen, otherwise)
