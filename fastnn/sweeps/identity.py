"""Telling a function from another, and from itself edited, so that stored results are not taken for its own."""

import contextlib
import dataclasses
import dis
import functools
import hashlib
import inspect
import numbers
import os
from collections.abc import Callable, Iterator, Mapping
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from ..model.description import Description
from ..model.network import Network

_USES = "\n# It uses "


def text_of(function: Callable[..., Any]) -> str:
    """Its source, and a digest of each value that it is given or takes from around it."""
    root = function
    while isinstance(root, functools.partial | MethodType):
        root = root.func if isinstance(root, functools.partial) else root.__func__
    names = {"__wrapped__"}
    for reads_arrays in (False, True):  # the first pass finds the attributes that the code names
        reader = _Reader(getattr(root, "__module__", None), names, reads_arrays)
        uses = [f"{_USES}{name}: {_digest(reader.text(value))}" for name, value in reader.inputs(function)]
    return _source(root) + "".join(uses)


def change(stored: str, text: str) -> str:
    """How two such texts differ, in words."""
    (stored_source, *stored_uses), (source, *uses) = stored.split(_USES), text.split(_USES)
    if source == stored_source:
        for use in (use for use in (*uses, *stored_uses) if use not in uses or use not in stored_uses):
            return f"this function with another value of {use.rpartition(':')[0]}"
    return "another function, or of this one before an edit"


def _digest(content: Any) -> str:
    return hashlib.sha256(content.encode(errors="replace") if isinstance(content, str) else content).hexdigest()[:16]


def _source(thing: Any) -> str:
    """A lambda's source would be its whole line, and what was typed at a prompt has none."""
    if getattr(thing, "__name__", "") != "<lambda>":
        with contextlib.suppress(OSError, TypeError):
            return inspect.getsource(thing).strip()
    codes = _codes(thing.__code__) if isinstance(thing, FunctionType) else ()
    parts = [(each.co_code, each.co_names, [*map(_constant, each.co_consts)]) for each in codes]
    return f"{getattr(thing, '__name__', type(thing).__name__)} {_digest(repr(parts))}"


def _constant(value: Any) -> Any:
    """Without what differs from one process to the next."""
    return None if isinstance(value, CodeType) else sorted(map(repr, value)) if type(value) is frozenset else value


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for inner in code.co_consts:
        yield from _codes(inner) if isinstance(inner, CodeType) else ()


class _Reader:
    """Follows plain data, models, and the code of one module. Of other objects it takes what that code names."""

    def __init__(self, module: str | None, names: set[str], reads_arrays: bool) -> None:
        self._module, self._names, self._reads_arrays = module, names, reads_arrays
        self._seen: dict[int, Any] = {}

    def inputs(self, function: Any) -> Iterator[tuple[str, Any]]:
        if isinstance(function, functools.partial):
            yield from self.inputs(function.func)
            yield from ((f"argument {k}", value) for k, value in enumerate(function.args))
            yield from function.keywords.items()
        elif isinstance(function, MethodType):
            yield from self.inputs(function.__func__)
            yield "self", function.__self__
        elif isinstance(function, FunctionType):
            code = function.__code__
            self._names.update(name for each in _codes(code) for name in each.co_names)
            steps = (step for each in _codes(code) for step in dis.get_instructions(each))
            names = dict.fromkeys(step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"))
            yield from ((name, function.__globals__[name]) for name in names if name in function.__globals__)
            for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
                with contextlib.suppress(ValueError):  # not assigned yet
                    yield name, cell.cell_contents
            yield "its defaults", (function.__defaults__, function.__kwdefaults__)
        else:
            yield "the object that is called", function

    def text(self, value: Any) -> str:
        if isinstance(value, numbers.Number | str | bytes | range | os.PathLike | np.generic | None):
            return repr(value)
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            is_read = self._reads_arrays and not isinstance(value, np.memmap)  # which may exceed the memory
            return f"{value.dtype} {value.shape} {is_read and _digest(np.asarray(value).ravel().view(np.uint8))}"
        if isinstance(value, ModuleType) or id(value) in self._seen:
            return ""
        self._seen[id(value)] = value
        if isinstance(value, set | frozenset):
            return repr(sorted(map(self.text, value)))
        return f"{type(value).__name__}({', '.join(map(self.text, self._parts(value)))})"

    def _parts(self, value: Any) -> Any:
        if isinstance(value, list | tuple | np.ndarray | dict):
            return value.items() if isinstance(value, dict) else value.flat if isinstance(value, np.ndarray) else value
        if isinstance(value, Network):
            return (Description(value).plain | {"seed": value.seed_was_drawn or value.seed}).items()
        if isinstance(value, functools.partial | MethodType):
            return [getattr(value, "func", None) or value.__func__, *self.inputs(value)]  # type: ignore[union-attr]
        if isinstance(value, FunctionType | type):
            if value.__module__ != self._module:
                return [value.__qualname__]
            if isinstance(value, type):  # a notebook keeps no source of a class
                return [
                    each for each in vars(value).items() if each[0] in ("__call__", "__init__") or each[0][0] != "_"
                ]
            return [_source(value), *self.inputs(value)]
        kind, attributes = type(value), getattr(value, "__dict__", None)
        is_whole = dataclasses.is_dataclass(value) or kind.__module__.startswith("fastnn.model.")
        found = attributes.items() if isinstance(attributes, Mapping) else ()
        # The class comes first, since its methods name attributes too.
        return [self.text(kind), *(each for each in found if is_whole or each[0] in self._names)]
