"""What files say about themselves, what is refused, and how much is read."""

import json
import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import example, given, strategies as st
from hypothesis.extra import numpy as arrays

import fastnn as fnn
from fastnn.store import journal, lookup, tree, views
from networks import assert_same_bits, busy, contents, everything, whole_state

DATA = Path(__file__).parents[1] / "data"


@pytest.mark.parametrize(
    "make",
    [everything, busy, *(lambda make=make: make(scale=0.05) for make in fnn.zoo.NETWORKS.values())],
    ids=["everything", "busy", *fnn.zoo.NETWORKS],
)
def test_a_network_is_rebuilt_from_its_run_file(tmp_path, make):
    sim = fnn.Simulator(make(), store=tmp_path / "run.h5")
    sim.run(12)
    again = fnn.Simulator(fnn.load(tmp_path / "run.h5").network)
    again.run(12)
    assert_same_bits(whole_state(again), whole_state(sim))


def test_the_description_is_of_the_network_as_it_was_built():
    net = busy()
    run = fnn.Simulator(net).run(1)
    net.add("late", fnn.LIF(), 1)
    assert list(pickle.loads(pickle.dumps(run)).populations) == [each.name for each in run.network.populations]


def test_a_classifier_of_dates_is_saved(tmp_path):
    days = np.array(["2020-01-01", "2021-06-30"] * 2, "M8[D]")
    fnn.save(fnn.Perceptron().fit([[0], [1]] * 2, days), tmp_path / "model.h5")
    np.testing.assert_array_equal(fnn.load(tmp_path / "model.h5").predict([[0], [1]]), days[:2], strict=True)


def test_a_file_explains_itself_to_h5py(tmp_path):
    notes = {"célula": "=1+1", "grid": (1, 2.5), "map": {3: np.arange(40)}}
    fnn.Simulator(everything(with_functions=True), store=tmp_path / "run.h5", metadata=notes).run(1)
    run = fnn.load(tmp_path / "run.h5")
    np.testing.assert_equal(run.metadata, notes)
    assert (run.versions["fastnn"], run.versions["numpy"]) == (fnn.__version__, np.__version__)
    with h5py.File(tmp_path / "run.h5") as file:
        description, units = (json.loads(file[f"{name}/json"][()]) for name in ("description", "units"))
    assert (description["seed"], description["calls"][1]["name"], units["potential"]) == (9, "L2/3 é", "mV")
    assert description["calls"][0]["model"]["values"]["i_bias"] == {
        "class": "Uniform",
        "values": {"high": 1500, "low": 700},
    }
    with pytest.raises(ValueError, match="<lambda>, which is not built in"):
        _ = run.network


@pytest.mark.parametrize("metadata", [{"where": Path()}, "text"])
def test_metadata_that_cannot_be_kept_is_refused_at_once(tmp_path, metadata):
    with pytest.raises(TypeError, match="metadata"):
        fnn.Simulator(busy(), store=tmp_path / "run.h5", metadata=metadata)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("name", ["Simulator", "Network", "load", "zoo", "__import__"])
def test_a_file_can_name_only_models(tmp_path, name):
    fnn.Simulator(busy(), store=tmp_path / "run.h5").run(1)
    with h5py.File(tmp_path / "run.h5", "r+") as file:
        file["description/json"][()] = file["description/json"][()].replace(b'"LIF"', f'"{name}"'.encode())
    with pytest.raises(ValueError, match="not built in"):
        _ = fnn.load(tmp_path / "run.h5").network


LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.sampled_from(["$", range(9, 0, -2)])
KINDS = st.sampled_from(["?", "u1", "i8", "u8", "f4", "f8", "U3", "M8[D]", "M8[ns]", "m8[ms]"])
ARRAYS = arrays.arrays(KINDS, arrays.array_shapes(min_dims=0, min_side=0)) | KINDS.map(np.dtype).flatmap(
    arrays.from_dtype
)


