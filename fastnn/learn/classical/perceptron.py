"""A single layer of units, and the three classical rules that train it."""

import copy
import math
import warnings
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from scipy.special import expit
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import RegressorTags
from sklearn.utils.metaestimators import available_if

from fastnn_kernels.classical.columns import weigh_columns
from fastnn_kernels.classical.perceptron import DELTA, ERROR_CORRECTION, GENERALIZED_DELTA, Learner, learn
from fastnn_kernels.classical.sums import ROWS_AT_ONCE, weigh_rows

from ... import checks, team
from ..backprop.passes import CALL_SECONDS
from ..fitting import all_or_nothing
from .estimator import REAL, UNIT_RANGE, real_for
from .layout import by_blocks, padded, panel_width, round_up, samples_of, strip_width
from .targets import Supervised
from .threshold import TLU, TLUNetwork
from .whitening import mean_of, whitened, whitening

_RULES = {"error-correction": ERROR_CORRECTION, "delta": DELTA, "generalized-delta": GENERALIZED_DELTA}
_SIGMOID_BOOST = 16
"""The sigmoid's slope is at most a quarter, and enters each step twice."""
_GROWTH_LIMIT = 1e6
_LEAST_EPOCHS = 1000
_MOST_WHITENED = 2000
_FEW_COLUMNS = 128
"""A panel of so many stays in the nearest cache."""
_UNIT_SECONDS, _WEIGHT_SECONDS = 5e-9, 5e-11


def _has_classes(model: "Perceptron") -> bool:
    return model.targets == "classes"


