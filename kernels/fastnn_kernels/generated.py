"""Turning generated source into a function that can be compiled and cached."""

import functools
import hashlib
import sys
import types
from collections.abc import Callable
from typing import Any


@functools.cache
def define(source: str, function: str) -> Callable[..., Any]:
    """Run the source in a module named by its hash, so that two models never share a symbol or a cache entry."""
    name = f"fastnn_generated_{hashlib.sha256(source.encode()).hexdigest()[:20]}"
    module = sys.modules[name] = types.ModuleType(name)
    exec(compile(source, f"<{name}>", "exec"), vars(module))
    return getattr(module, function)
