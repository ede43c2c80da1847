"""Writing a network's models as device functions, from the same lines and expressions as the CPU's."""

import functools
from collections.abc import Sequence

import numpy as np

from fastnn_kernels.cuda.simulation.loop import stepping
from fastnn_kernels.cuda.target import Kernel
from fastnn_kernels.generated import define

from ...model.expression import Expr, node
from ...model.plasticity import TracedRule
from ..dynamics import Dynamics
from ..neuron_code import address, neuron_program, neuron_writer, reset_lines, step_lines, table_lines
from ..rule_code import IDLE_STEPS, STEPS_SINCE_PRE, at_last_spike, rule_changes, rule_program
from ..writer import Writer, indented

Rule = tuple[TracedRule, bool]
"""With whether its weights are never negative."""

_PREAMBLE = """\
from fastnn_kernels.cuda.simulation import maths
from fastnn_kernels.cuda.simulation.firing import find_fault
from fastnn_kernels.cuda.simulation.plasticity import pre_trace
from fastnn_kernels.cuda.simulation.scalars import flags, fma, load, select, splat, store
from fastnn_kernels.cuda.target import device_function
"""
_FUNCTION = """

@device_function
def {name}({arguments}):
{body}
"""
_UPDATE_ARGUMENTS = "sim, cohort, neuron, column, step"
_UPDATE = """\
    state, arrived, stride, now = sim.state, sim.arrived, cohort.stride, step - cohort.epoch
    like, until = state[column], cohort.held_until[column]
    resting, firing, total = until >= now, False, splat(like, 0)
{step}
    spikes = 0
    if firing and not resting:
{reset}
        cohort.held_until[column], spikes = cohort.refractory[neuron & cohort.refractory_mask] + now, 1
    if total - total != splat(like, 0):
        find_fault(sim, column, {rows}, stride, step)
{inputs}
    return spikes"""
_RULE_ARGUMENTS = "learner, run, synapse, traces_at, since_pre, idle"
_RULE_START = [
    "weights, constants, targets = learner.transmitter.table.weights, learner.work.constants, learner.targets",
    "like = weights[synapse]",
]


def _update(dynamics: Dynamics) -> str:
    constants = {expr: k for k, expr in enumerate(neuron_program(dynamics).constants)}
    writer, names, taken = neuron_writer(dynamics, constants, uniform=False), list(dynamics.rows), []
    for row, is_late in dynamics.inputs:
        state = node("state", names[row])
        at = address(dynamics, state)
        amount = writer.assign(f"arrived[{at}]")
        taken += [f"if {amount} != splat(like, 0):", f"    arrived[{at}] = splat(like, 0)"]
        if is_late:
            taken.append(f"    state[{at}] += {amount}")
        else:
            writer.names[state] = writer.assign(f"state[{at}] + {amount}")
            writer.lines += [f"state[{at}] = {writer.names[state]}"] * (state not in dynamics.stepped)
    step = [*table_lines(constants), *step_lines(dynamics, writer)]
    resetter = neuron_writer(dynamics, constants, uniform=False)
    resetter.lines = [""] * len(writer.lines)  # so that its names are new ones
    reset = filter(None, reset_lines(dynamics, resetter))
    return _UPDATE.format(step=indented(step, 1), reset=indented(reset, 2), rows=len(names), inputs=indented(taken, 1))


def _change(name: str, rule: TracedRule, never_negative: bool) -> str:
    weight, *extras = rule.columns
    places: dict[Expr, str] = {weight: "weights[synapse]"}
    places |= {state: f"learner.extras[{k} * weights.size + synapse]" for k, state in enumerate(extras)}
    places |= {STEPS_SINCE_PRE: "splat(like, since_pre)", IDLE_STEPS: "splat(like, idle)"}
    for k, trace in enumerate(rule.pre_traces):
        places[trace] = f"splat(like, pre_trace(learner, run, {k}))"
        places[at_last_spike(trace)] = f"splat(like, learner.pre_traces[run * {len(rule.pre_traces)} + {k}])"
    traces, apart = ("traces", "width") if name == "on_pre" else ("spike_traces", "spike_steps.size")
    places |= {
        trace: f"targets.{traces}[traces_at + {k} * targets.{apart}]" for k, trace in enumerate(rule.post_traces)
    }
    constants = {expr: k for k, expr in enumerate(rule_program(rule, never_negative).constants)}
    writer = Writer(places.__getitem__, lambda k: f"constants[{k}]", constants)
    changes = rule_changes(rule, never_negative)[name]
    stores = [f"{places[state]} = {writer.name(value)}" for state, value in changes.items()]
    return indented([*_RULE_START, *writer.lines, *stores], 1)


def _one_of(name: str, arguments: str, bodies: Sequence[str], otherwise: str) -> str:
    """A function that takes the number of the body to run, and then the arguments."""
    source, calls = "", []
    for k, body in enumerate(bodies):
        source += _FUNCTION.format(name=f"{name}{k}", arguments=arguments, body=body)
        calls += [f"if which == {k}:", f"    return {name}{k}({arguments})"]
    return source + _FUNCTION.format(name=name, arguments=f"which, {arguments}", body=indented([*calls, otherwise], 1))


@functools.cache
def network_kernel(
    dtype: np.dtype, used: frozenset[str], shapes: tuple[Dynamics, ...], rules: tuple[Rule, ...]
) -> Kernel:
    """Networks with the same kinds of parts share one, whatever their sizes and values."""
    source = _PREAMBLE + _one_of("update", _UPDATE_ARGUMENTS, [_update(shape) for shape in shapes], "return 0")
    for name in ("on_pre", "on_post"):
        source += _one_of(name, _RULE_ARGUMENTS, [_change(name, *rule) for rule in rules], "return None")
    module = define(source, "update").py_func.__globals__  # type: ignore[attr-defined]
    return stepping(dtype.type, used, module["update"], module["on_pre"], module["on_post"])
