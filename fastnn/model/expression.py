"""Symbolic values. A model's methods run once on these, and what they build becomes a kernel."""

import functools
import numbers
import operator
from collections.abc import Callable, Collection, Mapping
from typing import Any

BINARY: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "&": operator.and_,
    "|": operator.or_,
}


def _operator(symbol: str, swapped: bool = False) -> Callable[["Expr", Any], "Expr"]:
    return lambda self, other: binary(symbol, other, self) if swapped else binary(symbol, self, other)


class Expr:
    """A node of an expression. Equal expressions are the same object, so compare them with `is`.

    The leaves are "number", "parameter" and "state", whose one argument is the value or the name.
    """

    __array_ufunc__ = None

    def __init__(self, op: str, args: tuple[Any, ...]) -> None:
        self.op, self.args = op, args
        self.children: list[Expr] = [arg for arg in args if isinstance(arg, Expr)]
        own = [self] if op in ("parameter", "state") else []
        self.leaves: frozenset[Expr] = frozenset(own).union(*(child.leaves for child in self.children))
        self.varies: bool = op == "state" or any(child.varies for child in self.children)

    __add__, __radd__ = _operator("+"), _operator("+", swapped=True)
    __sub__, __rsub__ = _operator("-"), _operator("-", swapped=True)
    __mul__, __rmul__ = _operator("*"), _operator("*", swapped=True)
    __truediv__, __rtruediv__ = _operator("/"), _operator("/", swapped=True)
    __lt__, __gt__ = _operator("<"), _operator("<", swapped=True)
    __le__, __ge__ = _operator("<="), _operator("<=", swapped=True)
    __and__, __or__ = _operator("&"), _operator("|")
    __eq__ = _operator("==")  # type: ignore[assignment]
    __hash__ = object.__hash__

    def __neg__(self) -> "Expr":
        return self * -1

    def __bool__(self) -> bool:
        raise TypeError("A model's methods cannot branch on its values with if, and, or, min or max.")


@functools.cache
def node(op: str, *args: Any) -> Expr:
    return Expr(op, args)


def lift(value: Any) -> Expr:
    if isinstance(value, Expr):
        return value
    if not isinstance(value, numbers.Real):
        raise TypeError(f"A model's methods work on numbers and its own values, not on {value!r}.")
    return node("number", float(value))


ZERO, ONE = lift(0), lift(1)
DT = node("parameter", "(dt)")


def binary(symbol: str, left: Any, right: Any) -> Expr:
    left, right = lift(left), lift(right)
    if left.op == right.op == "number" and symbol in "+-*/":
        return lift(BINARY[symbol](left.args[0], right.args[0]))
    if (symbol in "+-" and right is ZERO) or (symbol in "*/" and (right is ONE or left is ZERO)):
        return left
    if (symbol == "+" and left is ZERO) or (symbol == "*" and (left is ONE or right is ZERO)):
        return right
    return node(symbol, left, right)


def substitute(expr: Expr, replacements: Mapping[Expr, Expr]) -> Expr:
    @functools.cache
    def rebuild(part: Expr) -> Expr:
        if part in replacements:
            return replacements[part]
        if part.leaves.isdisjoint(replacements):
            return part
        return node(part.op, *(rebuild(arg) if isinstance(arg, Expr) else arg for arg in part.args))

    return rebuild(expr)


def affine(expr: Expr, variables: Collection[Expr]) -> dict[Expr, Expr] | None:
    """The factor of each variable, and under ONE the rest, none of which holds a variable. None if it is not affine."""

    @functools.cache
    def split(part: Expr) -> dict[Expr, Expr] | None:
        if part.leaves.isdisjoint(variables):
            return {ONE: part}
        if part.op == "state":
            return {part: ONE}
        if part.op not in ("+", "-", "*", "/"):
            return None
        left, right = map(split, part.args)
        if left is None or right is None:
            return None
        if part.op in "+-":
            return {term: binary(part.op, left.get(term, ZERO), right.get(term, ZERO)) for term in left | right}
        if right.keys() == {ONE}:
            return {term: binary(part.op, factor, right[ONE]) for term, factor in left.items()}
        if part.op == "*" and left.keys() == {ONE}:
            return {term: left[ONE] * factor for term, factor in right.items()}
        return None

    return split(expr)


def combine(terms: Mapping[Expr, Expr]) -> Expr:
    """The inverse of `affine`, as a chain of multiply-adds that starts from the constant."""
    return sum((factor * term for term, factor in terms.items() if term is not ONE), start=terms.get(ONE, ZERO))
