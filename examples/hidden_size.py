"""Choosing the hidden layer's size by k-fold cross-validation. Too many units learn the noise of the training set."""

import warnings

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, KFold

import fastnn as fnn

NOISE = 0.25


def truth(x: np.ndarray) -> np.ndarray:
    return np.sin(2 * x) + x / 3


def figure(brief: bool = False) -> Figure:
    random = np.random.default_rng(0)
    x = np.linspace(-3, 3, 60) + random.uniform(-0.04, 0.04, 60)
    X, y = x[:, None], truth(x) + random.normal(0, NOISE, x.size)
    sizes, line = [1, 3, 24] if brief else [1, 2, 3, 4, 6, 8, 12, 16, 24], np.linspace(-3, 3, 500)

    # With almost no penalty and no early stopping, only the size holds a network back.
    model = fnn.MLPRegressor(activation="tanh", solver="lbfgs", alpha=1e-4, tol=0, random_state=0)
    model.set_params(max_iter=20 if brief else 3000)
    folds, grid = KFold(2 if brief else 10, shuffle=True, random_state=0), {"hidden_layer_sizes": sizes}
    search = GridSearchCV(model, grid, scoring="neg_root_mean_squared_error", cv=folds, return_train_score=True)
    fig, (errors, fits) = plt.subplots(1, 2, figsize=(11, 4.2), layout="constrained")
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        best = search.fit(X, y).best_params_["hidden_layer_sizes"]
        for size in sorted({sizes[0], best, sizes[-1]}):
            predicted = model.set_params(hidden_layer_sizes=size).fit(X, y).predict(line[:, None])
            fits.plot(line, predicted, linewidth=2.5 if size == best else 1, label=f"{size} hidden")

    for part, label in (("train", "Training folds"), ("test", "Held-out fold")):
        errors.plot(sizes, -search.cv_results_[f"mean_{part}_score"], "o-", label=label)
    errors.axhline(NOISE, color="gray", linestyle=":", label="Noise")
    errors.set(xscale="log", xlabel="Hidden units", ylabel="RMS error", title=f"Cross-validation chooses {best}")
    errors.set_xticks(sizes, map(str, sizes))
    errors.minorticks_off()
    fits.plot(x, y, "k.", label="Samples")
    fits.set(xlabel="x", ylabel="y", ylim=(-2.5, 2.5), title="Too few, enough, and too many")
    for ax in (errors, fits):
        ax.legend(frameon=False)
    return fig


if __name__ == "__main__":
    figure().savefig("hidden_size.png", dpi=110)
