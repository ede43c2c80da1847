"""A network's parts as tables, for a notebook."""

from typing import TYPE_CHECKING

from ..clock import NEVER
from .display import html_page, html_table
from .handles import Connection, Drive, Recorder
from .population import Neurons, Population
from .values import shown

if TYPE_CHECKING:
    from .network import Network


def overview(network: "Network") -> str:
    def when(handle: Drive | Recorder) -> str:
        start, stop = (f"{network.clock.time(steps):.12g}" for steps in (handle.start, handle.stop))
        return f"from {start}" if handle.stop == NEVER else f"{start} to {stop}"

    def drive(each: Drive) -> list[object]:
        return [each.name or "", _part(each.target), each.input, when(each)]

    def recorder(each: Recorder) -> list[object]:
        every = f"{network.clock.time(each.every):.12g}" if each.variable else ""
        return [each.filed_under, _part(each.target), each.subject, every, when(each)]

    wiring = ["Connection", "Source", "Target", "Rule", "Synapses", "Synapse", "Weight", "Delay (ms)", "Plasticity"]
    return html_page(
        network,
        html_table(["Population", "Neurons", "Model", "Initial values"], network.populations, _population),
        html_table(wiring, network.connections, _connection),
        html_table(["Drive", "Target", "Input", "Time (ms)"], network.drives, drive),
        html_table(["Recording", "Of", "Variable", "Every (ms)", "Time (ms)"], network.recorders, recorder),
    )


def _population(each: Population) -> list[object]:
    initial = ", ".join(f"{name}={shown(value)}" for name, value in each.initial.items())
    return [each.name, f"{each.size:,}", each.model, initial]


def _connection(each: Connection) -> list[object]:
    ends = [each.name or "", _part(each.source), _part(each.target)]
    delay = "" if each.return_channel else shown(each.delay)
    plasticity = ", ".join(map(repr, each.plasticity))
    return [*ends, each.rule, f"{round(each.count):,}", each.synapse, shown(each.weight), delay, plasticity]


def _part(part: Neurons | Connection) -> str:
    if isinstance(part, Connection):
        return part.name or f"{_part(part.source)} to {_part(part.target)}"
    name, chosen = part.population.name, part.chosen
    if part is part.population:
        return name
    is_span = isinstance(chosen, range) and chosen.step == 1
    return f"{name}[{chosen[0]}:{chosen[-1] + 1}]" if is_span and chosen else f"{len(part):,} of {name}"
