"""What a newcomer meets: docstrings, signatures, how objects print, habits from other simulators, and import order."""

import ast
import copy
import importlib.util
import inspect
import json
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import fastnn as fnn
from fastnn.model.definition import Model
from fastnn.model.description import checksum
from fastnn.model.handles import Connection, Drive, Recorder
from fastnn.model.population import Population
from fastnn.store.run import Trials
from fastnn.store.views import Trace

ROOT = Path(__file__).parents[1]
LAYERS = [
    "checks clock devices interrupts machine pool progress team version",
    "analysis convert generate model readers spikes store zoo",
    "engine job learn loading measure protocols sweeps",
    "__init__ __main__ cli contents plot show summary",
]
"""The parts of `fastnn`. Each may import from its own line and those above it."""


def public(module=fnn):
    for name in module.__all__:
        thing = getattr(module, name)
        if inspect.ismodule(thing):
            yield from public(thing)
        elif callable(thing):
            yield thing


def models():
    return [each for each in public() if inspect.isclass(each) and issubclass(each, Model) and each.parameters]


def test_every_public_name_and_method_has_a_docstring():
    things = [*public(), Population, Connection, Drive, Recorder, Trace, Trials]
    assert len(things) > 100
    missing = {each.__name__ for each in things if not each.__doc__ or each.__doc__.startswith(f"{each.__name__}(")}
    for kind in filter(inspect.isclass, things):
        for name in (name for name in dir(kind) if not name.startswith("_")):
            owner = next(each for each in kind.__mro__ if name in vars(each))
            is_ours = owner.__module__.startswith("fastnn") and hasattr(vars(owner)[name], "__get__")
            if is_ours and not inspect.getdoc(getattr(kind, name)):
                missing.add(f"{owner.__name__}.{name}")
    assert missing == set()


def test_a_models_docstring_names_its_parameters_and_their_units():
    missing = []
    for model in (each for each in models() if each.__module__.startswith("fastnn.model.")):
        words = set(re.findall(r"\w+", model.__doc__))
        wanted = {"tau": "ms", "refractory": "ms", "v": "mV", "reversal": "mV", "c_m": "pF", "i_bias": "pA", "g": "nS"}
        units = {wanted.get(name) or wanted.get(name.split("_")[0]) for name in model.parameters} - {None}
        missing += [(model.__name__, each) for each in {*model.parameters, *units} - words]
    assert missing == [("Izhikevich", "pA"), ("RateUnit", "mV")]  # these two have units of their own


def test_help_shows_a_models_parameters_and_defaults():
    assert str(inspect.signature(fnn.ExpConductance)) == "(tau, reversal, *, name=None, initial=None)"
    assert str(inspect.signature(fnn.LIF)).startswith("(v_rest=-65.0, v_threshold=-50.0, ")
    assert "w_min=0.0, *, w_max, " in str(inspect.signature(fnn.WeightDependentSTDP))
    assert list(inspect.signature(fnn.PoissonDrive).parameters) == ["rate", "synapse", "weight", "every"]
    assert [each for each in models() if "ordered" in inspect.signature(each).parameters] == []


def test_no_public_class_prints_as_an_address():
    assert [each for each in public() if inspect.isclass(each) and each.__repr__ is object.__repr__] == []


def small(name="cells"):
    net = fnn.Network(seed=1)
    cells = net.add(name, fnn.LIF(), positions=fnn.grid(10), v=fnn.Uniform(-65, -60))
    given = {"weight": 2, "delay": lambda d: 1 + d, "plasticity": fnn.ShortTerm(0.5, 100), "name": "link"}
    net.connect(cells[:8], cells, fnn.FixedInDegree(3, autapses=False), fnn.Delta(), **given)
    net.drive(cells[[1, 4]], fnn.Current(300), start=1, stop=4)
    net.record(cells)
    net.record(cells[:1], "v", every=0.5, start=2)
    return net


def tables(thing):
    page = ElementTree.fromstring(thing._repr_html_())
    return [[[cell.text or "" for cell in row] for row in table][1:] for table in page.iter("table")]


