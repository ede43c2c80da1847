"""Rewriting expressions, and finding their linear parts."""

import functools
from collections.abc import Collection, Mapping

from .expression import ARITHMETIC, ONE, OPERATIONS, ZERO, Expr, apply, node


def substitute(expr: Expr, replacements: Mapping[Expr, Expr]) -> Expr:
    """Replace leaves, all at once."""

    @functools.cache
    def rebuild(part: Expr) -> Expr:
        if part in replacements:
            return replacements[part]
        if part.leaves.isdisjoint(replacements):
            return part
        args = (rebuild(arg) if isinstance(arg, Expr) else arg for arg in part.args)
        return apply(part.op, *args) if part.op in OPERATIONS else node(part.op, *args)

    return rebuild(expr)


def affine(expr: Expr, variables: Collection[Expr]) -> dict[Expr, Expr] | None:
    """The factor of each variable, and under ONE the rest, none of which holds a variable. None if it is not affine."""

    @functools.cache
    def split(part: Expr) -> dict[Expr, Expr] | None:
        if part.leaves.isdisjoint(variables):
            return {ONE: part}
        if part.op in ("state", "parameter"):
            return {part: ONE}
        if part.op not in ARITHMETIC:
            return None
        left, right = map(split, part.args)
        if left is None or right is None:
            return None
        if part.op in "+-":
            return {term: apply(part.op, left.get(term, ZERO), right.get(term, ZERO)) for term in left | right}
        if right.keys() == {ONE}:
            return {term: apply(part.op, factor, right[ONE]) for term, factor in left.items()}
        if part.op == "*" and left.keys() == {ONE}:
            return {term: left[ONE] * factor for term, factor in right.items()}
        return None

    return split(expr)


def combine(terms: Mapping[Expr, Expr]) -> Expr:
    """The inverse of `affine`, as a chain of multiply-adds that starts from the constant."""
    return sum((factor * term for term, factor in terms.items() if term is not ONE), start=terms.get(ONE, ZERO))


def linear_factor(expr: Expr, variable: Expr) -> Expr:
    """The derivative by the variable, with divisors and functions such as exp taken as constant."""

    @functools.cache
    def factor(part: Expr) -> Expr:
        if part is variable:
            return ONE
        if variable not in part.leaves or part.op not in ARITHMETIC:
            return ZERO
        left, right = part.args
        if part.op in "+-":
            return apply(part.op, factor(left), factor(right))
        if part.op == "/":
            return factor(left) / right
        return factor(left) * right + left * factor(right)

    return factor(expr)


def regroup(expr: Expr, late: Collection[Expr]) -> Expr:
    """Reorder sums so that the terms which take longest to work out from the `late` leaves are added last.

    A vector loop is held up by its longest chain of dependent operations more than by their number.
    """

    @functools.cache
    def depth(part: Expr) -> int:
        if part.leaves.isdisjoint(late):
            return int(part.varies)
        return 2 + max((depth(arg) for arg in part.args if isinstance(arg, Expr)), default=0)

    def terms(part: Expr, sign: str) -> list[tuple[str, Expr]]:
        if not part.varies or part.op not in ("+", "-"):
            return [(sign, rebuild(part))]
        return terms(part.args[0], sign) + terms(part.args[1], "+" if part.op == sign else "-")

    @functools.cache
    def rebuild(part: Expr) -> Expr:
        if not part.varies or part.op not in OPERATIONS:
            return part
        if part.op not in ("+", "-"):
            return apply(part.op, *map(rebuild, part.args))
        total = ZERO
        for sign, term in sorted(terms(part, "+"), key=lambda signed: depth(signed[1])):
            total = apply(sign, total, term)
        return total

    return rebuild(expr)
