"""Decimal numbers in text, one in each lane, rounded as `float` rounds them."""

import math
from typing import Any

import numpy as np
from numba.extending import intrinsic

from ..bundle import UInt8s
from ..intrinsics import call_llvm, span
from ..jit import inner
from ..lanes import bits, convert, select, splat
from .characters import among, bytes_before, words_at

_PLUS, _MINUS, _ZERO, _E = b"+-0e"
_LOWER_CASE = 32
_FULL = 2**53 // 10**8
"""Below it, a whole number stays exact with eight digits more."""
_MOST_EXACT_EXPONENT = 22
_SQUARES = np.array([1e1, 1e2, 1e4, 1e8, 1e16])
_DOUBT = 2.0**-46
"""More than all rounding errors in what `_nearest` adds to a whole number."""


@intrinsic
def _fused(typing: Any, left: Any, right: Any, addend: Any) -> Any:
    """left * right + addend with one rounding, on any processor."""
    return left(left, right, addend), lambda context, builder, sig, arguments: call_llvm(
        builder, f"llvm.fma.v{left.count}f64", arguments[0].type, *arguments
    )


@inner
def _group(word: Any) -> tuple[Any, Any]:
    """The value of the digits that a word begins with, and how many they are."""
    count = bytes_before(among(word, _ZERO, 10) ^ -1)
    half = 32 - (count << 2)  # a shift by all 64 bits is undefined
    word = (word & 0x0F0F0F0F0F0F0F0F) << half << half
    word = word * 10 + (word >> 8) & 0x00FF00FF00FF00FF
    word = word * 100 + (word >> 16) & 0x0000FFFF0000FFFF
    return (word & 0xFFFF) * 10_000 + (word >> 32 & 0xFFFF), count  # the masks let LLVM convert it as 32 bits


@inner
def _times_ten_to(value: Any, exponent: Any, exponent_bits: int) -> Any:
    for bit in range(exponent_bits):
        value = select(exponent & 1 << bit == 0, value, value * span(_SQUARES)[bit])
    return value


@inner
def _digits(text: UInt8s, at: Any, word: Any, whole: Any, rest: Any, left_over: Any) -> tuple[Any, ...]:
    """Append those that begin here to `whole` or, once that is full, to the fraction `rest`, which has `left_over`.

    `word` is the text at `at`. The result is where they end, the byte there, and the three numbers.
    """
    while True:
        value, count = _group(word)
        longer, is_full = _times_ten_to(whole, count, 4) + convert(whole, value), whole >= _FULL
        if bits(is_full):
            left_over = select(is_full, left_over + count, left_over)
            share = convert(whole, value) / _times_ten_to(splat(whole, 1.0), left_over, 5)
            rest, longer = select(is_full & (left_over < 32), rest + share, rest), select(is_full, whole, longer)
        whole, at = longer, at + count
        if not bits(count == 8):
            return at, word >> (count << 3) & 255, whole, rest, left_over
        word = words_at(text, at)


@inner
def _nearest(whole: Any, rest: Any, left_over: Any, exponent: Any) -> Any:
    """The float nearest to (whole + rest) 10 ** exponent, or NaN if that is not certain."""
    grows = exponent > 0
    size = select(grows, exponent, 0 - exponent)
    power = _times_ten_to(splat(whole, 1.0), size, 5)
    value = select(grows, whole * power, whole / power)  # both are exact, so this is rounded once
    if bits(left_over > 0):
        unit = select(grows, power, 1.0 / power)
        rest = rest + select(grows, _fused(whole, power, -value) / power, _fused(-value, power, whole))
        low, high = value + (rest - _DOUBT) * unit, value + (rest + _DOUBT) * unit
        value = select(left_over > 0, select(low == high, low, math.nan), value)
    return select(size <= _MOST_EXACT_EXPONENT, value, math.nan)


@inner
def _past_sign(text: UInt8s, at: Any, word: Any) -> tuple[Any, Any, Any]:
    """Where the digits begin, the word there, and whether they are negative."""
    is_negative = word & 255 == _MINUS
    has_sign = is_negative | (word & 255 == _PLUS)
    if bits(has_sign):
        at = select(has_sign, at + 1, at)
        word = words_at(text, at)
    return at, word, is_negative


@inner
def number(text: UInt8s, at: Any, word: Any, mark: Any) -> tuple[Any, Any, Any]:
    """Where the number that begins here ends, the byte there, and its value or NaN."""
    begin, word, is_negative = _past_sign(text, at, word)
    zeros = convert(span(_SQUARES), at & 0)
    at, byte, whole, rest, left_over = _digits(text, begin, word, zeros, zeros, at & 0)
    has_mark, exponent = byte == mark, left_over
    if bits(has_mark):
        begin, fraction = select(has_mark, at + 1, begin), select(has_mark, at + 1, at)
        at, byte, whole, rest, left_over = _digits(text, fraction, words_at(text, fraction), whole, rest, left_over)
        exponent = left_over - (at - fraction)
    has_exponent = byte | _LOWER_CASE == _E
    whole = select(at > begin, whole, math.nan)
    if bits(has_exponent):
        begin, word, shrinks = _past_sign(text, at + 1, words_at(text, at + 1))
        power, count = _group(word)
        is_complete = has_exponent & (count > 0) & (count < 8)  # or else the number ends at a letter, and is declined
        exponent = select(is_complete, select(shrinks, exponent - power, exponent + power), exponent)
        at, byte = select(is_complete, begin + count, at), select(is_complete, word >> (count << 3 & 63) & 255, byte)
    value = _nearest(whole, rest, left_over, exponent) if bits((exponent < 0) | (exponent | left_over > 0)) else whole
    return at, byte, select(is_negative, -value, value)
