"""Making sure that all ranks build the same network."""

from collections.abc import Iterator

import numpy as np

from ..model import space
from ..model.definition import NeuronModel
from ..model.description import Description, checksum, matched
from ..model.network import Network
from .ranks import Ranks

_REMEDY = "Every rank must describe the same one."


def agreed(network: Network, ranks: Ranks) -> Network:
    """The first rank's, which gives its seed to those that have none."""
    if ranks.count == 1:
        return network
    described = ranks.from_first(Description(network).plain)
    if not ranks.is_first:
        network = matched(network, described, "Rank 0's description", _REMEDY)
    if len(set(ranks.gather(checksum(list(_samples_of_functions(network)))))) > 1:
        raise ValueError(f"A function in the network gives other values on some ranks than on others. {_REMEDY}")
    return network


def _samples_of_functions(network: Network) -> Iterator[np.ndarray | None]:
    """A description has only their names."""
    for population in network.populations:
        yield population.model.response(network.dt) if isinstance(population.model, NeuronModel) else None
    for each in network.connections:
        for function in filter(callable, (each.weight, each.delay, getattr(each.rule, "profile", None))):
            yield space.of_distance(function, space.sampled_distances(each.source, each.target), "connect")
