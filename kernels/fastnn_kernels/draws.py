"""Random values, each a function of its stream's key and its serial number alone."""

import math

from .bundle import Float64s, Int64s
from .jit import inner, kernel
from .philox import uniform

# Rational approximations of the normal quantile, good to 1e-16: Wichura 1988, algorithm AS 241. Highest power first.
# fmt: off
_CENTRE = (
    (2.5090809287301226727e3, 3.3430575583588128105e4, 6.7265770927008700853e4, 4.5921953931549871457e4,
     1.3731693765509461125e4, 1.9715909503065514427e3, 1.3314166789178437745e2, 3.3871328727963666080),
    (5.2264952788528545610e3, 2.8729085735721942674e4, 3.9307895800092710610e4, 2.1213794301586595867e4,
     5.3941960214247511077e3, 6.8718700749205790830e2, 4.2313330701600911252e1, 1.0),
)
_TAIL = (
    (7.74545014278341407640e-4, 2.27238449892691845833e-2, 2.41780725177450611770e-1, 1.27045825245236838258,
     3.64784832476320460504, 5.76949722146069140550, 4.63033784615654529590, 1.42343711074968357734),
    (1.05075007164441684324e-9, 5.47593808499534494600e-4, 1.51986665636164571966e-2, 1.48103976427480074590e-1,
     6.89767334985100004550e-1, 1.67638483018380384940, 2.05319162663775882187, 1.0),
)
_FAR_TAIL = (
    (2.01033439929228813265e-7, 2.71155556874348757815e-5, 1.24266094738807843860e-3, 2.65321895265761230930e-2,
     2.96560571828504891230e-1, 1.78482653991729133580, 5.46378491116411436990, 6.65790464350110377720),
    (2.04426310338993978564e-15, 1.42151175831644588870e-7, 1.84631831751005468180e-5, 7.86869131145613259100e-4,
     1.48753612908506148525e-2, 1.36929880922735805310e-1, 5.99832206555887937690e-1, 1.0),
)
# fmt: on
_CENTRE_HALF_WIDTH = 0.425
_BELOW_ONE = 1 - 2.0**-53


@inner
def _rational(coefficients: tuple[tuple[float, ...], tuple[float, ...]], x: float) -> float:
    above, below = coefficients[0][0], coefficients[1][0]
    for k in range(1, 8):
        above = above * x + coefficients[0][k]
        below = below * x + coefficients[1][k]
    return above / below


@kernel
def draw_uniform(key: int, serials: Int64s, low: float, width: float, out: Float64s) -> None:
    for k in range(serials.size):
        out[k] = low + width * uniform(key, serials[k], 0)


@kernel
def normal_quantiles(shares: Float64s, mean: float, std: float, tails: Int64s, out: Float64s) -> None:
    """Invert the normal distribution. `tails` is scratch space as long as `shares`."""
    for k in range(shares.size):
        offset = shares[k] - 0.5
        out[k] = mean + std * offset * _rational(_CENTRE, _CENTRE_HALF_WIDTH**2 - offset * offset)
    count = 0
    for k in range(shares.size):  # listing the tails first saves a mispredicted branch for each
        tails[count] = k
        count += abs(shares[k] - 0.5) > _CENTRE_HALF_WIDTH
    for position in range(count):
        k = tails[position]
        share = min(shares[k], _BELOW_ONE)
        depth = math.sqrt(-math.log(min(share, 1 - share)))
        distance = _rational(_TAIL, depth - 1.6) if depth <= 5 else _rational(_FAR_TAIL, depth - 5)
        out[k] = mean + std * math.copysign(distance, share - 0.5)
