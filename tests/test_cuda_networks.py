"""The simulator's GPU kernel against the CPU's. The networks are tiny, since Numba's simulator is slow."""

import numpy as np
import pytest

import fastnn as fnn
from fastnn.engine import ranks, state
from fastnn.engine.cuda import plan, stepper
from fastnn.engine.cuda.built import build_on_gpu
from fastnn.engine.cuda.mirror import Mirror, Role
from networks import COUNTER, assert_same_bits, contents, source, whole_state

pytestmark = pytest.mark.usefixtures("blocks_together")

DELAYS = fnn.Uniform(0.1, 0.9)
EAGER = fnn.LIF(v_rest=0, v_reset=0, v_threshold=1, tau_m=2, c_m=10, refractory=0, i_bias=fnn.Uniform(10, 60))


class Wandering(fnn.NeuronModel):
    tau: float = 3.0
    gain: float = 1.0
    v: float = fnn.state(0.0)
    kick: float = fnn.noise()

    def derivatives(self, current):
        return {"v": self.gain * fnn.tanh(current / 50 + fnn.cos(self.v)) - self.v / self.tau + 0.1 * self.kick}

    def fires(self):
        return ~(self.v < 0.6)

    def reset(self):
        return {"v": -(abs(self.v) ** 1.5)}


class Saturating(fnn.SynapseModel):
    level: float = fnn.state(0.0)

    def derivatives(self):
        return {"level": -self.level * self.level}

    def on_spike(self, weight):
        return {"level": self.level + 2 * weight}

    def current(self, v):
        return self.level


@pytest.fixture
def several_blocks(monkeypatch, on_gpu):
    """Few threads, so that each loop goes round more than once, and a small ring and grains of synapses."""
    monkeypatch.setattr(stepper, "choose_grid", lambda slots, synapses: (3, 32) if on_gpu else (2, 3))
    monkeypatch.setattr(stepper, "_LEAST_FLIGHT", 1)
    monkeypatch.setattr(plan, "MOST_GRAINS", 2)


def on_both(net, script):
    """What a script leaves on the GPU, and on the CPU."""
    results = []
    for device in ("cuda", "cpu"):
        sim = fnn.Simulator(net, device=device)
        extra = script(sim) or {}
        results.append(whole_state(sim) | extra)
    return results


def assert_close(actual, expected, tolerance):
    """Spikes, and all else that is counted, must be the same."""
    assert actual.keys() == expected.keys()
    for key, array in expected.items():
        assert (actual[key].dtype, actual[key].shape) == (array.dtype, array.shape), key
        loose = 0 if key.endswith((".times", ".ids", ".events")) else tolerance
        np.testing.assert_allclose(actual[key], array, rtol=loose, atol=loose, err_msg=key)


def run_for(duration):
    return lambda sim: sim.run(duration) and None


