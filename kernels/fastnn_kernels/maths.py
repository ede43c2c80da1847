"""Elementary functions on lanes, by polynomials, since LLVM has no vector library to call.

Each is good to a few units in the last place, in float32 and float64. Results that would be subnormal are zero, and
those within a factor of 1.5 of overflowing are infinite.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from .intrinsics import call_llvm

_LN2 = Fraction("0.693147180559945309417232121458176568")
_PI = Fraction("3.14159265358979323846264338327950288")
_SINGLE_EXPREL = (
    np.polynomial.Chebyshev.interpolate(lambda x: np.expm1(x) / x, 5, (-0.35, 0.35))
    .convert(kind=np.polynomial.Polynomial)
    .coef
)
"""Close to the best polynomial for (exp(x) - 1) / x, with a term fewer than Taylor's needs for float32."""


class _Emitter:
    """Arithmetic on one vector type, where an operand may be a Python number."""

    def __init__(self, builder: Any, vector: Any) -> None:
        self.builder, self.floats = builder, vector
        self.width = 32 if isinstance(vector.element, ir.FloatType) else 64
        self.format = np.finfo(f"float{self.width}")
        self.mantissa, self.bias = self.format.nmant, self.format.maxexp - 1
        self.integers = ir.VectorType(ir.IntType(self.width), vector.count)
        self.rounder = 1.5 * 2.0**self.mantissa
        """Adding this rounds to a whole number, which then stands in the lowest bits."""

    def value(self, operand: Any) -> Any:
        return operand if isinstance(operand, ir.Value) else self.floats([float(operand)] * self.floats.count)

    def integer(self, number: int) -> Any:
        return self.integers([number] * self.floats.count)

    def do(self, instruction: str, *operands: Any) -> Any:
        return getattr(self.builder, instruction)(*map(self.value, operands))

    def call(self, name: str, *operands: Any) -> Any:
        return call_llvm(
            self.builder, f"llvm.{name}.v{self.floats.count}f{self.width}", self.floats, *map(self.value, operands)
        )

    def choose(self, left: Any, comparison: str, right: Any, chosen: Any, otherwise: Any) -> Any:
        return self.do("select", self.builder.fcmp_ordered(comparison, left, self.value(right)), chosen, otherwise)

    def polynomial(self, x: Any, coefficients: Any) -> Any:
        total = coefficients[-1]
        for coefficient in coefficients[-2::-1]:
            total = self.call("fmuladd", total, x, coefficient)
        return total

    def take_away(self, x: Any, count: Any, unit: Fraction) -> Any:
        """x - count * unit, with the unit in two pieces of which the first multiplies exactly."""
        leading = Fraction(round(unit * 2 ** (self.mantissa // 2)), 2 ** (self.mantissa // 2))
        return self.call("fmuladd", count, leading - unit, self.call("fmuladd", count, -leading, x))

    def shifted(self, x: Any, places: int) -> Any:
        return self.builder.shl(self.builder.bitcast(x, self.integers), self.integer(places))

    def terms(self, single: int, double: int) -> range:
        return range(single if self.width == 32 else double)


def _exponential(e: _Emitter, x: Any, minus_one: bool) -> Any:
    # At the two limits the scale's bits spell zero and infinity.
    lowest, highest = -e.bias * math.log(2), (e.bias + 1) * math.log(2)
    clamped = e.choose(x, "<", lowest, lowest, x)
    clamped = e.choose(clamped, ">", highest, highest, clamped)
    biased = e.call("fmuladd", clamped, 1 / math.log(2), e.rounder + e.bias)
    whole = e.do("fsub", biased, e.rounder + e.bias)
    rest = e.call("fmuladd", whole, -_LN2, clamped) if e.width == 32 else e.take_away(clamped, whole, _LN2)
    scale = e.builder.bitcast(e.shifted(biased, e.mantissa), e.floats)
    series = _SINGLE_EXPREL if e.width == 32 else [1 / math.factorial(k + 1) for k in range(13)]
    if not minus_one:
        return e.do("fmul", scale, e.polynomial(rest, [1, *series]))
    growth = e.do("fmul", rest, e.polynomial(rest, series))
    return e.choose(scale, "==", math.inf, scale, e.call("fmuladd", scale, growth, e.do("fsub", scale, 1)))


def _logarithm(e: _Emitter, x: Any) -> Any:
    builder = e.builder
    root_half = int(np.array(math.sqrt(0.5), e.format.dtype).view(f"int{e.width}"))
    offset = builder.sub(builder.bitcast(x, e.integers), e.integer(root_half))
    exponent = builder.trunc(builder.ashr(offset, e.integer(e.mantissa)), ir.VectorType(ir.IntType(32), e.floats.count))
    near_one = builder.add(builder.and_(offset, e.integer(2**e.mantissa - 1)), e.integer(root_half))
    ratio = e.do("fdiv", *(e.do(each, builder.bitcast(near_one, e.floats), 1) for each in ("fsub", "fadd")))
    series = e.do("fmul", ratio, e.polynomial(e.do("fmul", ratio, ratio), [2 / (2 * k + 1) for k in e.terms(5, 11)]))
    result = e.call("fmuladd", builder.sitofp(exponent, e.floats), _LN2, series)
    return e.choose(x, ">", 0, e.choose(x, "<", math.inf, result, x), e.choose(x, "==", 0, -math.inf, math.nan))


def _sine(e: _Emitter, x: Any, quarter_turns: int) -> Any:
    """sin(x + quarter_turns * pi / 2)"""
    rounded = e.do("fadd", e.call("fmuladd", x, 1 / math.pi, quarter_turns / 2), e.rounder)
    rest = e.take_away(x, e.do("fsub", e.do("fsub", rounded, e.rounder), quarter_turns / 2), _PI)
    odd_terms = [(-1) ** k / math.factorial(2 * k + 1) for k in e.terms(7, 11)]
    sine = e.do("fmul", rest, e.polynomial(e.do("fmul", rest, rest), odd_terms))
    return e.builder.bitcast(
        e.builder.xor(e.builder.bitcast(sine, e.integers), e.shifted(rounded, e.width - 1)), e.floats
    )


def _on_lanes(emit: Callable[[_Emitter, Any], Any]) -> Any:
    @intrinsic
    def function(typing: Any, lanes: Any) -> Any:
        return lanes(lanes), lambda context, builder, sig, arguments: emit(
            _Emitter(builder, arguments[0].type), arguments[0]
        )

    return function


exp = _on_lanes(lambda e, x: _exponential(e, x, minus_one=False))
expm1 = _on_lanes(lambda e, x: _exponential(e, x, minus_one=True))
log = _on_lanes(_logarithm)
sin = _on_lanes(lambda e, x: _sine(e, x, 0))
cos = _on_lanes(lambda e, x: _sine(e, x, 1))
sqrt = _on_lanes(lambda e, x: e.call("sqrt", x))
abs = _on_lanes(lambda e, x: e.call("fabs", x))
