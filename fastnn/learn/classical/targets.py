"""Classes and values as the targets of a layer of output units, and the way back."""

from typing import Any

import numpy as np
from sklearn.utils import check_array

from fastnn_kernels.classical.rows import find_largest

from ..backprop.job import DOUBLE
from ..backprop.targets import check_length, checked_labels, require_targets
from .estimator import REAL, Classical


class Supervised(Classical):
    """Two classes share one output unit. More have one each, and so has each column of a table of 0 and 1."""

    classes_: np.ndarray
    _has_columns: bool
    """Whether y was a table."""

    def _class_targets(self, y: Any, samples: int, is_new: bool = True, classes: Any = None) -> np.ndarray:
        """(samples, units): whether each unit should be on."""
        require_targets(self, y)
        y = checked_labels(y)
        check_length(y, samples)
        if is_new:
            self._has_columns = y.ndim > 1
            self.classes_ = np.arange(y.shape[1]) if y.ndim > 1 else np.unique(y if classes is None else classes)
            if len(self.classes_) < 2:
                raise ValueError(f"{self._call('y')} holds only one class, {self.classes_[0]}; it needs two or more.")
        if y.shape[1:] != (self.classes_.shape if self._has_columns else ()):
            raise ValueError(f"{self._call('y')} has shape {y.shape}, unlike the y that the model was fitted on.")
        if self._has_columns:
            return y == 1
        self._require_memory(9 * samples * len(self.classes_), "a target for each class", "Is y a list of classes?")
        if (classes is not None or not is_new) and not (is_known := (y == self.classes_[:, None]).any(axis=0)).all():
            raise ValueError(f"{self._call('y')} holds {y[is_known.argmin()]}, and the classes are {self.classes_}.")
        return y[:, None] == (self.classes_[1:] if len(self.classes_) == 2 else self.classes_)

    def _value_targets(self, y: Any, samples: int) -> np.ndarray:
        require_targets(self, y)
        if not (type(y) is np.ndarray and y.ndim in (1, 2) and y.size and y.dtype.kind in "biuf"):
            y = check_array(y, ensure_2d=False, dtype=DOUBLE, input_name="y")
        check_length(y, samples)
        REAL.check(y, self._call("y"))
        self._has_columns = y.ndim > 1
        return y.reshape(samples, -1)

    def _as_given(self, outputs: np.ndarray) -> np.ndarray:
        """One unit's outputs are flat, unless y was a table."""
        return outputs if self._has_columns or outputs.shape[1] > 1 else outputs[:, 0]

    def _classify(self, sums: np.ndarray) -> np.ndarray:
        if self._has_columns:
            return (sums >= 0).astype(int)
        if sums.shape[1] == 1:
            return self.classes_.take((sums[:, 0] >= 0).view(np.uint8))
        find_largest(sums, units := np.empty(len(sums), np.int64))
        return self.classes_.take(units)
