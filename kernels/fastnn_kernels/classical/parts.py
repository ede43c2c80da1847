"""Plain arrays as the layer kernels need them: as spans, and as strips that stop at the end of a row."""

from typing import Any

from llvmlite import ir
from numba.core import types
from numba.extending import intrinsic

from ..bundle import element_pointer
from ..intrinsics import call_llvm
from ..lanes import broadcast
from ..layers.strips import strip_type

_INDEX, _WORD = ir.IntType(32), ir.IntType(64)


@intrinsic
def load_part(typing: Any, container: Any, index: Any, count: Any) -> Any:
    """A strip of at most `count` elements, and zeros after them. Nothing past them is read."""
    lanes = strip_type(container)

    def lower(context: Any, builder: Any, sig: Any, arguments: Any) -> Any:
        vector, limit = context.get_value_type(lanes), _WORD(lanes.count)
        first = element_pointer(context, builder, container, *arguments[:2])
        wanted = builder.trunc(
            builder.select(builder.icmp_signed("<", arguments[2], limit), arguments[2], limit), _INDEX
        )
        positions = ir.VectorType(_INDEX, lanes.count)(list(range(lanes.count)))
        mask = builder.icmp_signed("<", positions, broadcast(builder, wanted, lanes.count))
        name = f"llvm.masked.load.v{lanes.count}f{lanes.dtype.bitwidth}.p0"
        pointer = builder.bitcast(first, vector.as_pointer())
        return call_llvm(builder, name, vector, pointer, _INDEX(4), mask, vector(None))

    return lanes(container, types.int64, types.int64), lower
