"""Kohonen's self-organising map, as a scikit-learn estimator."""

import operator
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from ..fitting import all_or_nothing, plain_table
from . import stream
from .lattice import Lattice
from .rows import chunks, table
from .search import Search, check_options, nearest
from .settings import layout_of, metric_of
from .training import Training


class SOM(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A self-organising map. Missing values (NaN) are left out of distances and of learning.

    shape: (rows, columns), or the length of a chain. By default it follows the number and spread of the samples.
    grid: "rectangular" or "hexagonal". With `toroidal` the edges wrap around.
    algorithm: "batch", or "online" for Kohonen's rule a sample at a time.
    neighbourhood: "gaussian", "bubble", or None for winner-takes-all.
    metric: "euclidean", "manhattan" or "cosine".
    init: "pca", "sample" or an array of weights. "auto" is "pca", or "sample" for winner-takes-all.
    sigma_init, sigma_end: the Gaussian's standard deviation or the bubble's radius, in nodes, at the first step and
        the last. By default a quarter of the longer side and 0.6; for a bubble, half that side and 1.
    learning_rate_init, learning_rate_end, shuffle: for the online algorithm.
    schedule: "exponential" or "linear", from each first value to its last.
    max_iter: the number of epochs; by default 10.
    threads: at most this many. The map does not depend on it.
    device: "cpu", or "cuda" to run batch epochs and searches on a GPU.
    progress: whether to show a bar; by default, on a terminal.

    After `fit`: `weights_` (rows, columns, features), `labels_` (each sample's flat node index), `n_iter_`, and for
    each epoch `loss_curve_` (the mean distance at which samples were won) and `sigma_curve_` (the width at its end).
    """

    def __init__(
        self,
        shape: int | tuple[int, ...] | None = None,
        *,
        grid: str = "rectangular",
        toroidal: bool = False,
        algorithm: str = "batch",
        neighbourhood: str | None = "gaussian",
        metric: str = "euclidean",
        init: str | np.ndarray = "auto",
        sigma_init: float | None = None,
        sigma_end: float | None = None,
        learning_rate_init: float = 0.5,
        learning_rate_end: float = 0.01,
        schedule: str = "exponential",
        max_iter: int | None = None,
        shuffle: bool = True,
        random_state: int | np.random.RandomState | None = None,
        threads: int | None = None,
        device: str = "cpu",
        progress: bool | None = None,
    ) -> None:
        self.shape = shape
        self.grid = grid
        self.toroidal = toroidal
        self.algorithm = algorithm
        self.neighbourhood = neighbourhood
        self.metric = metric
        self.init = init
        self.sigma_init = sigma_init
        self.sigma_end = sigma_end
        self.learning_rate_init = learning_rate_init
        self.learning_rate_end = learning_rate_end
        self.schedule = schedule
        self.max_iter = max_iter
        self.shuffle = shuffle
        self.random_state = random_state
        self.threads = threads
        self.device = device
        self.progress = progress

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "weights_")

    @all_or_nothing
    def fit(self, X: Any, y: Any = None) -> Self:
        """Train a new map. X may be memory-mapped, and is then read a piece at a time."""
        return self._train(self._rows(X, is_new=True), is_new=True, is_whole=True)

    @all_or_nothing
    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Learn from more samples.

        A batch map takes them in beside a summary of all earlier ones, and is complete after every call. For an online
        map each call is the next of the schedule's `max_iter` epochs. If that is not given, small pieces count as parts
        of an epoch, so that the schedule lasts at least 10 samples a node.
        """
        rows = self._rows(X, is_new := not hasattr(self, "n_iter_"))
        if not is_new and stream.learn(self, _options_in(vars(self)), rows):
            return self
        return self._train(rows, is_new, is_whole=False)

    def _train(self, rows: np.ndarray, is_new: bool, is_whole: bool) -> Self:
        self.__dict__.update(Training(self, rows, is_new).run(is_whole))
        return self

    def fit_predict(self, X: Any, y: Any = None) -> np.ndarray:
        """Fit, and return each sample's winner as a flat node index."""
        return self.fit(X).labels_

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        return self._position_of(self.fit(X).labels_)

    def predict(self, X: Any) -> np.ndarray:
        """Each sample's winner, as a flat index: row * columns + column."""
        return self._find(X, 1, wants_distances=False)[0].ravel()

    def transform(self, X: Any) -> np.ndarray:
        """(samples, 2): the x and y of each sample's winner."""
        return self._position_of(self.predict(X))

    def quantization_error(self, X: Any) -> float:
        """The mean distance from a sample to its winner."""
        return float(self._find(X, 1, wants_distances=True)[1].mean())

    def score(self, X: Any, y: Any = None) -> float:
        """The quantization error, negated so that higher is better."""
        return -self.quantization_error(X)

    def topographic_error(self, X: Any) -> float:
        """The share of samples whose winner and runner-up do not touch, at a side or a corner."""
        lattice = self._lattice
        nodes = self._find(X, min(2, lattice.size), wants_distances=False)[0]
        return sum(int((~lattice.touch(nodes[part, 0], nodes[part, -1])).sum()) for part in chunks(nodes)) / len(nodes)

    def positions(self) -> np.ndarray:
        """(rows, columns, 2): each node's x and y. Neighbours are one unit apart."""
        return self._lattice.positions(np.arange(len(self._codebook))).reshape(*self.weights_.shape[:2], 2)

    def neighbours(self) -> np.ndarray:
        """(pairs, 2): the flat indices of nodes that share a side, each pair once."""
        return self._lattice.neighbours()

    def u_matrix(self) -> np.ndarray:
        """(rows, columns): the mean distance from a node's weights to its neighbours'."""
        pairs, codebook = self.neighbours(), self._codebook
        search, sums = Search(codebook, codebook[:0], metric_of(self), 1), np.zeros(len(codebook))
        for part in chunks(pairs, codebook.shape[1]):
            np.add.at(sums, pairs[part], search.distances(codebook[pairs[part, 0]], pairs[part, 1])[:, None])
        return (sums / np.bincount(pairs.ravel(), minlength=len(sums)).clip(1)).reshape(self.weights_.shape[:2])

    def hits(self, X: Any) -> np.ndarray:
        """(rows, columns): how many samples each node wins."""
        return np.bincount(self.predict(X), minlength=self._lattice.size).reshape(self.weights_.shape[:2])

    def node_labels(self, X: Any, y: Any) -> np.ma.MaskedArray:
        """(rows, columns): the commonest label among a node's samples, masked where it wins none.

        A tie goes to the label that sorts first.
        """
        nodes, given = self.predict(X), np.asarray(y)
        if given.shape != nodes.shape:
            raise ValueError(f"y has shape {given.shape}; it must hold one label for each of {len(nodes)} samples.")
        try:
            names, codes = np.unique(given, return_inverse=True)
        except TypeError:
            raise TypeError("y mixes kinds of labels, or lacks some; give all numbers or all text.") from None
        votes, counts = np.unique(nodes * len(names) + codes, return_counts=True)
        voters, choices = np.divmod(votes[np.argsort(-counts, kind="stable")], len(names))
        voters, commonest = np.unique(voters, return_index=True)
        labels = np.ma.array(np.zeros(self._lattice.size, names.dtype), mask=True)
        labels[voters] = names[choices[commonest]]
        return labels.reshape(self.weights_.shape[:2])

    @property
    def _weights(self) -> np.ndarray:
        if "weights_" not in vars(self):  # scikit-learn's check outlasts a small search
            check_is_fitted(self)
        return self.weights_

    @property
    def _lattice(self) -> Lattice:
        rows, columns, _ = self._weights.shape
        return Lattice(rows, columns, *layout_of(self))

    @property
    def _codebook(self) -> np.ndarray:
        return (weights := self._weights).reshape(-1, weights.shape[2])

    @property
    def _n_features_out(self) -> int:
        check_is_fitted(self)
        return 2

    def _position_of(self, nodes: np.ndarray) -> np.ndarray:
        return self._lattice.positions(nodes).astype(self.weights_.dtype)

    def _rows(self, X: Any, is_new: bool) -> np.ndarray:
        """Rows that fit the weights, which the user may have given or replaced."""
        if isinstance(X, np.ma.MaskedArray):
            X = table(X, "X")
        if (rows := plain_table(self, X, is_new)) is None:
            rows = table(validate_data(self, X, reset=is_new, ensure_all_finite=False), "X")
        if not is_new and self.weights_.shape[2:] != rows.shape[1:]:
            raise ValueError(
                f"SOM: weights_ has shape {self.weights_.shape}; for X it must be (rows, columns, {rows.shape[1]})."
            )
        return rows

    def _find(self, X: Any, places: int, wants_distances: bool) -> tuple[np.ndarray, np.ndarray]:
        codebook, rows = self._codebook, self._rows(X, is_new=False)
        threads = check_options(self.metric, self.threads, self.device, "SOM")
        return nearest(rows, codebook, self.metric, threads, self.device, places, wants_distances)


_options_in = operator.itemgetter(*SOM().get_params())
