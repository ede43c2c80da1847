"""What `lanes` and `maths` do for vectors, for the single numbers of a GPU thread."""

import functools
import math
import sys
import types
from typing import Any

import numpy as np

from ... import lanes
from ..target import SIMULATED, device_function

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


@functools.cache
def on_scalars(inner: Any) -> Any:
    """One of the CPU's `@inner` functions on lanes as a device function, with those that it calls."""
    function, twins = inner.py_func, {"maths": sys.modules[__name__]}
    for name in function.__code__.co_names:
        named = function.__globals__.get(name)
        if hasattr(named, "py_func"):
            twins[name] = on_scalars(named)
        elif named is not None and named is getattr(lanes, name, None):
            twins[name] = globals()[name]
    return device_function(types.FunctionType(function.__code__, function.__globals__ | twins))