@given(
    st.recursive(
        LEAVES | ARRAYS,
        lambda parts: (
            st.lists(parts) | st.tuples(parts, parts) | st.dictionaries(st.text() | st.integers() | st.just("$"), parts)
        ),
        max_leaves=6,
    )
)
@example(value=np.str_(""))
def test_plain_data_comes_back_as_it_was(value):
    with h5py.File.in_memory() as file:
        tree.write(file, value, "value")
        assert repr(tree.read(file)) == repr(value)


@pytest.fixture(params=["run", "checkpoint"])
def stored(request, tmp_path):
    """A file of a kind, and the call that opens it."""
    sim = fnn.Simulator(busy(), store=tmp_path / "run.h5")
    sim.run(5)
    sim.checkpoint(tmp_path / "checkpoint.h5")
    return tmp_path / f"{request.param}.h5", fnn.load if request.param == "run" else fnn.Simulator.resume


@pytest.mark.parametrize(
    ("share", "cause"), [(0, "empty"), (0.001, "truncated"), (0.5, "truncated"), (0.999, "truncated")]
)
def test_a_truncated_file_is_refused_by_name(stored, share, cause):
    path, opener = stored
    os.truncate(path, int(path.stat().st_size * share))
    before = path.read_bytes()
    for call in (opener, fnn.repair):
        with pytest.raises(ValueError, match=f"{path.name} is {cause}"):
            call(path)
    assert path.read_bytes() == before


def test_other_files_are_refused_by_name_and_left_alone(stored):
    newer, opener = stored
    (text := newer.with_name("text.h5")).write_text("spikes")
    h5py.File(other := newer.with_name("other.h5"), "w").close()
    with h5py.File(newer, "r+") as file:
        file.attrs["format_version"] = 99
    for path, cause in ((text, "not an HDF5 file"), (other, "that fastnn stored"), (newer, "version 99.*Upgrade")):
        before = path.read_bytes()
        with pytest.raises(ValueError, match=cause):
            opener(path)
        with pytest.raises(ValueError, match=path.name):
            fnn.repair(path)
        assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("name", "value"),
    [("dt", np.ones(4000)), ("dt", h5py.Empty("f8")), ("dt", "soon"), ("run_id", 5), ("run_id", ["a", "b"])],
)
def test_a_file_with_an_attribute_of_another_kind_is_called_damaged(tmp_path, name, value):
    fnn.Simulator(busy(), store=tmp_path / "run.h5").run(1)
    with h5py.File(tmp_path / "run.h5", "r+") as file:
        file.attrs[name] = value
    with pytest.raises(ValueError, match=r"run\.h5 is truncated or damaged"):
        fnn.load(tmp_path / "run.h5")


@pytest.mark.parametrize("part", ["recordings/0", "network", "trials", "trials/0/spikes/exc/node_ids"])
def test_a_file_that_lacks_a_part_is_called_damaged(tmp_path, part):
    fnn.Simulator(busy(), store=tmp_path / "run.h5").run(1)
    with h5py.File(tmp_path / "run.h5", "r+") as file:
        del file[part]
    with pytest.raises(ValueError, match=r"run\.h5 is truncated or damaged"):
        contents(fnn.load(tmp_path / "run.h5"))


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        *((each, each) for each in ("µs", "", -(2**63), 0.1, True)),
        (np.uint64(2**64 - 1), 2**64 - 1),
        (np.array(3, ">i2"), 3),
        (np.float32(0.5), 0.5),
        (np.array([b"ms"]), "ms"),
        (["ms"], "ms"),
        (h5py.Empty("f"), None),
    ],
)
def test_an_attribute_is_read_however_it_is_stored(tmp_path, stored, expected):
    with h5py.File(tmp_path / "any.h5", "w") as file:
        file.attrs["it"] = stored
        assert repr(lookup.attribute(file.id, "it")) == repr(expected)
        assert lookup.optional(file.id, "another", 5) == 5


