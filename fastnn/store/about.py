"""What a run says about itself, beside its recordings."""

import platform
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ..model.description import Description
from ..model.network import Network
from . import tree

if TYPE_CHECKING:
    import h5py

UNITS = {"time": "ms", "potential": "mV", "current": "pA", "capacitance": "pF", "conductance": "nS", "rate": "Hz"}
_LIBRARIES = ("fastnn", "numpy", "numba", "llvmlite")


class About:
    def __init__(self, network: Network, metadata: Mapping[str, Any] | None) -> None:
        if not isinstance(metadata, Mapping | None):
            raise TypeError(f"metadata={metadata!r} must be a dict.")
        versions = {name: sys.modules[name].__version__ for name in _LIBRARIES}
        versions |= {"python": platform.python_version(), "system": f"{platform.system()} {platform.machine()}"}
        self._plain = {"metadata": tree.copied(metadata or {}, "metadata"), "versions": versions, "units": UNITS}
        self._description = Description(network)

    def __getitem__(self, subject: str) -> dict[str, Any]:
        return self._description.plain if subject == "description" else tree.copied(self._plain[subject], subject)

    def write(self, file: "h5py.File") -> None:
        for subject in ("description", *self._plain):
            tree.write(file.create_group(subject), self[subject], subject)
