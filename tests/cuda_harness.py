"""A pytest plugin for every file named test_cuda_*.py, in tests/ and bench/. Such a file needs no set-up of its own.

- Its kernels run on the GPU where there is one, and else under Numba's simulator. NUMBA_ENABLE_CUDASIM=1 or 0 decides
  by hand. Without the `cuda` extra the file is skipped, so it may import `fastnn_kernels.cuda` at its top.
- The simulator checks no types. So after the file's last test, each kernel that it launched is compiled to PTX, in
  another process, with the argument types of its launches, and linked for an H100. A failure shows as an error in that
  test's teardown.
- A launch with a NumPy array is an error, since Numba would copy it to and fro, and wait, each time.
- Under the simulator `cuda.device_array` starts as rubbish, as it does on a card.

The `launches` fixture lists the test's launches so far, each with `.name`, `.blocks`, `.threads` and `.ptx`:

    def test_an_epoch_is_one_launch_in_single_precision(launches):
        train(device="cuda")
        assert [each.name for each in launches] == ["train_epoch"]
        assert ".f64" not in launches[0].ptx

The simulator does about a million operations a second, and starting a thread or meeting at a barrier costs each
thread a hundred. `on_gpu` is a fixture that tells whether a test can afford more. With the fixture
`blocks_together`, the simulator can run several blocks of a kernel that synchronises its grid.
"""

import ctypes
import functools
import importlib.util
import io
import math
import os
import pickle
import subprocess
import sys
import threading
import time
import traceback
import types
from dataclasses import dataclass

import numpy as np
import pytest

_specimens = {}
"""A kernel and arguments of the same types, for each variant that was launched."""
_ptx = {}
_STUCK = 300
"""Seconds after which threads that wait at a barrier are taken to wait for ever."""


def _has_gpu():
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return driver.cuInit(0) == 0


def _is_for_cuda(path):
    return path.name.startswith("test_cuda_")


def _is_installed():
    return importlib.util.find_spec("numba_cuda") is not None


def pytest_configure():
    if _is_installed() and "NUMBA_ENABLE_CUDASIM" not in os.environ:
        os.environ["NUMBA_ENABLE_CUDASIM"] = "0" if _has_gpu() else "1"
        if "numba" in sys.modules:
            sys.modules["numba"].config.reload_config()


class _Skipped(pytest.Module):
    def collect(self):
        pytest.skip('needs pip install ".[cuda]"')


def pytest_pycollect_makemodule(module_path, parent):
    return _Skipped.from_parent(parent, path=module_path) if _is_for_cuda(module_path) and not _is_installed() else None


@dataclass
class Launch:
    name: str
    blocks: object
    threads: object
    variant: tuple

    @property
    def ptx(self):
        _compile([self.variant])
        return _ptx[self.variant]


def _specimen(argument):
    """A small value of the same Numba type that can be pickled, and a key for that type."""
    assert not isinstance(argument, np.ndarray), "A kernel was given a NumPy array; use cuda.to_device."
    if isinstance(argument, tuple):
        values, keys = zip(*map(_specimen, argument), strict=True) if argument else ((), ())
        return getattr(type(argument), "_make", tuple)(values), (type(argument), keys)
    if hasattr(argument, "copy_to_host"):
        layout = "C" if argument.is_c_contiguous() else "F" if argument.is_f_contiguous() else "A"
        array = _Array(argument.dtype, argument.ndim, layout)
        return array, array
    return argument, type(argument)


def _array(dtype, dimensions, layout):
    shape = (4,) * dimensions
    return np.zeros(shape, dtype)[..., ::2] if layout == "A" else np.zeros(shape, dtype, layout)


@dataclass(frozen=True)
class _Array:
    dtype: np.dtype
    dimensions: int
    layout: str

    def __reduce__(self):  # a pickled array would forget its strides
        return _array, (self.dtype, self.dimensions, self.layout)


def _pickled(value):
    """Kernels and device functions go by name where they have one, and else as code to be decorated afresh."""
    from numba import cloudpickle

    from fastnn_kernels.cuda import target

    class Pickler(cloudpickle.Pickler):
        def reducer_override(self, each):
            is_kernel = isinstance(each, target.Kernel)
            if not is_kernel and (isinstance(each, type) or not hasattr(each, "py_func")):
                return super().reducer_override(each)
            function = each.function if is_kernel else each.py_func
            module = sys.modules.get(function.__module__)
            if getattr(module, "__spec__", None) and getattr(module, function.__name__, None) is each:
                return getattr, (module, function.__name__)
            return (target.Kernel, (function, each.threads)) if is_kernel else (target.device_function, (function,))

    Pickler(buffer := io.BytesIO()).dump(value)
    return buffer.getvalue()


def _compile(variants):
    if not (new := [variant for variant in dict.fromkeys(variants) if variant not in _ptx]):
        return
    done = subprocess.run(
        [sys.executable, "-c", "import cuda_harness; cuda_harness.serve()"],
        input=_pickled([_specimens[variant] for variant in new]),
        env=os.environ | {"NUMBA_ENABLE_CUDASIM": "0", "PYTHONPATH": os.pathsep.join(sys.path)},
        capture_output=True,
        check=False,
    )
    if done.returncode:
        pytest.fail(done.stderr.decode(), pytrace=False)
    _ptx.update(zip(new, pickle.loads(done.stdout), strict=True))