def test_every_neuron_synapse_drive_and_source():
    net = fnn.Network(seed=2, dtype="float64")
    noise = net.add("noise", fnn.PoissonSource([0, 2000, 30_000]), 3)
    tabled = net.add("tabled", fnn.PoissonSource([4000, 0, 9000], every=0.8), 2)
    cue = source(net, [0, 0, 1, 1, 1.1, 2], [0, 1, 2, 2, 0, 1], "cue")
    lif = net.add("lif", fnn.LIF(i_bias=fnn.Uniform(900, 3000), refractory=fnn.Uniform(0, 1)), 3)
    izhikevich = net.add("izhikevich", fnn.Izhikevich(i_bias=30), 2)
    adex = net.add("adex", fnn.AdEx(i_bias=4000), 3, v=fnn.Uniform(-60, -45))
    hh = net.add("hh", fnn.HodgkinHuxley(i_bias=3000), 2)
    own = net.add("own", Wandering(gain=fnn.Uniform(1, 2)), 2)
    srm = net.add("srm", fnn.SRM(escape=True, escape_rate=3000, escape_width=20, refractory=1), 2)
    shaped = net.add("shaped", fnn.SRM(epsilon=lambda t: t * np.exp(-t), epsilon_length=1.5), 2)
    units = net.add("units", fnn.RateUnit(softness=1), 9)
    synapses = [
        (lif, fnn.ExpCurrent(3, name="ampa")),
        (lif, fnn.Delta()),
        (izhikevich, fnn.AlphaCurrent(1)),
        (izhikevich, fnn.DoubleExpCurrent(0.5, 2)),
        (adex, fnn.ExpConductance(5, -80)),
        (adex, fnn.NMDA()),
        (hh, fnn.AlphaConductance(1, 0)),
        (hh, fnn.DoubleExpConductance(0.5, 2, 0)),
        (own, Saturating()),
        (srm, fnn.Delta()),
        (shaped, fnn.Delta()),
    ]
    for k, (target, synapse) in enumerate(synapses):
        sender = (noise, cue, tabled, lif)[k % 4]
        net.connect(sender, target, fnn.AllToAll(), synapse, weight=fnn.Uniform(0.5, 2), delay=DELAYS)
    net.connect(adex, adex, fnn.AllToAll(autapses=False), fnn.GapJunction(), weight=5)
    net.connect(units, units, fnn.Bernoulli(0.5), fnn.Delta(), weight=fnn.Normal(0, 1), delay=DELAYS)
    net.connect(units, lif, fnn.AllToAll(), fnn.Delta(), weight=0.01)
    net.drive(lif, fnn.PoissonDrive([5000, 0, 20_000], fnn.Delta(), weight=0.1, every=0.7), start=0.5)
    net.drive(adex, fnn.Current(np.arange(12).reshape(4, 3) * 100.0, every=0.6))
    net.drive(hh, fnn.NoiseCurrent(0, 200, every=0.3), stop=2)
    net.drive(izhikevich[1:], fnn.OUCurrent(1, 3, 5))
    for population in net.populations:
        net.record(population)
    net.record(lif[::2], "v", every=0.3, start=1)
    net.record(lif, "ampa", mean=True, stop=3)
    net.record(units[:0], "output")

    ours, expected = on_both(net, run_for(5))
    assert all(expected[f"0.{each.name}.ids"].size for each in (noise, tabled, lif, izhikevich, adex, hh, own, srm))
    assert_close(ours, expected, 1e-4)  # normal deviates are drawn in float32


def recurrent(dtype="float64", size=12):
    """Its weights sum exactly."""
    net = fnn.Network(seed=4, dtype=dtype)
    cells = net.add("cells", EAGER.replace(refractory=0.2), size)
    weights = np.random.default_rng(1).integers(-8, 9, (size, size)) / 32
    net.connect(cells, cells, fnn.Matrix(weights), fnn.Delta(), delay=DELAYS, name="mixed")
    net.connect(cells[:4], cells, fnn.AllToAll(), fnn.ExpCurrent(1), weight=2, delay=0.3, name="even")
    cue = source(net, [0, 1, 1, 1, 4], [0, 1, 1, 0, 1], "cue")
    net.connect(cue, cells, fnn.AllToAll(), fnn.Delta(), weight=0.25, delay=3)
    net.drive(cells[2:], fnn.PoissonDrive(4000, fnn.Delta(), weight=0.125), name="drive")
    net.record(cells)
    net.record(cue)
    net.record(cells[3:9], "v", every=0.2)
    return net


def test_blocks_that_meet_give_the_same_spikes_as_the_cpu_and_the_same_bits_each_time(several_blocks):
    ours, expected = on_both(recurrent(), run_for(6))
    assert expected["0.cells.ids"].size > 60
    assert_close(ours, expected, 1e-12)
    again = fnn.Simulator(recurrent(), device="cuda")
    again.run(2.1)
    again.run(3.9)
    assert_same_bits(whole_state(again), ours)


def test_a_burst_that_outgrows_the_ring_loses_nothing(several_blocks):
    net = fnn.Network(seed=1, dtype="float64")
    cue = source(net, np.repeat(np.arange(1, 9) / 10, 64), np.tile(np.arange(64), 8), "cue")
    counter = net.add("counter", COUNTER, 2)
    net.connect(cue, counter, fnn.AllToAll(), fnn.Delta(), weight=1, delay=1)
    net.record(cue)
    sim = fnn.Simulator(net, device="cuda")
    run = sim.run(2)
    assert sim.get(counter, "v").tolist() == [512, 512]
    assert (run.spikes["cue"].ids.tolist(), run.timings.synaptic_events) == ([*range(64)] * 8, 1024)


