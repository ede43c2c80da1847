"""The way kernels are declared, launched and checked, and what happens without a GPU."""

import os
import subprocess
import sys
from typing import NamedTuple

import numpy as np
import pytest

from fastnn import devices
from fastnn_kernels.cuda.target import cuda, device_function, kernel


class Pair(NamedTuple):
    values: object
    total: object


@device_function
def square(x):
    return x * x


def summing(term):
    @kernel(threads=8)
    def add_up(pair, scale):
        shared = cuda.shared.array(8, np.float32)
        shared[cuda.threadIdx.x] = term(pair.values[cuda.grid(1)]) * scale
        cuda.syncthreads()
        cuda.atomic.add(pair.total, 0, shared[7 - cuda.threadIdx.x])

    return add_up


def test_a_kernel_runs_and_compiles_with_the_types_of_its_launch(launches):
    add_up = summing(square)
    for scale in (np.float32(2), 2.0):
        pair = Pair(cuda.to_device(np.arange(16, dtype=np.float32)), cuda.to_device(np.zeros(1, np.float32)))
        add_up[2, 8](pair, scale)
        assert pair.total.copy_to_host()[0] == 2 * sum(k * k for k in range(16))
    assert [".f64" in each.ptx for each in launches] == [False, True]
    assert ".maxntid 8" in launches[0].ptx
    assert "call" not in launches[0].ptx


def test_what_only_the_simulator_accepts_is_found_out(launches, on_gpu, _launches_of_the_file):
    if on_gpu:
        pytest.skip("a card compiles every launch")

    @kernel
    def sloppy(values):
        values[0] = sum({1: 2}.values())

    sloppy[1, 1](cuda.device_array(1))
    with pytest.raises(pytest.fail.Exception, match="sloppy does not compile"):
        _ = launches[0].ptx
    _launches_of_the_file.pop()
    with pytest.raises(AssertionError, match="NumPy array"):
        sloppy[1, 1](np.zeros(1))


@pytest.mark.parametrize(
    ("prelude", "error"), [("", "RuntimeError"), ("import sys; sys.modules['numba_cuda'] = None", "ImportError")]
)
def test_without_a_gpu_the_error_says_what_to_install(prelude, error):
    code = f"{prelude}\nfrom fastnn import devices\ndevices.check('cuda')"
    hidden = os.environ | {"NUMBA_ENABLE_CUDASIM": "0", "CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run([sys.executable, "-c", code], env=hidden, capture_output=True, text=True, check=False)
    assert f"{error}: device='cuda'" in done.stderr
    assert 'pip install ".[cuda]"' in done.stderr
    assert "driver" in done.stderr


def test_the_command_line_never_falls_back_to_the_cpu():
    hidden = os.environ | {"NUMBA_ENABLE_CUDASIM": "0", "CUDA_VISIBLE_DEVICES": ""}
    command = [sys.executable, "-m", "fastnn", "run", "cuba", "--device", "cuda"]
    done = subprocess.run(command, env=hidden, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr.startswith("fastnn: device='cuda' cannot be used")) == (1, True)


def test_devices_are_checked_by_name():
    assert [devices.check(name) for name in ("cpu", "cuda")] == ["cpu", "cuda"]
    with pytest.raises(ValueError, match="device='gpu' must be one of 'cpu', 'cuda'"):
        devices.check("gpu")
    devices.require_memory(1, "This", "")
