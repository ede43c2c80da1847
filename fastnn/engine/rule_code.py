"""Writing the source of a plasticity rule's changes, which work on rows of synapses."""

import functools

from fastnn_kernels.learner import FIRST_COLUMN, IDLE, ROW, SINCE_PRE, WORK_WIDTH

from ..model.algebra import substitute
from ..model.expression import DT, Expr, node
from ..model.functions import exp, maximum
from ..model.plasticity import ELAPSED, TracedRule
from ..model.tracing import WEIGHT, Assignments
from .writer import PREAMBLE, Program, Writer, indented

_SINCE_PRE, _IDLE = node("state", "(since pre)"), node("state", "(idle)")
_TEMPLATE = """

def {name}(work, count):
    rows, constants, pre_traces = work.rows, work.constants, work.pre_traces
    like = load(rows, 0)
    for chunk in range((count + WIDTH - 1) // WIDTH):
        at = chunk * WIDTH
{body}
"""


def tau_name(trace: Expr) -> str:
    """The parameter that holds a trace's time constant."""
    return f"(tau of {trace.args[0]})"


@functools.cache
def rule_program(rule: TracedRule, never_negative: bool) -> Program:
    """The source defines `on_pre`, `on_post` and `drift`."""
    rows = {_SINCE_PRE: SINCE_PRE, _IDLE: IDLE}
    rows |= {state: FIRST_COLUMN + k for k, state in enumerate(rule.columns + rule.post_traces)}
    at_last_spike = {trace: node("state", f"(last {trace.args[0]})") for trace in rule.pre_traces}
    shared = {state: k for k, state in enumerate((*at_last_spike.values(), *rule.pre_traces))}
    decayed = {
        trace: last * exp(_SINCE_PRE * (-DT / node("parameter", tau_name(trace))))
        for trace, last in at_last_spike.items()
    }
    drifted = {state: substitute(value, {ELAPSED: _IDLE * DT}) for state, value in rule.drift}
    constants: dict[Expr, int] = {}

    def read_state(state: Expr) -> str:
        return (
            f"splat(like, pre_traces[{shared[state]}])" if state in shared else f"load(rows, {rows[state] * ROW} + at)"
        )

    def function(name: str, changes: Assignments, traces: dict[Expr, Expr]) -> str:
        new = drifted | {state: substitute(value, drifted | traces) for state, value in changes}
        if never_negative and WEIGHT in new:
            new[WEIGHT] = maximum(new[WEIGHT], 0)
        writer = Writer(read_state, lambda k: f"splat(like, constants[{k}])", constants)
        stores = [f"store(rows, {rows[state] * ROW} + at, {writer.name(value)})" for state, value in new.items()]
        return _TEMPLATE.format(name=name, body=indented(writer.lines + stores, 2))

    functions = [
        function("on_pre", rule.on_pre, {}),
        function("on_post", rule.on_post, decayed),
        function("drift", (), {}),
    ]
    return Program(PREAMBLE.format(width=WORK_WIDTH) + "".join(functions), list(constants))
