"""Writing the source of a cohort's update from its dynamics."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass

from ..model.expression import Expr
from .integration import Dynamics

# The first pass streams over all neurons without a branch, and lists the few blocks that need the second.
_TEMPLATE = """\
from fastnn_kernels.cohort import emit, find_fault
from fastnn_kernels.lanes import WIDTH, bits, flags, fma, load, select, splat, store
from fastnn_kernels.structures import BLOCK


def update(cohort, step):
    state, stride, held_until, hot = cohort.state, cohort.stride, cohort.held_until, cohort.hot
    first_column, first_neuron, distance = cohort.first_column, cohort.first_neuron, cohort.block_distance
    now = step - cohort.epoch
    hot_count = 0
    poison = splat(state, 0)
{tables}
    if cohort.uniform:
{uniform}
{uniform_pass}
    else:
{varied_pass}
    for position in range(hot_count):
        block = hot[position]
        fired = 0
        for chunk in range(BLOCK // WIDTH):
            column = first_column + block * BLOCK + chunk * WIDTH
            neuron = first_neuron + block * distance + chunk * WIDTH
            until = load(held_until, column)
{reset}
            pause = load(cohort.refractory, neuron & cohort.refractory_mask)
            store(held_until, column, select(fires, pause + now, until))
            fired |= bits(fires) << (chunk * WIDTH)
        emit(cohort, first_neuron + block * distance, fired)
    if bits(poison == poison) != (1 << WIDTH) - 1:
        find_fault(cohort, {rows}, step)
"""
_FIRST_PASS = """\
        for block in range(cohort.blocks):
            firing, total = flags(False), splat(state, -0.0)
            for chunk in range(BLOCK // WIDTH):
                column = first_column + block * BLOCK + chunk * WIDTH
                neuron = first_neuron + block * distance + chunk * WIDTH
                resting = load(held_until, column) >= now
{body}
            poison = fma(total, 0.0, poison)
            hot[hot_count] = block
            hot_count += bits(firing) != 0"""


@dataclass(frozen=True)
class Program:
    source: str
    constants: list[Expr]
    """What the source reads from `cohort.constants`, in order."""


class _Writer:
    """Writes expressions as lines on lanes, each node once."""

    def __init__(self, rows: dict[str, int], constants: dict[Expr, int], loads_constants: bool) -> None:
        self.lines: list[str] = []
        self.names: dict[Expr, str] = {}
        self._rows, self._constants, self._loads_constants = rows, constants, loads_constants

    def assign(self, code: str) -> str:
        self.lines.append(f"x{len(self.lines)} = {code}")
        return f"x{len(self.lines) - 1}"

    def name(self, expr: Expr) -> str:
        if expr not in self.names:
            self.names[expr] = self.assign(self._code(expr))
        return self.names[expr]

    def store(self, state: Expr, name: str) -> None:
        self.lines.append(f"store(state, {self._address(state)}, {name})")

    def _address(self, state: Expr) -> str:
        return f"{self._rows[state.args[0]]} * stride + column"

    def _code(self, expr: Expr) -> str:
        if expr.op == "number":
            return f"splat(state, {expr.args[0]!r})"
        if expr.op == "state":
            return f"load(state, {self._address(expr)})"
        if not expr.varies:
            k = self._constants.setdefault(expr, len(self._constants))
            return f"load(values{k}, neuron & mask{k})" if self._loads_constants else f"constant{k}"
        left, right = expr.args
        if expr.op == "minimum":
            return "select({0} > {1}, {1}, {0})".format(*map(self.name, expr.args))
        for product, other in ((right, left), (left, right)):
            if product.op == "*" and product.varies and (expr.op == "+" or (expr.op == "-" and product is right)):
                first, second = map(self.name, product.args)
                return f"fma({'-' * (expr.op == '-')}{first}, {second}, {self.name(other)})"
        return f"{self.name(left)} {expr.op} {self.name(right)}"


def _indented(lines: Iterable[str], depth: int) -> str:
    return "\n".join("    " * depth + line for line in lines)


def _first_pass(dynamics: Dynamics, writer: _Writer) -> str:
    stepped = {state: writer.name(expr) for state, expr in dynamics.stepped.items()}
    for state in dynamics.held:
        stepped[state] = writer.assign(f"select(resting, {writer.name(state)}, {stepped[state]})")
    for state, name in stepped.items():
        writer.store(state, name)
    writer.lines += [f"total = total + {stepped[state]}" for state in dynamics.watched]
    writer.names = {expr: name for expr, name in writer.names.items() if not expr.varies} | stepped
    fires = writer.name(dynamics.fires)
    return _FIRST_PASS.format(body=_indented([*writer.lines, f"firing = firing | {fires}"], 4))


def _second_pass(dynamics: Dynamics, writer: _Writer) -> str:
    fires = writer.name(dynamics.fires)
    writer.lines.append(f"fires = {fires} & (until < now)")
    changes = {state: (writer.name(value), writer.name(state)) for state, value in dynamics.reset.items()}
    for state, (new, old) in changes.items():
        writer.store(state, f"select(fires, {new}, {old})")
    return _indented(writer.lines, 3)


@functools.cache
def program(dynamics: Dynamics) -> Program:
    constants: dict[Expr, int] = {}
    uniform_pass = _first_pass(dynamics, _Writer(dynamics.rows, constants, loads_constants=False))
    uniform = [f"constant{k} = splat(state, values{k}[0])" for k in constants.values()]
    varied_pass = _first_pass(dynamics, _Writer(dynamics.rows, constants, loads_constants=True))
    reset = _second_pass(dynamics, _Writer(dynamics.rows, constants, loads_constants=True))
    tables = (
        f"values{k}, mask{k} = cohort.constants[{k}].values, cohort.constants[{k}].mask" for k in constants.values()
    )
    source = _TEMPLATE.format(
        tables=_indented(tables, 1),
        uniform=_indented(uniform, 2),
        uniform_pass=uniform_pass,
        varied_pass=varied_pass,
        reset=reset,
        rows=len(dynamics.rows),
    )
    return Program(source, list(constants))
