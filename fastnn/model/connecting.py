"""Checking what `Network.connect` is given."""

from typing import Any

import numpy as np

from .. import checks
from ..clock import LONGEST_DELAY, Clock
from . import space, values
from .definition import SynapseModel
from .distributions import Distribution
from .handles import Connection, PerSynapse
from .plasticity import PlasticityRule, ShortTerm, trace_rule
from .population import Neurons
from .synapses import GapJunction
from .wiring import Bernoulli, Matrix, Rule, SameAs

LONGEST_DENDRITIC_DELAY = 2**12
_PROBED_DISTANCES = 2**14


def make_connection(
    clock: Clock, index: int, ends: tuple[Neurons, Neurons], rule: Rule, synapse: SynapseModel, given: dict[str, Any]
) -> Connection:
    """`given` has the keywords of `connect`. The populations gain their channels only once all else is checked."""
    source, target = ends
    count = rule.count(source, target)
    learning, releases = _plasticity(given["plasticity"], synapse)
    is_gap = isinstance(synapse, GapJunction)
    carries = "v" if is_gap else "output" if "output" in source.population.model.states else None
    if carries and (learning or releases):
        raise ValueError(
            "connect: plasticity and NMDA need spikes, which gap junctions and graded neurons do not send."
        )
    if is_gap and given["delay"] is not None:
        raise ValueError("connect: a GapJunction has no delay; leave it out.")
    weight, domain = given["weight"], weight_domain(synapse, learning)
    if weight is None and not isinstance(rule, Matrix):
        raise TypeError("connect needs weight=, in the synapse's unit.")
    delay = clock.dt if given["delay"] is None else given["delay"]
    weight = _per_synapse(
        rule.values if weight is None and isinstance(rule, Matrix) else weight, "weight", domain, ends, rule
    )
    delay = _per_synapse(
        delay, "delay", checks.ANY_NUMBER if isinstance(delay, Distribution) else checks.NON_NEGATIVE, ends, rule
    )
    _check_delay(delay, clock, longest_delay(learning))
    if is_gap and "v" not in source.population.model.states:
        raise ValueError(f"connect: {source.population.name!r} has no v for a GapJunction to couple; choose neurons.")
    channel = target.population.open_channel(synapse, target)
    return_channel = source.population.open_channel(synapse, source) if is_gap else None
    return Connection(
        given["name"],
        index,
        source,
        target,
        rule,
        synapse,
        channel,
        weight,
        delay,
        count,
        learning,
        releases,
        carries,
        return_channel,
    )


def weight_domain(synapse: SynapseModel, learning: PlasticityRule | None) -> checks.Domain:
    allowed = synapse.weights
    if learning is None:
        return allowed
    low, high = learning.bounds()
    low, high = max(low, allowed.low), min(high, allowed.high)
    if (low, high) == (allowed.low, allowed.high):
        return allowed
    limits = [f"at least {low:g}"] * (low > checks.FINITE.low) + [f"at most {high:g}"] * (high < checks.FINITE.high)
    return checks.Domain(f"{' and '.join(limits)}, the bounds of {type(learning).__name__}", low, high)


def longest_delay(learning: PlasticityRule | None) -> int:
    return LONGEST_DENDRITIC_DELAY if learning and learning.delay == "dendritic" else LONGEST_DELAY


def _plasticity(given: Any, synapse: SynapseModel) -> tuple[PlasticityRule | None, tuple[ShortTerm, ...]]:
    listed = list(given) if isinstance(given, list | tuple) else [given] * (given is not None)
    releases = [each for each in listed if isinstance(each, ShortTerm)]
    example = "a rule such as STDP(...), a ShortTerm(...), or a list with one of each"
    rules = [
        checks.instance(each, PlasticityRule, "connect: plasticity", example) for each in listed if each not in releases
    ]
    if len(rules) > 1 or len(releases) > 1:
        raise ValueError(f"connect: plasticity={given} must be {example}.")
    for rule in rules:
        trace_rule(rule)
    return next(iter(rules), None), tuple(filter(None, [*releases, synapse.release()]))


def _per_synapse(value: Any, name: str, domain: checks.Domain, ends: tuple[Neurons, Neurons], rule: Rule) -> PerSynapse:
    what, matrix = f"connect: {name}", (len(ends[0]), len(ends[1]))
    if callable(value):
        remedy = "Give a distribution, or draw a (source, target) matrix yourself."
        space.check_repeatable(value, space.sampled_distances(*ends)[:_PROBED_DISTANCES], what, remedy)
        return value
    if hasattr(value, "tocsr"):
        if not isinstance(rule, Matrix) or value.shape != matrix:
            raise ValueError(f"{what} is a sparse matrix, which needs the rule Matrix(...) and the shape {matrix}.")
        value = np.asarray(value.tocsr()[rule.source, rule.target]).ravel() if rule.source.size else []
    value = values.checked(value, what, domain)
    is_drawn = isinstance(rule.connection.origin.rule if isinstance(rule, SameAs) else rule, Bernoulli | space.Distance)
    if not isinstance(value, np.ndarray):
        return value
    count = None if is_drawn else int(rule.count(*ends))
    fits = value.ndim == 2 and all(length in (1, wanted) for length, wanted in zip(value.shape, matrix, strict=True))
    if not fits and value.shape != (count,):
        flat = "" if count is None else f", or one value for each of the {count} synapses"
        raise ValueError(f"{what} has shape {value.shape}; give a (source, target) matrix of shape {matrix}{flat}.")
    return value


def _check_delay(delay: PerSynapse, clock: Clock, longest: int) -> None:
    if isinstance(delay, Distribution) and delay.extremes(0.5)[0] < 0:
        raise ValueError(f"connect: delay={delay} is mostly negative; delays must be positive.")
    if isinstance(delay, float):
        clock.positive_steps(delay, "delay", longest)
    elif isinstance(delay, np.ndarray):
        clock.nearest_steps(delay, "delay", longest)
