"""What units do with their weighted sums, on lanes. NaN stays NaN, so that divergence shows."""

from typing import Any

from .. import maths
from ..jit import inner
from ..lanes import fma, select, splat
from .structures import EXP, LOGISTIC, RELU, TANH

_SATURATED = 20.0


@inner
def response(activation: int, z: Any) -> Any:
    if activation == RELU:
        return select(z < 0, 0, z)
    if activation == TANH:
        growth = maths.expm1(select(z > _SATURATED, _SATURATED, z) * 2)
        return growth / (growth + 2)
    if activation == LOGISTIC:
        return 1 / (maths.exp(-z) + 1)
    if activation == EXP:
        return maths.exp(z)
    return z


@inner
def slope(activation: int, output: Any) -> Any:
    """The derivative of the response, from its value."""
    if activation == RELU:
        return select(output > 0, splat(output, 1), 0)
    if activation == TANH:
        return fma(-output, output, 1)
    if activation == LOGISTIC:
        return output * (1 - output)
    if activation == EXP:
        return output
    return splat(output, 1)
