"""Random streams. Each has a key made from the seed and what it is for, so no stream shifts another."""

import hashlib

import numpy as np

from fastnn_kernels.draws import draw_uniform, normal_quantiles

from .. import checks
from ..model.distributions import Distribution, LogNormal, Normal, Uniform
from ..model.values import Concrete, Value


def stream_key(seed: int, *purpose: str | int) -> int:
    digest = hashlib.blake2b(ascii((seed, *purpose)).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)


def draw(distribution: Distribution, key: int, serials: np.ndarray) -> np.ndarray:
    """One float64 for each serial number, by inverting the distribution."""
    out = np.empty(serials.size)
    serials = np.require(serials, np.int64, ["C", "W"])
    match distribution:
        case Uniform(low, high):
            draw_uniform(key, serials, low, high - low, out)
        case LogNormal():
            out = np.exp(draw(distribution.logarithm(), key, serials))
        case Normal():
            first, width, scale = distribution.shares()
            shares = np.empty(serials.size)
            draw_uniform(key, serials, first, width, shares)
            normal_quantiles(shares, distribution.mean, scale, np.empty(serials.size + 1, np.int64), out)
            out.clip(distribution.low, distribution.high, out=out)  # against rounding only
        case _:
            raise TypeError(f"{distribution!r} is not one of Uniform, Normal and LogNormal.")
    return out


def realise(value: Value, key: int, serials: np.ndarray, domain: checks.Domain, what: str) -> Concrete:
    """The value itself, or a draw from it for each serial number."""
    if not isinstance(value, Distribution):
        return value
    drawn = draw(value, key, serials)
    low, high = value.extremes()
    if low < domain.low or high > domain.high:
        domain.check(drawn, f"{what} drawn from {value}")
    return drawn
