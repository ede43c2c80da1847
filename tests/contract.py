"""scikit-learn's checks of an estimator."""

import warnings

import numpy as np
from scipy.special import expit
from sklearn.utils.estimator_checks import check_estimator


def broken_checks(model, seed=0):
    if "random_state" in model.get_params():
        model.set_params(random_state=seed)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        results = check_estimator(model, on_fail=None)
    assert sum(result["status"] == "passed" for result in results) > 30
    return {result["check_name"]: repr(result["exception"]) for result in results if result["status"] == "failed"}


class Squashing:
    """Brings the checks' data into [0, 1], for a model that takes nothing else."""

    def _table(self, X, is_new=False):
        X = super()._table(X, is_new)
        return np.where(np.isfinite(X), expit(X), X)