@pytest.mark.parametrize("shape", [(0,), (7,), (7, 3), (7, 0)])
def test_rows_are_read_as_from_an_array(shape):
    values = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
    with h5py.File.in_memory() as file:
        rows = lookup.Rows(file.create_dataset("it", data=values).id)
        for key in (slice(None), slice(2, 5), slice(5, 99), slice(4, 4), *range(-len(values), len(values))):
            np.testing.assert_array_equal(rows[key], values[key], strict=True)
        if values.ndim == 2:
            np.testing.assert_array_equal(rows[2:5, 1:9], values[2:5, 1:9], strict=True)


def test_a_run_and_h5py_never_write_one_file_at_once(tmp_path):
    sim = fnn.Simulator(busy(), store=(path := tmp_path / "run.h5"))
    with h5py.File(path, "a") as file:
        file.attrs["mine"] = 1
        with pytest.raises(BlockingIOError, match="being written"):
            sim.run(5)
    with sim:
        sim.run(5)
        with pytest.raises(BlockingIOError):
            h5py.File(path, "a")
    h5py.File(path, "a").close()
    assert_same_bits(contents(fnn.load(path)), contents(fnn.Simulator(busy()).run(5)))


def test_a_run_does_not_go_on_in_an_earlier_copy_of_its_file(tmp_path):
    sim = fnn.Simulator(busy(), store=(path := tmp_path / "run.h5"))
    earlier, later = (sim.run(3) and path.read_bytes() for _ in range(2))
    path.write_bytes(earlier)
    with pytest.raises(OSError, match="has been replaced"):
        sim.run(3)
    path.write_bytes(later)
    assert_same_bits(contents(sim.run(3)), contents(fnn.Simulator(busy()).run(9)))


def test_a_run_whose_file_is_deleted_says_so_and_still_has_it(tmp_path):
    with pytest.raises(OSError, match="was deleted"), fnn.Simulator(busy(), store=tmp_path / "run.h5") as sim:
        sim.run(5)
        (tmp_path / "run.h5").unlink()
    assert_same_bits(contents(sim.recorded), contents(fnn.Simulator(busy()).run(5)))


def test_a_read_only_folder_is_refused_by_name(tmp_path, monkeypatch):
    sim = fnn.Simulator(busy())
    monkeypatch.setattr(os, "access", lambda *_: False)  # permissions do not bind root
    for write in (sim.checkpoint, lambda path: fnn.Simulator(busy(), store=path)):
        with pytest.raises(PermissionError, match="read-only"):
            write(tmp_path / "new.h5")


def test_a_window_reads_only_itself(tmp_path, monkeypatch):
    net = fnn.zoo.brunel(0.2)
    net.record(net.populations[0][:200], "v")
    fnn.Simulator(net, store=tmp_path / "run.h5").run(3000)
    sizes, read_at = [], journal.Snapshot._read_at
    monkeypatch.setattr(journal.Snapshot, "_read_at", lambda *given: sizes.append(len(given[2])) or read_at(*given))
    run, name = fnn.load(tmp_path / "run.h5"), net.populations[0].name
    assert run.spikes[name].between(2000, 2010).times.size > 100
    assert run.traces[name]["v"].between(2000, 2010).values.shape == (100, 200)
    assert sum(sizes) < (tmp_path / "run.h5").stat().st_size / 10


def test_running_and_reading_a_trial_does_not_read_the_earlier_ones(tmp_path, monkeypatch):
    sim, reads, read_at = fnn.Simulator(fnn.zoo.cuba(0.01), store=tmp_path / "run.h5"), [], journal.Snapshot._read_at
    monkeypatch.setattr(journal.Snapshot, "_read_at", lambda *given: reads.append(1) or read_at(*given))

    def reads_after(trials):
        with sim:
            fnn.repeat(sim, 0.1, trials)
        reads.clear()
        fnn.repeat(sim, 10, 1)[0].spikes["cells"].counts()
        return len(reads)

    assert reads_after(3) > 0.7 * reads_after(200)


