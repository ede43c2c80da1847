"""Models that users write, and the functions they use."""

import dataclasses
import math

import numpy as np
import pytest
from scipy import special, stats
from scipy.linalg import expm

import fastnn as fnn
from networks import QUIET, one_input, source


class Adapting(fnn.NeuronModel):
    tau_m: float = 20.0
    c_m: float = 200.0
    tau_w: float = 150.0
    refractory: float = 2.0
    coupling: float = 0.0
    v: float = fnn.state(-65.0)
    w: float = fnn.state(0.0)

    def derivatives(self, current):
        drive = self.coupling * (self.v + 65)
        return {"v": (-65 - self.v) / self.tau_m + (current - self.w) / self.c_m, "w": (drive - self.w) / self.tau_w}

    def fires(self):
        return self.v >= -50

    def reset(self):
        return {"v": -65, "w": self.w + 20}


def alone(model, size=1, dtype="float64", dt=0.1, **initial):
    net = fnn.Network(dt=dt, seed=1, dtype=dtype)
    return net, net.add("cells", model, size, **initial)


def test_a_linear_model_is_exact_through_its_refractory_periods():
    net, cell = alone(Adapting(coupling=5))
    net.drive(cell, fnn.Current(500))
    net.record(cell, "w")
    slopes = np.array([[-1 / 20, -1 / 200, 500 / 200], [5 / 150, -1 / 150, 0], [0, 0, 0]])
    free, held = expm(slopes * 0.1), expm(slopes * [[0], [1], [0]] * 0.1)
    state, resting, expected = np.array([0, 0, 1.0]), 0, []
    for _ in range(2000):
        state, resting = (held if resting else free) @ state, max(resting - 1, 0)
        if state[0] >= 15:
            state[:2], resting = (0, state[1] + 20), 20
        expected.append(state[1])
    assert expected[-1] > 100
    np.testing.assert_allclose(fnn.Simulator(net).run(200).traces["cells"]["w"].values[:, 0], expected, rtol=1e-10)


def test_an_edit_takes_effect_and_an_unchanged_model_compiles_nothing():
    def simulate(target):
        class Relaxing(fnn.NeuronModel):
            v: float = fnn.state(0.0)

            def derivatives(self, current):
                return {"v": target - self.v}

        net, cell = alone(Relaxing())
        sim = fnn.Simulator(net)
        return sim.run(50).timings.compile, sim.get(cell, "v")[0]

    assert [simulate(target)[1] for target in (3, 4)] == pytest.approx([3, 4])
    assert simulate(3)[0] == 0


def test_a_subclass_may_change_a_default_or_a_method():
    class Fast(fnn.LIF):
        tau_m = 5
        method = "euler"

    net, cell = alone(Fast(), dt=1, v=-55)
    sim = fnn.Simulator(net)
    sim.run(1)
    assert sim.get(cell, "v") == [-57]


def test_a_discrete_step_is_taken_as_written():
    class Counting(fnn.NeuronModel):
        v: float = fnn.state(0.0)
        ticks: float = fnn.state(0.0)

        def step(self, current):
            return {"v": self.v / 2 + current, "ticks": self.ticks + self.dt * (self.v > 3)}

    net = one_input([2], fnn.Delta(), 8, 1, Counting(), dt=1)
    net.drive(net["cell"], fnn.Current(1), stop=2)
    sim = fnn.Simulator(net)
    assert sim.run(6).traces["cell"]["v"].values[:, 0].tolist() == [1, 1.5, 8.75, 4.375, 2.1875, 1.09375]
    assert sim.get(net["cell"], "ticks") == [2]


@pytest.mark.parametrize("dt", [0.1, 0.5])
def test_white_noise_gives_the_same_variance_at_any_step(dt):
    class Noisy(fnn.NeuronModel):
        v: float = fnn.state(0.0)
        xi: float = fnn.noise()

        def derivatives(self, current):
            return {"v": -self.v / 10 + 3 * fnn.sqrt(2 / 10) * self.xi}

    net, cells = alone(Noisy(), 50_000, "float32", dt)
    sim = fnn.Simulator(net)
    sim.run(60)
    first = sim.get(cells, "v")
    assert stats.kstest(first, stats.norm(0, 3).cdf).pvalue > 1e-3
    sim.reset()
    sim.run(60)
    assert abs(np.corrcoef(first, sim.get(cells, "v"))[0, 1]) < 0.02


@pytest.mark.parametrize(("method", "mean"), [("auto", math.exp(0.125)), ("euler", 1)])
def test_multiplicative_noise_is_stratonovichs_unless_euler_is_chosen(method, mean):
    class Growing(fnn.NeuronModel):
        v: float = fnn.state(1.0)
        xi: float = fnn.noise()

        def derivatives(self, current):
            return {"v": 0.5 * self.v * self.xi}

    net, cells = alone(Growing(method=method), 50_000, dt=0.01)
    sim = fnn.Simulator(net)
    sim.run(1)
    assert sim.get(cells, "v").mean() == pytest.approx(mean, rel=0.01)


