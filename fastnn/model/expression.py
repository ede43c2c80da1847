"""Symbolic values. A model's methods run once on these, and what they build becomes a kernel."""

import functools
import numbers
import operator
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np


def _exprel(x: Any) -> Any:
    safe = np.where(np.equal(x, 0), 1e-300, x)
    return (np.expm1(safe) / safe)[()]


ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": np.divide}
CONDITIONS = {
    "<": np.less,
    "<=": np.less_equal,
    "==": np.equal,
    "&": np.logical_and,
    "|": np.logical_or,
    "~": np.logical_not,
}
FUNCTIONS: dict[str, Any] = {
    **{name: getattr(np, name) for name in ("exp", "expm1", "log", "sqrt", "tanh", "sin", "cos", "abs")},
    **{name: getattr(np, name) for name in ("minimum", "maximum", "power")},
    "exprel": _exprel,
    "where": lambda condition, chosen, otherwise: np.asarray(np.where(condition, chosen, otherwise))[()],
}
OPERATIONS: dict[str, Any] = ARITHMETIC | CONDITIONS | FUNCTIONS
"""What each operation means, on numbers and arrays."""


def _operator(op: str, swapped: bool = False) -> Callable[["Expr", Any], "Expr"]:
    return lambda self, other: apply(op, other, self) if swapped else apply(op, self, other)


class Expr:
    """A node of an expression. Equal expressions are the same object, so compare them with `is`.

    The leaves are "number", "parameter" and "state", whose one argument is the value or the name.
    """

    def __init__(self, op: str, args: tuple[Any, ...]) -> None:
        self.op, self.args = op, args
        children = [arg for arg in args if isinstance(arg, Expr)]
        own = [self] if op in ("parameter", "state") else []
        self.leaves: frozenset[Expr] = frozenset(own).union(*(child.leaves for child in children))
        self.varies: bool = op == "state" or any(child.varies for child in children)

    __add__, __radd__ = _operator("+"), _operator("+", swapped=True)
    __sub__, __rsub__ = _operator("-"), _operator("-", swapped=True)
    __mul__, __rmul__ = _operator("*"), _operator("*", swapped=True)
    __truediv__, __rtruediv__ = _operator("/"), _operator("/", swapped=True)
    __pow__, __rpow__ = _operator("power"), _operator("power", swapped=True)
    __lt__, __gt__ = _operator("<"), _operator("<", swapped=True)
    __le__, __ge__ = _operator("<="), _operator("<=", swapped=True)
    __and__ = __rand__ = _operator("&")
    __or__ = __ror__ = _operator("|")
    __eq__ = _operator("==")  # type: ignore[assignment]
    __hash__ = object.__hash__

    def __ne__(self, other: Any) -> "Expr":  # type: ignore[override]
        return ~(self == other)

    def __invert__(self) -> "Expr":
        return apply("~", self)

    def __neg__(self) -> "Expr":
        return self * -1

    def __pos__(self) -> "Expr":
        return self

    def __abs__(self) -> "Expr":
        return apply("abs", self)

    def __bool__(self) -> NoReturn:
        raise TypeError(
            "a model cannot branch on its values with if, and, or, not, min or max; "
            "use fnn.where, &, |, ~, fnn.minimum and fnn.maximum"
        )

    def __float__(self) -> NoReturn:
        raise TypeError("a model's values are not plain numbers; use fnn.exp and its kin instead of the math module")

    def __array_ufunc__(self, function: np.ufunc, method: str, *arguments: Any, **options: Any) -> "Expr":
        return self.__array_function__(function, (), arguments, options)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> "Expr":
        if function not in _NUMPY or options:
            raise TypeError(f"a model cannot use numpy.{function.__name__}; use arithmetic, fnn.exp and its kin")
        return _NUMPY[function](*map(lift, arguments))

    def __reduce__(self) -> tuple[Any, ...]:
        return node, (self.op, *self.args)

    def __repr__(self) -> str:
        return f"<symbolic {self.args[0] if self.op in ('parameter', 'state') else 'value'}>"


@functools.cache
def node(op: str, *args: Any) -> Expr:
    return Expr(op, args)


def lift(value: Any) -> Expr:
    if isinstance(value, Expr):
        return value
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    if not isinstance(value, numbers.Real | np.bool_):
        raise TypeError(
            f"a model works on numbers and its own values, not on {type(value).__name__}; make it a parameter"
        )
    return node("number", float(value))


ZERO, ONE = lift(0), lift(1)
DT = node("parameter", "(dt)")


def as_number(value: Any) -> Expr:
    expr = lift(value)
    return node("where", expr, ONE, ZERO) if expr.op in CONDITIONS else expr


def as_condition(value: Any) -> Expr:
    expr = lift(value)
    return expr if expr.op in CONDITIONS else node("~", node("==", expr, ZERO))


def apply(op: str, *arguments: Any) -> Expr:
    """An operation on numbers or expressions, simplified."""
    conditions = len(arguments) if op in "&|~" else int(op == "where")
    args = [as_condition(each) if k < conditions else as_number(each) for k, each in enumerate(arguments)]
    if op not in CONDITIONS and all(each.op == "number" for each in args):
        with np.errstate(all="ignore"):
            return lift(OPERATIONS[op](*(each.args[0] for each in args)))
    if op in ARITHMETIC:
        return _arithmetic(op, *args)
    if op == "power" and args[1].op == "number":
        return _power(args[0], args[1].args[0])
    return args[1] if op == "where" and args[1] is args[2] else node(op, *args)


def _arithmetic(op: str, left: Expr, right: Expr) -> Expr:
    if (op in "+-" and right is ZERO) or (op in "*/" and (right is ONE or left is ZERO)):
        return left
    if (op == "+" and left is ZERO) or (op == "*" and (left is ONE or right is ZERO)):
        return right
    if op == "/" and left.varies and not right.varies:
        return left * (1 / right)
    if op == "*" and left.varies and not right.varies and left.op == "*" and not left.args[1].varies:
        return left.args[0] * (left.args[1] * right)
    return node(op, right, left) if op == "*" and right.varies and not left.varies else node(op, left, right)


def _power(base: Expr, exponent: float) -> Expr:
    if exponent == 0.5:
        return node("sqrt", base)
    if not exponent.is_integer():
        return node("power", base, lift(exponent))
    if exponent <= 0:
        return 1 / _power(base, -exponent) if exponent else ONE
    half = _power(base, exponent // 2)
    return half * half * base if exponent % 2 else half * half


_NUMPY: dict[Any, Callable[..., Expr]] = {
    **{function: functools.partial(apply, op) for op, function in OPERATIONS.items()},
    **{np.add: operator.add, np.subtract: operator.sub, np.multiply: operator.mul, np.negative: operator.neg},
    **{np.greater: operator.gt, np.greater_equal: operator.ge, np.not_equal: operator.ne},
    np.where: functools.partial(apply, "where"),
    np.square: lambda value: value * value,
    np.clip: lambda value, low, high: apply("minimum", apply("maximum", value, low), high),
}
