"""Writing the source of a plasticity rule's changes, which work on rows of synapses."""

import functools

from fastnn_kernels.learner import FIRST_COLUMN, IDLE, ROW, SINCE_PRE, WORK_WIDTH

from ..model.algebra import substitute
from ..model.expression import DT, Expr, node
from ..model.functions import exp, maximum
from ..model.plasticity import ELAPSED, TracedRule
from ..model.tracing import WEIGHT, Assignments
from .writer import PREAMBLE, Program, Writer, indented

STEPS_SINCE_PRE, IDLE_STEPS = node("state", "(since pre)"), node("state", "(idle)")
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


def at_last_spike(trace: Expr) -> Expr:
    """The state that holds a presynaptic trace as it was just after the run's last spike."""
    return node("state", f"(last {trace.args[0]})")


def rule_changes(rule: TracedRule, never_negative: bool) -> dict[str, dict[Expr, Expr]]:
    """The new value of each column that `on_pre`, `on_post` and `drift` change, with the drift until then."""
    decayed = {
        trace: at_last_spike(trace) * exp(STEPS_SINCE_PRE * (-DT / node("parameter", tau_name(trace))))
        for trace in rule.pre_traces
    }
    drifted = {state: substitute(value, {ELAPSED: IDLE_STEPS * DT}) for state, value in rule.drift}

    def after(changes: Assignments, traces: dict[Expr, Expr]) -> dict[Expr, Expr]:
        new = drifted | {state: substitute(value, drifted | traces) for state, value in changes}
        if never_negative and WEIGHT in new:
            new[WEIGHT] = maximum(new[WEIGHT], 0)
        return new

    return {"on_pre": after(rule.on_pre, {}), "on_post": after(rule.on_post, decayed), "drift": after((), {})}


@functools.cache
def rule_program(rule: TracedRule, never_negative: bool) -> Program:
    """The source defines `on_pre`, `on_post` and `drift`."""
    rows = {STEPS_SINCE_PRE: SINCE_PRE, IDLE_STEPS: IDLE}
    rows |= {state: FIRST_COLUMN + k for k, state in enumerate(rule.columns + rule.post_traces)}
    shared = {state: k for k, state in enumerate((*map(at_last_spike, rule.pre_traces), *rule.pre_traces))}
    constants: dict[Expr, int] = {}

    def read_state(state: Expr) -> str:
        return (
            f"splat(like, pre_traces[{shared[state]}])" if state in shared else f"load(rows, {rows[state] * ROW} + at)"
        )

    def function(name: str, new: dict[Expr, Expr]) -> str:
        writer = Writer(read_state, lambda k: f"splat(like, constants[{k}])", constants)
        stores = [f"store(rows, {rows[state] * ROW} + at, {writer.name(value)})" for state, value in new.items()]
        return _TEMPLATE.format(name=name, body=indented(writer.lines + stores, 2))

    functions = [function(name, new) for name, new in rule_changes(rule, never_negative).items()]
    return Program(PREAMBLE.format(width=WORK_WIDTH) + "".join(functions), list(constants))
