"""Published networks. Each function returns a `Network` with all spikes recorded.

`scale` multiplies the number of neurons and keeps each neuron's number of inputs, so rates stay about the same.
"""

from collections.abc import Callable

from ..model.network import Network
from .brunel import brunel
from .microcircuit import microcircuit
from .vogels_abbott import coba, cuba

NETWORKS: dict[str, Callable[..., Network]] = {each.__name__: each for each in (cuba, coba, brunel, microcircuit)}

__all__ = ["NETWORKS", "brunel", "coba", "cuba", "microcircuit"]