def serve():
    """The other process: kernels and arguments in, PTX out."""
    from fastnn_kernels.cuda.target import assemble, compile_to_ptx

    compiled = []
    for kernel, arguments in pickle.load(sys.stdin.buffer):
        try:
            compiled.append(compile_to_ptx(kernel, arguments))
            assemble(compiled[-1])
        except Exception as error:
            sys.exit(f"{kernel.__name__} does not compile to PTX:\n{''.join(traceback.format_exception_only(error))}")
    pickle.dump(compiled, sys.stdout.buffer)


def _improve_the_simulator(patch, cuda):
    from numba.cuda.simulator.kernel import BlockThread

    allocate, is_alive = cuda.device_array, BlockThread.is_alive

    def rubbish(*arguments, **options):
        array = allocate(*arguments, **options)
        array[...] = np.nan if array.dtype.kind == "f" else np.array(0x5A5A5A5A).astype(array.dtype)
        return array

    def is_alive_after_a_pause(thread):
        # The simulator polls its threads without rest, which would keep the GIL from them for 5 ms at each barrier.
        if not thread.syncthreads_blocked:
            time.sleep(1e-5)
        return is_alive(thread)

    patch.setattr(cuda, "device_array", rubbish)
    patch.setattr(BlockThread, "is_alive", is_alive_after_a_pause)


@pytest.fixture(scope="module", autouse=True)
def _launches_of_the_file(request):
    if not _is_for_cuda(request.path):
        yield None
        return
    from fastnn_kernels.cuda import target

    seen, configure = [], target.Kernel.__getitem__

    def launch(kernel, configuration, *arguments):
        specimen, kinds = _specimen(arguments)
        _specimens.setdefault((kernel, kinds), (kernel, specimen))
        seen.append(Launch(kernel.__name__, *configuration[:2], (kernel, kinds)))
        configure(kernel, configuration)(*arguments)

    with pytest.MonkeyPatch.context() as patch:
        if target.SIMULATED:
            _improve_the_simulator(patch, target.cuda)
        if not request.config.getoption("--full"):  # timings are of the product alone
            patch.setattr(target.Kernel, "__getitem__", lambda *configured: functools.partial(launch, *configured))
        yield seen
    if target.SIMULATED:
        _compile(each.variant for each in seen)


class _Since:
    """The part of a growing list that is added from now on."""

    def __init__(self, whole):
        self._whole, self._first = whole, len(whole)

    def __getitem__(self, index):
        return self._whole[self._first :][index]

    def __len__(self):
        return len(self._whole) - self._first

    def clear(self):
        self._first = len(self._whole)


@pytest.fixture
def launches(_launches_of_the_file):
    return _Since(_launches_of_the_file)


@pytest.fixture
def blocks_together(monkeypatch):
    """Make the simulator run all blocks of a launch at once, as a card does a kernel that synchronises its grid."""
    from fastnn_kernels.cuda.target import SIMULATED

    if not SIMULATED:
        return
    from numba.cuda.simulator import kernel, kernelapi

    grid = types.SimpleNamespace(threads=[])

    def work(manager, arguments):
        try:
            manager._f(*arguments)
        except Exception as error:
            grid.errors.append(error)
            for barrier in (grid.barrier, *(each._manager.barrier for each in grid.running)):
                barrier.abort()

    def gather(manager, block, *arguments):
        manager.barrier, manager.shared = threading.Barrier(math.prod(manager._block_dim), timeout=_STUCK), {}
        task = functools.partial(work, manager, arguments)
        grid.threads += [kernel.BlockThread(task, manager, block, at, False) for at in np.ndindex(manager._block_dim)]
        if len(grid.threads) == math.prod(manager._grid_dim) * manager.barrier.parties:
            grid.running, grid.threads, grid.errors = grid.threads, [], []
            grid.barrier = threading.Barrier(len(grid.running), timeout=_STUCK)
            for method in (threading.Thread.start, threading.Thread.join):
                list(map(method, grid.running))
            if grid.errors:
                raise grid.errors[0]

    def own_array(_, shape, dtype):
        shared = threading.current_thread()._manager.shared
        return shared.setdefault(sys._getframe(1).f_lineno, np.full(shape, 0x5A, dtype))

    monkeypatch.setattr(kernel.BlockManager, "run", gather)
    monkeypatch.setattr(kernel.BlockThread, "syncthreads", lambda thread: thread._manager.barrier.wait())
    monkeypatch.setattr(kernelapi.GridGroup, "sync", lambda group: grid.barrier.wait())
    monkeypatch.setattr(kernelapi.FakeCUDAShared, "array", own_array)


@pytest.fixture
def on_gpu():
    from fastnn_kernels.cuda.target import SIMULATED

    return not SIMULATED
