"""What `lanes` and `maths` do for vectors, for the single numbers of a GPU thread."""

import math
import sys
from typing import Any

import numpy as np

from ... import lanes, maths
from ..target import SIMULATED, device_function, ported

_library: Any = np if SIMULATED else math  # in Python, `math` would widen its argument, and raise on overflow
exp, expm1, log, sqrt, abs = _library.exp, _library.expm1, _library.log, _library.sqrt, _library.fabs


@device_function
def splat(like: Any, value: Any) -> Any:
    return type(like)(value)


@device_function
def select(condition: bool, chosen: Any, otherwise: Any) -> Any:
    return chosen if condition else otherwise


@device_function
def fma(left: Any, right: Any, addend: Any) -> Any:
    return left * right + addend  # the compiler fuses these


def _twin(name: str, value: Any) -> Any:
    if value is maths:
        return sys.modules[__name__]
    return globals()[name] if name in vars(lanes) and value is vars(lanes)[name] else value


def on_scalars(inner: Any) -> Any:
    """One of the CPU's `@inner` functions on lanes, as a device function."""
    return ported(inner, _twin)
