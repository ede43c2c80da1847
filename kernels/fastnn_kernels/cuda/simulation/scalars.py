"""What generated code calls on lanes, for the one number that a GPU's thread has; and the CPU's random streams."""

from typing import Any

from numba.extending import intrinsic

from ... import philox as streams
from ...jit import kernel
from ..target import compiled_as, device_function


@intrinsic
def _cast(typing: Any, like: Any, value: Any) -> Any:
    return like(like, like), lambda context, builder, sig, arguments: arguments[1]


@compiled_as(_cast)
def splat(like: Any, value: Any) -> Any:
    """The value in the type of another."""
    return type(like)(value)


@device_function
def flags(like: Any, value: bool) -> bool:
    return value


@device_function
def select(condition: bool, chosen: Any, otherwise: Any) -> Any:
    return chosen if condition else otherwise


@device_function
def fma(first: Any, second: Any, addend: Any) -> Any:
    """The compiler fuses it."""
    return first * second + addend


@device_function
def load(values: Any, index: int) -> Any:
    return values[index]


@device_function
def store(values: Any, index: int, value: Any) -> None:
    values[index] = value


@kernel
def _philox(key: int, low: int, high: int) -> tuple[int, int]:
    return streams.philox(key, low, high)


@kernel
def _uniform(key: int, low: int, high: int) -> float:
    return streams.uniform(key, low, high)


@compiled_as(streams.philox)
def philox(key: int, low: int, high: int) -> tuple[int, int]:
    return _philox(int(key), int(low), int(high))


@compiled_as(streams.uniform)
def uniform(key: int, low: int, high: int) -> float:
    return _uniform(int(key), int(low), int(high))