def test_objects_print_what_they_hold():
    net = small()
    run = fnn.Simulator(net).run(5)
    trace = run.traces["cells"]["v"]
    printed = {
        net: "<Network: 10 neurons in 1 population, 30 synapses; dt=0.1, seed=1, dtype=float32>",
        net["link"]: "<Connection 'link' from 'cells' to 'cells': FixedInDegree, Delta(), weight=2, "
        "delay=<function lambda>, ShortTerm>",
        net["link"].rule: "FixedInDegree(k=3, autapses=False)",
        net.record(net["cells"], "v", mean=True): "<Recorder of mean v in <Population 'cells': 10 LIF>>",
        fnn.AllToAll(): "AllToAll()",
        fnn.Matrix([[0, 1]]): "Matrix(<1 pair>)",
        fnn.STDP(0.1, 0.2): "STDP(a_plus=0.1, a_minus=0.2, tau_plus=20, tau_minus=20, w_min=0, w_max=inf)",
        run: "<Run: trial 0, 5 ms; spikes of 'cells', v of 'cells'>",
        trace: "<Trace of v in mV: 6 rows of 1 value, from 2.5 to 5 ms>",
        trace.between(0, 1): "<Trace of v in mV: 0 rows of 1 value>",
    }
    assert list(map(repr, printed)) == list(printed.values())


def test_a_notebook_shows_tables_in_which_names_stay_text():
    name = "<b>$L&4$"
    net = small(name)
    populations, connections, drives, recorders = tables(net)
    assert populations == [[name, "10", repr(fnn.LIF()), "v=Uniform(low=-65.0, high=-60.0)"]]
    assert connections[0][:5] == ["link", f"{name}[0:8]", name, "FixedInDegree(k=3, autapses=False)", "30"]
    assert drives == [["", f"2 of {name}", "Current(values=300)", "1 to 4"]]
    assert recorders == [[name, name, "spikes", "", "from 0"], [name, f"{name}[0:1]", "v", "0.5", "from 2"]]
    assert tables(fnn.Simulator(net).run(5)) == [
        [
            [f"spikes[{name!r}]", "10", "0 to 5", "", "", ""],
            [f"traces[{name!r}]['v']", "1", "2 to 5", "6", "0.5", "mV"],
        ]
    ]


def test_a_notebook_shows_any_network_briefly():
    assert tables(fnn.Network()) == []
    assert all(tables(make(0.1)) for make in fnn.zoo.NETWORKS.values())
    connections = tables(fnn.zoo.wang())[1] + tables(fnn.zoo.microcircuit())[1]
    assert (len(connections), connections[-1]) == (28 + 31, ["and 25 more"])


def test_a_population_refuses_to_pose_as_its_state():
    net = small()
    for neurons in (net["cells"], net["cells"][:5]):
        for name in ("v", "tau_m"):
            with pytest.raises(AttributeError, match=rf"sim.set\(neurons, {name}="):
                setattr(neurons, name, 5)
            with pytest.raises(AttributeError, match=rf"sim.get\(neurons, '{name}'\)"):
                getattr(neurons, name)
        assert not hasattr(neurons, "shape")
        assert len(copy.copy(neurons)) == len(neurons)
    with pytest.raises(TypeError, match=r"start that state with net.add\(\.\.\., v="):
        fnn.LIF(v=-60)
    assert list(net) == ["cells", "link"]


class Ramp(fnn.NeuronModel):
    v: float = fnn.state()

    def derivatives(self, current):
        return {"v": 1}

    def fires(self):
        return self.v > 0.95

    def reset(self):
        return {"v": 0}


def spike_times(model):
    net = fnn.Network()
    net.record(net.add("cell", model, 1))
    return fnn.Simulator(net).run(8).spikes["cell"].times


def test_a_refractory_period_needs_no_annotation():
    class Slow(Ramp):
        refractory = 2

    np.testing.assert_allclose(spike_times(Slow()), [1, 4, 7])


