"""Real ranks give the bits of one process, and end together."""

import json
import subprocess
import sys
import warnings

import numpy as np
import pytest

import fastnn as fnn
import on_ranks
from fastnn import cli
from networks import assert_same_bits, busy, contents
from processes import mpiexec


def ended(ranks, *arguments):
    """What was printed, and the exit status."""
    with mpiexec(ranks, *arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        try:
            return process.communicate(timeout=600)[0], process.returncode
        finally:
            process.terminate()


def succeeded(ranks, *arguments):
    printed, status = ended(ranks, *arguments)
    assert status == 0, printed
    return printed


def test_one_to_four_ranks_give_the_same_bits_and_resume_each_other(tmp_path):
    expected = {}
    for name in on_ranks.NETWORKS:
        sim = on_ranks.first_half(name)
        sim.checkpoint(tmp_path / f"{name} checkpoint of 0.h5")
        expected[name] = on_ranks.second_half(sim)
        assert expected[name]["1.events"] > 1000
    for ranks in (1, 2, 3, 4):
        succeeded(ranks, on_ranks.__file__, "simulate", tmp_path)
    for name, arrays in expected.items():
        results = sorted(tmp_path.glob(f"{name} result *"))
        assert len(results) == 2 * (1 + 2 + 3 + 4)
        for path in results:
            with np.load(path) as result:
                assert_same_bits(dict(result), arrays)
        assert_same_bits(on_ranks.second_half(fnn.Simulator.resume(tmp_path / f"{name} checkpoint of 4.h5")), arrays)


def test_a_refusal_on_one_rank_is_raised_on_all(tmp_path):
    assert succeeded(2, on_ranks.__file__, "disagree", tmp_path) == ""


@pytest.mark.parametrize(
    ("mishap", "messages"),
    [
        ("one_raises", ["only here", "Rank 1 had ended while rank 0 was in run()"]),
        ("one_raises_and_the_other_is_elsewhere", ["only here"]),
        ("one_exits_and_the_other_is_elsewhere", ["only here"]),
        ("one_returns", ["Rank 1 had ended"]),
        ("one_fails_within_a_step", ["rank 1 failed", "MemoryError"]),
        ("one_is_killed", ["9"]),
        ("one_is_terminated", []),
    ],
)
def test_the_end_of_one_rank_ends_all_and_leaves_a_readable_file(tmp_path, mishap, messages):
    printed, status = ended(2, *["-m", "mpi4py"] * ("exits" in mishap), on_ranks.__file__, mishap, tmp_path)
    assert status != 0
    assert all(message in printed for message in messages), printed
    with warnings.catch_warnings(action="ignore"):
        run = fnn.load(tmp_path / "run.h5")
    assert run.time >= 5
    assert_same_bits(contents(run), contents(fnn.Simulator(busy()).run(run.time)))
    if mishap == "one_is_terminated":
        assert fnn.Simulator.resume(tmp_path / "at.h5").time == run.time > 5


@pytest.mark.parametrize("runner", [[], ["-m", "mpi4py"]])
def test_ranks_may_end_at_their_own_pace(tmp_path, runner):
    assert succeeded(2, *runner, on_ranks.__file__, "one_ends_long_before_the_other", tmp_path) == ""


def test_the_command_line_finds_its_ranks(tmp_path):
    command = ["-m", "fastnn", "run", "cuba", "--scale", 0.1, "--store", tmp_path / "run.h5"]
    kept = ["--checkpoint", tmp_path / "at.h5"]
    assert succeeded(2, *command, *kept, "--duration", 20).count("cells") == 1
    printed, status = ended(2, *command)
    assert (printed.count("run.h5"), status) == (1, 1)
    succeeded(3, *command, *kept, "--duration", 50, "--resume")
    assert_same_bits(contents(fnn.load(tmp_path / "run.h5")), contents(fnn.Simulator(fnn.zoo.cuba(0.1)).run(50)))
    (measured,) = json.loads(succeeded(2, "-m", "fastnn", "bench", "cuba", "--scale", 0.1, "--duration", 5, "--json"))
    assert (measured["ranks"], measured["neurons"]) == (2, 400)


def test_ranks_without_mpi4py_are_refused_rather_than_run_apart(monkeypatch, capsys):
    monkeypatch.setenv("PMI_SIZE", "2")
    monkeypatch.setitem(sys.modules, "mpi4py", None)
    assert cli.main(["run", "cuba"]) == 1
    assert "needs mpi4py" in capsys.readouterr().err


def test_only_a_communicator_is_taken():
    with pytest.raises(TypeError, match="comm=2 must be an mpi4py communicator"):
        fnn.Simulator(busy(), comm=2)
