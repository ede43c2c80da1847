"""Looking at many places in a text at once. Each lane holds a word of eight bytes.

The first byte is the lowest, since Numba runs on little-endian processors only.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from ..bundle import element_pointer
from ..intrinsics import call_llvm
from ..lanes import Lanes, broadcast

BLOCK = 64
_BYTE, _INDEX, _WORD = ir.IntType(8), ir.IntType(32), ir.IntType(64)


def _load(context: Any, builder: Any, text_type: Any, text: Any, at: Any, kind: Any, count: int) -> Any:
    first = element_pointer(context, builder, text_type, text, at, count)
    return builder.load(builder.bitcast(first, kind.as_pointer()), align=1)


@intrinsic
def block_at(typing: Any, text: Any, at: Any) -> Any:
    """`BLOCK` bytes, one in each lane."""
    return Lanes(types.int8, BLOCK)(text, types.int64), lambda context, builder, sig, arguments: _load(
        context, builder, text, arguments[0], arguments[1], ir.VectorType(_BYTE, BLOCK), BLOCK
    )


@intrinsic
def word_at(typing: Any, text: Any, at: Any) -> Any:
    return types.int64(text, types.int64), lambda context, builder, sig, arguments: _load(
        context, builder, text, arguments[0], arguments[1], _WORD, 8
    )


@intrinsic
def words_at(typing: Any, text: Any, at: Any) -> Any:
    def lower(context: Any, builder: Any, sig: Any, arguments: Any) -> Any:
        words = arguments[1].type(ir.Undefined)
        for lane in map(_INDEX, range(at.count)):
            word = _load(context, builder, text, arguments[0], builder.extract_element(arguments[1], lane), _WORD, 8)
            words = builder.insert_element(words, word, lane)
        return words

    return at(text, at), lower


@intrinsic
def among(typing: Any, words: Any, first: Any, count: Any) -> Any:
    """All bits of the bytes that have one of `count` values from `first` on."""

    def lower(context: Any, builder: Any, sig: Any, arguments: Any) -> Any:
        each = builder.bitcast(arguments[0], ir.VectorType(_BYTE, 8 * words.count))
        least, many = (broadcast(builder, value, each.type.count) for value in arguments[1:])
        found = builder.icmp_unsigned("<", builder.sub(each, least), many)
        return builder.bitcast(builder.sext(found, each.type), arguments[0].type)

    return words(words, types.uint8, types.uint8), lower


@intrinsic
def bytes_before(typing: Any, marks: Any) -> Any:
    """How many are zero before the first that is not."""

    def lower(context: Any, builder: Any, sig: Any, arguments: Any) -> Any:
        zeros = call_llvm(builder, f"llvm.cttz.v{marks.count}i64", arguments[0].type, arguments[0], cgutils.false_bit)
        return builder.lshr(zeros, zeros.type([3] * marks.count))

    return marks(marks), lower
