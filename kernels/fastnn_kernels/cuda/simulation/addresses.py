"""Bundles in a GPU's memory: tables of words, as on the CPU, whose addresses are the device's.

Compiled code reads them with the CPU's own type. The simulator's device memory is the host's, so there the same words
are turned back into Python objects.
"""

import ctypes
from typing import Any, get_args, get_origin

import numpy as np
from llvmlite import ir
from numba.core import types
from numba.extending import intrinsic
from numba.np.numpy_support import as_dtype

from ...bundle import Bundle, _bundle_type, _dtype
from ..target import SIMULATED, compiled_as
from .structures import Simulation

_GLOBAL_MEMORY = 1


def words_of(bundle: Bundle) -> np.ndarray:
    """A live view, with two words for each field."""
    return np.asarray(bundle._words)


def address_of(array: Any) -> int:
    """That of a device array."""
    return int(array.ctypes.data if SIMULATED else array.__cuda_array_interface__["data"][0])


class _Span(np.ndarray):
    """Refuses the negative indices that NumPy would wrap, and a GPU would not."""

    def __getitem__(self, index: Any) -> Any:
        assert index >= 0
        return super().__getitem__(index)

    def __setitem__(self, index: Any, value: Any) -> None:
        assert index >= 0
        super().__setitem__(index, value)


def _span_at(address: int, size: int, dtype: np.dtype) -> np.ndarray:
    memory: Any = (ctypes.c_char * (size * dtype.itemsize)).from_address(address)
    return np.frombuffer(memory, dtype, size)


def _bundle_at(address: int, kind: type[Bundle], real: np.dtype, known: dict[int, Bundle]) -> Bundle:
    if address not in known:
        bundle = known[address] = kind.__new__(kind)
        table = _span_at(address, 2 * len(kind.fields), np.dtype(np.int64))
        bundle._words, bundle._floats = table.data, table.view(np.float64).data
        for (name, annotation), (start, size) in zip(kind.fields.items(), table.reshape(-1, 2).tolist(), strict=True):
            if get_origin(annotation) is list:
                members = _span_at(start, size, table.dtype).tolist()
                vars(bundle)[name] = [_bundle_at(each, get_args(annotation)[0], real, known) for each in members]
            elif get_origin(annotation):
                vars(bundle)[name] = _span_at(start, size, _dtype(annotation, real)).view(_Span)
            elif issubclass(annotation, Bundle) and start:
                vars(bundle)[name] = _bundle_at(start, annotation, real, known)
    return known[address]


@intrinsic
def _as_simulation(typing: Any, words: Any, like: Any) -> Any:
    signature = _bundle_type(Simulation, as_dtype(like))(words, like)
    return signature, lambda context, builder, sig, given: context.make_array(words)(context, builder, given[0]).data


@compiled_as(_as_simulation)
def simulation_in(words: Any, like: Any) -> Any:
    """The bundle at the start of a device array, whose reals are like the one given."""
    np.seterr(all="ignore")  # for this thread: a GPU does not complain either
    return _bundle_at(address_of(words), Simulation, like.dtype, {})


@intrinsic
def _as_array(typing: Any, span: Any) -> Any:
    def lower(context: Any, builder: Any, sig: Any, arguments: Any) -> Any:
        data, size = (builder.extract_value(arguments[0], k) for k in range(2))
        # An atomic is one instruction only where the compiler knows that its address is not in shared memory.
        known = builder.inttoptr(builder.ptrtoint(data, size.type), ir.PointerType(data.type.pointee, _GLOBAL_MEMORY))
        array, stride = context.make_array(sig.return_type)(context, builder), size.type(span.dtype.bitwidth // 8)
        data = builder.addrspacecast(known, data.type)
        context.populate_array(array, data=data, shape=[size], strides=[stride], itemsize=stride, meminfo=None)
        return array._getvalue()

    return types.Array(span.dtype, 1, "C")(span), lower


@compiled_as(_as_array)
def as_array(span: Any) -> Any:
    """For `cuda.atomic`, which takes only arrays."""
    return span
