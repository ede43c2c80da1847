"""The weights of a linear layer in closed form: by ridge regression, or as a Bayesian posterior."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

_MOST_ROUNDS = 300
_SETTLED = 1e-9
_VAGUE = 1e-10
"""Keeps a precision finite where the fit is perfect or the weights are all zero."""


class Posterior(NamedTuple):
    coef: np.ndarray
    covariance: np.ndarray
    weight_precision: float
    noise_precision: float


class Moments:
    """Sums of products of inputs and targets, taken a piece at a time. With an intercept they are about the means."""

    def __init__(self, pieces: Iterable[np.ndarray], inputs: int, has_intercept: bool) -> None:
        """Each piece has rows of the inputs and then the targets. It is overwritten."""
        self.count, sums, products = 0, np.zeros(1), np.zeros((1, 1))
        for piece in pieces:
            if not self.count:  # sums about a point near the mean lose little to rounding
                shift = piece.mean(axis=0) * has_intercept
            piece -= shift
            self.count, sums, products = self.count + len(piece), sums + piece.sum(axis=0), products + piece.T @ piece
        offset = sums / self.count * has_intercept
        products -= self.count * np.outer(offset, offset)
        self.input_means, self.target_means = np.split(shift + offset, [inputs])
        self._free = self.count - has_intercept
        strengths, self._axes = np.linalg.eigh(products[:inputs, :inputs])
        self._strengths, self._along = strengths.clip(0), self._axes.T @ products[:inputs, inputs:]
        self._squares = max(float(np.trace(products[inputs:, inputs:])), 0.0)

    def ridge(self, alpha: float) -> np.ndarray:
        """(outputs, inputs). Directions that rounding has blurred get no weight."""
        totals = self._strengths + alpha
        is_clear = totals > len(totals) * np.finfo(float).eps * totals[-1]
        return (self._axes[:, is_clear] @ (self._along[is_clear] / totals[is_clear, None])).T

    def posterior(self, weight_precision: float | None, noise_precision: float | None) -> Posterior:
        """A precision that is None is that of the highest evidence, by MacKay's iteration. Outputs share both."""
        strengths, outputs, squares = self._strengths, self._along.shape[1], (self._along**2).sum(axis=1)
        variance = self._squares / (self.count * outputs) or 1.0
        prior, noise = weight_precision or 1 / variance, noise_precision or 1 / variance
        for _ in range(_MOST_ROUNDS):
            totals = strengths + prior / noise
            determined, length = (strengths / totals).sum(), (squares / totals**2).sum()
            residual = max(self._squares - (squares / totals).sum() - prior / noise * length, 0)
            before = prior, noise
            prior = weight_precision or (outputs * determined + _VAGUE) / (length + _VAGUE * variance)
            noise = noise_precision or (outputs * max(self._free - determined, 0) + _VAGUE) / (
                residual + _VAGUE * variance
            )
            if abs(prior / before[0] - 1) + abs(noise / before[1] - 1) < _SETTLED:
                break
        covariance = (self._axes / (prior + noise * strengths)) @ self._axes.T
        return Posterior(self.ridge(prior / noise), covariance, float(prior), float(noise))