def test_poisson_input_is_the_same_stream_at_any_rate():
    net = fnn.Network(seed=3, dtype="float32")  # tables of rates are float64 even so, and those of currents are not
    counter = net.add("counter", COUNTER, 40)
    rates = [*np.geomspace(100, 5e6, 24), *np.linspace(2.5e5, 3.3e5, 12)]
    net.drive(counter[:36], fnn.PoissonDrive(rates, fnn.Delta(), weight=1))
    net.drive(counter[20:], fnn.PoissonDrive(7000, fnn.Delta(), weight=1), start=0.2, stop=1)
    net.drive(counter[:9], fnn.PoissonDrive([5000, 0, 20_000], fnn.Delta(), weight=1, every=2), start=0.5)
    net.drive(counter[39], fnn.Current([2000, 0, -4000], every=1.5))
    net.record(net.add("tabled", fnn.PoissonSource([4000, 0, 9000], every=3), 2))
    net.record(counter, "v")
    ours, expected = on_both(net, run_for(10))
    assert expected["counter.v"].max() > 45_000
    assert expected["0.tabled.ids"].size
    assert_close(ours, expected, 1e-6)


def test_changes_between_runs_trials_and_stores(tmp_path, monkeypatch):
    monkeypatch.setattr(state, "_EPOCH_STEPS", 7)
    net = recurrent()

    def script(sim):
        seen = {}
        for k, (owner, changes) in enumerate(
            [
                (net["cells"][::2], {"v": 0.5}),
                (net["cells"], {"i_bias": 30, "refractory": fnn.Uniform(0, 0.5)}),
                (net["cells"], {"i_bias": 40}),
                (net["even"], {"weight": 4}),
                (net["even"], {"weight": np.arange(48) / 8}),
                (net["drive"], {"rate": fnn.Uniform(0, 9000), "weight": 0.25}),
                (net["cue"], {"trains": fnn.SpikeTrains([3.5, 3.5, 3.7], [0, 0, 1])}),
            ]
        ):
            sim.run(0.5)
            sim.set(owner, **changes)
            seen[f"v {k}"] = sim.get(net["cells"], "v")
        sim.normalise(net["even"], 8)
        sim.run(1)
        sim.reset(keep="v")
        sim.run(1)
        sim.reset()
        sim.run(1)
        return seen

    assert_close(*on_both(net, script), 1e-12)
    run = fnn.Simulator(net, device="cuda", store=tmp_path / "run.h5").run(2)
    assert run.spikes["cells"].ids.size
    assert_close(contents(fnn.load(tmp_path / "run.h5")), contents(fnn.Simulator(net).run(2)), 1e-12)


