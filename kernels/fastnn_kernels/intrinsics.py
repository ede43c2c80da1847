"""Scalar operations that Numba lacks, as target-neutral LLVM IR."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from .bundle import Span, element_pointer

signed: Callable[[Any], int] = np.int64  # type: ignore[assignment]
"""Numba's int() leaves an unsigned value unsigned, and mixing those with signed ones gives floats."""
_WORD, _HALF_WORD = ir.IntType(64), ir.IntType(32)


def call_llvm(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    prototype = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, prototype, name), arguments)


@intrinsic
def load_acquire(typing: Any, words: Any, index: Any) -> Any:
    def lower(context: Any, builder: Any, sig: Any, arguments: Any) -> Any:
        return builder.load_atomic(element_pointer(context, builder, words, *arguments), "acquire", 8)

    return types.int64(words, types.int64), lower


@intrinsic
def store_release(typing: Any, words: Any, index: Any, value: Any) -> Any:
    def lower(context: Any, builder: Any, sig: Any, arguments: Any) -> Any:
        builder.store_atomic(arguments[2], element_pointer(context, builder, words, *arguments[:2]), "release", 8)
        return context.get_dummy_value()

    return types.void(words, types.int64, types.int64), lower


@intrinsic
def span(typing: Any, array: Any) -> Any:
    """The elements of a contiguous array. Passing arrays spares small calls the making of a bundle."""

    def lower(context: Any, builder: Any, sig: Any, arguments: Any) -> Any:
        given = context.make_array(array)(context, builder, arguments[0])
        blank = context.get_value_type(sig.return_type)(ir.Undefined)
        return builder.insert_value(builder.insert_value(blank, given.data, 0), given.nitems, 1)

    return Span(array.dtype)(array), lower


@intrinsic
def address_of(typing: Any, container: Any, index: Any) -> Any:
    """The address of an element of a span or array. Any index will do."""

    def lower(context: Any, builder: Any, sig: Any, arguments: Any) -> Any:
        return builder.ptrtoint(
            element_pointer(context, builder, container, arguments[0], arguments[1], count=0), _WORD
        )

    return types.int64(container, types.int64), lower


def _prefetcher(locality: int, writes: bool = False) -> Any:
    @intrinsic
    def hint(typing: Any, address: Any) -> Any:
        def lower(context: Any, builder: Any, sig: Any, arguments: Any) -> Any:
            options = (_HALF_WORD(int(writes)), _HALF_WORD(locality), _HALF_WORD(1))  # the last means data
            pointer = builder.inttoptr(arguments[0], cgutils.voidptr_t)
            call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, *options)
            return context.get_dummy_value()

        return types.void(types.int64), lower

    return hint


prefetch = _prefetcher(3)
"""Fetch the cache line at an address, which need not be valid."""
prefetch_to_write = _prefetcher(3, writes=True)
prefetch_once = _prefetcher(0)
"""The same for data that is read once, and should push nothing out of the outer caches."""


@intrinsic
def element(typing: Any, like: Any, value: Any) -> Any:
    """The value in the element type of a span."""
    return like.dtype(like, like.dtype), lambda context, builder, sig, arguments: arguments[1]


@intrinsic
def lowest_set_bit(typing: Any, bits: Any) -> Any:
    def lower(context: Any, builder: Any, sig: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.true_bit)

    return types.int64(types.int64), lower


@intrinsic
def count_set_bits(typing: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, sig, arguments: builder.ctpop(arguments[0])


@intrinsic
def call_address(typing: Any, function: Any, first: Any, second: Any) -> Any:
    """Call the C function at an address, with two words as arguments."""

    def lower(context: Any, builder: Any, sig: Any, arguments: Any) -> Any:
        prototype = ir.FunctionType(ir.VoidType(), [_WORD, _WORD])
        builder.call(builder.inttoptr(arguments[0], prototype.as_pointer()), arguments[1:])
        return context.get_dummy_value()

    return types.void(types.int64, types.int64, types.int64), lower
