"""Neurons that one generated kernel updates, and their parameters."""

from collections.abc import Collection
from typing import Any

import numpy as np

from fastnn_kernels.bundle import aligned_zeros
from fastnn_kernels.cohort import Cohort, Constant
from fastnn_kernels.generated import define
from fastnn_kernels.structures import BLOCK

from ..clock import LONGEST_REFRACTORY
from ..model.expression import DT, Expr
from ..model.population import Neurons, Population
from ..model.values import Concrete
from .component import Component, Site, stage
from .constants import evaluate
from .layout import CohortPlan, blocks_for
from .neuron_code import neuron_program
from .shares import in_memory
from .streams import realise, stream_key


def drawn_parameters(site: Site, population: Population) -> dict[str, Concrete]:
    """The parameters of a population's model and of its synapses, with the distributions drawn."""
    model, channels = population.model, site.layout.channels[population]
    owners = [
        ("", type(model), model.parameter_values),
        *((f"{k}.", each.kinetics, each.values) for k, each in enumerate(channels)),
    ]
    drawn = {}
    for prefix, model_class, given in owners:
        for name, value in given.items():
            key = stream_key(site.seed, "parameter", population.name, prefix + name)
            what = f"{population.name!r}: {name}"
            drawn[prefix + name] = realise(value, key, population.indices, model_class.parameters[name].domain, what)
    model.check(drawn)
    return drawn


def _collapsed(value: Concrete) -> Concrete:
    """One number where all neurons have the same, which takes the faster path."""
    return float(value[0]) if isinstance(value, np.ndarray) and (value == value[0]).all() else value


class Parameters:
    """The values of a cohort's parameters: each a number, or an array over the whole cohort."""

    def __init__(self, plan: CohortPlan, drawn: dict[Population, dict[str, Concrete]]) -> None:
        self._plan = plan
        self.values: dict[str, Concrete] = {}
        self._changed: set[str] = set()
        for name in drawn[next(iter(plan.offsets))]:
            spread = [np.broadcast_to(drawn[population][name], population.size) for population in plan.offsets]
            self.values[name] = _collapsed(np.concatenate(spread))

    def _positions(self, neurons: Neurons) -> np.ndarray:
        return self._plan.offsets[neurons.population] + neurons.indices

    def of(self, neurons: Neurons, name: str) -> Concrete:
        value = self.values[name]
        return value[self._positions(neurons)] if isinstance(value, np.ndarray) else value

    def set(self, neurons: Neurons, name: str, value: Concrete) -> None:
        if isinstance(value, np.ndarray) or len(neurons) < self._plan.size:
            whole = np.full(self._plan.size, self.values[name])
            whole[self._positions(neurons)] = value
            value = _collapsed(whole)
        self.values[name] = value
        self._changed.add(name)

    def save(self) -> dict[str, Any]:
        return {name: self.values[name] for name in sorted(self._changed)}

    def load(self, saved: dict[str, Any]) -> None:
        self.values |= saved
        self._changed |= saved.keys()


class NeuronCohort(Component):
    def __init__(self, site: Site, plan: CohortPlan, drawn: dict[Population, dict[str, Concrete]]) -> None:
        assert plan.dynamics is not None
        self._site, self._size = site, plan.size
        self._program = neuron_program(plan.dynamics)
        self.parameters = Parameters(plan, drawn)
        self._known: dict[Expr, Any] = {}
        self._constants = [Constant(site.dtype) for _ in self._program.constants]
        self._bundles = [self._bundle(plan, part) for part in range(site.layout.parts)]
        self._derive({"refractory", DT.args[0], *self.parameters.values})
        update = define(self._program.source, "update")
        self.stages = [stage(update, bundle) for bundle in self._bundles]

    def set(self, neurons: Neurons, changes: dict[str, Concrete]) -> None:
        for name, value in changes.items():
            self.parameters.set(neurons, name, value)
        self._derive(changes)

    def refresh(self, step: int) -> None:
        for bundle in self._bundles:
            bundle.epoch = self._site.state.epoch

    def save(self) -> dict[str, Any]:
        return self.parameters.save()

    def load(self, saved: dict[str, Any], step: int) -> None:
        self.parameters.load(in_memory(saved))
        self._derive(saved)

    def _bundle(self, plan: CohortPlan, part: int) -> Cohort:
        site, blocks = self._site, self._site.layout.blocks_of(plan, part)
        return Cohort(
            site.dtype,
            state=site.state.parts[part],
            stride=site.layout.stride,
            held_until=site.state.held_until[part],
            first_column=blocks.start // blocks.step * BLOCK,
            blocks=len(blocks),
            first_slot=plan.first_slot,
            first_neuron=blocks.start * BLOCK - plan.first_slot,
            block_distance=blocks.step * BLOCK,
            size=plan.size,
            constants=self._constants,
            hot=aligned_zeros(len(blocks) + 1, np.int64),
            outbox=site.outboxes[part],
        )

    def _derive(self, changed: Collection[str]) -> None:
        """Work out again whatever depends on the changed parameters."""

        def is_stale(expr: Expr) -> bool:
            return not expr.leaves or any(leaf.args[0] in changed for leaf in expr.leaves)

        clock, values = self._site.clock, self.parameters.values
        known = {expr: value for expr, value in self._known.items() if not is_stale(expr)}
        for expr, constant in zip(self._program.constants, self._constants, strict=True):
            if is_stale(expr):
                value = evaluate(expr, values | {DT.args[0]: clock.dt}, known)
                constant.values, constant.mask = self._lanes(value, self._site.dtype, vars(constant).get("values"))
        self._known = {expr: value for expr, value in known.items() if expr.op == "integral"}
        if "refractory" in changed:
            steps = clock.nearest_steps(values.get("refractory", 0.0), "refractory", LONGEST_REFRACTORY)
            lanes = self._lanes(steps, np.int32)
            for bundle in self._bundles:
                bundle.refractory, bundle.refractory_mask = lanes
        for bundle in self._bundles:
            bundle.uniform = not any(constant.mask for constant in self._constants)

    def _lanes(self, value: Concrete, dtype: Any, old: np.ndarray | None = None) -> tuple[np.ndarray, int]:
        """The value as a kernel reads it, and the mask for its index. Ghosts copy the last neuron."""
        size = blocks_for(self._size) * BLOCK if isinstance(value, np.ndarray) else BLOCK
        lanes = old if old is not None and old.size == size else aligned_zeros(size, dtype)
        if isinstance(value, np.ndarray):
            lanes[: self._size], lanes[self._size :] = value, value[-1]
            return lanes, -1
        lanes[:] = value
        return lanes, 0
