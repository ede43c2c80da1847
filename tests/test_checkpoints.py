"""A resumed run goes on bit for bit."""

import json
import shutil
import subprocess
import sys

import h5py
import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import fastnn as fnn
from networks import assert_same_bits, busy, contents, everything, meddle, one_input, plastic_net, whole_state

RULES = [
    fnn.STDP(0.3, 0.3, w_max=40),
    fnn.PowerLawSTDP(),
    fnn.TripletSTDP(w_max=40),
    fnn.RewardSTDP(0.3, 0.3, w_max=40, reward=1e-2),
]


@settings(max_examples=25)
@given(
    rule=st.sampled_from(RULES),
    delay=st.sampled_from(["axonal", "dendritic"]),
    wiring=st.sampled_from([fnn.Bernoulli(0.2), fnn.FixedInDegree(40), fnn.FixedOutDegree(40), fnn.FixedTotal(6000)]),
    splits=st.lists(st.integers(0, 600), min_size=1, max_size=3),
    threads=st.lists(st.integers(1, 4), min_size=4, max_size=4),
    is_stored=st.booleans(),
)
def test_plastic_networks_resume_exactly(many_cores, tmp_path_factory, rule, delay, wiring, splits, threads, is_stored):
    folder, net = tmp_path_factory.mktemp("resume"), plastic_net(rule.replace(delay=delay), wiring)
    store, straight = folder / "run.h5" if is_stored else None, fnn.Simulator(net)
    assert straight.run(80).spikes["cells"].total > 500
    sim = fnn.Simulator(net, store=store, threads=threads[0])
    for steps, count in zip(np.diff(sorted(splits), prepend=0), threads[1:], strict=False):
        sim.run(steps / 10)
        sim.checkpoint(folder / "at.h5")
        sim = fnn.Simulator.resume(folder / "at.h5", store=store, threads=count)
    sim.run(80 - sim.time)
    assert_same_bits(whole_state(sim), whole_state(straight))
    assert np.ptp(sim.synapses(sim.network["learnt"]).weight) > 0


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("is_stored", [False, True])
def test_a_checkpoint_between_any_two_calls_changes_nothing(many_cores, tmp_path, dtype, is_stored):
    net, store = everything(dtype, with_functions=True), tmp_path / "run.h5" if is_stored else None
    calls = [
        lambda sim: sim.run(7.3),
        lambda sim: meddle(sim, 1),
        lambda sim: sim.run(0),
        lambda sim: sim.run(5),
        lambda sim: sim.reset(keep="weight", trial=5),
        lambda sim: sim.run(3.1),
        lambda sim: meddle(sim, 2),
        lambda sim: sim.run(6),
        lambda sim: sim.reset(trial=1),
        lambda sim: sim.reset(),
        lambda sim: sim.run(4),
    ]
    straight, sim = fnn.Simulator(net), fnn.Simulator(net, store=store, threads=2)
    for k, call in enumerate(calls):
        sim.checkpoint(tmp_path / "at.h5")
        sim = fnn.Simulator.resume(tmp_path / "at.h5", network=net, store=store, threads=1 + k % 3)
        call(sim), call(straight)
    assert sim.recorded.trials.numbers == [0, 5, 6]
    assert all(sim.recorded.trials[0].spikes[name].total for name in sim.recorded.spikes)
    assert_same_bits(whole_state(sim), whole_state(straight))


def test_taking_a_checkpoint_changes_nothing(tmp_path):
    sim, straight = fnn.Simulator(everything()), fnn.Simulator(everything())
    sim.run(20, checkpoint=tmp_path / "at.h5", checkpoint_seconds=0)
    straight.run(20)
    assert_same_bits(whole_state(sim), whole_state(straight))
    assert 0 < fnn.Simulator.resume(tmp_path / "at.h5").time < 20


RESUME = """
import sys, fastnn as fnn
print(fnn.Simulator.resume(sys.argv[1]).run(10).spikes["cell"].times.tolist())
"""


