"""A network as plain data: the calls that made it. `docs/files.md` states the form."""

import dataclasses
import functools
import json
import sys
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..clock import NEVER
from ..spikes.trains import SpikeTrains
from .definition import Model, NeuronModel, SynapseModel
from .distributions import Distribution
from .expression import Expr
from .handles import Connection, Drive
from .network import Handle, Network
from .plasticity import PlasticityRule, trace_rule
from .population import Neurons, Population
from .tracing import trace_neuron, trace_synapse
from .wiring import Pairs, Rule

_TRACERS: dict[type, Any] = {NeuronModel: trace_neuron, SynapseModel: trace_synapse, PlasticityRule: trace_rule}
_TRAIN_FIELDS = ("times", "ids", "size", "start", "stop", "labels")


class Description:
    """A network as it was at one moment. Working it out waits until it is wanted."""

    def __init__(self, network: Network) -> None:
        self._network, self._handles = network, list(network.handles)

    @functools.cached_property
    def plain(self) -> dict[str, Any]:
        network = self._network
        calls = [{key: _plain(value) for key, value in _call(network, each).items()} for each in self._handles]
        return {"dt": network.dt, "seed": network.seed, "dtype": network.dtype.name, "calls": calls}

    def __getstate__(self) -> dict[str, Any]:
        return {"plain": self.plain}


def _call(network: Network, handle: Handle) -> dict[str, Any]:
    """The method of `Network` that made the handle, and its arguments."""
    if isinstance(handle, Population):
        space = dict(zip(("positions", "period"), handle.space or (), strict=False))
        given = {"model": handle.model, "size": handle.size, **space, "initial": handle.initial}
        return {"call": "add", "name": handle.name, **given}
    if isinstance(handle, Connection):
        given = {key: getattr(handle, key) for key in ("name", "source", "target", "rule", "synapse", "weight")}
        delay = None if handle.return_channel else handle.delay
        return {"call": "connect", **given, "delay": delay, "plasticity": handle.plasticity}
    time = network.clock.time
    given = {"name": handle.name, "target": handle.target, "start": time(handle.start)}
    given["stop"] = None if handle.stop == NEVER else time(handle.stop)
    if isinstance(handle, Drive):
        return {"call": "drive", **given, "drive": handle.input}
    every = time(handle.every) if handle.variable else None
    return {"call": "record", **given, "variable": handle.variable or "spikes", "every": every, "mean": handle.mean}


def _plain(value: Any) -> Any:
    if value is None or isinstance(value, float | int | str | range | np.ndarray | np.generic):
        return value
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if isinstance(value, dict):
        return {"values": _each_plain(value)}
    if isinstance(value, Neurons):
        return {"population": value.population.name, "neurons": None if value is value.population else value.chosen}
    if isinstance(value, Connection | Drive):
        return {type(value).__name__.lower(): value.index}
    if isinstance(value, SpikeTrains):
        return {"class": "SpikeTrains", "values": {key: getattr(value, key) for key in _TRAIN_FIELDS}}
    if isinstance(value, Pairs):  # a Matrix has handed its entries on as the weight
        return {"class": "Pairs", "values": {"source": value.source, "target": value.target}}
    if hasattr(value, "__array__") and not callable(value):  # such as a pandas column given to `sim.set`
        return np.asarray(value)
    if not isinstance(value, Model | Rule | Distribution):
        return {"code": getattr(value, "__name__", type(value).__name__)}
    name = type(value).__name__
    is_built_in = _built_in(name) is type(value)
    described = {"class" if is_built_in else "code": name, "values": _each_plain(vars(value))}
    if isinstance(value, Model) and (not is_built_in or any(map(callable, vars(value).values()))):
        described["equations"] = _equations(value)
    return described


def checksum(value: Any) -> int:
    """The same in any process, for handles, models and plain data."""

    def digest(each: Any) -> Any:
        array = np.ascontiguousarray(each)
        return repr(array.tolist()) if array.dtype.hasobject else zlib.crc32(array.tobytes())

    return zlib.crc32(json.dumps(_plain(value), default=digest).encode())


def _each_plain(values: dict[Any, Any]) -> dict[str, Any]:
    return {str(key): _plain(values[key]) for key in sorted(values, key=str)}


