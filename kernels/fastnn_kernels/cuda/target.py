"""How GPU kernels are compiled: the only place that imports numba.cuda or names its options.

    from .target import cuda, device_function, kernel

    @device_function
    def twice(x):
        return x + x

    @kernel(threads=256)
    def double(values):
        for k in range(cuda.grid(1), values.size, cuda.gridsize(1)):
            values[k] = twice(values[k])

    double[blocks, 256](cuda.to_device(values))

Import `cuda` under that very name, since the simulator swaps it in a kernel's globals. The simulator runs the Python
source, with one Python thread for each GPU thread and one block after another. It has `syncthreads`, shared and local
arrays and atomics, but no warp shuffles or votes, and its scalars follow NumPy's rules where the GPU's follow Numba's:
there a Python literal makes a float32 into a float64, so write `np.float32(0.5)`. Kernels that stride over their work,
as above, can be given few threads where `SIMULATED` is true.
"""

import functools
import types
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import numba
from numba import cuda

Function = TypeVar("Function", bound=Callable[..., Any])

SIMULATED = bool(numba.config.ENABLE_CUDASIM)
"""Whether NUMBA_ENABLE_CUDASIM=1 has put Numba's simulator in the place of a GPU."""
H100 = (9, 0)


def _jit(function: Callable[..., Any], device: bool, **options: Any) -> Any:
    # Without link-time optimisation a card runs the very PTX that `compile_to_ptx` shows.
    return cuda.jit(function, device=device, **({} if SIMULATED else {"lto": False, **options}))


def device_function(function: Function) -> Function:
    """Compile a function that only kernels call, into its callers."""
    if SIMULATED and "cuda" not in function.__code__.co_names:  # the simulator's wrapper takes 5 µs for each call
        bare = _with_globals(function, function.__globals__)
        bare.py_func = function
        return cast(Function, bare)
    return cast(Function, _jit(function, device=True, forceinline=True))


def _with_globals(function: Any, names: dict[str, Any]) -> Any:
    return types.FunctionType(function.__code__, names, None, function.__defaults__, function.__closure__)


@functools.cache
def ported(inner: Any, twin: Callable[[str, Any], Any] = lambda name, value: value) -> Any:
    """One of the CPU's `@inner` functions as a device function, with those that it calls.

    `twin` gives what stands on the device for any other global. Without it, the function must use no lanes.
    """
    function = inner.py_func
    named = {name: function.__globals__[name] for name in function.__code__.co_names if name in function.__globals__}
    twins = {name: ported(each, twin) if hasattr(each, "py_func") else twin(name, each) for name, each in named.items()}
    return device_function(_with_globals(function, function.__globals__ | twins))


def compiled_as(intrinsic: Any) -> Callable[[Function], Function]:
    """Declare what an intrinsic does, for the simulator, which cannot call one. Use it at a module's top level."""
    return lambda function: function if SIMULATED else intrinsic


class Kernel:
    """Launched as `kernel[blocks, threads](...)`, or `kernel[blocks, threads, stream, shared_bytes](...)`.

    Arguments are device arrays, numbers, and tuples or named tuples of those. A launch does not wait for the device,
    but costs the host tens of microseconds, and more with each array.
    """

    def __init__(self, function: Callable[..., None], threads: int | None) -> None:
        self.function, self.threads = function, threads
        self.dispatcher = _jit(function, device=False, launch_bounds=threads)
        self.__name__, self.__doc__ = function.__name__, function.__doc__

    def __getitem__(self, configuration: tuple[Any, ...]) -> Callable[..., None]:
        # Numba warns of every small grid, which is no fault of the user's.
        warns, numba.config.CUDA_LOW_OCCUPANCY_WARNINGS = numba.config.CUDA_LOW_OCCUPANCY_WARNINGS, 0
        try:
            return self.dispatcher[configuration]
        finally:
            numba.config.CUDA_LOW_OCCUPANCY_WARNINGS = warns


def kernel(function: Callable[..., None] | None = None, *, threads: int | None = None) -> Any:
    """Compile a function that Python launches, at its first launch: `@kernel`, or `@kernel(threads=1024)`.

    `threads` is the most that a block will have. The compiler then keeps to the registers that so many leave each;
    without it, a launch with more than 256 can fail on a card for want of them.
    """
    return functools.partial(kernel, threads=threads) if function is None else Kernel(function, threads)


def multiprocessors() -> int:
    """How many the GPU has, for sizing grids. The simulator has one."""
    return 1 if SIMULATED else int(cuda.get_current_device().MULTIPROCESSOR_COUNT)


def free_memory() -> float:
    """The GPU's, in bytes."""
    return float(cuda.current_context().get_memory_info().free)


def compile_to_ptx(launched: Kernel, arguments: Sequence[Any], capability: tuple[int, int] = H100) -> str:
    """The PTX for a launch with such arguments, in which NumPy arrays stand for device arrays.

    It needs no GPU and no driver, but a process in which the simulator is off.
    """
    from unittest import mock

    from numba.cuda import dispatcher
    from numba.cuda.typing.typeof import typeof

    device = types.SimpleNamespace(compute_capability=capability)
    # Numba asks the driver what to compile each device function for.
    with mock.patch.object(dispatcher, "get_current_device", lambda: device):
        signature = tuple(map(typeof, arguments))
        return cuda.compile_ptx(launched.function, signature, cc=capability, launch_bounds=launched.threads)[0]


def assemble(ptx: str, capability: tuple[int, int] = H100) -> bytes:
    """Machine code, linked as for a launch. This fails where a kernel wants more shared memory than a block has."""
    from numba.cuda.cudadrv import driver, libs

    linker = driver._Linker(max_registers=None, cc=capability, lto=False)
    linker.add_ptx(ptx.encode())
    if "cudaCGSynchronize" in ptx:
        linker.add_file_guess_ext(libs.get_cudalib("cudadevrt", static=True))
    return linker.complete().code
