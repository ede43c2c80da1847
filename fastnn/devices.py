"""Checking a `device=` argument. Work that is asked of a GPU is done on one, or refused."""

import importlib.util
from typing import Any, NoReturn

from . import checks

DEVICES = ("cpu", "cuda")
_INSTALL = 'pip install ".[cuda]" in a clone of fastnn'


def check(device: Any, what: str = "device") -> str:
    """Return "cpu", or "cuda" if that can be used. Import nothing from `fastnn_kernels.cuda` before this has passed."""
    if checks.one_of(device, DEVICES, what) == "cpu":
        return device
    if importlib.util.find_spec("numba_cuda") is None:
        raise ImportError(
            f"{what}='cuda' needs an NVIDIA GPU, its driver, and the CUDA packages, which are not installed. "
            f"Install them with {_INSTALL}, or use device='cpu'."
        )
    from fastnn_kernels.cuda.target import cuda

    if not cuda.is_available():
        cause = cuda.cuda_error()
        lack = "no GPU was found" if cause else "CUDA's compiler was not found"
        raise RuntimeError(
            f"{what}='cuda' cannot be used, because {lack}. It needs an NVIDIA GPU, NVIDIA's driver for CUDA 12 or "
            f"later (nvidia-smi shows both), and {_INSTALL}. Install what is missing, or use device='cpu'."
            + (f" CUDA said: {' '.join(str(cause).split())}" if cause else "")
        )
    return device


def refuse(feature: str) -> NoReturn:
    """For what the GPU path lacks: `refuse("solver='lbfgs'")`."""
    raise NotImplementedError(f"{feature} is not available with device='cuda'; use device='cpu'.")


def require_memory(needed: float, what: str, remedy: str) -> None:
    """Refuse to put more bytes on the GPU than it has free."""
    from fastnn_kernels.cuda.target import free_memory

    if needed > (free := free_memory()):
        raise MemoryError(
            f"{what} needs about {needed / 1e9:,.1f} GB on the GPU, and {free / 1e9:,.1f} GB is free. {remedy}"
        )
