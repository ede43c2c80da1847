"""Threshold logic units with given weights, alone and in layers."""

import copy
import reprlib
import weakref
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from ... import checks
from .network import Network, flattened

Layer = tuple[np.ndarray, np.ndarray]
"""Weights (inputs, units), and a threshold for each unit."""

_ROUNDING = 4 * np.finfo(float).eps
"""A sum may fall short of its threshold by this share, so that 0.7 + 0.1 reaches 0.8 as it does on paper."""
_compiled: weakref.WeakKeyDictionary[Any, Network] = weakref.WeakKeyDictionary()


class _Thresholding(BaseEstimator):
    """There is nothing to fit, so options are checked when they are set, and are kept as read-only copies."""

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, self._checked(name, value))
        _compiled.pop(self, None)

    def _checked(self, name: str, value: Any) -> Any:
        raise NotImplementedError

    def _layers(self) -> list[Layer]:
        raise NotImplementedError

    def __sklearn_clone__(self) -> Self:
        return copy.deepcopy(self)

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def fit(self, X: Any = None, y: Any = None) -> Self:
        """Does nothing, since the weights are given. `Perceptron` learns them."""
        return self

    def _network(self, count: int | None = None) -> Network:
        weights, thresholds = zip(*self._layers()[:count], strict=True)
        for array in weights + thresholds:  # as loaded or copied they could be changed behind the network's back
            checks.frozen(array)
        flat = flattened(weights, [_ROUNDING * abs(each) - each for each in thresholds])
        sizes = [len(weights[0]), *map(len, thresholds)]
        return Network(type(self).__name__, flat, sizes, ("step", "step"), None)

    def _fire(self, X: Any) -> np.ndarray:
        network = _compiled.get(self) or _compiled.setdefault(self, self._network())
        return network(X)


class TLU(_Thresholding):
    """A threshold logic unit: 1 where the weighted sum of the inputs reaches the threshold, and 0 elsewhere."""

    def __init__(self, weights: Any, threshold: float = 0.0) -> None:
        self.weights = weights
        self.threshold = threshold

    def _checked(self, name: str, value: Any) -> Any:
        if name == "weights" and ((value := checks.floats(value, "TLU: weights")).ndim != 1 or not value.size):
            raise ValueError(f"TLU: weights has shape {value.shape}; give a flat list with one for each input.")
        return checks.number(value, "TLU: threshold") if name == "threshold" else value

    def _layers(self) -> list[Layer]:
        return [(checks.frozen(self.weights)[:, None], np.array([self.threshold]))]

    def predict(self, X: Any) -> np.ndarray:
        """0 or 1 for one input, or for each row."""
        return self._fire(X)[..., 0][()]

    __call__ = predict


class TLUNetwork(_Thresholding):
    """Layers of threshold units, each fed by the one before.

    A layer is a `TLU`, a list of them, or a pair: weights (inputs, units), and one threshold or one for each unit.
    `layers` gives them back as such pairs.
    """

    def __init__(self, layers: Any) -> None:
        self.layers = layers

    def _checked(self, name: str, value: Any) -> Any:
        if name != "layers":
            return value
        if not isinstance(value, list | tuple) or not value:
            raise TypeError(f"TLUNetwork: layers={reprlib.repr(value)} must be a list of one or more layers.")
        layers = tuple(_layer(each, f"TLUNetwork: layers[{k}]") for k, each in enumerate(value))
        for k in range(1, len(layers)):
            if (inputs := len(layers[k][0])) != (units := len(layers[k - 1][1])):
                raise ValueError(
                    f"TLUNetwork: layers[{k}] takes {inputs} inputs, but the layer before has {units} units; give each "
                    f"unit {units} weights. Units of one layer go in one list."
                )
        return layers

    def _layers(self) -> list[Layer]:
        return list(self.layers)

    def predict(self, X: Any) -> np.ndarray:
        """The last layer's 0 and 1, for one input or for each row. A single output unit has no axis of its own."""
        outputs = self._fire(X)
        return outputs[..., 0][()] if outputs.shape[-1] == 1 else outputs

    __call__ = predict

    def activations(self, X: Any) -> list[np.ndarray]:
        """What each layer gives."""
        return [self._network(count + 1)(X) for count in range(len(self.layers))]


def _layer(given: Any, what: str) -> Layer:
    units = [given] if isinstance(given, TLU) else given
    is_list = isinstance(units, list | tuple) and len(units) > 0
    if is_list and all(isinstance(unit, TLU) for unit in units):
        if len(counts := sorted({len(unit.weights) for unit in units})) > 1:
            raise ValueError(f"{what} has units with {counts[0]} and {counts[-1]} weights; all need the same number.")
        given = np.column_stack([unit.weights for unit in units]), [unit.threshold for unit in units]
    elif not is_list or len(units) != 2:
        raise TypeError(f"{what}={reprlib.repr(given)} must be a TLU, a list of them, or (weights, thresholds).")
    weights, thresholds = checks.floats(given[0], f"{what}'s weights"), checks.floats(given[1], f"{what}'s thresholds")
    weights = weights[:, None] if weights.ndim == 1 else weights
    if weights.ndim != 2 or not weights.size or thresholds.shape not in ((), weights.shape[1:]):
        raise ValueError(
            f"{what} has weights of shape {weights.shape} and thresholds of shape {thresholds.shape}; they must be "
            "(inputs, units) and (units,)."
        )
    return weights, checks.frozen(np.full(weights.shape[1], thresholds))