def plastic():
    net = fnn.Network(seed=6, dtype="float64")
    cells = net.add("cells", EAGER, 3, i_bias=[20, 45, 2000])  # the last fills its history every 58 steps
    noise = net.add("noise", fnn.PoissonSource([300, 9000]), 2)
    rules = {
        "pair": fnn.STDP(0.01, 0.012, w_max=3),
        "dendritic": fnn.WeightDependentSTDP(0.02, 0.02, w_max=3, mu_plus=0.5, delay="dendritic"),
        "triplet": [fnn.TripletSTDP(w_max=3), fnn.ShortTerm(0.4, 5, 2)],
        "reward": fnn.RewardSTDP(0.01, 0.01, w_max=3, reward=0.05),
        "short": fnn.ShortTerm(0.5, 3),
    }
    for k, (name, rule) in enumerate(rules.items()):
        ends = (noise, cells, fnn.AllToAll(), (fnn.Delta(), fnn.ExpCurrent(1))[k // 2 % 2])
        net.connect(*ends, weight=fnn.Uniform(0.1, 0.2), delay=fnn.Uniform(0.1, 0.3), plasticity=rule, name=name)
    net.record(cells)
    net.record(net["pair"], "weight", every=9)
    return net


def test_timing_rules_and_short_term_plasticity(several_blocks):
    net = plastic()

    def script(sim):
        before = sim.synapses(net["pair"]).weight
        sim.run(9.5)
        assert (sim.synapses(net["pair"]).weight != before).all()
        eligibility = sim.get(net["reward"], "eligibility")
        sim.set(net["reward"], reward=-0.1)
        sim.set(net["pair"], learning=False)
        sim.run(1)
        sim.set(net["pair"], learning=True, weight=0.15)
        sim.run(1)
        sim.reset(keep="weight")
        sim.run(1)
        return {"eligibility": eligibility}

    assert_close(*on_both(net, script), 1e-10)


@pytest.mark.parametrize(("make", "first", "second"), [(plastic, "cuda", "cpu"), (recurrent, "cpu", "cuda")])
def test_a_checkpoint_goes_on_on_the_other_device(tmp_path, make, first, second):
    whole, sim = fnn.Simulator(make()), fnn.Simulator(make(), device=first)
    whole.run(4.5)
    sim.run(1.5)
    for device in (second, first):
        sim.checkpoint(tmp_path / "saved.h5")
        sim = fnn.Simulator.resume(tmp_path / "saved.h5", device=device)
        sim.run(1.5)
    assert_close(whole_state(sim), whole_state(whole), 1e-10)


def test_a_state_that_is_not_finite_stops_the_run_as_on_the_cpu():
    net = fnn.Network(seed=1)
    cells = net.add("cells", COUNTER, 3)
    net.connect(source(net, [0.2, 0.3]), cells[1:], fnn.AllToAll(), fnn.Delta(), weight=-3e38, delay=0.1)
    sim = fnn.Simulator(net, device="cuda")
    with pytest.raises(FloatingPointError, match=r"'cells' \(neuron 1\) turned NaN or infinite at 0.4 ms"):
        sim.run(1)
    sim.reset()
    assert sim.run(0.3).time == 0.3


def test_many_steps_take_one_launch_in_single_precision_and_the_state_stays_there(launches, monkeypatch):
    net = fnn.Network(seed=1)
    cells = net.add("cells", EAGER, 5)
    net.connect(cells, cells, fnn.AllToAll(), fnn.ExpCurrent(1), weight=fnn.Uniform(0, 1), delay=DELAYS)
    net.record(cells)
    sim = fnn.Simulator(net, device="cuda")
    assert "on a GPU" in repr(sim)
    launches.clear()
    ours = sim.run(3).spikes["cells"]
    assert len(launches) == 1
    assert ".f64" not in launches[0].ptx
    expected = fnn.Simulator(net).run(3).spikes["cells"]
    assert ours.ids.tolist() == expected.ids.tolist() != []
    monkeypatch.setattr(Mirror, "read", lambda mirror, roles: pytest.fail("The state was fetched."))
    assert sim.run(0.1).time == 3.1
    assert sim._built.mirror._newer_on_host == Role.FIXED


def test_what_the_gpu_lacks_is_refused_by_name(monkeypatch):
    two = ranks.Ranks()
    two.count = 2
    with pytest.raises(NotImplementedError, match=r"MPI ranks \(comm=\) is not available with device='cuda'"):
        build_on_gpu(recurrent(), two, None)
    with pytest.raises(ValueError, match="device='gpu' must be one of 'cpu', 'cuda'"):
        fnn.Simulator(recurrent(), device="gpu")
    monkeypatch.setattr("fastnn_kernels.cuda.target.free_memory", lambda: 1e6)
    with pytest.raises(MemoryError, match="GB on the GPU"):
        fnn.Simulator(recurrent(), device="cuda")


def test_a_whole_grid_gives_the_cpus_spikes(on_gpu):
    """Races between blocks, and queues that are full, show only on a card."""
    if not on_gpu:
        pytest.skip("needs a GPU")
    net = fnn.Network(seed=1, dtype="float64")
    cells = net.add("cells", fnn.LIF(v_rest=0, v_reset=0, v_threshold=20), 150_000, v=fnn.Uniform(0, 20))
    for sources, weight in ((cells[:120_000], 0.125), (cells[120_000:], -0.625)):
        net.connect(sources, cells, fnn.FixedOutDegree(200), fnn.Delta(), weight=weight, delay=fnn.Uniform(0.1, 20))
    net.drive(cells, fnn.PoissonDrive(12_000, fnn.Delta(), weight=0.125))
    net.record(cells)
    ours, expected = on_both(net, run_for(100))
    assert expected["0.cells.ids"].size > 200_000
    assert_close(ours, expected, 1e-10)
