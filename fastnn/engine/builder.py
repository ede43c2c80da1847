"""From a network's description to a machine that is ready to step."""

from fastnn_kernels.structures import Outbox, Part

from ..model.handles import Drive
from ..model.network import Network
from ..model.population import Population
from ..model.sources import PoissonSource
from ..model.values import Concrete
from . import sizing
from .cohorts import NeuronCohort, drawn_parameters
from .component import Component, Site
from .drives import DriveLayer, drive_layers
from .layout import CohortPlan, Layout
from .projections import plan_projections
from .recorder import Buffers, recordings_of
from .sources import PoissonCohort, ReplayCohort
from .state import State
from .stepper import Stepper
from .synapses import Connectome
from .team import Team


class Built:
    """Everything that one simulator runs on."""

    def __init__(self, network: Network, threads: int, show_progress: bool | None) -> None:
        layout, dtype = Layout(network, threads), network.dtype
        sizing.check_neurons(network, layout)
        projections = plan_projections(network.connections, layout, network.clock)
        sizing.check_synapses(network, layout, projections)

        self.state = State(layout, dtype)
        self.site = site = Site(
            network.clock, network.seed, dtype, layout, self.state, [Outbox(dtype) for _ in range(threads)]
        )
        parameters = {population: drawn_parameters(site, population) for population in network.populations}
        self.state.initialise(network, parameters)
        self.cohorts = {plan: _cohort(site, plan, parameters) for plan in layout.cohorts}
        self.replay = next((each for each in self.cohorts.values() if isinstance(each, ReplayCohort)), None)
        layers = drive_layers(site, network.drives)
        self.drives: dict[Drive, DriveLayer] = {drive: layer for layer in layers for drive in layer.drives}
        self._components: list[Component] = [*self.cohorts.values(), *layers]
        self.recordings = recordings_of(network)
        self.buffers = Buffers(site, network, self.recordings)

        early: list[Component] = [*(layer for layer in layers if not layer.late), *self.cohorts.values()]
        parts = [
            Part(
                dtype,
                stages=[component.stages[part] for component in early],
                late_stages=[layer.stages[part] for layer in layers if layer.late] + self.buffers.stages(part),
            )
            for part in range(threads)
        ]
        team = Team(threads)
        self.connections = len(network.connections)
        self.connectome = Connectome(site, projections, parts, team, show_progress)
        self.stepper = Stepper(site, parts, self.buffers.spikes.log, team, sizing.step_seconds(network) + 1e-7)

    def begin_trial(self, trial: int) -> None:
        for component in self._components:
            component.begin_trial(trial)
        self.buffers.begin_trial()
        self.sync_epoch()

    def sync_epoch(self) -> None:
        for cohort in self.cohorts.values():
            for bundle in cohort.bundles if isinstance(cohort, NeuronCohort) else ():
                bundle.epoch = self.state.epoch


def _cohort(
    site: Site, plan: CohortPlan, parameters: dict[Population, dict[str, Concrete]]
) -> NeuronCohort | PoissonCohort | ReplayCohort:
    if plan.dynamics is not None:
        return NeuronCohort(site, plan, parameters)
    if isinstance(next(iter(plan.offsets)).model, PoissonSource):
        return PoissonCohort(site, plan, parameters)
    return ReplayCohort(site, plan)
