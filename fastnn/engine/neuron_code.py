"""Writing the source of a cohort's update from its dynamics."""

import functools
import math
import re

from fastnn_kernels.lanes import IN_REGISTER

from ..model.expression import Expr
from .dynamics import Dynamics
from .integration import RESTING
from .writer import PREAMBLE, Program, Writer, indented

# The first pass streams over all neurons without a branch, and lists the few blocks that need the second.
_TEMPLATE = """\
from fastnn_kernels.cohort import emit, find_fault
from fastnn_kernels.structures import BLOCK


def update(cohort, step):
    state, stride, held_until, hot = cohort.state, cohort.stride, cohort.held_until, cohort.hot
    first_column, first_neuron, distance = cohort.first_column, cohort.first_neuron, cohort.block_distance
    now = step - cohort.epoch
    hot_count = 0
    like = load(state, 0)
    poison = splat(like, 0)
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
_WIDTHS = ((22, max(8, IN_REGISTER)), (60, 16), (math.inf, 32))
"""The lanes to use up to so many operations."""
_COST_OF_A_FUNCTION = 15
_FIRST_PASS = """\
        for block in range(cohort.blocks):
            firing, total = flags(like, False), splat(like, -0.0)
            for chunk in range(BLOCK // WIDTH):
                column = first_column + block * BLOCK + chunk * WIDTH
                neuron = first_neuron + block * distance + chunk * WIDTH
                resting = load(held_until, column) >= now
{body}
            poison = fma(total, 0.0, poison)
            hot[hot_count] = block
            hot_count += bits(firing) != 0"""


def address(dynamics: Dynamics, state: Expr) -> str:
    return f"{dynamics.rows[state.args[0]]} * stride + column"


def neuron_writer(dynamics: Dynamics, constants: dict[Expr, int], uniform: bool) -> Writer:
    def read_constant(k: int) -> str:
        return f"constant{k}" if uniform else f"load(values{k}, neuron & mask{k})"

    writer = Writer(lambda state: f"load(state, {address(dynamics, state)})", read_constant, constants)
    writer.names[RESTING] = "resting"
    return writer


def step_lines(dynamics: Dynamics, writer: Writer) -> list[str]:
    """They need `resting`, add the watched states to `total`, and raise `firing` where the neuron may fire."""
    stepped = {state: writer.name(expr) for state, expr in dynamics.stepped.items()}
    for state in (state for state in dynamics.held if state in stepped):
        stepped[state] = writer.assign(f"select(resting, {writer.name(state)}, {stepped[state]})")
    writer.lines += [f"store(state, {address(dynamics, state)}, {name})" for state, name in stepped.items()]
    writer.lines += [f"total = total + {stepped[state]}" for state in dynamics.watched]
    writer.names = {expr: name for expr, name in writer.names.items() if not expr.varies} | stepped
    fires = writer.name(dynamics.fires)
    return [*writer.lines, f"firing = firing | {fires}"]


def reset_lines(dynamics: Dynamics, writer: Writer) -> list[str]:
    """They need `until` and `now`, and set `fires`."""
    fires = writer.name(dynamics.fires)
    writer.lines.append(f"fires = {fires} & (until < now)")
    changes = {state: (writer.name(value), writer.name(state)) for state, value in dynamics.reset.items()}
    for state, (new, old) in changes.items():
        writer.lines.append(f"store(state, {address(dynamics, state)}, select(fires, {new}, {old}))")
    return writer.lines


def table_lines(constants: dict[Expr, int]) -> list[str]:
    return [
        f"values{k}, mask{k} = cohort.constants[{k}].values, cohort.constants[{k}].mask" for k in constants.values()
    ]


def _first_pass(dynamics: Dynamics, writer: Writer) -> str:
    return _FIRST_PASS.format(body=indented(step_lines(dynamics, writer), 4))


@functools.cache
def neuron_program(dynamics: Dynamics) -> Program:
    constants: dict[Expr, int] = {}
    uniform_pass = _first_pass(dynamics, neuron_writer(dynamics, constants, uniform=True))
    uniform = [f"constant{k} = splat(like, values{k}[0])" for k in constants.values()]
    varied_pass = _first_pass(dynamics, neuron_writer(dynamics, constants, uniform=False))
    reset = indented(reset_lines(dynamics, neuron_writer(dynamics, constants, uniform=False)), 3)
    # A long chain of dependent operations needs several vectors in flight; a short one does better without the spills.
    cost = len(re.findall(r"[-+*/<>] x|fma|select|store", uniform_pass)) + _COST_OF_A_FUNCTION * uniform_pass.count(
        "maths."
    )
    width = next(width for most, width in _WIDTHS if cost <= most)
    source = _TEMPLATE.format(
        tables=indented(table_lines(constants), 1),
        uniform=indented(uniform, 2),
        uniform_pass=uniform_pass,
        varied_pass=varied_pass,
        reset=reset,
        rows=len(dynamics.rows),
    )
    return Program(PREAMBLE.format(width=width) + source, list(constants), cost)
