"""An explicit vector type, as target-neutral LLVM IR.

Code written on lanes is always vectorised, has no scalar tail whose arithmetic could differ, and is never widened: a
scalar operand takes the type of the lanes that it meets.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from .bundle import element_pointer
from .intrinsics import call_llvm

WIDTH = 16
_INDEX = ir.IntType(32)


class Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


MASK = Lanes(types.boolean)


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), WIDTH))


def broadcast(builder: Any, scalar: Any, width: int = WIDTH) -> Any:
    blank = ir.VectorType(scalar.type, width)(ir.Undefined)
    return builder.shuffle_vector(builder.insert_element(blank, scalar, _INDEX(0)), blank, ir.VectorType(_INDEX, width)(None))


def _first_lanes(*operands: Any) -> Any:
    return next((operand for operand in operands if isinstance(operand, Lanes)), None)


def _spread(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    """The operands, with each scalar cast to the lanes' type and broadcast."""
    dtype = _first_lanes(*kinds).dtype
    return [
        value if isinstance(kind, Lanes) else broadcast(builder, context.cast(builder, value, kind, dtype))
        for kind, value in zip(kinds, values, strict=True)
    ]


def _binary(function: Any, emit: Callable[..., Any], result: Lanes | None = None) -> None:
    @type_callable(function)
    def typer(context: Any) -> Any:
        return lambda left, right: _first_lanes(left, right) and (result or _first_lanes(left, right))

    @lower_builtin(function, Lanes, Lanes)
    @lower_builtin(function, Lanes, types.Number)
    @lower_builtin(function, types.Number, Lanes)
    def lower(context: Any, builder: Any, sig: Any, arguments: Any) -> Any:
        return emit(builder, *_spread(context, builder, sig.args, arguments))


def _comparison(symbol: str) -> Callable[..., Any]:
    def emit(builder: Any, left: Any, right: Any) -> Any:
        compare = builder.icmp_signed if isinstance(left.type.element, ir.IntType) else builder.fcmp_ordered
        return compare(symbol, left, right)

    return emit


def _add(builder: Any, left: Any, right: Any) -> Any:
    return builder.add(left, right) if isinstance(left.type.element, ir.IntType) else builder.fadd(left, right)


@type_callable(operator.neg)
def _type_negation(context: Any) -> Any:
    return lambda operand: _first_lanes(operand)


@lower_builtin(operator.neg, Lanes)
def _negate(context: Any, builder: Any, sig: Any, arguments: Any) -> Any:
    return builder.fneg(arguments[0])


_binary(operator.add, _add)
_binary(operator.sub, ir.IRBuilder.fsub)
_binary(operator.mul, ir.IRBuilder.fmul)
_binary(operator.truediv, ir.IRBuilder.fdiv)
_binary(operator.and_, ir.IRBuilder.and_)
_binary(operator.or_, ir.IRBuilder.or_)
_binary(operator.xor, ir.IRBuilder.xor)
for _function, _symbol in {operator.lt: "<", operator.le: "<=", operator.gt: ">", operator.ge: ">="}.items():
    _binary(_function, _comparison(_symbol), MASK)
_binary(operator.eq, _comparison("=="), MASK)


def _vector_pointer(context: Any, builder: Any, container_type: Any, container: Any, index: Any) -> Any:
    pointer = element_pointer(context, builder, container_type, container, index, WIDTH)
    return builder.bitcast(pointer, context.get_value_type(Lanes(container_type.dtype)).as_pointer())


@intrinsic
def load(typing: Any, container: Any, index: Any) -> Any:
    def lower(context: Any, builder: Any, sig: Any, arguments: Any) -> Any:
        return builder.load(_vector_pointer(context, builder, container, *arguments), align=4)

    return Lanes(container.dtype)(container, types.int64), lower


@intrinsic
def store(typing: Any, container: Any, index: Any, value: Any) -> Any:
    def lower(context: Any, builder: Any, sig: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _vector_pointer(context, builder, container, *arguments[:2]), align=4)
        return context.get_dummy_value()

    return types.void(container, types.int64, Lanes(container.dtype)), lower


@intrinsic
def splat(typing: Any, like: Any, value: Any) -> Any:
    """`value` in every lane, with the element type of `like`."""
    return Lanes(like.dtype)(like, like.dtype), lambda context, builder, sig, arguments: broadcast(builder, arguments[1])


@intrinsic
def flags(typing: Any, value: Any) -> Any:
    """A mask with `value` in every lane."""
    return MASK(types.boolean), lambda context, builder, sig, arguments: broadcast(builder, arguments[0])


@intrinsic
def select(typing: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    def lower(context: Any, builder: Any, sig: Any, arguments: Any) -> Any:
        return builder.select(arguments[0], *_spread(context, builder, sig.args[1:], arguments[1:]))

    return _first_lanes(chosen, otherwise)(MASK, chosen, otherwise), lower


@intrinsic
def fma(typing: Any, left: Any, right: Any, addend: Any) -> Any:
    """left * right + addend, fused where the processor can."""
    lanes = _first_lanes(left, right, addend)

    def lower(context: Any, builder: Any, sig: Any, arguments: Any) -> Any:
        operands = _spread(context, builder, sig.args, arguments)
        return call_llvm(builder, f"llvm.fmuladd.v{WIDTH}f{lanes.dtype.bitwidth}", operands[0].type, *operands)

    return lanes(left, right, addend), lower


@intrinsic
def bits(typing: Any, mask: Any) -> Any:
    """A mask as an integer, with lane 0 in the lowest bit."""

    def lower(context: Any, builder: Any, sig: Any, arguments: Any) -> Any:
        return builder.zext(builder.bitcast(arguments[0], ir.IntType(WIDTH)), ir.IntType(64))

    return types.int64(MASK), lower


@intrinsic
def convert(typing: Any, like: Any, floats: Any) -> Any:
    """Floating-point lanes in the precision of `like`."""

    def lower(context: Any, builder: Any, sig: Any, arguments: Any) -> Any:
        if like.dtype == floats.dtype:
            return arguments[1]
        resize = builder.fpext if like.dtype.bitwidth > floats.dtype.bitwidth else builder.fptrunc
        return resize(arguments[1], context.get_value_type(sig.return_type))

    return Lanes(like.dtype)(like, floats), lower