def test_a_users_synapse_may_jump_in_several_states():
    class Difference(fnn.SynapseModel):
        tau_fast: float = 1.0
        slow: float = fnn.state()
        fast: float = fnn.state()

        def derivatives(self):
            return {"slow": -self.slow / 4, "fast": -self.fast / self.tau_fast}

        def on_spike(self, weight):
            return {"slow": self.slow + 2 * weight, "fast": self.fast + 2 * weight}

        def current(self, v):
            return self.slow - self.fast

    peak = 2 * 30 * (4 ** (-1 / 3) - 4 ** (-4 / 3))
    ours, built_in = (
        fnn.Simulator(one_input([1, 3], synapse, weight, 1)).run(20).traces["cell"]["v"].values
        for synapse, weight in ((Difference(), 30), (fnn.DoubleExpCurrent(1, 4), peak))
    )
    assert ours.max() > 0.5
    np.testing.assert_allclose(ours, built_in, rtol=1e-10, atol=1e-14)


def test_a_users_synapse_may_be_nonlinear():
    class Quadratic(fnn.SynapseModel):
        level: float = fnn.state()

        def derivatives(self):
            return {"level": -(self.level**2)}

        def on_spike(self, weight):
            return {"level": self.level + weight}

        def current(self, v):
            return self.level

    net = one_input([0], Quadratic(name="x"), 1, 0.1, QUIET.replace(method="midpoint"))
    sim = fnn.Simulator(net)
    sim.run(4.1)
    assert sim.get(net["cell"], "x") == pytest.approx([0.2], rel=2e-3)


FUNCTIONS = {
    "exp": (fnn.exp, np.exp, np.linspace(-80, 80, 4000)),
    "expm1": (fnn.expm1, np.expm1, np.sinh(np.linspace(-5, 5, 4000) ** 3 / 25)),
    "exprel": (fnn.exprel, special.exprel, np.sinh(np.linspace(-5, 5, 4001)[1:] ** 3 / 25)),
    "log": (fnn.log, np.log, np.concatenate([np.geomspace(1e-29, 1e30, 2000), np.linspace(0.5, 2, 2000)])),
    "sqrt": (fnn.sqrt, np.sqrt, np.geomspace(1e-20, 1e20, 4000)),
    "tanh": (fnn.tanh, np.tanh, np.sinh(np.linspace(-9, 9, 4000))),
    "sin": (fnn.sin, np.sin, np.linspace(-100, 100, 4000)),
    "cos": (np.cos, np.cos, np.linspace(-100, 100, 4000)),
    "power": (lambda x: x**0.4 + x**-3 + 2**x, lambda x: x**0.4 + x**-3.0 + 2**x, np.linspace(0.01, 4, 4000)),
    "choices": (
        lambda x: fnn.where((x > 1) & ~(x >= 2) | (x == 0), abs(-x), fnn.clip(x, -1, 0.5)) + np.where(x != 3, 0, 9),
        lambda x: np.where((x > 1) & (x < 2) | (x == 0), abs(x), x.clip(-1, 0.5)) + 9 * (x == 3),
        np.arange(-2000, 2000) / 128,
    ),
}


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_functions_are_good_to_a_few_units_in_the_last_place(dtype):
    def step(self, current):
        return {f"y_{name}": ours(getattr(self, f"x_{name}")) for name, (ours, _, _) in FUNCTIONS.items()}

    states = {f"{side}_{name}": fnn.state() for name in FUNCTIONS for side in "xy"}
    arguments = {f"x_{name}": x for name, (_, _, x) in FUNCTIONS.items()}
    net, cells = alone(type("Table", (fnn.NeuronModel,), {**states, "step": step})(), 4000, dtype, **arguments)
    sim, unit = fnn.Simulator(net), np.finfo(dtype).eps
    sim.run(0.1)
    for name, (_, reference, x) in FUNCTIONS.items():
        expected = reference(x.astype(dtype).astype(float))
        np.testing.assert_allclose(
            sim.get(cells, f"y_{name}"), expected, rtol=4 * unit, atol=unit * (name in ("sin", "cos")), err_msg=name
        )


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_functions_reach_their_limits(dtype):
    class Limits(fnn.NeuronModel):
        x: float = fnn.state()
        logistic: float = fnn.state()
        rate: float = fnn.state()
        root: float = fnn.state()

        def step(self, current):
            return {
                "logistic": 1 / (1 + fnn.exp(-self.x)),
                "rate": 1 / fnn.exprel(self.x),
                "root": fnn.maximum(-self.x, 0) ** 0.25,
            }

    net, cells = alone(Limits(), 3, dtype, x=[-1e4, 0, 1e4])
    sim = fnn.Simulator(net)
    sim.run(0.1)
    np.testing.assert_allclose(
        [sim.get(cells, name) for name in ("logistic", "rate", "root")],
        [[0, 0.5, 1], [1e4, 1, 0], [10, 0, 0]],
        rtol=1e-6,
    )