@dataclass(eq=False, repr=False)
class Perceptron(ClassifierMixin, Supervised):
    """A layer of units that learn from zero weights by W += c (d - f) X, where X includes a constant 1 for the bias.

    rule: "error-correction", where f is 1 if the sum reaches 0 and else 0; "delta" (Widrow-Hoff), where f is the sum
        and classes are d = ±1; or "generalized-delta", where f is a sigmoid and the change has the factor f (1 - f).
    targets: "classes", for labels or a table of 0 and 1; or "values", which makes either delta rule a regressor.
    learning_rate_init: c. "auto" is 1 for error-correction, and otherwise a stable rate for the data.
    learning_rate: "adaptive" halves the delta rules' c after an epoch that undoes the last, and otherwise lets it
        recover; "constant" keeps it.
    whiten: whether `fit` runs the delta rule on decorrelated inputs, if the rate is "auto" and there are at most
        2,000 features. It then reaches the least-squares solution whatever their scales.
    batch_size: how many samples' changes are averaged, or "full".
    max_iter: the most epochs. By default 1,000, or enough for 200,000 samples if that is more.
    tol: the delta rules have converged when the gradient is this small, relative to the sizes of X and d.
        Error-correction has converged after an epoch without a mistake. None runs all `max_iter` epochs.
    threads: at most this many, for prediction.

    After `fit`: `coef_` (units, features), `intercept_`, `converged_`, `n_iter_`, `classes_`, and `loss_curve_`, each
    epoch's mean of (d - f)².
    """

    rule: str = "error-correction"
    _: KW_ONLY
    targets: str = "classes"
    learning_rate_init: float | str = "auto"
    learning_rate: str = "adaptive"
    whiten: bool = True
    batch_size: int | str = 1
    max_iter: int | None = None
    tol: float | None = 1e-4
    fit_intercept: bool = True
    shuffle: bool = True
    random_state: Any = None
    threads: int | None = None
    progress: bool | None = None

    _fitted = "coef_"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if _has_classes(self):
            tags.classifier_tags.multi_label = True
        else:
            tags.estimator_type, tags.classifier_tags, tags.regressor_tags = "regressor", None, RegressorTags()
            tags.target_tags.multi_output = True
        return tags

    @all_or_nothing
    def fit(self, X: Any, y: Any, coef_init: Any = None, intercept_init: Any = None) -> Self:
        """Train until the rule converges, or warn after `max_iter` epochs."""
        X, targets = self._begin(X, y, None)
        for name, given, start in (("coef", coef_init, self.coef_), ("intercept", intercept_init, self.intercept_)):
            if given is not None:
                values = checks.floats(given, what := self._call(f"{name}_init"))
                if values.squeeze().shape != start.squeeze().shape:
                    raise ValueError(f"{what} has shape {values.shape}; it must be {start.shape}.")
                start[...] = values.reshape(start.shape)
        whitens = checks.flag(*self._named("whiten")) and self.rule == "delta" and self._rate() is None
        train = self._train_whitened if whitens and X.shape[1] <= _MOST_WHITENED else self._train
        train(X, targets, self._epochs(len(X), _LEAST_EPOCHS))
        if self.tol is not None and not self.converged_:
            cause = "The classes may not be linearly separable" if self.rule == "error-correction" else "Scale X"
            message = f"Perceptron did not converge in {self.n_iter_} epochs. {cause}, or it needs a higher max_iter."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return self

    @all_or_nothing
    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Train for one more epoch, on these samples. The first call needs all the `classes` that will come."""
        if self.__sklearn_is_fitted__():
            X = np.ascontiguousarray(self._rows(X), real_for(self.coef_))
            self._train(X, self._targets(X, y, False, classes), 1)
        elif classes is None and _has_classes(self):
            raise ValueError("Perceptron: classes must be passed on the first call to partial_fit.")
        else:
            self._train(*self._begin(X, y, classes), 1)
        return self

    def _rule(self) -> int:
        return _RULES[checks.one_of(self.rule, tuple(_RULES), "Perceptron: rule")]

    def _begin(self, X: Any, y: Any, classes: Any) -> tuple[np.ndarray, np.ndarray]:
        X = self._rows(X, is_new=True)
        X = np.ascontiguousarray(X, real_for(X))
        targets = self._targets(X, y, True, classes)
        self.coef_ = np.zeros((targets.shape[1], X.shape[1]), X.dtype)
        self.intercept_ = np.zeros(targets.shape[1], X.dtype)
        self.n_iter_, self._order_key, self._longest = 0, self._key(), 0.0
        self.loss_curve_: list[float] = []
        self.converged_: bool = False
        return X, targets

    def _targets(self, X: np.ndarray, y: Any, is_new: bool, classes: Any) -> np.ndarray:
        rule = self._rule()
        if checks.one_of(self.targets, ("classes", "values"), "Perceptron: targets") == "classes":
            try:
                targets = self._class_targets(y, len(X), is_new, classes).astype(X.dtype, order="C")
            except ValueError as error:
                if "type: continuous" in str(error):
                    raise ValueError(
                        "Perceptron: y is continuous, and not classes. To learn values, use rule='delta' and "
                        "targets='values'."
                    ) from None
                raise
            return 2 * targets - 1 if rule == DELTA else targets
        if rule == ERROR_CORRECTION:
            raise ValueError("Perceptron: a hard threshold cannot learn targets='values'; use rule='delta'.")
        targets = self._value_targets(y, len(X))
        if rule == GENERALIZED_DELTA:
            UNIT_RANGE.check(targets, "Perceptron: for a sigmoid, y")
        return np.ascontiguousarray(targets, X.dtype)

    def _weights(self) -> np.ndarray:
        """As the kernels take them."""
        real = real_for(coef := np.asarray(self.coef_))
        if coef.ndim != 2 or coef.shape[1] != self.n_features_in_:
            raise ValueError(f"Perceptron: coef_ has shape {coef.shape}; it must be (units, {self.n_features_in_}).")
        weights = padded(coef, round_up(coef.shape[1], width := strip_width(real)) + width, real)
        weights[:, -width] = self.intercept_
        return weights

    def _learner(self, X: np.ndarray, targets: np.ndarray) -> Learner:
        rule, rate, real, weights = self._rule(), self._rate(), X.dtype, self._weights()
        if targets.shape[1] != len(weights):
            raise ValueError(f"Perceptron: y has {targets.shape[1]} outputs, and the model has {len(weights)}.")
        is_full = isinstance(self.batch_size, str) and checks.one_of(
            self.batch_size, ("full",), "Perceptron: batch_size"
        )
        batch = len(X) if is_full else min(self._count("batch_size"), len(X))
        adapts = checks.one_of(self.learning_rate, ("adaptive", "constant"), "Perceptron: learning_rate") == "adaptive"
        shuffles, has_bias = checks.flag(*self._named("shuffle")), checks.flag(*self._named("fit_intercept"))
        tol = -1.0 if self.tol is None else checks.number(*self._named("tol"), checks.NON_NEGATIVE)
        samples = samples_of(X, shuffles, self._order_key, self.n_iter_)
        learner = Learner(real, samples=samples, targets=targets, rule=rule, weights=weights, units=len(weights))
        learner.changes = np.empty(batch * len(weights), real)
        learner.batch, learner.bias_input = batch, float(has_bias)
        learner.rate, learner.still = rate or 1.0, tol
        if rule != ERROR_CORRECTION:
            squares = np.einsum("ij,ij->i", X, X) + has_bias
            self._longest, mean = max(self._longest, float(squares.max())), float(squares.mean(dtype=float))
            boost = _SIGMOID_BOOST if rule == GENERALIZED_DELTA else 1
            learner.rate = rate or boost / (mean + (self._longest - mean) / batch or 1)
            learner.top_rate, learner.earlier, learner.last_move = learner.rate * adapts, weights.copy(), weights * 0
            learner.still = tol if tol < 0 else tol * math.sqrt(mean * np.square(targets, dtype=float).sum() / len(X))
        return learner

    def _train_whitened(self, X: np.ndarray, targets: np.ndarray, epochs: int) -> None:
        """Learn what the first weights leave of the targets, on whitened inputs, and add it to them."""
        mean = mean_of(X) * checks.flag(*self._named("fit_intercept"))
        if not len(directions := whitening(X, mean)):
            self._train(X, targets, epochs)
            return
        rest = targets - self._sums(X)
        level = rest.mean(axis=0, dtype=float) * self.fit_intercept  # or a large offset would loosen the tolerance
        twin = copy.copy(self)
        twin.coef_, twin.intercept_ = np.zeros((len(level), len(directions)), X.dtype), np.zeros(len(level), X.dtype)
        twin.n_features_in_ = len(directions)
        twin._train(whitened(X, mean, directions), (rest - level).astype(X.dtype), epochs)
        learnt = twin.coef_ @ directions
        self.coef_ = (self.coef_ + learnt).astype(X.dtype)
        self.intercept_ = (self.intercept_ + level + twin.intercept_ - learnt @ mean).astype(X.dtype)
        self.converged_, self.loss_curve_, self.n_iter_ = twin.converged_, twin.loss_curve_, twin.n_iter_

    def _train(self, X: np.ndarray, targets: np.ndarray, epochs: int) -> None:
        learner, losses, left = self._learner(X, targets), [], epochs * len(X)
        weights, turns = learner.weights, math.ceil(CALL_SECONDS / self._row_seconds())
        learner.losses = np.empty(min(epochs, turns // len(X) + 2))
        self.converged_ = False
        with self._progress(epochs, "epochs") as progress:
            while left and not self.converged_:
                done = learn(learner, min(left, turns))
                left -= done
                losses += learner.losses[: learner.closed].tolist()
                self.coef_, self.intercept_ = weights[:, : X.shape[1]].copy(), weights[:, -strip_width(X.dtype)].copy()
                has_grown = losses and not losses[-1] <= _GROWTH_LIMIT * losses[0] + _GROWTH_LIMIT
                if has_grown or not np.isfinite(weights).all():
                    raise self._diverged()
                self.converged_ = bool(learner.is_still) and self._gradient_size(X, targets, learner) <= learner.still
                progress.advance(done / len(X))
        self.converged_ |= learner.rule == ERROR_CORRECTION and losses[-1] == 0
        self.n_iter_ += len(losses)
        self.loss_curve_ += losses

    def _gradient_size(self, X: np.ndarray, targets: np.ndarray, learner: Learner) -> float:
        """A long epoch's changes cancel even far from the minimum, so stillness is confirmed at fixed weights."""
        if learner.rule == ERROR_CORRECTION:
            return 0.0
        outputs = self._sums(X) if learner.rule == DELTA else expit(self._sums(X))
        errors = (targets - outputs) * (1 if learner.rule == DELTA else outputs * (1 - outputs))
        return math.hypot(np.linalg.norm(errors.T @ X), np.linalg.norm(errors.sum(axis=0)) * learner.bias_input) / len(
            X
        )

    def _row_seconds(self) -> float:
        return len(self.coef_) * (_UNIT_SECONDS + self.n_features_in_ * _WEIGHT_SECONDS)

    def _sums(self, X: np.ndarray, picks: bool = False) -> np.ndarray:
        """Each unit's weighted sum or, if it `picks`, only the number of each row's class."""
        weights, threads, seconds = self._weights(), self._threads(), len(X) * self._row_seconds()
        real, lanes = weights.dtype, panel_width(weights.dtype)
        sums, winners = np.empty((len(X) * (not picks), len(weights)), real), np.empty(len(X) * picks, np.int64)

        def weigh(rows: np.ndarray, part: slice) -> bool:
            room = np.empty((ROWS_AT_ONCE + 1) * weights.shape[1], real)
            return weigh_rows(weights, rows, sums[part], winners[part], room)

        def weigh_panels(start: int, stop: int) -> bool:
            end, room = (
                len(X) if stop == len(X) // lanes else stop * lanes,
                np.empty((strip_width(real) + 1) * lanes, real),
            )
            return weigh_columns(weights, X.T, sums, winners, start * lanes, end, room)

        if len(X) >= lanes and X.flags.fnc and X.dtype == real and X.shape[1] <= _FEW_COLUMNS:
            are_finite = all(team.in_pieces(weigh_panels, len(X) // lanes, seconds / 2, threads))
        else:
            are_finite = all(by_blocks(weigh, X, real, seconds, threads))
        if not are_finite:
            REAL.check(X, "Perceptron: X")
        return winners if picks else sums

    @available_if(_has_classes)
    def decision_function(self, X: Any) -> np.ndarray:
        """Each unit's weighted sum."""
        return self._as_given(self._sums(self._table(X)))

    @available_if(lambda model: _has_classes(model) and model.rule == "generalized-delta")
    def predict_proba(self, X: Any) -> np.ndarray:
        """The sigmoids' outputs, scaled to add up to 1 over the classes."""
        sums = self._sums(self._table(X)).astype(float)
        if self._has_columns:
            return expit(sums)
        outputs = expit(np.hstack([-sums, sums]) if sums.shape[1] == 1 else sums).clip(np.finfo(float).tiny)
        return outputs / outputs.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        """The class whose unit has the largest sum, a table of 0 and 1, or values: whichever y was."""
        X = self._table(X)
        if _has_classes(self):
            return self._classify(self._sums(X)) if self._has_columns else self.classes_.take(self._sums(X, picks=True))
        sums = self._sums(X)
        return self._as_given(sums if self.rule == "delta" else expit(sums))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy, or R² for values."""
        return (ClassifierMixin if _has_classes(self) else RegressorMixin).score(self, X, y, sample_weight)

    def to_tlu(self) -> TLU | TLUNetwork:
        """The threshold unit that was learnt, or the layer of them."""
        self._require_fit()
        units = [TLU(weights, 0 - float(bias)) for weights, bias in zip(self.coef_, self.intercept_, strict=True)]
        return units[0] if len(units) == 1 else TLUNetwork([units])
