"""An explicit vector type, as target-neutral LLVM IR.

Code written on lanes is always vectorised, has no scalar tail whose arithmetic could differ, and is never widened: a
scalar operand takes the type of the lanes that it meets.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import codegen, config, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from .bundle import element_pointer
from .intrinsics import call_llvm

WIDTH = 8
CPU_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
IN_REGISTER = 16 if "+avx512f" in CPU_FEATURES else 8 if "+avx" in CPU_FEATURES else 4
"""The lanes of float32 that one of this processor's vector registers holds."""
_INDEX = ir.IntType(32)


class Lanes(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype} x {count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), lanes.count))


def broadcast(builder: Any, scalar: Any, width: int) -> Any:
    blank = ir.VectorType(scalar.type, width)(ir.Undefined)
    return builder.shuffle_vector(
        builder.insert_element(blank, scalar, _INDEX(0)), blank, ir.VectorType(_INDEX, width)(None)
    )


def _first_lanes(*operands: Any) -> Any:
    return next((operand for operand in operands if isinstance(operand, Lanes)), None)


def _spread(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    """The operands, with each scalar cast to the lanes' type and broadcast."""
    lanes = _first_lanes(*kinds)
    return [
        value
        if isinstance(kind, Lanes)
        else broadcast(builder, context.cast(builder, value, kind, lanes.dtype), lanes.count)
        for kind, value in zip(kinds, values, strict=True)
    ]


def _binary(function: Any, emit: Callable[..., Any], compares: bool = False) -> None:
    @type_callable(function)
    def typer(context: Any) -> Any:
        def result(left: Any, right: Any) -> Any:
            lanes = _first_lanes(left, right)
            return Lanes(types.boolean, lanes.count) if lanes and compares else lanes

        return result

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


def _arithmetic(instruction: str) -> Callable[..., Any]:
    def emit(builder: Any, left: Any, right: Any) -> Any:
        return getattr(builder, instruction if isinstance(left.type.element, ir.IntType) else f"f{instruction}")(
            left, right
        )

    return emit


@type_callable(operator.neg)
def _type_negation(context: Any) -> Any:
    return lambda operand: _first_lanes(operand)


@lower_builtin(operator.neg, Lanes)
def _negate(context: Any, builder: Any, sig: Any, arguments: Any) -> Any:
    return builder.fneg(arguments[0])


_binary(operator.add, _arithmetic("add"))
_binary(operator.sub, _arithmetic("sub"))
_binary(operator.mul, _arithmetic("mul"))
_binary(operator.truediv, ir.IRBuilder.fdiv)
_binary(operator.and_, ir.IRBuilder.and_)
_binary(operator.or_, ir.IRBuilder.or_)
_binary(operator.xor, ir.IRBuilder.xor)
_binary(operator.lshift, ir.IRBuilder.shl)
_binary(operator.rshift, ir.IRBuilder.lshr)  # zeros come in, whatever the sign
for _function, _symbol in {operator.lt: "<", operator.le: "<=", operator.gt: ">", operator.ge: ">="}.items():
    _binary(_function, _comparison(_symbol), compares=True)
_binary(operator.eq, _comparison("=="), compares=True)


def _vector_pointer(context: Any, builder: Any, lanes: Lanes, container_type: Any, container: Any, index: Any) -> Any:
    pointer = element_pointer(context, builder, container_type, container, index, lanes.count)
    return builder.bitcast(pointer, context.get_value_type(lanes).as_pointer())


@functools.cache
def loader(count: int, whole: bool = False) -> Any:
    """The intrinsic that reads `count` lanes from a span or array. With `whole`, LLVM may not split the read up."""

    @intrinsic
    def load_lanes(typing: Any, container: Any, index: Any) -> Any:
        def lower(context: Any, builder: Any, sig: Any, arguments: Any) -> Any:
            value = builder.load(_vector_pointer(context, builder, sig.return_type, container, *arguments), align=4)
            if whole:
                value.__class__ = _VolatileLoad
            return value

        return Lanes(container.dtype, count)(container, types.int64), lower

    return load_lanes


load = loader(WIDTH)
load_whole = loader(WIDTH, whole=True)


class _VolatileLoad(ir.LoadInstr):
    def descr(self, text: list[str]) -> None:
        super().descr(text)
        text[-1] = text[-1].replace("load", "load volatile", 1)


class _VolatileStore(ir.StoreInstr):
    """LLVM would turn a plain store of a selection into a masked store, which is slow on AMD processors."""

    def descr(self, text: list[str]) -> None:
        super().descr(text)
        text[-1] = text[-1].replace("store", "store volatile", 1)


@intrinsic
def store(typing: Any, container: Any, index: Any, value: Any) -> Any:
    lanes = Lanes(container.dtype, value.count)

    def lower(context: Any, builder: Any, sig: Any, arguments: Any) -> Any:
        pointer = _vector_pointer(context, builder, lanes, container, *arguments[:2])
        builder.store(arguments[2], pointer, align=4).__class__ = _VolatileStore
        return context.get_dummy_value()

    return types.void(container, types.int64, lanes), lower


@intrinsic
def splat(typing: Any, like: Any, value: Any) -> Any:
    """`value` in lanes like those given."""
    return like(like, like.dtype), lambda context, builder, sig, arguments: broadcast(builder, arguments[1], like.count)


@intrinsic
def flags(typing: Any, like: Any, value: Any) -> Any:
    """A mask as wide as the lanes given, with `value` throughout."""

    def lower(context: Any, builder: Any, sig: Any, arguments: Any) -> Any:
        return broadcast(builder, arguments[1], like.count)

    return Lanes(types.boolean, like.count)(like, types.boolean), lower


@intrinsic
def select(typing: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    def lower(context: Any, builder: Any, sig: Any, arguments: Any) -> Any:
        return builder.select(arguments[0], *_spread(context, builder, sig.args[1:], arguments[1:]))

    return _first_lanes(chosen, otherwise)(mask, chosen, otherwise), lower


@intrinsic
def fma(typing: Any, left: Any, right: Any, addend: Any) -> Any:
    """left * right + addend, fused where the processor can."""
    lanes = _first_lanes(left, right, addend)

    def lower(context: Any, builder: Any, sig: Any, arguments: Any) -> Any:
        operands = _spread(context, builder, sig.args, arguments)
        return call_llvm(builder, f"llvm.fmuladd.v{lanes.count}f{lanes.dtype.bitwidth}", operands[0].type, *operands)

    return lanes(left, right, addend), lower


@intrinsic
def bits(typing: Any, mask: Any) -> Any:
    """A mask as an integer, with lane 0 in the lowest bit."""

    def lower(context: Any, builder: Any, sig: Any, arguments: Any) -> Any:
        return builder.zext(builder.bitcast(arguments[0], ir.IntType(mask.count)), ir.IntType(64))

    return types.int64(mask), lower


def _conversion(lanes: Lanes, dtype: Any) -> Any:
    """A signature's result and the code to get there. Floats become integers by rounding down."""

    def lower(context: Any, builder: Any, sig: Any, arguments: Any) -> Any:
        value, wanted = arguments[-1], context.get_value_type(sig.return_type)
        if isinstance(lanes.dtype, types.Integer):
            return builder.sitofp(value, wanted)
        if isinstance(dtype, types.Integer):
            floor = call_llvm(builder, f"llvm.floor.v{lanes.count}f{lanes.dtype.bitwidth}", value.type, value)
            return builder.fptosi(floor, wanted)
        return (builder.fpext if dtype.bitwidth > lanes.dtype.bitwidth else builder.fptrunc)(value, wanted)

    return Lanes(dtype, lanes.count), lower


@intrinsic
def convert(typing: Any, like: Any, lanes: Any) -> Any:
    """The lanes in the element type of `like`."""
    result, lower = _conversion(lanes, like.dtype)
    return result(like, lanes), lower


@intrinsic
def single(typing: Any, lanes: Any) -> Any:
    """The lanes in float32."""
    result, lower = _conversion(lanes, types.float32)
    return result(lanes), lower


@intrinsic
def gather(typing: Any, ring: Any, offsets: Any, index: Any, start: Any, mask: Any) -> Any:
    """`ring[(start + offset) & mask]` for WIDTH offsets from `index` on. Scalar loads often beat a gather."""
    size, word = offsets.dtype.bitwidth, ir.IntType(64)

    def lower(context: Any, builder: Any, sig: Any, arguments: Any) -> Any:
        result = context.get_value_type(sig.return_type)(ir.Undefined)
        first = element_pointer(context, builder, offsets, arguments[1], arguments[2], WIDTH)
        words = builder.bitcast(first, word.as_pointer())
        for lane in range(WIDTH):  # loads are the bottleneck, so offsets come a word at a time
            packed = builder.load(builder.gep(words, [word(lane * size // 64)]), align=size // 8)
            offset = builder.trunc(builder.lshr(packed, word(lane * size % 64)), ir.IntType(size))
            offset = (builder.sext if offsets.dtype.signed else builder.zext)(offset, word)
            place = builder.and_(builder.add(offset, arguments[3]), arguments[4])
            value = builder.load(element_pointer(context, builder, ring, arguments[0], place))
            result = builder.insert_element(result, value, _INDEX(lane))
        return result

    return Lanes(ring.dtype, WIDTH)(ring, offsets, types.int64, types.int64, types.int64), lower


@intrinsic
def permute(typing: Any, lanes: Any, order: Any) -> Any:
    """The lanes at these positions. On lanes from `load_whole`, it is one instruction where the processor has one."""

    def lower(context: Any, builder: Any, sig: Any, arguments: Any) -> Any:
        values, positions = arguments
        result = values.type(ir.Undefined)
        for lane in map(_INDEX, range(lanes.count)):
            chosen = builder.extract_element(values, builder.extract_element(positions, lane))
            result = builder.insert_element(result, chosen, lane)
        return result

    return lanes(lanes, order), lower


def _shuffled(builder: Any, first: Any, second: Any, lanes: range) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_INDEX, len(lanes))(list(lanes)))


@intrinsic
def halves(typing: Any, lanes: Any) -> Any:
    half = lanes.count // 2

    def lower(context: Any, builder: Any, sig: Any, arguments: Any) -> Any:
        parts = [_shuffled(builder, arguments[0], arguments[0], range(first, first + half)) for first in (0, half)]
        return context.make_tuple(builder, sig.return_type, parts)

    return types.UniTuple(Lanes(lanes.dtype, half), 2)(lanes), lower


@intrinsic
def joined(typing: Any, first: Any, second: Any) -> Any:
    def lower(context: Any, builder: Any, sig: Any, arguments: Any) -> Any:
        return _shuffled(builder, arguments[0], arguments[1], range(2 * first.count))

    return Lanes(first.dtype, 2 * first.count)(first, second), lower


def _reducer(combine: Callable[[Any, Any, Any], Any]) -> Any:
    @intrinsic
    def reduce_lanes(typing: Any, lanes: Any) -> Any:
        def lower(context: Any, builder: Any, sig: Any, arguments: Any) -> Any:
            value = arguments[0]
            while half := value.type.count // 2:
                value = combine(builder, *(_shuffled(builder, value, value, range(k, k + half)) for k in (0, half)))
            return builder.extract_element(value, _INDEX(0))

        return lanes.dtype(lanes), lower

    return reduce_lanes


def _chooser(symbol: str) -> Callable[[Any, Any, Any], Any]:
    return lambda builder, left, right: builder.select(_comparison(symbol)(builder, left, right), left, right)


total = _reducer(_arithmetic("add"))
"""The sum of a power of two of lanes, in a fixed order."""
least, greatest = _reducer(_chooser("<")), _reducer(_chooser(">"))