def test_a_spike_in_flight_arrives_in_each_new_process(tmp_path):
    sim = fnn.Simulator(one_input([9], fnn.Delta(), 25, 5))
    sim.run(10)
    sim.checkpoint(tmp_path / "at.h5")
    for _ in range(2):
        assert json.loads(subprocess.check_output([sys.executable, "-c", RESUME, tmp_path / "at.h5"])) == [14]


def test_wiring_by_distance_and_by_list_resumes_on_other_threads(many_cores, tmp_path):
    net, random = fnn.Network(seed=2), np.random.default_rng(0)
    cells = net.add("cells", fnn.LIF(i_bias=fnn.Uniform(300, 900)), positions=fnn.grid((20, 15)))
    near, listed = fnn.Distance(lambda d: np.exp(-d / 2)), fnn.Pairs(*random.integers(0, [[8], [300]], (2, 5000)))
    for rule, delay in ((near, lambda d: 0.1 + d / 5), (listed, random.uniform(0.1, 0.4, 5000))):
        net.connect(cells, cells, rule, fnn.ExpCurrent(2), weight=fnn.Uniform(1, 9), delay=delay, plasticity=RULES[0])
    net.record(cells)
    sim = fnn.Simulator(net, threads=3)
    sim.run(30)
    sim.checkpoint(tmp_path / "at.h5")
    resumed = fnn.Simulator.resume(tmp_path / "at.h5", network=net, threads=2)
    sim.run(30), resumed.run(30)
    assert_same_bits(whole_state(resumed), whole_state(sim))


@pytest.fixture
def halfway(tmp_path):
    """A stored run of 30 ms with a checkpoint at 10, and what an unbroken run holds after 20."""
    sim = fnn.Simulator(busy(), store=tmp_path / "run.h5", metadata={"who": "lab"})
    sim.run(10)
    sim.checkpoint(tmp_path / "at.h5")
    sim.run(20)
    return tmp_path / "at.h5", tmp_path / "run.h5", contents(fnn.Simulator(busy()).run(20))


@pytest.mark.parametrize("name", [None, "copy.h5"])
def test_another_store_starts_with_the_earlier_recordings(halfway, name):
    checkpoint, store, expected = halfway
    before = store.read_bytes()
    run = fnn.Simulator.resume(checkpoint, store=name and store.with_name(name)).run(10)
    assert_same_bits(contents(fnn.load(store.with_name(name)) if name else run), expected)
    assert (run.metadata, store.read_bytes()) == ({"who": "lab"}, before)


def test_a_finished_run_is_wound_back_only_when_asked(halfway):
    checkpoint, store, expected = halfway
    before, old = store.read_bytes(), fnn.load(store)
    with pytest.raises(FileExistsError, match=r"past this checkpoint.*overwrite=True"):
        fnn.Simulator.resume(checkpoint, store=store)
    assert store.read_bytes() == before
    fnn.Simulator.resume(checkpoint, store=store, overwrite=True).run(10)
    assert_same_bits(contents(fnn.load(store)), expected)
    with pytest.raises(OSError, match="wound back"):
        contents(old)


def test_a_checkpoint_of_an_abandoned_course_no_longer_fits_the_file(halfway):
    checkpoint, store, _ = halfway
    sim = fnn.Simulator.resume(checkpoint, store=store, overwrite=True)
    sim.run(5)
    sim.checkpoint(store.with_name("later.h5"))
    other = fnn.Simulator.resume(checkpoint, store=store, overwrite=True)
    other.set(other.network["drive"], rate=0)
    other.run(5)
    with pytest.raises(FileExistsError, match="does not hold the run"):
        fnn.Simulator.resume(store.with_name("later.h5"), store=store)
    with pytest.raises(OSError, match="resumed by another run"):
        sim.run(1)


def test_a_folder_can_be_moved(halfway, tmp_path_factory):
    checkpoint, store, expected = halfway
    moved = shutil.move(store.parent, tmp_path_factory.mktemp("elsewhere") / "moved")
    assert_same_bits(contents(fnn.Simulator.resume(moved / checkpoint.name).run(10)), expected)


