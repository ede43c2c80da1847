"""From the CPU's stages and tables to what the GPU's kernel works on."""

from typing import Any

import numpy as np

from fastnn_kernels import currents, drives, graded, probes, response, sources, spans
from fastnn_kernels.bundle import Bundle
from fastnn_kernels.cohort import Cohort, Constant
from fastnn_kernels.cuda.simulation.structures import (
    MOST_GRAINS,
    NO_UPDATE,
    POISSON_SOURCES,
    Gathering,
    Group,
    Pathway,
    Responding,
    Simulation,
)
from fastnn_kernels.learner import Learner, Targets, Work
from fastnn_kernels.listening import listen
from fastnn_kernels.release import Release, Transmitter
from fastnn_kernels.structures import Part, Table

from ... import devices
from ...model.plasticity import trace_rule
from ..component import Site, work_of
from ..connectome import Connectome
from ..dynamics import Dynamics
from ..layout import blocks_for
from .code import Rule, network_kernel
from .mirror import Role

_LISTS = {
    spans.feed_values: "feeds",
    drives.add_poisson_input: "poisson_inputs",
    currents.inject: "currents",
    currents.fill_normal: "normal_noises",
    currents.fill_uniform: "uniform_noises",
    graded.sum_inflow: "inflows",
    response.convolve: "convolutions",
    probes.sample: "publishers",
}
"""Where the bundle of each of the CPU's stages goes."""


def _roles(**names: str) -> dict[str, Role]:
    return {name: Role[role.upper()] for role, listed in names.items() for name in listed.split()}


_ROLES: dict[type[Bundle], dict[str, Role]] = {
    **{kind: _roles(fixed=" ".join(kind.fields)) for kind in (Group, Pathway, Gathering, Responding)},
    Simulation: _roles(fixed=" ".join(Simulation.fields), state="state"),
    Cohort: _roles(fixed="constants", parameters="refractory", state="held_until"),
    Constant: _roles(parameters="values"),
    sources.PoissonSources: _roles(parameters="per_step", state="allowance"),
    sources.Replay: _roles(fixed="steps spikes"),
    spans.Spans: _roles(fixed="addresses slots"),
    spans.Feed: _roles(fixed="table columns entries values"),
    drives.PoissonInput: _roles(fixed="spans", parameters="weights means"),
    currents.Injection: _roles(fixed="spans", parameters="mean std decay kick", state="level"),
    graded.Inflow: _roles(fixed="addresses weights narrow wide", state="history"),
    response.Convolution: _roles(fixed="kernel", state="future"),
    probes.Probe: _roles(fixed="addresses columns lengths samples"),
    Table: _roles(fixed="narrow wide", weights="weights"),
    Transmitter: _roles(fixed="table runs releases"),
    Release: _roles(learnt="share used last"),
    Learner: _roles(fixed="transmitter targets pre_rates pre_nearest work", learnt="extras seen last pre_traces"),
    Targets: _roles(fixed="column_of decays nearest", learnt="counts traces spike_steps spike_traces replayed"),
    Work: _roles(learnt="constants"),
}
"""What the device needs of each kind of bundle. The rest of a bundle's arrays stay on the host."""


