"""Adam and gradient descent with momentum, as scikit-learn defines them. A GPU runs these on single numbers."""

from typing import Any, NamedTuple

from .. import maths
from ..jit import inner
from ..lanes import fma, select, splat


class Rule(NamedTuple):
    """An optimiser's constants, in the type of the weights."""

    beta_1: Any
    rest_1: Any
    beta_2: Any
    rest_2: Any
    epsilon: Any
    negligible: Any
    tiny: Any


@inner
def rule_of(optimiser: Any, like: Any) -> Rule:
    return Rule(
        splat(like, optimiser.beta_1),
        splat(like, 1 - optimiser.beta_1),
        splat(like, optimiser.beta_2),
        splat(like, 1 - optimiser.beta_2),
        splat(like, optimiser.epsilon),
        splat(like, optimiser.negligible),
        splat(like, optimiser.negligible * optimiser.negligible),
    )


@inner
def _flushed(values: Any, limit: Any) -> Any:
    return select(maths.abs(values) < limit, splat(values, 0), values)


@inner
def mean_gradient(rule: Rule, summed: Any, alpha: Any, w: Any, scale: Any) -> Any:
    return _flushed(fma(alpha, w, summed) * scale, rule.negligible)


@inner
def adam_step(rule: Rule, descent: Any, g: Any, w: Any, m: Any, v: Any) -> tuple[Any, Any, Any]:
    """The new weights and moments. `descent` is minus the step size."""
    m, v = fma(rule.beta_1, m, rule.rest_1 * g), fma(rule.beta_2, v, rule.rest_2 * g * g)
    w = fma(descent, m / (maths.sqrt(v) + rule.epsilon), w)
    return w, _flushed(m, rule.tiny), select(v < rule.tiny, rule.tiny, v)


@inner
def momentum_step(rule: Rule, descent: Any, g: Any, w: Any, m: Any, is_nesterov: int) -> tuple[Any, Any]:
    m = fma(rule.beta_1, m, descent * g)
    return w + (fma(rule.beta_1, m, descent * g) if is_nesterov else m), _flushed(m, rule.tiny)
