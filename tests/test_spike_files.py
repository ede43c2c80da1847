"""Spikes from HDF5 files and other libraries, and showing them."""

import shutil
import sys

import h5py
import matplotlib.pyplot as plt
import neo
import numpy as np
import pandas as pd
import pynwb
import pytest

import fastnn as fnn
from fastnn.cli import main
from spike_tables import TABLE, by_label


def test_sonata_files(tmp_path):
    path = tmp_path / "spikes.h5"
    with h5py.File(path, "w") as file:
        for name, times in {"cortex": [1.2, 0.0041, 0.0005], "bare": [1, 2, 3]}.items():
            file[f"spikes/{name}/timestamps"], file[f"spikes/{name}/node_ids"] = times, np.uint64([7, 12, 7])
        file["spikes/cortex/timestamps"].attrs["units"] = np.bytes_("s")
    assert by_label(fnn.read_spikes(path, population="cortex")) == TABLE
    for population, message in {None: "choose one", "cortx": "Did you mean 'cortex'", "bare": "which unit"}.items():
        with pytest.raises(ValueError, match=message):
            fnn.read_spikes(path, population=population)
    with h5py.File(path, "w") as file:
        file["spikes/timestamps"], file["spikes/gids"] = np.float32([0.5, 4.1, 1200]), [7, 12, 7]
    assert by_label(fnn.read_spikes(path, unit="ms")) == TABLE
    with h5py.File(path, "w") as file:
        file["spikes/timestamps"], file["spikes/gids"] = [1, 2], [7, 7.5]
    with pytest.raises(ValueError, match=r"7\.5 is not a whole number"):
        fnn.read_spikes(path, unit="ms")
    for highest in (2**63 - 1, 2**63, 2**64 - 1):
        with h5py.File(path, "w") as file:
            file["spikes/timestamps"], file["spikes/gids"] = [1, 2, 3], np.uint64([highest, 1, highest])
        assert list(by_label(fnn.read_spikes(path, unit="ms")).items()) == [(1, [2]), (highest, [1, 3])]
    h5py.File(path, "w").close()
    with pytest.raises(ValueError, match="neither SONATA"):
        fnn.read_spikes(path)


def test_a_run_file_keeps_its_silent_trains_and_its_interval(tmp_path):
    net = fnn.Network(seed=1)
    net.record(net.add("cells", fnn.PoissonSource([50, 0, 50, 0]), 4)[1:])
    runs = fnn.repeat(fnn.Simulator(net, store=tmp_path / "run.h5"), 200, 2)
    for trial, run in zip((0, None), runs, strict=True):
        trains = fnn.read_spikes(tmp_path / "run.h5", trial=trial)
        assert (by_label(trains), trains.stop, len(trains)) == (by_label(run.spikes["cells"]), 200, 3)


def test_a_run_that_is_still_going_or_was_killed(tmp_path):
    with fnn.Simulator(fnn.zoo.cuba(0.05), store=tmp_path / "live.h5") as sim:
        expected = by_label(sim.run(50).spikes["cells"])
        assert by_label(fnn.read_spikes(tmp_path / "live.h5")) == expected
        shutil.copy(tmp_path / "live.h5", tmp_path / "killed.h5")
        sim.checkpoint(tmp_path / "state.h5")
    with pytest.warns(UserWarning, match="repair"):
        assert by_label(fnn.read_spikes(tmp_path / "killed.h5")) == expected
    with pytest.raises(ValueError, match="holds a checkpoint"):
        fnn.read_spikes(tmp_path / "state.h5")
    (tmp_path / "cut.h5").write_bytes((tmp_path / "live.h5").read_bytes()[:2000])
    with pytest.raises(ValueError, match="damaged"):
        fnn.read_spikes(tmp_path / "cut.h5")


def test_show_gives_rates_irregularity_and_a_figure(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "day.csv").write_text("unit;time\na;0\na;0,25\na;1\nb;2\n")
    assert main(["show", "day.csv"]) == 1
    assert "give --unit 's'" in capsys.readouterr().err
    assert main(["show", "day.csv", "--unit", "s", "--plot", "day.png"]) == 0
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert (rows[3], rows[6]) == (["day", "2", "4", "1.00", "0.50", "0.75"], ["a", "1", "3", "1.50", "0.50", "0.75"])
    assert rows[7] == ["b", "1", "1", "0.50", "-", "-"]
    assert main(["show", "day.csv", "--unit", "s", "--stop", "4000"]) == 0
    assert capsys.readouterr().out.splitlines()[3].split()[:4] == ["day", "2", "4", "0.50"]
    assert main(["show", "day.csv", "--unit", "s", "--stop", "4"]) == 1
    assert "from 0 to 2000 ms, so --start 0 and --stop 4 leave some out" in capsys.readouterr().err
    assert plt.imread("day.png").std() > 0
    plt.close("all")
    with h5py.File("two.h5", "w") as file:
        for name, time in {"early": 500, "\x1b[2J": 2000}.items():
            file[f"spikes/{name}/timestamps"], file[f"spikes/{name}/node_ids"] = [time], [0]
    assert main(["show", "two.h5", "--unit", "ms"]) == 0
    rows = [line.split()[:4] for line in capsys.readouterr().out.splitlines()[3:]]
    assert rows == [[repr("\x1b[2J"), "1", "1", "0.50"], ["early", "1", "1", "0.50"]]


