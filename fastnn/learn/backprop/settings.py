"""The options of training, under scikit-learn's names, and their checks."""

import math
import numbers
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator

from ... import checks
from .job import Descent

BELOW_ONE = checks.Domain("at least 0 and below 1", 0.0, math.nextafter(1, 0))
_ABOVE_ZERO = checks.Domain("positive and finite", low=math.ulp(0))
_NUMBERS = {
    "alpha": checks.NON_NEGATIVE,
    "learning_rate_init": _ABOVE_ZERO,
    "power_t": checks.NON_NEGATIVE,
    "tol": checks.NON_NEGATIVE,
    "momentum": checks.PROBABILITY,
    "validation_fraction": BELOW_ONE,
    "beta_1": BELOW_ONE,
    "beta_2": BELOW_ONE,
    "epsilon": checks.POSITIVE,
}
_FLAGS = ("shuffle", "warm_start", "nesterovs_momentum", "early_stopping")
_AUTO_BATCH = 200


@dataclass(kw_only=True, eq=False, repr=False)
class Settings(BaseEstimator):
    """As scikit-learn asks, the constructor only stores them, and `fit` checks them."""

    solver: str = "adam"
    alpha: float = 0.0001
    batch_size: int | str = "auto"
    learning_rate: str = "constant"
    learning_rate_init: float = 0.001
    power_t: float = 0.5
    max_iter: int = 200
    shuffle: bool = True
    random_state: Any = None
    tol: float = 1e-4
    verbose: bool | int = False
    warm_start: bool = False
    momentum: float = 0.9
    nesterovs_momentum: bool = True
    early_stopping: bool = False
    validation_fraction: float = 0.1
    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-8
    n_iter_no_change: float = 10
    threads: int | None = None
    progress: bool | None = None

    _solvers: ClassVar[tuple[str, ...]] = ("adam", "sgd", "lbfgs")

    def _named(self, option: str) -> tuple[Any, str]:
        """An option's value, and what to call it in a message."""
        return getattr(self, option), f"{type(self).__name__}: {option}"

    def _choice(self, option: str, *choices: str) -> str:
        value, what = self._named(option)
        return checks.one_of(value, choices, what)

    def _check_settings(self) -> None:
        self._choice("solver", *self._solvers)
        self._choice("learning_rate", "constant", "invscaling", "adaptive")
        for option, domain in _NUMBERS.items():
            checks.number(*self._named(option), domain)
        for option in _FLAGS + ("progress",) * (self.progress is not None):
            checks.flag(*self._named(option))
        checks.whole(*self._named("max_iter"), low=1)
        if isinstance(self.batch_size, str):
            self._choice("batch_size", "auto", "full")
        else:
            checks.whole(*self._named("batch_size"), low=1)
        if self.n_iter_no_change != math.inf:
            checks.whole(*self._named("n_iter_no_change"), low=1)
        if self.threads is not None:
            checks.whole(*self._named("threads"), low=1)
        if not isinstance(self.verbose, bool | np.bool_):
            checks.whole(*self._named("verbose"))
        self._hidden_sizes()

    def _hidden_sizes(self) -> list[int]:
        sizes, what = self._named("hidden_layer_sizes")
        if isinstance(sizes, numbers.Number | str) or not np.iterable(sizes):
            return [checks.whole(sizes, what, low=1)]
        return [checks.whole(size, f"{what}[{k}]", low=1) for k, size in enumerate(sizes)]

    def _batch(self, samples: int) -> int:
        size: Any = {"auto": _AUTO_BATCH, "full": samples}.get(str(self.batch_size), self.batch_size)
        return min(int(size), samples)

    def _descent(self) -> Descent:
        rate = float(self.learning_rate_init)
        if self.solver == "adam":
            return Descent(True, rate, float(self.beta_1), float(self.beta_2), float(self.epsilon))
        return Descent(False, rate, float(self.momentum), is_nesterov=bool(self.nesterovs_momentum))
