"""The winner search beside PyTorch on the same card, and a batch map beside the CPU. Transfers count on both sides."""

import pytest

import fastnn as fnn
from fastnn_kernels.cuda.target import SIMULATED
from harness import median_seconds
from map_workloads import SEARCHES, images, time_search

pytestmark = pytest.mark.skipif(SIMULATED, reason="needs a GPU")


@pytest.mark.parametrize("name", SEARCHES)
def test_winners(name, benchmark, full, peers, report, tmp_path):
    ours = time_search(name, "cuda", benchmark, full, tmp_path / "input.npz")
    theirs = peers.run("run_maps.py", "torch", tmp_path / "input.npz", "--rounds", 7)
    report.against_fastest(f"{name} on a GPU, s", ours, theirs, 2, key="seconds")


def test_som(benchmark, full, report):
    rows, side = images(full), 32 if full else 10
    gpu, cpu = (fnn.SOM((side, side), device=device).fit(rows) for device in ("cuda", "cpu"))
    assert gpu.quantization_error(rows) == pytest.approx(cpu.quantization_error(rows), rel=0.01)
    ours = median_seconds(benchmark, lambda: gpu.fit(rows), 5 if full else 1)
    report.ratio("som on a GPU, s", ours, median_seconds(None, lambda: cpu.fit(rows), 3 if full else 1), "the CPU")