@pytest.fixture(params=[[12, 3, 7], ["b", "=a", "ü"]], ids=["ids", "names"])
def trains(request):
    return fnn.SpikeTrains.from_arrays([[4.1, 4.1], [], [-0.3, 1200]], start=-5, stop=1500.7, labels=request.param)


def described(trains):
    return list(by_label(trains).items()), trains.start, trains.stop


def test_conversions_lose_nothing(trains, tmp_path):
    assert described(fnn.from_neo(fnn.to_neo(trains))) == described(trains)
    assert described(fnn.from_pandas(fnn.to_pandas(trains))) == described(trains)
    fnn.write_nwb(trains, tmp_path / "units.nwb")
    assert described(fnn.read_spikes(tmp_path / "units.nwb")) == described(trains)
    assert pynwb.validate(path=tmp_path / "units.nwb") == []
    with pynwb.NWBHDF5IO(tmp_path / "units.nwb") as reader:
        np.testing.assert_allclose(reader.read().units["spike_times"][2], [-0.0003, 1.2])
    with pytest.raises(FileExistsError):
        fnn.write_nwb(trains, tmp_path / "units.nwb")


def test_nwb_files_with_a_narrow_index_gaps_or_damage(tmp_path):
    path = tmp_path / "units.nwb"
    with h5py.File(path, "w") as file:
        file.attrs["nwb_version"] = "2.4.0"
        file["units/id"], file["units/spike_times_index"] = [6, 191], np.uint8([200, 255])
        file["units/spike_times"] = np.arange(255.0)
    assert (fnn.read_spikes(path).counts().tolist(), fnn.read_spikes(path).stop) == ([200, 55], 254_000)
    with h5py.File(path, "r+") as file:
        file["units/obs_intervals"] = [[0, 200], [200, 300]]
    with pytest.warns(UserWarning, match="Not every unit"):
        assert fnn.read_spikes(path).stop == 300_000
    with h5py.File(path, "r+") as file:
        file["units/spike_times_index"][1] = 100
    with pytest.raises(ValueError, match="does not fit"):
        fnn.read_spikes(path)


def test_neo_trains_in_any_unit():
    segment = neo.Segment()
    segment.spiketrains.append(neo.SpikeTrain([1.2, 0.0005], units="s", t_stop=2, name="a"))
    segment.spiketrains.append(neo.SpikeTrain([4100.0], units="us", t_stop=2e6, name="b"))
    assert by_label(fnn.from_neo(segment)) == {"a": [0.5, 1200], "b": [4.1]}
    with pytest.raises(ValueError, match="time_slice"):
        fnn.from_neo([*segment.spiketrains, neo.SpikeTrain([], units="s", t_stop=3)])
    with pytest.raises(TypeError, match="from_neo"):
        fnn.SpikeTrains(segment.spiketrains[0])


def test_pandas_tables():
    table = pd.DataFrame({"time": [0.0005, 0.0041, 1.2], "unit": [7, 12, 7]})
    assert by_label(fnn.from_pandas(table, unit="s")) == TABLE
    assert by_label(fnn.from_pandas(table.assign(time=pd.to_timedelta([500, 4100, 1_200_000], "us")))) == TABLE
    assert table["time"].tolist() == [0.0005, 0.0041, 1.2]
    assert by_label(fnn.from_pandas(pd.DataFrame({"t_ms": [1200, 0.5, 4.1], "id": [7, 7, 12]}))) == TABLE
    with pytest.raises(ValueError, match="which unit"):
        fnn.from_pandas(table)
    with pytest.raises(ValueError, match="missing ids"):
        fnn.from_pandas(table.assign(unit=[7, None, 7]), unit="s")


def test_a_missing_library_names_its_extra(trains, monkeypatch):
    monkeypatch.setitem(sys.modules, "neo", None)
    with pytest.raises(ModuleNotFoundError, match="pip install neo"):
        fnn.to_neo(trains)
