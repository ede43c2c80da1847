"""The matrix product, in tiles that stay in registers. It is compiled once, and called through its address."""

import itertools
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from ..intrinsics import call_llvm
from ..jit import inner
from ..lanes import broadcast
from .calls import call_back
from .strips import HAS_WIDE_REGISTERS, PANEL, Emitted, View, rolled_loop, shifted
from .structures import Operand, Product

_TILE_ROWS = 6
_TILE_STRIPS = PANEL if HAS_WIDE_REGISTERS else 1
_DEPTH = 1024
"""So many rows of a panel stay in the second cache."""


def _emit_tile(builder: Any, views: list[Emitted], depth: Any, rows: int, strips: int) -> None:
    left, right, start, out = views
    name = f"llvm.fmuladd.v{out.strip.count}f{out.strip.dtype.bitwidth}"
    places = itertools.product(range(rows), range(strips))
    sums = {place: cgutils.alloca_once_value(builder, start.load(*place)) for place in places}
    with rolled_loop(builder, depth) as k:
        weights = [right.load(k, strip) for strip in range(strips)]
        for row in range(rows):
            factor = broadcast(builder, left.element(row, k), out.strip.count)
            for strip, weight in enumerate(weights):
                total = sums[row, strip]
                builder.store(call_llvm(builder, name, factor.type, factor, weight, builder.load(total)), total)
    for place, total in sums.items():
        out.store(*place, builder.load(total))


@intrinsic
def _tile(typing: Any, left: Any, right: Any, start: Any, out: Any, depth: Any, rows: Any, strips: Any) -> Any:
    """Each shape of tile has a loop of its own."""

    def lower(context: Any, builder: Any, sig: Any, arguments: Any) -> Any:
        views = [Emitted(context, builder, *each) for each in zip(sig.args[:4], arguments[:4], strict=True)]
        word, done = ir.IntType(64), builder.append_basic_block()
        shapes = builder.switch(builder.add(builder.mul(arguments[5], word(_TILE_STRIPS)), arguments[6]), done)
        for height, width in itertools.product(range(1, _TILE_ROWS + 1), range(1, _TILE_STRIPS + 1)):
            block = builder.append_basic_block()
            shapes.add_case(word(height * _TILE_STRIPS + width), block)
            builder.position_at_end(block)
            _emit_tile(builder, views, arguments[4], height, width)
            builder.branch(done)
        builder.position_at_end(done)
        return context.get_dummy_value()

    return types.void(left, right, start, out, types.int64, types.int64, types.int64), lower


@inner
def _view(operand: Operand) -> View:
    return View(operand.values, operand.at, operand.row_step, operand.step)


def run_product(product: Product, depth: int) -> None:
    left, right, out = _view(product.left), _view(product.right), _view(product.out)
    for strip in range(0, product.strips, _TILE_STRIPS):
        start = _view(product.start)
        for k in range(0, depth, _DEPTH):
            for row in range(0, product.rows, _TILE_ROWS):
                _tile(
                    shifted(left, row, k),
                    shifted(right, k, strip),
                    shifted(start, row, strip),
                    shifted(out, row, strip),
                    min(_DEPTH, depth - k),
                    min(_TILE_ROWS, product.rows - row),
                    min(_TILE_STRIPS, product.strips - strip),
                )
            start = out


@inner
def _aim(operand: Operand, view: View) -> None:
    operand.values, operand.at, operand.row_step, operand.step = view


@inner
def multiply(product: Product, out: View, start: View, left: View, right: View, shape: tuple[int, int, int]) -> None:
    """out = start + left right, where `shape` has the rows, the depth of each sum (at least 1) and the strips."""
    _aim(product.out, out)
    _aim(product.start, start)
    _aim(product.left, left)
    _aim(product.right, right)
    product.rows, depth, product.strips = shape
    call_back(product.function, product, depth)