def test_a_refractory_period_needs_to_know_what_to_hold():
    def model(**options):
        class Capital(fnn.NeuronModel):
            refractory: float = 2.0
            V: float = fnn.state(**options)

            def derivatives(self, current):
                return {"V": 1}

            def fires(self):
                return self.V > 0.95

            def reset(self):
                return {"V": 0}

        return Capital()

    with pytest.raises(TypeError, match="Capital has no state v to hold"):
        spike_times(model())
    np.testing.assert_allclose(spike_times(model(hold=True)), [1, 4, 7])
    np.testing.assert_allclose(spike_times(model(hold=False)), [1, 3.1, 5.2, 7.3])


@pytest.mark.parametrize(
    ("base", "written", "meant"),
    [
        (Ramp, "derivative", "derivatives"),
        (fnn.LIF, "fire", "fires"),
        (fnn.PlasticityRule, "onpost", "on_post"),
        (fnn.NMDA, "currents", "current"),
    ],
)
def test_a_misspelt_method_is_refused(base, written, meant):
    def use(method):
        model, net = type("Mine", (base,), {method: lambda *_: 0})(), small()
        if isinstance(model, fnn.NeuronModel):
            return net.add("more", model, 1)
        synapse, rule = (model, None) if isinstance(model, fnn.SynapseModel) else (fnn.Delta(), model)
        return net.connect(net["cells"], net["cells"], fnn.AllToAll(), synapse, weight=1, plasticity=rule)

    with pytest.raises(TypeError, match=rf"Mine has {written}\(\) but no {meant}\(\)"):
        use(written)
    use(f"_{written}")


def test_equations_as_strings_are_refused():
    with pytest.raises(TypeError, match=r"Mine\.fires is 'v > 1', and must be a method"):
        spike_times(type("Mine", (Ramp,), {"fires": "v > 1"})())


@pytest.mark.parametrize("part", ["profile", "weight", "delay"])
def test_a_function_of_distance_may_not_draw(part):
    net, random = small(), np.random.default_rng(0)
    given = {"profile": np.ones_like, "weight": 1, "delay": 1, part: lambda d: random.random(d.shape)}
    with pytest.raises(ValueError, match=f"{part} gives other values each time"):
        net.connect(net["cells"], net["cells"], fnn.Distance(given.pop("profile")), fnn.Delta(), **given)


def test_ranks_can_tell_one_pandas_column_from_another():
    assert checksum({"v": pd.Series([1.0, 2.0])}) == checksum({"v": np.array([1.0, 2.0])})
    assert checksum({"v": pd.Series([1.0, 2.0])}) != checksum({"v": pd.Series([1.0, 3.0])})


def test_the_ported_example_gives_brian2s_result():
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/coming-from.md").read_text(), re.DOTALL)), names)
    expected = json.loads((ROOT / "data/brian2_port.json").read_text())
    assert len(expected["spike_times"]) > 20
    assert np.ptp(expected["weights"]) > 2
    for name, values in expected.items():
        np.testing.assert_allclose(names[name], values, rtol=1e-9)


def imported_parts(path):
    """Those of `fastnn` that a file imports from, within functions too."""
    package = ".".join(path.relative_to(ROOT).parent.parts)
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            written = "." * node.level + (node.module or "") if isinstance(node, ast.ImportFrom) else None
            prefix = [importlib.util.resolve_name(written, package)] if written else []
            for first, *rest in (".".join([*prefix, alias.name]).split(".") for alias in node.names):
                if first == "fastnn":
                    yield next(iter(rest), "__init__")


def test_imports_run_one_way():
    layer_of = {part: layer for layer, parts in enumerate(LAYERS) for part in parts.split()}
    files = {path: Path(path.relative_to(ROOT).parts[1]).stem for path in (ROOT / "fastnn").rglob("*.py")}
    assert set(files.values()) == set(layer_of), "give each part of fastnn its place in LAYERS"
    imports = [(path, own, part) for path, own in files.items() for part in imported_parts(path)]
    assert {("engine", "model"), ("model", "checks")} <= {(own, part) for _, own, part in imports}
    upward = [
        (path.relative_to(ROOT).as_posix(), part)
        for path, own, part in imports
        if layer_of.get(part, len(LAYERS) - 1) > layer_of[own]  # any other name comes through __init__
    ]
    assert upward == []
