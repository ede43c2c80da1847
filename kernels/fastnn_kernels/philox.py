"""Philox4x32-10 (Salmon, Moraes, Dror and Shaw 2011): 128 random bits from a 64-bit key and a 128-bit counter."""

from typing import Any

from llvmlite import ir
from numba.core import types
from numba.extending import intrinsic

from .lanes import Lanes, broadcast

WORD_LANES = 32
_MULTIPLIERS = (0xD2511F53, 0xCD9E8D57)
_KEY_STEPS = (0x9E3779B9, 0xBB67AE85)
_ROUNDS = 10
_WORD = ir.IntType(64)


def _encrypt(builder: Any, key: Any, low: Any, high: Any) -> tuple[Any, Any]:
    """Emit the rounds, on scalars or vectors of 64 bits.

    Each 32-bit word lives in the low half of a 64-bit one, whose high half is left as it falls: that is the form in
    which processors multiply vectors.
    """
    is_vector = isinstance(low.type, ir.VectorType)

    def spread(scalar: Any) -> Any:
        return broadcast(builder, scalar, low.type.count) if is_vector else scalar

    half, low_half = spread(_WORD(32)), spread(_WORD(0xFFFFFFFF))
    words = [low, builder.lshr(low, half), high, builder.lshr(high, half)]
    keys = [key, builder.lshr(key, _WORD(32))]
    for _ in range(_ROUNDS):
        first, second = (
            builder.mul(builder.and_(word, low_half), spread(_WORD(multiplier)))
            for word, multiplier in zip(words[::2], _MULTIPLIERS, strict=True)
        )
        words = [
            builder.xor(builder.lshr(second, half), builder.xor(words[1], spread(keys[0]))),
            second,
            builder.xor(builder.lshr(first, half), builder.xor(words[3], spread(keys[1]))),
            first,
        ]
        keys = [builder.add(word, _WORD(step)) for word, step in zip(keys, _KEY_STEPS, strict=True)]
    packed = [builder.or_(builder.and_(words[k], low_half), builder.shl(words[k + 1], half)) for k in (0, 2)]
    return packed[0], packed[1]


@intrinsic
def philox(typing: Any, key: Any, low: Any, high: Any) -> Any:
    """The two 64-bit halves of the output for the counter (low, high)."""

    def lower(context: Any, builder: Any, sig: Any, arguments: Any) -> Any:
        return context.make_tuple(builder, sig.return_type, _encrypt(builder, *arguments))

    return types.UniTuple(types.int64, 2)(types.int64, types.int64, types.int64), lower


@intrinsic
def uniform(typing: Any, key: Any, low: Any, high: Any) -> Any:
    """A float64 strictly between 0 and 1, from 52 bits of the output for the counter (low, high)."""

    def lower(context: Any, builder: Any, sig: Any, arguments: Any) -> Any:
        # Setting the bits of a float in [1, 2) vectorises everywhere; converting a 64-bit integer does not.
        mantissa = builder.lshr(_encrypt(builder, *arguments)[0], _WORD(12))
        one_to_two = builder.bitcast(builder.or_(mantissa, _WORD(0x3FF << 52)), ir.DoubleType())
        return builder.fsub(one_to_two, ir.DoubleType()(1 - 2.0**-53))

    return types.float64(types.int64, types.int64, types.int64), lower


@intrinsic
def word_lanes(typing: Any, key: Any, low: Any, high: Any) -> Any:
    """WORD_LANES random int32 of 31 bits each, from the WORD_LANES / 4 counters that start at (low, high)."""

    def lower(context: Any, builder: Any, sig: Any, arguments: Any) -> Any:
        count = WORD_LANES // 4
        lows = builder.add(broadcast(builder, arguments[1], count), ir.VectorType(_WORD, count)(list(range(count))))
        halves = _encrypt(builder, arguments[0], lows, broadcast(builder, arguments[2], count))
        joined = builder.shuffle_vector(*halves, ir.VectorType(ir.IntType(32), 2 * count)(list(range(2 * count))))
        words = context.get_value_type(sig.return_type)
        return builder.lshr(builder.bitcast(joined, words), words([1] * WORD_LANES))

    return Lanes(types.int32, WORD_LANES)(types.int64, types.int64, types.int64), lower
