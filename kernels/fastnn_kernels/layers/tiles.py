"""Tiles of a matrix product, whose sums stay in registers. Each shape of tile has a loop of its own."""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from ..bundle import Int64s, Reals, element_pointer
from ..intrinsics import call_llvm
from ..lanes import IN_REGISTER, broadcast
from .strips import PANEL, Emitted, word

_HAS_WIDE_REGISTERS = IN_REGISTER == 16
TILE_ROWS = (8, 8, 6, 4) if _HAS_WIDE_REGISTERS else (6,)
"""The most rows for a tile of one strip, of two, and so on."""
TILE_STRIPS = len(TILE_ROWS)
ROW_STRIPS = 2 * PANEL if _HAS_WIDE_REGISTERS else PANEL
SPARSE_ROWS = 2 if _HAS_WIDE_REGISTERS else 1
"""Two rows share the loads of the right factor, which gains more than their zeros that are not skipped cost."""
_WORD = ir.IntType(64)


class Terms(NamedTuple):
    """A tile's left factor: a `View` of single elements, whose rows and terms are looked up in two tables."""

    values: Reals
    at: int
    row_step: int
    step: int
    rows: Int64s
    first_row: int
    terms: Int64s
    first_term: int


class _EmittedTerms(Emitted):
    def __init__(self, context: Any, builder: Any, kind: Any, view: Any) -> None:
        super().__init__(context, builder, kind, view)
        self._tables = [(kind[k], builder.extract_value(view, k), builder.extract_value(view, k + 1)) for k in (4, 6)]

    def look_up(self, axis: int, index: Any) -> Any:
        (kind, table, first), builder = self._tables[axis], self.builder
        return builder.load(element_pointer(self.context, builder, kind, table, builder.add(first, word(index))))


@contextlib.contextmanager
def _countdown(builder: Any, first: Any, following: Callable[[Any], Any]) -> Iterator[Any]:
    """Emit a loop over a word until it is zero. LLVM may not unroll it, since it would run out of registers."""
    before, body, after = builder.block, builder.append_basic_block(), builder.append_basic_block()
    builder.cbranch(builder.icmp_signed("!=", first, _WORD(0)), body, after)
    builder.position_at_end(body)
    left = builder.phi(_WORD)
    left.add_incoming(first, before)
    yield left
    left.add_incoming(rest := following(left), builder.block)
    hints = builder.module.add_metadata([body.name, builder.module.add_metadata(["llvm.loop.unroll.disable"])])
    hints.operands = (hints, hints.operands[1])  # LLVM wants a loop's hints to begin with themselves
    builder.cbranch(builder.icmp_signed("!=", rest, _WORD(0)), body, after).set_metadata("llvm.loop", hints)
    builder.position_at_end(after)


@contextlib.contextmanager
def _all_terms(builder: Any, depth: Any) -> Iterator[Any]:
    with _countdown(builder, depth, lambda left: builder.sub(left, _WORD(1))) as left:
        yield builder.sub(depth, left)


@contextlib.contextmanager
def _chosen_terms(builder: Any, mask: Any) -> Iterator[Any]:
    with _countdown(builder, mask, lambda bits: builder.and_(bits, builder.sub(bits, _WORD(1)))) as bits:
        yield builder.cttz(bits, cgutils.true_bit)


def _emit(builder: Any, views: list[Any], terms: Any, rows: int, strips: int) -> None:
    out, start, left, right = views
    name = f"llvm.fmuladd.v{out.strip.count}f{out.strip.dtype.bitwidth}"
    places = itertools.product(range(rows), range(strips))
    sums = {place: cgutils.alloca_once_value(builder, start.load(*place)) for place in places}
    lines = [left.look_up(0, row) for row in range(rows)]
    with terms as k:
        term = left.look_up(1, k)
        weights = [right.load(k, strip) for strip in range(strips)]
        for row, line in enumerate(lines):
            factor = broadcast(builder, builder.load(left.pointer(line, term, 1)), out.strip.count)
            for strip, weight in enumerate(weights):
                total = sums[row, strip]
                builder.store(call_llvm(builder, name, factor.type, factor, weight, builder.load(total)), total)
    for place, total in sums.items():
        out.store(*place, builder.load(total))


def _tile(most_rows: tuple[int, ...], terms_of: Callable[[Any, Any], Any]) -> Any:
    most_strips = len(most_rows)
    sizes = [(rows, strips) for strips, most in enumerate(most_rows, 1) for rows in range(1, most + 1)]

    @intrinsic
    def tile(typing: Any, out: Any, start: Any, left: Any, right: Any, terms: Any, rows: Any, strips: Any) -> Any:
        def lower(context: Any, builder: Any, sig: Any, arguments: Any) -> Any:
            kinds = (Emitted, Emitted, _EmittedTerms, Emitted)
            views = [kind(context, builder, sig.args[k], arguments[k]) for k, kind in enumerate(kinds)]
            done = builder.append_basic_block()
            shapes = builder.switch(builder.add(builder.mul(arguments[5], _WORD(most_strips)), arguments[6]), done)
            for height, width in sizes:
                shapes.add_case(_WORD(height * most_strips + width), block := builder.append_basic_block())
                builder.position_at_end(block)
                _emit(builder, views, terms_of(builder, arguments[4]), height, width)
                builder.branch(done)
            builder.position_at_end(done)
            return context.get_dummy_value()

        return types.void(out, start, left, right, types.int64, types.int64, types.int64), lower

    return tile


dense_tile = _tile(TILE_ROWS, _all_terms)
"""out = start + left right, over the first so many terms."""
sparse_tile = _tile((SPARSE_ROWS,) * ROW_STRIPS, _chosen_terms)
"""The same, over the terms whose bits are set."""