class Plan:
    """The root of the bundles, and the kernel for them."""

    def __init__(self, site: Site, part: Part, connectome: Connectome) -> None:
        self._site, self._state = site, site.state.parts[0]
        self.simulation = sim = Simulation(site.dtype, state=self._state, slots=site.layout.slots)
        sim.arrived = np.zeros(self._state.size, site.dtype)
        self._used: set[str] = set()
        self._shapes: dict[Dynamics, int] = {}
        self._rules: dict[Rule, int] = {}
        self._add_stages(part)
        self._add_synapses(part, connectome)
        self.kernel = network_kernel(site.dtype, frozenset(self._used), tuple(self._shapes), tuple(self._rules))

    def roles_of(self, bundle: Bundle) -> dict[str, Role]:
        learns = any(bundle is each.transmitter.table for each in self.simulation.learning)
        return _ROLES[type(bundle)] | ({"weights": Role.LEARNT} if learns else {})

    def _add_stages(self, part: Part) -> None:
        sim, dtype = self.simulation, self._site.dtype
        lists: dict[str, list[Any]] = {name: [] for name in (*_LISTS.values(), "probes", "rate_feeds")}
        cohorts = {plan.first_slot: plan for plan in self._site.layout.cohorts}
        groups = {
            slot: Group(dtype, shape=NO_UPDATE, first_slot=slot, size=plan.size) for slot, plan in cohorts.items()
        }
        for function, bundle in map(work_of, part.stages + part.late_stages):
            if isinstance(bundle, Cohort):
                group, shape = groups[bundle.first_slot], cohorts[bundle.first_slot].dynamics
                assert shape is not None
                group.cohort, group.shape = bundle, self._shapes.setdefault(shape, len(self._shapes))
            elif function is sources.fire_poisson:
                groups[bundle.slots[0]].sources, groups[bundle.slots[0]].shape = bundle, POISSON_SOURCES
                self._used.add("sources")
            elif function is sources.replay:
                sim.replay = bundle
                self._used.add("replay")
            elif function is probes.sample and bundle.wrap < 0:
                lists["probes"].append(bundle)
            elif function is spans.feed_values and bundle.real == np.float64:
                lists["rate_feeds"].append(bundle)
            elif function in _LISTS:
                assert bundle.real == dtype, "the kernel would read its arrays as the network's reals"
                lists[_LISTS[function]].append(self._wrapped(bundle))
            elif function is not listen:
                devices.refuse(function.__name__)
        for name, bundles in lists.items():
            setattr(sim, name, bundles)
        self._used |= {name for name, bundles in lists.items() if bundles}
        sim.groups = [group for group in groups.values() for _ in range(blocks_for(group.size))]

    def _wrapped(self, bundle: Bundle) -> Bundle:
        if isinstance(bundle, graded.Inflow):
            return Gathering(bundle.real, inflow=bundle, first_rows=np.append(0, np.cumsum(bundle.lengths)))
        if isinstance(bundle, response.Convolution):
            address = (bundle.inputs.ctypes.data - self._state.ctypes.data) // self._state.itemsize
            return Responding(bundle.real, convolution=bundle, first_address=address, size=bundle.inputs.size)
        return bundle

    def _add_synapses(self, part: Part, connectome: Connectome) -> None:
        sim, dtype, runs = self.simulation, self._site.dtype, part.runs
        keys = np.repeat(np.arange(sim.slots) << 32, np.diff(part.first_run)) | runs["ticks"]
        order = np.argsort(keys, kind="stable")
        self.run_keys = keys[order]
        """An ascending number for each run's slot and delay."""
        sim.first_run, sim.runs = part.first_run, runs[order]
        delays = runs["ticks"] >> 1 if runs.size else np.ones(1)
        sim.shortest, sim.longest = int(delays.min()), int(delays.max())

        changing = {}
        for connection, transmission in connectome.transmissions.items():
            (transmitter,) = transmission.transmitters
            changing[transmitter.table] = pathway = Pathway(dtype, transmitter=transmitter, rule=-1)
            self._used.add("transmitter")
            if connection.learning:
                rule = trace_rule(connection.learning), connection.synapse.weights.low == 0
                pathway.learner, pathway.drifts = work_of(transmission.stages[0])[1], bool(rule[0].drift)
                pathway.rule = self._rules.setdefault(rule, len(self._rules))
                self._used.add("learning")
        has_runs = np.bincount(runs["table"], minlength=len(part.tables))  # graded tables have none
        sim.tables = [table if count else Table(dtype) for table, count in zip(part.tables, has_runs, strict=True)]
        sim.pathways = [changing.get(table) or Pathway(dtype, rule=-1) for table in part.tables]
        sim.learning = [each for each in changing.values() if each.rule >= 0]

        is_static = np.array([table not in changing for table in part.tables], bool)
        lengths = [
            runs["length"][is_static[runs["table"]]],
            *(each.transmitter.runs["length"] for each in changing.values()),
        ]
        sim.grain = (max(int(each.max(initial=0)) for each in lengths) // MOST_GRAINS).bit_length()