@pytest.mark.parametrize(("store", "worth_skipping"), [(None, 1), ("run.h5", 1), ("run.h5", 999)])
def test_some_neurons_of_a_trace(tmp_path, monkeypatch, store, worth_skipping):
    monkeypatch.setattr(views, "_WORTH_SKIPPING", worth_skipping)
    monkeypatch.setattr(views, "_SAMPLES_AT_ONCE", 100)
    net = fnn.zoo.cuba(0.05)
    net.record(net["cells"][10::2], "v")
    trace = fnn.Simulator(net, store=store and tmp_path / store).run(20).traces["cells"]["v"]
    for ids in ([14, 16], [30, 12, 30], [], 198):
        part, columns = trace.between(5, 20).of(ids).between(0, 15), (np.array(ids, int, ndmin=1) - 10) // 2
        np.testing.assert_array_equal(part.values, trace.values[50:150, columns], strict=True)
        assert (part.ids.tolist(), part.first(1).ids.tolist()) == (np.ravel(ids).tolist(), np.ravel(ids)[:1].tolist())
    with pytest.raises(ValueError, match=r"no id 16; choose among \[10 12\]"):
        trace.first(2).of(16)


def test_few_neurons_of_a_wide_trace_are_read_without_the_others(tmp_path, monkeypatch):
    net = fnn.Network()
    net.record(net.add("cells", fnn.LIF(), 20_000), "v")
    trace, sizes = fnn.Simulator(net, store=tmp_path / "run.h5").run(1).traces["cells"]["v"], []
    read = lookup.Rows.__getitem__
    monkeypatch.setattr(lookup.Rows, "__getitem__", lambda *given: sizes.append((got := read(*given)).size) or got)
    assert [trace.of(ids).values.shape for ids in ([], [7, 8], [102, 100])] == [(10, 0), (10, 2), (10, 2)]
    assert sizes == [0, 20, 30]


PEAKS = """
import sys, fastnn as fnn
from fastnn.measure import peak_memory
net = fnn.zoo.brunel(0.1)
net.record(net.populations[0][:200], "v")
sim = fnn.Simulator(net, store=sys.argv[1])
print([sim.run(duration) and peak_memory() for duration in (3000, 30_000)])
"""


def test_memory_is_flat_over_a_run_ten_times_longer(tmp_path):
    short, long = json.loads(subprocess.check_output([sys.executable, "-c", PEAKS, tmp_path / "run.h5"]))
    assert (tmp_path / "run.h5").stat().st_size > 250e6
    assert long - short < 25e6
    (tmp_path / "run.h5").unlink()


def all_trials(run):
    return {f"{trial.trial}.{key}": array for trial in run.trials for key, array in contents(trial).items()}


def test_a_run_file_of_format_version_1_opens_whole():
    run = fnn.load(DATA / "run_v1.h5")
    with np.load(DATA / "run_v1.npz") as expected:
        assert_same_bits(all_trials(run), dict(expected))
    assert (run.populations, run.synapses, run.seed, run.dt, run.time) == ({"L2/3 é": 6}, 36, 7, 0.1, 20)
    assert (run.finished, run.metadata) == (True, {})
    with pytest.raises(ValueError, match="no description"):
        _ = run.network


def test_a_killed_run_and_a_checkpoint_of_format_version_1_go_on(tmp_path):
    store = shutil.copy(DATA / "killed_v1.h5", tmp_path)
    with pytest.warns(UserWarning, match="unfinished"):
        killed = fnn.load(store)
    assert (killed.time, killed.metadata) == (12, {"purpose": "format version 1"})
    rerun = fnn.Simulator(killed.network).run(12)
    stored, resumed = contents(killed), fnn.Simulator.resume(DATA / "checkpoint_v1.h5", store=store).run(4)
    with np.load(DATA / "checkpoint_v1.npz") as expected:
        assert_same_bits(stored, dict(expected))
        for run in (rerun, resumed):  # another kind of processor may round differently
            for key, array in contents(run).items():
                np.testing.assert_allclose(array, expected[key], rtol=1e-9, err_msg=key)
