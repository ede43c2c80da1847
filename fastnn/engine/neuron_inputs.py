"""The stages that a neuron model may need beside its update: its noise, and its own response to spikes."""

import numpy as np

from fastnn_kernels.bundle import aligned_zeros
from fastnn_kernels.currents import fill_normal, fill_uniform
from fastnn_kernels.lanes import WIDTH
from fastnn_kernels.response import Convolution, convolve
from fastnn_kernels.structures import BLOCK

from .. import machine
from .component import Component, Phase, Site, stage
from .inputs import SpanLayout
from .layout import CohortPlan
from .shares import Share
from .streams import stream_key


class Noise(Component):
    phase = Phase.BEFORE_UPDATE

    def __init__(self, site: Site, plan: CohortPlan, row: int, kind: str) -> None:
        self._seed, self._row = site.seed, row
        self._spans = SpanLayout(site, plan.first_slot + np.arange(plan.size), row)
        self.stages = [stage(fill_uniform if kind == "uniform" else fill_normal, each) for each in self._spans.bundles]

    def begin_trial(self, trial: int) -> None:
        self._spans.set_key(stream_key(self._seed, "noise", self._row, trial))


class Response(Component):
    phase = Phase.BEFORE_UPDATE

    def __init__(self, site: Site, plan: CohortPlan, row: int, samples: np.ndarray) -> None:
        padded = np.pad(samples, (0, -samples.size % WIDTH)).astype(site.dtype)
        machine.require_memory(plan.size * padded.nbytes, "This epsilon", "Shorten epsilon_length.")
        self._bundles, self._shares = [], []
        for part, state in enumerate(site.state.parts):
            blocks = site.layout.blocks_of(plan, part)
            first = row * site.layout.stride + blocks.start // blocks.step * BLOCK
            inputs = state[first : first + len(blocks) * BLOCK]
            future = aligned_zeros(inputs.size * padded.size, site.dtype)
            self._bundles.append(Convolution(site.dtype, inputs=inputs, kernel=np.tile(padded, 2), future=future))
            slots = site.layout.own_slots(plan, part)
            self._shares.append({"keys": slots, "future": future.reshape(-1, padded.size).T})
        self.stages = [stage(convolve, bundle) for bundle in self._bundles]

    def begin_trial(self, trial: int) -> None:
        for bundle in self._bundles:
            bundle.future[:] = 0

    def shares(self) -> list[Share]:
        return self._shares


def neuron_inputs(site: Site, plan: CohortPlan) -> list[Component]:
    if plan.dynamics is None:
        return []
    components: list[Component] = [Noise(site, plan, row, kind) for row, kind in plan.dynamics.noises]
    if plan.response is not None:
        (population,) = plan.offsets
        jumps = (channel for channel in site.layout.channels[population] if not channel.traced.states)
        components += [
            Response(site, plan, site.layout.input_of(population, channel)[0], plan.response) for channel in jumps
        ]
    return components