@pytest.mark.parametrize("name", [None, "rest.h5"])
def test_without_its_run_file_a_checkpoint_gives_what_follows(halfway, name):
    checkpoint, store, _ = halfway
    store.unlink()
    with pytest.warns(UserWarning, match="only what follows"):
        sim = fnn.Simulator.resume(checkpoint, store=name and store.with_name(name))
    sim.run(5)
    sim.checkpoint(checkpoint)
    run, whole = fnn.Simulator.resume(checkpoint).run(5), fnn.Simulator(busy()).run(20)
    assert (run.spikes["exc"].start, run.spikes["exc"].stop) == (10, 20)
    np.testing.assert_array_equal(run.spikes["exc"].times, whole.spikes["exc"].between(10, 20).times)
    for field in ("times", "values"):
        expected = getattr(whole.traces["exc"]["v"].between(10, 20), field)
        np.testing.assert_array_equal(getattr(run.traces["exc"]["v"], field), expected)


def test_static_wiring_is_not_stored(tmp_path):
    sim = fnn.Simulator(fnn.zoo.cuba())
    assert sim.run(1).synapses > 300_000
    sim.checkpoint(tmp_path / "at.h5")
    assert (tmp_path / "at.h5").stat().st_size < 150_000


def own(leak=20, seed=1, reach=2.0, size=50, weight=1):
    class Leaky(fnn.NeuronModel):
        v: float = fnn.state(0.0)

        def derivatives(self, current):
            return {"v": (30 - self.v) / leak}

    net = fnn.Network(seed=seed)
    cells = net.add("cells", Leaky(), positions=fnn.grid(size), v=fnn.Uniform(0, 1))
    net.connect(cells, cells, fnn.Distance(lambda d: d < reach), fnn.Delta(), weight=weight, name="link")
    net.record(cells, "v")
    return net


@pytest.mark.parametrize(
    ("network", "cause"),
    [
        (None, "uses Leaky, which is not built in.*network="),
        (own(seed=2), "another network: seed is 1 there, and 2 here"),
        (own(size=51), r"net.add\(cells\) size is 50 there, and 51 here"),
        (own(weight=2), r"net.connect\(link\) weight is 1.0 there"),
        (own(leak=21), r"the net.add\(cells\) model equations differ"),
        (own(reach=3.0), "synapses were rebuilt differently"),
        (busy(seed=1), "another network"),
    ],
)
def test_a_checkpoint_of_another_network_is_refused_by_name(tmp_path, network, cause):
    sim = fnn.Simulator(own(), store=tmp_path / "run.h5")
    sim.run(1)
    sim.checkpoint(tmp_path / "at.h5")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(ValueError, match=cause):
        fnn.Simulator.resume(tmp_path / "at.h5", network=network, store=tmp_path / "run.h5")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_network_without_a_seed_takes_the_checkpoints(tmp_path):
    sim = fnn.Simulator(own(seed=None))
    sim.run(1)
    sim.checkpoint(tmp_path / "at.h5")
    resumed = fnn.Simulator.resume(tmp_path / "at.h5", network=own(seed=None))
    assert resumed.network.seed == sim.network.seed
    assert_same_bits(contents(resumed.run(1)), contents(sim.run(1)))


def test_a_checkpoint_replaces_only_a_checkpoint(tmp_path):
    sim = fnn.Simulator(busy(), store=tmp_path / "run.h5")
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(FileExistsError, match="overwrite=True"):
        sim.checkpoint(tmp_path / "notes.txt")
    with pytest.raises(FileExistsError):
        sim.run(1, checkpoint=tmp_path / "notes.txt")
    with pytest.raises(ValueError, match="this run's store"):
        sim.checkpoint(tmp_path / "run.h5", overwrite=True)
    assert ((tmp_path / "notes.txt").read_text(), sim.time) == ("mine", 0)
    sim.checkpoint(tmp_path / "notes.txt", overwrite=True)
    assert h5py.is_hdf5(tmp_path / "notes.txt")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["notes.txt", "run.h5"]


def test_each_kind_of_file_is_sent_to_its_own_call(halfway):
    checkpoint, store, _ = halfway
    with pytest.raises(ValueError, match=r"holds a checkpoint.*Simulator\.resume"):
        fnn.load(checkpoint)
    with pytest.raises(ValueError, match=r"holds a run.*fnn\.load"):
        fnn.Simulator.resume(store)
