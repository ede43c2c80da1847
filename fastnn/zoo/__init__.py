"""Published networks. Each function returns a `Network` with all spikes recorded.

`scale` multiplies the number of neurons and keeps each neuron's mean input. Smaller networks are more synchronous.
"""

from collections.abc import Callable

from ..model.network import Network
from .brunel import brunel
from .izhikevich import izhikevich
from .learning import plastic, song, vogels
from .microcircuit import microcircuit
from .vogels_abbott import coba, cobahh, cuba
from .wang import wang

NETWORKS: dict[str, Callable[..., Network]] = {
    each.__name__: each for each in (cuba, coba, cobahh, brunel, microcircuit, izhikevich, wang, plastic, song, vogels)
}

__all__ = [
    "NETWORKS",
    "brunel",
    "coba",
    "cobahh",
    "cuba",
    "izhikevich",
    "microcircuit",
    "plastic",
    "song",
    "vogels",
    "wang",
]
