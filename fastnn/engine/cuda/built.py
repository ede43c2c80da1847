"""A network on a GPU, as the simulator sees it: whatever touches the host's arrays first tells the mirror."""

from collections.abc import Collection
from typing import Any

import numpy as np

from ... import devices
from ...model.handles import Connection
from ...model.network import Network
from ..access import Access
from ..builder import Built
from ..connectome import Synapses
from ..ranks import Ranks
from .mirror import Mirror, Role
from .stepper import CudaStepper


class CudaBuilt(Built):
    mirror: Mirror

    def _new_stepper(self, *arguments: Any) -> CudaStepper:
        stepper = CudaStepper(self.connectome, self.buffers, *arguments)
        self.mirror = stepper.mirror
        return stepper

    def restart(self, kept: Collection[str]) -> None:
        self.mirror.edit(Role.STATE | Role.LEARNT)
        super().restart(kept)

    def begin_trial(self, trial: int) -> None:
        self.mirror.edit(Role.STATE)
        super().begin_trial(trial)

    def prepare(self, step: int) -> None:
        if self.was_set or self.state.epoch_is_over(step):
            self.mirror.edit(Role.STATE)
        super().prepare(step)

    def save(self, step: int) -> dict[str, Any]:
        self.mirror.read(~Role.FIXED)
        return super().save(step)

    def load(self, saved: dict[str, Any], step: int, trial: int, events: int) -> None:
        self.mirror.edit(~Role.FIXED)
        super().load(saved, step, trial, events)


class CudaAccess(Access):
    def __init__(self, network: Network, built: CudaBuilt) -> None:
        super().__init__(network, built)
        self._mirror = built.mirror

    def get(self, owner: Any, name: str) -> np.ndarray:
        self._mirror.read(_roles_of(owner))
        return super().get(owner, name)

    def set(self, owner: Any, changes: dict[str, Any]) -> None:
        self._mirror.edit(_roles_of(owner))
        super().set(owner, changes)

    def synapses(self, connection: Connection) -> Synapses:
        self._mirror.read(_roles_of(connection))
        return super().synapses(connection)

    def normalise(self, connection: Connection, total: float) -> None:
        self._mirror.edit(_roles_of(connection))
        super().normalise(connection, total)


def build_on_gpu(network: Network, ranks: Ranks, show_progress: bool | None) -> tuple[Built, Access]:
    if ranks.count > 1:
        devices.refuse("A simulation over several MPI ranks (comm=)")
    built = CudaBuilt(network, 1, ranks, show_progress)
    return built, CudaAccess(network, built)


def _roles_of(owner: Any) -> Role:
    if isinstance(owner, Connection):
        return Role.LEARNT if owner.learning else Role.WEIGHTS
    return Role.STATE | Role.PARAMETERS