def _equations(model: Model) -> dict[str, Any]:
    """What the model's methods work out, as numbered terms. It tells readers what ran, and an edit from the same."""
    terms: list[str] = []

    @functools.cache
    def term(expr: Expr) -> str:
        if not isinstance(expr.args[0], Expr):
            return str(expr.args[0])
        operands = [term(each) for each in expr.args]
        terms.append(f"{expr.op}({', '.join(operands)})" if expr.op.isalnum() else f"({expr.op} {' '.join(operands)})")
        return f"#{len(terms) - 1}"

    def named(part: Any) -> Any:
        return term(part) if isinstance(part, Expr) else [*map(named, part)] if isinstance(part, tuple) else part

    traced: dict[str, Any] = next(
        (trace(model)._asdict() for kind, trace in _TRACERS.items() if isinstance(model, kind)), {}
    )
    declared = {name: each.initial for name, each in model.states.items()}
    signals = {name: list(dataclasses.astuple(each)) for name, each in model.signals.items()}
    return {key: named(part) for key, part in traced.items()} | {
        "terms": terms,
        "initial": declared,
        "signals": signals,
    }


def _built_in(name: str) -> Any:
    """Only public classes that describe a network, so that a file cannot name other code."""
    found = getattr(sys.modules["fastnn"], name, None)
    is_allowed = isinstance(found, type) and issubclass(found, Model | Rule | Distribution | SpikeTrains)
    return found if is_allowed else None


def rebuilt(description: dict[str, Any], remedy: str) -> Network:
    network = Network(dt=description["dt"], seed=description["seed"], dtype=description["dtype"])
    methods: dict[str, Any] = {name: getattr(network, name) for name in ("add", "connect", "drive", "record")}

    def revived(value: Any) -> Any:
        match value:
            case list():
                return [revived(each) for each in value]
            case {"population": name, "neurons": None}:
                return network[name]
            case {"population": name, "neurons": range() as chosen}:
                return network[name][chosen.start :: chosen.step][: len(chosen)]
            case {"population": name, "neurons": chosen}:
                return network[name][np.asarray(chosen)]
            case {"connection": index}:
                return network.connections[index]
            case {"class": name, "values": values} if _built_in(name):
                return _built_in(name)(**revived({"values": values}))
            case {"code": name} | {"class": name}:
                raise ValueError(f"The network uses {name}, which is not built in, and a file holds no code. {remedy}")
            case {"values": values}:
                return {key: revived(each) for key, each in values.items()}
        return value

    for call in description["calls"]:
        given = {key: revived(value) for key, value in call.items() if key != "call"}
        initial = given.pop("initial", {})
        methods[call["call"]](**given, **initial)
    return network


def matched(
    network: Network,
    description: dict[str, Any],
    source: object,
    remedy: str = "Give the network that it was made with.",
) -> Network:
    """The network, if it is the one described. One that was given no seed takes the description's."""
    if network.seed_was_drawn:
        network = network.with_seed(description["seed"])
    for difference in differences(description, Description(network).plain, ""):
        raise ValueError(f"{source} is from another network: {difference}. {remedy}")
    return network


def differences(stored: Any, given: Any, where: str) -> Iterator[str]:
    if isinstance(stored, dict) and isinstance(given, dict):
        where = f"net.{stored['call']}({stored['name'] or '...'})" if "call" in stored else where
        for key in stored | given:
            inside = where if key in ("values", "calls", "call") else f"{where} {key}".strip()
            if key == "equations" and stored.get(key) != given.get(key):
                yield f"the {inside} differ"
            yield from differences(stored.get(key), given.get(key), inside)
    elif isinstance(stored, list | tuple) and isinstance(given, list | tuple):
        for pair in zip(stored, given, strict=False):
            yield from differences(*pair, where)
        if len(stored) != len(given):
            yield f"it has {len(stored)} {f'entries in {where}' if where else 'parts'}, not {len(given)}"
    elif any(isinstance(each, np.ndarray | dict | list) for each in (stored, given)):
        if not np.array_equal(stored, given):
            yield f"{where} differs"
    elif stored != given and repr(stored) != repr(given):  # NaN
        yield f"{where} is {stored!r} there, and {given!r} here"