def branches(self, current):
    return {"v": 1 if self.v > 0 else 2}


def uses_math(self, current):
    return {"v": math.exp(self.v)}


def misspells_a_parameter(self, current):
    return {"v": -self.v / self.tau_n}


def assigns(self, current):
    self.v = 0


def uses_numpy(self, current):
    return {"v": np.arctan(self.v)}


def misspells_a_state(self, current):
    return {"V": 0}


def returns_a_value(self, current):
    return -self.v


@pytest.mark.parametrize(
    ("method", "cause", "line"),
    [
        (branches, "use fnn.where", 1),
        (uses_math, "use fnn.exp", 1),
        (misspells_a_parameter, "no attribute 'tau_n'", 1),
        (assigns, "methods return new values", 1),
        (uses_numpy, "numpy.arctan", 1),
        (misspells_a_state, "no state 'V'. Did you mean 'v'", 0),
        (returns_a_value, "must return a dict", 0),
    ],
)
def test_what_cannot_be_compiled_is_pointed_to(method, cause, line):
    model = type("Mine", (Adapting,), {"derivatives": method})()
    with pytest.raises(TypeError, match=f"Mine.derivatives cannot be compiled: .*{cause}") as caught:
        alone(model)
    assert f'"{__file__}", line {method.__code__.co_firstlineno + line}\n' in str(caught.value)


def test_a_jump_that_cannot_be_summed_is_refused():
    class Overwriting(fnn.ExpCurrent):
        def on_spike(self, weight):
            return {"level": weight}

    with pytest.raises(TypeError, match="plus a fixed multiple of the weight"):
        one_input([1], Overwriting(1), 1, 1)


def test_a_name_that_a_model_needs_is_refused():
    with pytest.raises(TypeError, match="'reset' has a meaning of its own"):
        type("Mine", (fnn.NeuronModel,), {"reset": fnn.parameter(-65)})


def test_a_model_that_blows_up_keeps_what_was_recorded(tmp_path):
    net, cells = alone(fnn.HodgkinHuxley(method="euler", i_bias=500), 3, dt=0.5)
    early = net.add("early", QUIET, 1)
    net.connect(source(net, [0]), early, fnn.AllToAll(), fnn.Delta(), weight=99)
    net.record(early)
    net.record(cells, "v")
    with pytest.raises(FloatingPointError, match=r"'cells' .* at [\d.]+ ms.* smaller dt") as caught:
        fnn.Simulator(net, store=tmp_path / "run.h5").run(1000)
    run = fnn.load(tmp_path / "run.h5")
    assert f"at {run.time:g} ms" in str(caught.value)
    assert run.spikes["early"].times.tolist() == [0.5]
    assert np.isfinite(run.traces["cells"]["v"].values[:-1]).all()
    sim = fnn.Simulator(net)
    with pytest.raises(FloatingPointError):
        sim.run(1000)
    np.testing.assert_array_equal(sim.recorded.traces["cells"]["v"].values, run.traces["cells"]["v"].values)


def test_a_negative_base_takes_a_whole_parameter_as_its_power():
    class Power(fnn.NeuronModel):
        p: float
        v: float = fnn.state(-2.0)

        def step(self, current):
            return {"v": self.v**self.p}

    net, cells = alone(Power([0, 2, 3, -1]), 4)
    sim = fnn.Simulator(net)
    sim.run(0.1)
    assert sim.get(cells, "v") == pytest.approx([1, 4, -8, -0.5])


def test_declarations_are_inherited_overridden_and_drawn():
    class Watching(fnn.NeuronModel):
        gain: float = fnn.Uniform(2, 3)
        seen: float = fnn.state()

        def step(self, current):
            return {"seen": self.gain * self.v}

    class Both(fnn.LIF, Watching):
        v = -40.0

    net, cell = alone(Both(i_bias=1000))
    sim = fnn.Simulator(net)
    assert sim.get(cell, "v") == [-40]
    sim.run(1)  # it fires at once, and is then held at its reset
    assert sim.get(cell, "seen") == -65 * sim.get(cell, "gain")


def test_declarations_that_cannot_be_meant_are_refused():
    class Saturating(fnn.ExpCurrent):
        def on_spike(self, weight):
            return {"level": self.level + weight * (1 - self.level)}

    with pytest.raises(TypeError, match="fixed multiple"):
        one_input([1], Saturating(1), 1, 1)
    with pytest.raises(TypeError, match="no fires"):
        alone(type("Mute", (Adapting,), {"fires": fnn.NeuronModel.fires})())
    with pytest.raises(TypeError, match="leave out @dataclass"):
        dataclasses.dataclass(type("Mine", (Adapting,), {"__annotations__": {"x": float}, "x": 1.0}))()
