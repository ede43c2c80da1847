"""The functions that a model's methods may use. They work on numbers and arrays too."""

from typing import Any

from .expression import OPERATIONS, Expr, apply


def _call(op: str, *arguments: Any) -> Any:
    return apply(op, *arguments) if any(isinstance(each, Expr) for each in arguments) else OPERATIONS[op](*arguments)


def exp(x: Any) -> Any:
    """e to the power of x."""
    return _call("exp", x)


def expm1(x: Any) -> Any:
    """exp(x) - 1, accurate near 0."""
    return _call("expm1", x)


def exprel(x: Any) -> Any:
    """(exp(x) - 1) / x, which is 1 at 0. Rate functions written with it have no 0 / 0."""
    return _call("exprel", x)


def log(x: Any) -> Any:
    """The natural logarithm."""
    return _call("log", x)


def sqrt(x: Any) -> Any:
    """The square root."""
    return _call("sqrt", x)


def tanh(x: Any) -> Any:
    """The hyperbolic tangent."""
    return _call("tanh", x)


def sin(x: Any) -> Any:
    """The sine of x radians."""
    return _call("sin", x)


def cos(x: Any) -> Any:
    """The cosine of x radians."""
    return _call("cos", x)


def minimum(x: Any, y: Any) -> Any:
    """The smaller of the two. Python's `min` does not work on a model's values."""
    return _call("minimum", x, y)


def maximum(x: Any, y: Any) -> Any:
    """The larger of the two. Python's `max` does not work on a model's values."""
    return _call("maximum", x, y)


def clip(x: Any, low: Any, high: Any) -> Any:
    """x, kept from `low` to `high`."""
    return minimum(maximum(x, low), high)


def where(condition: Any, chosen: Any, otherwise: Any) -> Any:
    """`chosen` where the condition holds, and `otherwise` elsewhere. Both are always worked out."""
    return _call("where", condition, chosen, otherwise)
