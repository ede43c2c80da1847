"""What units do with their weighted sums, on lanes. NaN stays NaN, so that divergence shows.

A GPU runs these on single numbers, which a bare constant would widen.
"""

from typing import Any

from .. import maths
from ..jit import inner
from ..lanes import fma, select, splat
from .structures import EXP, LOG_LOSS, LOGISTIC, RELU, SQUARED_ERROR, TANH

_SATURATED = 20.0


@inner
def response(activation: int, z: Any) -> Any:
    zero, one, two, saturated = splat(z, 0), splat(z, 1), splat(z, 2), splat(z, _SATURATED)
    if activation == RELU:
        return select(z < zero, zero, z)
    if activation == TANH:
        growth = maths.expm1(select(z > saturated, saturated, z) * two)
        return growth / (growth + two)
    if activation == LOGISTIC:
        return one / (maths.exp(-z) + one)
    if activation == EXP:
        return maths.exp(z)
    return z


@inner
def slope(activation: int, output: Any) -> Any:
    """The derivative of the response, from its value."""
    zero, one = splat(output, 0), splat(output, 1)
    if activation == RELU:
        return select(output > zero, one, zero)
    if activation == TANH:
        return fma(-output, output, one)
    if activation == LOGISTIC:
        return output * (one - output)
    if activation == EXP:
        return output
    return one


@inner
def loss_and_delta(activation: int, loss: int, z: Any, target: Any) -> tuple[Any, Any]:
    """An output unit's loss, and its derivative by the weighted sum."""
    output, zero, one = response(activation, z), splat(z, 0), splat(z, 1)
    error = output - target
    if loss == SQUARED_ERROR:
        return error * error * splat(z, 0.5), error * slope(activation, output)
    if loss == LOG_LOSS:
        return select(z < zero, zero, z) - target * z - maths.log(select(z < zero, one - output, output)), error
    return error + target * (maths.log(select(target > zero, target, one)) - z), error
